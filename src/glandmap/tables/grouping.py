"""Whose rows are whose, and in which order. A column that could change either is used or refused."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise

from glandmap.errors import FileError
from glandmap.tables.headings import (
    IDENTITIES,
    ORDER,
    PATIENT,
    PATIENT_ID,
    PERHAPS_ORDER,
    PERHAPS_PATIENT,
    REMARK,
    SIDE,
    listed_as,
)
from glandmap.tables.problems import Problems
from glandmap.tables.rows import Row, Table, name_key

# Cells that give a column away whatever its heading: "p07" or "204518" but no date; "left apex" or "ra".
_IDENTIFIER = re.compile(r"[^\W\d_]+[ _-]?\d[\w/-]*|\d{3,}|\d+[/-]\d{3,}")
_SIDE = re.compile(r"(left|right|links|rechts|anterior|posterior)\b.*|[lr][ap]?")
_RANK = re.compile(r"(?P<stem>.*?)(?:(?P<number>\d{1,9})(?:[.,]0+)?|\b(?P<letter>[a-z]))")


def sections_by_case(table: Table) -> list[list[Row]]:
    """Return the rows of each `case`, sorted by any column of their order, and name the unused columns."""
    cases = _split(table)
    columns = [column for column in table.unused if _may_matter(table.heading(column))]
    for column in columns:
        if any(_holds_patients(column, rows) for rows in cases):
            raise _refusal(table, column, "may tell patients apart, within one case", "name it 'case'")
    _refuse_sides(columns, cases)
    ordering = None
    if not all(row.text("position_mm") for row in table):
        ordering = next((column for column in columns if table.heading(column) in ORDER), None)
        cases = [_sorted(ordering, rows) for rows in cases] if ordering else cases
        _refuse_other_orders(columns, cases)
    table.warn_unused(but=[ordering])
    return cases


def refuse_unread_patients(table: Table, *, others_are_groups: bool = False) -> None:
    """Stop if validation could put a patient on both sides of a split, for want of a known heading."""
    if "patient" in table.columns and listed_as(table.heading("patient")) == "patient":
        return
    for column in table.unused:
        heading, counts = table.heading(column), Counter(_cells(table, column))
        gathers = heading in PERHAPS_PATIENT and 1 < len(counts) < counts.total()
        if not listed_as(heading) and (heading in PATIENT_ID or (gathers and not others_are_groups)):
            raise _refusal(table, column, "may name the patient", "name it 'patient'")


def _refusal(table: Table, column: str, cause: str, advice: str) -> FileError:
    message = f"has a column {table.heading(column)!r} that {cause}. If so, {advice}; if not, remove it"
    return FileError(table.path, message)


def _split(table: Table) -> list[list[Row]]:
    cases: dict[str, list[Row]] = {}
    for row in table:
        cases.setdefault(name_key(row.text("case") or ""), []).append(row)
    problems = Problems(table.path)
    for row in cases.get("", []) if len(cases) > 1 else []:
        problems.add(row.fault("case", "is empty; name the case in every row"))
    problems.raise_any()
    if listed_as(table.heading("case")) == "accession" and len(cases) == len(table) > 2:
        raise _refusal(table, "case", "may make each section a case of its own", "name it 'case'")
    return list(cases.values())


def _may_matter(heading: str) -> bool:
    return heading not in REMARK and listed_as(heading) != "mri_slice"


def _refuse_sides(columns: Sequence[str], cases: Sequence[Sequence[Row]]) -> None:
    """Pieces that share a position are already one section, so their sides do no harm."""
    table = cases[0][0].table
    positions = (_cells(rows, "position_mm") for rows in cases)
    if any(len(set(cells)) < len(cells) for cells in positions):
        return
    for column in columns:
        if table.heading(column) in SIDE or _all_match(_SIDE, table, column):
            cause = "may name a side, but each row counts as a whole section"
            raise _refusal(table, column, cause, "give the pieces of one section the same position_mm")


def _refuse_other_orders(columns: Sequence[str], cases: Sequence[Sequence[Row]]) -> None:
    table = cases[0][0].table
    for column in columns:
        if table.heading(column) in PERHAPS_ORDER and any(_disagrees(column, rows) for rows in cases):
            cause = "may give the sections another order"
            raise _refusal(table, column, cause, "sort the rows by it, or give each a position_mm")


def _cells(rows: Sequence[Row], column: str) -> list[str]:
    return [name_key(text) for row in rows if (text := row.text(column))]


def _all_match(pattern: re.Pattern[str], rows: Sequence[Row], column: str) -> bool:
    return all(pattern.fullmatch(name_key(row.text(column) or "")) for row in rows)


def _holds_patients(column: str, rows: Sequence[Row]) -> bool:
    """The vaguer the heading, the more the cells must look like runs of one patient's sections."""
    table, cells = rows[0].table, _cells(rows, column)
    heading, distinct = table.heading(column), len(set(cells))
    if distinct < 2:
        return False
    if listed_as(heading) == "accession":
        return distinct < len(rows) or distinct == 2  # some laboratories give each slide its own
    if heading in PATIENT or listed_as(heading) in IDENTITIES:
        return True
    if "case" in table.columns or heading in ORDER:
        return False
    if heading in PERHAPS_PATIENT:
        return distinct < len(rows)
    runs = sum(1 for _ in groupby(cells))
    named = heading in SIDE or heading in PERHAPS_ORDER
    return not named and runs == distinct <= len(rows) / 2 and _all_match(_IDENTIFIER, rows, column)


def _ranks(column: str, rows: Sequence[Row]) -> list[int] | None:
    """Return the places that cells such as 3, "S3" or "C" give, if all are of one such kind."""
    matches = [match for cell in _cells(rows, column) if (match := _RANK.fullmatch(cell))]
    if len(matches) < len(rows) or len({(match["stem"], not match["letter"]) for match in matches}) > 1:
        return None
    sign = -1 if matches[0]["stem"] == "-" else 1
    return [ord(match["letter"]) if match["letter"] else sign * int(match["number"]) for match in matches]


def _sorted(column: str, rows: list[Row]) -> list[Row]:
    if len(rows) == 1:
        return rows
    ranks = _ranks(column, rows)
    if ranks is None or any(after - before != 1 for before, after in pairwise(sorted(ranks))):
        cause = "may give the order, but does not count each case's sections one by one"
        raise _refusal(rows[0].table, column, cause, "number them 1, 2, 3, or give each a position_mm")
    return sorted(rows, key=dict(zip(rows, ranks, strict=True)).__getitem__)


def _disagrees(column: str, rows: Sequence[Row]) -> bool:
    ranks = _ranks(column, rows) or []
    return len(set(ranks)) > 1 and any(after <= before for before, after in pairwise(ranks))
