"""Finding the slides in a folder."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from glandmap.components.outputs import PLOT_ENDING, THRESHOLDS_ENDING
from glandmap.errors import FileError, blaming
from glandmap.results.file_names import CASE
from glandmap.results.store import own_pictures
from glandmap.slides import is_chunked_folder, is_slide_file
from glandmap.slides.members import data_folder, is_dicom, member_files


class Found(NamedTuple):
    """A slide, or a folder that is of no use and the reason."""

    path: Path
    fault: str = ""


def search_folder(folder: Path) -> list[Found]:
    """Return the slides in a folder and below it. A folder without any stands as a fault."""
    return list(_search(folder, set(), set())) or [Found(folder, "is a folder that holds no slides")]


def _search(folder: Path, visited: set[str], own: set[Path]) -> Iterator[Found]:
    """Yield the slides in a folder and below it. `visited` stops links that lead in a circle.

    `own` holds the files that glandmap is known to have written.
    """
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with blaming(folder, "read"):
            if is_chunked_folder(folder):
                yield Found(folder)
                return
            entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            subfolders = set(filter(Path.is_dir, entries))
            own = own | own_pictures(folder) | _case_files(folder) | _component_plots(entries)
            slides = _slides_among(sorted(set(entries) - subfolders - own), folder)
    except FileError as error:
        yield Found(folder, error.cause)
        return
    yield from map(Found, slides)
    for subfolder in sorted(subfolders - set(map(data_folder, slides))):
        yield from _search(subfolder, visited, own)


def _case_files(folder: Path) -> set[Path]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return {folder / name for name in json.loads((folder / CASE).read_bytes())["files"]}
    return set()


def _component_plots(files: Iterable[Path]) -> set[Path]:
    """Return the plots that `components` wrote. Its maps stay inputs, since `features` reads them."""
    records = (path for path in files if path.name.endswith(THRESHOLDS_ENDING))
    return {path.with_name(path.name.removesuffix(THRESHOLDS_ENDING) + PLOT_ENDING) for path in records}


def _slides_among(files: list[Path], folder: Path) -> list[Path]:
    """Let one path stand for all the files of a slide."""
    members: set[Path] = set()
    slides = []
    # An index comes before the pictures that it lists.
    for path in sorted(files, key=lambda path: path.suffix.lower() not in (".vms", ".vmu")):
        if path not in members and is_slide_file(path):
            slides.append(path)
            members.update(member_files(path))
    return [folder] if len(slides) == 1 and is_dicom(slides[0]) else sorted(slides)
