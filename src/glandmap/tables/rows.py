"""A table's rows, and their cells as text, numbers, flags and paths."""

import math
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from glandmap.errors import FileError, GlandmapWarning
from glandmap.tables.headings import column_key

_MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "-", "–", "—"})
_YES = frozenset({"1", "1.0", "true", "yes", "y", "x"})
_NO = frozenset({"0", "0.0", "false", "no", "n"})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")

Lines = Iterator[tuple[int, list[str]]]  # each filled line: its number and its cells


def name_key(name: str) -> str:
    """Return the form in which patients, cores and cases are compared: "P 1" and "p  1" are one."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


@dataclass(frozen=True, eq=False)
class Row:
    """One row. An empty cell, or a column that the table lacks, reads as None."""

    table: "Table" = field(repr=False)
    line: int
    cells: Mapping[str, str]

    def fault(self, column: str, cause: str) -> FileError:
        """Return an error that names the file, line, column and value, as in `raise row.fault(...)`."""
        value = self.text(column)
        shown = "the cell" if value is None else repr(value if len(value) <= 200 else f"{value[:200]}…")
        heading = self.table.heading(column)
        written = "" if column_key(heading) == column_key(column) else f" ({heading!r})"
        return FileError(self.table.path, f"line {self.line}, column '{column}'{written}: {shown} {cause}")

    def require(self, *columns: str) -> None:
        for column in columns:
            if self.text(column) is None:
                raise self.fault(column, "is empty")

    def text(self, column: str) -> str | None:
        value = self.cells.get(column) or self.cells.get(column_key(column))
        return None if not value or value.lower() in _MISSING else value

    def number(self, column: str) -> float | None:
        if (text := self.text(column)) is None:
            return None
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
        if doubt := _AMBIGUOUS.fullmatch(text):
            if doubt[1] not in self.table.decimal_marks:
                plain, decimal = text.replace(doubt[1], ""), text.replace(",", ".") + "0"
                raise self.fault(column, f"can be read in two ways; write {plain} or {decimal}")
        elif grouped := _GROUPED.fullmatch(text):
            text = text.replace(grouped[1], "")
        if not _NUMBER.fullmatch(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise self.fault(column, "is not a number")
        return value

    def positive_number(self, column: str) -> float | None:
        if (value := self.number(column)) is not None and value <= 0:
            raise self.fault(column, "must be positive")
        return value

    def count(self, column: str) -> int | None:
        if (value := self.positive_number(column)) is not None and not value.is_integer():
            raise self.fault(column, "is not a whole number")
        return None if value is None else int(value)

    def flag(self, column: str) -> bool | None:
        if (text := self.text(column)) is None:
            return None
        if text.lower() not in _YES | _NO:
            raise self.fault(column, "is neither 1 (yes) nor 0 (no)")
        return text.lower() in _YES

    def path(self, column: str) -> Path | None:
        """Return the path of something that exists. A relative path starts at the table's folder."""
        if (text := self.text(column)) is None:
            return None
        try:
            path = self.table.path.parent / Path(text.strip('"').replace("\\", "/")).expanduser()
            if found := _on_disk(path):
                return found
        except (OSError, RuntimeError, ValueError) as error:
            raise self.fault(column, "cannot be reached") from error
        raise self.fault(column, f"does not exist (paths start at {self.table.path.absolute().parent})")


def _on_disk(path: Path) -> Path | None:
    """Find a path whose accents are composed otherwise, as in names that were copied from a Mac."""
    if path.exists():
        return path
    folder = _on_disk(path.parent) if path.name else None
    spellings = (unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return folder and next(filter(Path.exists, map(folder.joinpath, spellings)), None)


class Table(Sequence[Row]):
    """The rows under a header. `columns` holds the wanted ones by their names, and others by `column_key`."""

    def __init__(
        self,
        path: Path,
        headings: Sequence[str],
        columns: Sequence[str],
        wanted: Collection[str],
        lines: Lines,
    ) -> None:
        self.path = path
        self.columns = tuple(filter(None, columns))
        if twice := [name for name, count in Counter(self.columns).items() if count > 1]:
            both = [
                repr(heading) for heading, name in zip(headings, columns, strict=True) if name == twice[0]
            ]
            raise FileError(path, f"has two columns named '{twice[0]}' ({' and '.join(both[:2])}); keep one")
        self._headings = dict(zip(columns, headings, strict=True))
        self._wanted = wanted
        self._rows = []
        for line, cells in lines:
            if stray := next(filter(None, cells[len(columns) :]), None):
                cause = "has no heading; if the cell before it holds a separator, put that cell in quotes"
                raise FileError(path, f"line {line}: {stray[:200]!r} {cause}")
            if named := {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}:
                self._rows.append(Row(self, line, named))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __iter__(self) -> Iterator[Row]:
        return iter(self._rows)

    def heading(self, column: str) -> str:
        """Return a column's heading as it was written."""
        return self._headings.get(column, column)[:200]

    @cached_property
    def unused(self) -> list[str]:
        """The columns that are filled somewhere and were not asked for."""
        others = (column for column in self.columns if column not in self._wanted)
        return [column for column in others if any(row.text(column) for row in self)]

    def warn_unused(self, *, but: Collection[str | None] = ()) -> None:
        if unused := [repr(self.heading(column)) for column in self.unused if column not in but]:
            subject = "column is" if len(unused) == 1 else "columns are"
            message = f"{self.path}: {len(unused)} {subject} not used: {', '.join(unused)[:1000]}"
            warnings.warn(message, GlandmapWarning, stacklevel=2)

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that plainly start a fraction somewhere in the table, which settles "1,234"."""
        cells = {cell for row in self for cell in row.cells.values()}
        plain = [cell for cell in cells if _NUMBER.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell)]
        return {mark for mark in ".," if any(mark in cell for cell in plain)} or {"."}
