"""Measurements on disk, named after all that decides them, so that a stale one is never found."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.components import MapSettings
from glandmap.errors import blaming
from glandmap.files import atomic_file
from glandmap.learning.cohort import CohortRow
from glandmap.learning.regions.measures import Measure

_FORMAT_VERSION = 2


def cache_path(folder: Path, rows: tuple[CohortRow, ...], settings: MapSettings, measure: Measure) -> Path:
    """Only the truth depends on the outlines, so correcting them does not repeat the slow measures."""
    images = [_image_state(row) for row in rows]
    marks = [_marks_state(row) for row in rows] if measure is Measure.TRUTH else None
    cutting = settings if measure in (Measure.TEXTURE, Measure.MAPS) else settings.region_um
    recipe = repr((_FORMAT_VERSION, _program_version(), images, marks, cutting))
    return folder / "regions" / f"{hashlib.sha256(recipe.encode()).hexdigest()[:32]}-{measure}.npy"


def open_cached(path: Path) -> NDArray[Any]:
    """Map an entry into memory. Its pages are given back when the array is dropped."""
    with blaming(path, "read"):
        return np.load(path, mmap_mode="r", allow_pickle=False)


def is_cached(path: Path) -> bool:
    """An entry that a full disk or a crash cut short counts as absent."""
    try:
        return path.is_file() and open_cached(path) is not None
    except (ValueError, EOFError):
        return False


def store(path: Path, values: NDArray[Any]) -> None:
    with atomic_file(path) as scratch:
        np.save(scratch, values, allow_pickle=False)


@cache
def _program_version() -> str:
    return version("glandmap")


def _image_state(row: CohortRow) -> tuple[object, ...]:
    # The fingerprint only samples a large file.
    with blaming(row.path, "read"):
        return row.fingerprint, row.path.stat().st_mtime_ns, row.mpp


def _marks_state(row: CohortRow) -> tuple[object, ...]:
    if row.annotations is None:
        return row.label, row.unmarked
    with blaming(row.annotations, "read"), row.annotations.open("rb") as file:
        # A mask's name can say what its values mean.
        return hashlib.file_digest(file, "sha256").digest(), row.annotations.name, row.label_map, row.unmarked
