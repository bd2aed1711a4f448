"""From the files, folders and tables that a user names to a list of slides."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from glandmap.errors import FileError, UsageError, blaming
from glandmap.files import StrPath
from glandmap.labels import Specimen
from glandmap.pipeline.searching import search_folder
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
        return [SlideInput(found.path, fault=found.fault) for found in search_folder(path)]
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
