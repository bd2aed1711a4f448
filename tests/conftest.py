import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from glandmap.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("GLANDMAP_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real images and reference values, which is not part of the project."""
    if not REAL_DATA.is_dir():
        pytest.skip("real test data is absent: set GLANDMAP_TEST_DATA")
    return REAL_DATA


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a command in this process: `cli("info", path)`."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run
