import shutil

import pytest

from glandmap.pipeline import update_summary
from glandmap.viewer import Viewer
from tests.support.review import Tab, small_slide, two_lesions


@pytest.fixture(scope="session")
def mapped(tmp_path_factory):
    root = tmp_path_factory.mktemp("mapped")
    for seed, name in enumerate("ab"):
        two_lesions(small_slide(root / f"{name}.svs", seed=seed)).save(root / "out" / name)
    update_summary(root / "out")
    return root / "out"


@pytest.fixture
def folder(mapped, tmp_path):
    """The results of two slides, "a" and "b", for one test to change."""
    return shutil.copytree(mapped, tmp_path / "out")


@pytest.fixture
def viewer(folder):
    with Viewer(folder) as viewer:
        yield viewer


@pytest.fixture
def tab(viewer):
    return Tab(viewer.url)
