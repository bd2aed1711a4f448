import pytest

from glandmap import phase
from glandmap.phase.simulation import simulate_core


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, which holds a cohort, a trained model and a graded core."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        learn_from_few_samples(monkeypatch)
        return phase.run_demo(tmp_path_factory.mktemp("phase-demo")).parent


@pytest.fixture(scope="session")
def model(demo):
    return demo / "simulated.glandmap"


@pytest.fixture(scope="session")
def core():
    """A small core that no model was trained on."""
    return simulate_core([3], side_px=1000, seed=99)


@pytest.fixture
def few_samples(monkeypatch):
    learn_from_few_samples(monkeypatch)


def learn_from_few_samples(monkeypatch):
    monkeypatch.setattr("glandmap.phase.fitting.TEXTON_SAMPLES", 2000)
    monkeypatch.setattr("glandmap.phase.fitting.FOREST_SAMPLES", 3000)
