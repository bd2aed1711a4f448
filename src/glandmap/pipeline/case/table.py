"""The table that lists the sections of one case, or of many."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.results.case.record import Entry
from glandmap.tables import Problems, Row, read_table, sections_by_case

MAX_SECTIONS = 500
MAX_LENGTH_MM = 500.0

_COLUMNS = ("annotations", "labels", "case", "mpp", "position_mm", "flip", "rotation", "levels", "unmarked")


@dataclass(frozen=True)
class CasePlan:
    """A case's rows in order of position. `faults` says why some, by their index, cannot be used."""

    name: str
    entries: list[Entry]
    faults: dict[int, str]
    listed_backwards: bool


def read_cases(path: StrPath, spacing_mm: float, mpp: float | None = None) -> list[CasePlan]:
    """One error lists all that is wrong with the table. A file that is absent spoils only its own row."""
    table = read_table(path, required=["path"], optional=_COLUMNS)
    if spacing := next((name for name in table.columns if name.startswith("spacing")), None):
        cause = f"has a column '{spacing}', which is not read; use --spacing-mm, or a column position_mm"
        raise FileError(table.path, cause)
    problems = Problems(path)
    plans = [problems.attempt(_plan, rows, spacing_mm, mpp, problems) for rows in sections_by_case(table)]
    problems.raise_any()
    return [plan for plan in plans if plan]


def _plan(rows: list[Row], spacing_mm: float, mpp: float | None, problems: Problems) -> CasePlan | None:
    path = rows[0].table.path
    name = rows[0].text("case") or path.stem
    if len(rows) > MAX_SECTIONS:
        raise FileError(path, f"gives {name} {len(rows):,} sections, and the limit is {MAX_SECTIONS}")
    positioned = any(row.text("position_mm") for row in rows)
    spaced = set() if positioned else _after_empty_rows(rows)
    attempts = [
        problems.attempt(
            _entry, row, None if positioned else round(index * spacing_mm, 9), mpp, row in spaced
        )
        for index, row in enumerate(rows)
    ]
    read = [attempt for attempt in attempts if attempt]
    if len(read) < len(rows):
        return None
    positions_mm = [entry.position_mm for entry, _ in read]
    if (length_mm := max(positions_mm) - min(positions_mm)) > MAX_LENGTH_MM:
        raise FileError(path, f"makes {name} {length_mm:g} mm long; are its spacing and positions in mm?")
    read.sort(key=lambda pair: pair[0].position_mm)
    return CasePlan(
        name=name,
        entries=[entry for entry, _ in read],
        faults={index: fault for index, (_, fault) in enumerate(read) if fault},
        listed_backwards=positions_mm[0] == max(positions_mm) > min(positions_mm),
    )


def _after_empty_rows(rows: list[Row]) -> set[Row]:
    """An empty row within a case may stand for a lost section, unless the file has one after every row."""
    if any(after.line < before.line for before, after in pairwise(rows)):
        return set()
    filled = {row.line for row in rows[0].table}
    spaced = {row for row in rows[1:] if row.line - 1 not in filled}
    return set() if len(spaced) == len(rows) - 1 > 1 else spaced


def _entry(row: Row, position_mm: float | None, mpp: float | None, spaced: bool) -> tuple[Entry, str]:
    """Return the row, and why its files cannot be used, if they cannot."""
    if position_mm is None and (position_mm := row.number("position_mm")) is None:
        raise row.fault("position_mm", "is empty; give a position to every section of a case, or to none")
    own_mpp = row.positive_number("mpp")
    files: dict[str, Path | None] = {}
    fault = ""
    for column in ("path", "annotations", "labels"):
        try:
            found = row.path(column)
        except FileError as error:
            found, fault = row.table.path.parent / (row.text(column) or ""), fault or error.cause
        files[column] = found and found.absolute()
    if files["annotations"]:
        row.require("path")
        if (row.text("unmarked") or "").lower() == "unknown":
            raise row.fault(
                "unmarked", "means a partly marked slide, but a case needs all its cancer outlined"
            )
    settings = {"mpp": own_mpp or mpp, "flip": row.flag("flip"), "rotation_deg": row.number("rotation")}
    place = {"position_mm": position_mm, "levels": row.count("levels"), "follows_empty_row": spaced}
    return Entry.model_validate(place | files | settings), fault
