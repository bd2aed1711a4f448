"""From the files, folders and tables that a user names to a list of slides."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from glandmap.components.outputs import PLOT_ENDING, THRESHOLDS_ENDING
from glandmap.errors import FileError, UsageError, blaming
from glandmap.files import StrPath
from glandmap.labels import Specimen
from glandmap.results.file_names import CASE
from glandmap.results.store import own_pictures
from glandmap.slides import SLIDE_SUFFIXES
from glandmap.slides.members import is_dicom, member_files
from glandmap.tables import Row, read_table

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx"})
PATH_ALIASES = dict.fromkeys(
    ["file", "filename", "file name", "file path", "image path", "slide path"], "path"
)


@dataclass(frozen=True)
class SlideInput:
    """A slide, with any settings of its own."""

    path: Path
    mpp: float | None = None
    specimen: Specimen | None = None
    # Why it cannot be mapped, if that is plain already.
    fault: str = ""
    # The identity of the input that led to it: its folder, its table, or itself.
    origin: str = ""


def identity(path: Path) -> str:
    """Return one name for all the ways to spell a path. A link to a file is an input in its own right."""
    if path.name in ("", ".."):
        return os.path.realpath(path)
    return os.path.normcase(Path(os.path.realpath(path.parent), path.name))


def find_slides(inputs: Iterable[StrPath | SlideInput]) -> list[SlideInput]:
    """Return each slide once, in the order given. A folder or table that is of no use stands as a fault."""
    slides: dict[str, SlideInput] = {}
    for given in inputs:
        path = Path(given.path if isinstance(given, SlideInput) else given)
        origin = identity(path)
        for slide in [replace(given, path=path)] if isinstance(given, SlideInput) else _expand(path):
            first = slides.setdefault(identity(slide.path), replace(_checked(slide), origin=origin))
            if (first.mpp, first.specimen) != (slide.mpp, slide.specimen):
                raise UsageError(f"{slide.path} is given twice, with different settings")
    return list(slides.values())


def _expand(path: Path) -> list[SlideInput]:
    if os.path.isdir(path):  # noqa: PTH112
        return list(_search(path, set(), set())) or [
            SlideInput(path, fault="is a folder that holds no slides")
        ]
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return [SlideInput(path)]
    try:
        table = read_table(path, required=["path"], aliases=PATH_ALIASES | {"specimen type": "specimen"})
        table.refuse_misspelt(["mpp"])
        return list(map(_from_row, table))
    except FileError as error:
        return [SlideInput(path, fault=error.cause)]


def _checked(slide: SlideInput) -> SlideInput:
    try:
        with blaming(slide.path, "read"):
            slide.path.stat()
    except FileError as error:
        return replace(slide, fault=slide.fault or error.cause)
    return slide


def _search(folder: Path, visited: set[str], own: set[Path]) -> Iterator[SlideInput]:
    """Yield the slides in a folder and below it. `visited` stops links that lead in a circle.

    `own` holds the files that glandmap is known to have written.
    """
    if (real := os.path.realpath(folder)) in visited:
        return
    visited.add(real)
    try:
        with blaming(folder, "read"):
            entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
            subfolders = set(filter(Path.is_dir, entries))
            own = own | own_pictures(folder) | _case_files(folder) | _component_plots(entries)
            slides = _slides_among(sorted(set(entries) - subfolders - own), folder)
    except FileError as error:
        yield SlideInput(folder, fault=error.cause)
        return
    yield from map(SlideInput, slides)
    mrxs_data = {path.with_suffix("") for path in slides if path.suffix.lower() == ".mrxs"}
    for subfolder in sorted(subfolders - mrxs_data):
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
        if path not in members and (path.suffix.lower() in SLIDE_SUFFIXES or is_dicom(path)):
            slides.append(path)
            members.update(member_files(path))
    return [folder] if len(slides) == 1 and is_dicom(slides[0]) else sorted(slides)


def _from_row(row: Row) -> SlideInput:
    """A faulty row fails alone, under the name that it gives."""
    path = row.table.path.parent / (row.text("path") or f"{row.table.path.name} line {row.line}")
    try:
        row.require("path")
        path = row.path("path") or path
        return SlideInput(path, row.positive_number("mpp"), _specimen(row))
    except FileError as error:
        return SlideInput(path, fault=f"{row.table.path.name}, {error.cause}")


def _specimen(row: Row) -> Specimen | None:
    text = row.text("specimen")
    try:
        return Specimen(text.lower()) if text else None
    except ValueError:
        raise row.fault("specimen", f"is neither {' nor '.join(Specimen)}") from None
