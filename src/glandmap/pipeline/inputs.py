"""From the files, folders and tables that a user names to a list of slides."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from glandmap.errors import FileError, UsageError, blaming
from glandmap.files import StrPath
from glandmap.labels import Specimen
from glandmap.pipeline.searching import search_folder
from glandmap.tables import TABLE_SUFFIXES, Row, column_key, read_table

_SPECIMENS = {
    Specimen.AUTO: "auto",
    Specimen.PROSTATECTOMY: "(radical_?)?prostatectomy|rp|whole_?mount",
    Specimen.BIOPSY: "(needle_?|core_?)*biops(y|ies)|(needle_?)?cores?|bx",
}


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
    cores: int | None = None
    levels: int | None = None

    def own_rules(self) -> dict[str, object]:
        rules = {"specimen": self.specimen, "cores": self.cores, "levels": self.levels}
        return {name: value for name, value in rules.items() if value is not None}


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
            if (first.mpp, first.own_rules()) != (slide.mpp, slide.own_rules()):
                raise UsageError(f"{slide.path} is given twice, with different settings")
    return list(slides.values())


def _expand(path: Path) -> list[SlideInput]:
    if os.path.isdir(path):  # noqa: PTH112
        return [SlideInput(found.path, fault=found.fault) for found in search_folder(path)]
    if path.suffix.lower() not in TABLE_SUFFIXES:
        return [SlideInput(path)]
    try:
        table = read_table(path, required=["path"], optional=["mpp", "specimen", "cores", "levels"])
        table.warn_unused()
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
        mpp, cores, levels = row.positive_number("mpp"), row.count("cores"), row.count("levels")
        return SlideInput(path, mpp, _specimen(row), cores=cores, levels=levels)
    except FileError as error:
        return SlideInput(path, fault=f"{row.table.path.name}, {error.cause}")


def _specimen(row: Row) -> Specimen | None:
    if (text := row.text("specimen")) is None:
        return None
    for specimen, spellings in _SPECIMENS.items():
        if re.fullmatch(spellings, column_key(text)):
            return specimen
    raise row.fault("specimen", f"is none of {', '.join(Specimen)}")
