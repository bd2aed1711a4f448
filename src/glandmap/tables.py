"""Users' tables, read as people save them (CSV, TSV, xlsx), and CSV files that are safe to open."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeVar

from glandmap.errors import FileError, blaming
from glandmap.files import StrPath, atomic_file

MAX_BYTES = 256 * 2**20
MAX_SHEET_ROWS = 2**20
MAX_TITLE_ROWS = 50
MAX_PROBLEMS_SHOWN = 100

_MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "-", "–", "—"})
_YES = frozenset({"1", "1.0", "true", "yes", "y", "x"})
_NO = frozenset({"0", "0.0", "false", "no", "n"})
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
# A spreadsheet set to another language also starts a new cell at a semicolon or a tab.
_FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))'?(?=[ "]*[=+@-])""")
# Put after the last line. It ends up inside a cell only if a quote was left open and swallowed rows.
_END = "\0"

Value = TypeVar("Value")
_Lines = Iterator[tuple[int, list[str]]]


def column_key(heading: str) -> str:
    """Return the form in which headings are compared: "Patient ID " and "patient_id" are one column."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFKC", heading).casefold()).strip("_") or heading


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
        return FileError(self.table.path, f"line {self.line}, column '{column}': {shown} {cause}")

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
            if path.exists():
                return path
        except (OSError, RuntimeError) as error:
            raise self.fault(column, "cannot be reached") from error
        raise self.fault(column, f"does not exist (paths start at {self.table.path.absolute().parent})")


class Table(Sequence[Row]):
    """The rows under a header. `columns` holds each heading as `column_key` gives it."""

    def __init__(self, path: Path, columns: Sequence[str], lines: _Lines) -> None:
        self.path = path
        self.columns = tuple(filter(None, columns))
        if twice := [name for name in set(self.columns) if self.columns.count(name) > 1]:
            raise FileError(path, f"has two columns named '{min(twice)}'")
        self._rows = []
        for line, cells in lines:
            if cells[-1].endswith(_END):
                raise FileError(path, f"line {line}: a quote is opened and never closed")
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

    @cached_property
    def decimal_marks(self) -> set[str]:
        """The marks that plainly start a fraction somewhere in the table, which settles "1,234"."""
        cells = {cell for row in self for cell in row.cells.values()}
        plain = [cell for cell in cells if _NUMBER.fullmatch(cell) and not _AMBIGUOUS.fullmatch(cell)]
        return {mark for mark in ".," if any(mark in cell for cell in plain)} or {"."}


class Problems:
    """Gathers the faults of one table, so that its user can mend them all in one go."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        self._causes: list[str] = []

    def add(self, error: FileError, row: Row | None = None) -> None:
        """Note an error. One about another file gains the line of the `row` that names that file."""
        if Path(error.path) == Path(self._path):
            self._causes.append(error.cause)
        else:
            self._causes.append(str(error) if row is None else f"line {row.line}: {error}")

    @contextmanager
    def gathering(self, row: Row | None = None) -> Iterator[None]:
        """Note a `FileError` that the block raises, and carry on after the block."""
        try:
            yield
        except FileError as error:
            self.add(error, row)

    def attempt(self, function: Callable[..., Value], *arguments: object) -> Value | None:
        """Return `function(*arguments)`, or note its `FileError` and return None."""
        with self.gathering():
            return function(*arguments)
        return None

    def raise_any(self) -> None:
        if len(self._causes) == 1:
            raise FileError(self._path, self._causes[0])
        if self._causes:
            shown = self._causes[:MAX_PROBLEMS_SHOWN]
            if hidden := len(self._causes) - len(shown):
                shown.append(f"and {hidden} more")
            raise FileError(self._path, "\n  ".join([f"has {len(self._causes)} problems", *shown]))


def read_table(
    path: StrPath, *, required: Collection[str] = (), aliases: Mapping[str, str] | None = None
) -> Table:
    """Read the table whose header holds the `required` columns. `aliases` maps other headings to yours."""
    path = Path(path)
    renamed = {column_key(alias): column_key(name) for alias, name in (aliases or {}).items()}
    wanted = [column_key(name) for name in required]
    headers = []
    try:
        for lines in _readings(path):
            top = list(islice(lines, MAX_TITLE_ROWS))
            for index, (line, cells) in enumerate(top):
                keys = [column_key(cell) for cell in cells]
                columns = [key if renamed.get(key) in keys else renamed.get(key, key) for key in keys]
                # A header has more words in cells of their own than a title, and comes before the data.
                rank = sum(name in columns for name in wanted), sum(key[:1].isalpha() for key in keys), -line
                headers.append((rank, columns, chain(top[index + 1 :], lines)))
        if not headers:
            raise FileError(path, "is empty")
        _, columns, body = max(headers, key=lambda header: header[0])
        if missing := [name for name in wanted if name not in columns]:
            found = ", ".join(filter(None, columns))[:300]
            raise FileError(path, f"has no column named {' or '.join(map(repr, missing))} (found: {found})")
        table = Table(path, columns, body)
    except csv.Error as error:
        raise FileError(path, f"is not a readable table ({error})") from error
    if not table:
        raise FileError(path, "has a header but no rows")
    return table


def _readings(path: Path) -> list[_Lines]:
    """Return each way to read the file as filled lines: one for each sheet, or for each separator."""
    with blaming(path, "read"), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FileError(path, f"is larger than {MAX_BYTES // 2**20} MB, the limit for a table")
    if content.startswith(b"PK\3\4"):
        return [_filled(enumerate(sheet, 1)) for sheet in _sheets(path, content)]
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(path, "is neither UTF-8 text nor xlsx; save it as 'CSV UTF-8' or as xlsx") from error
    return [_filled(_csv_lines(text, separator)) for separator in ",;\t|"]


def _filled(lines: Iterable[tuple[int, list[str]]]) -> _Lines:
    return ((line, cells) for line, raw in lines if any(cells := [cell.strip() for cell in raw]))


def _csv_lines(text: str, separator: str) -> _Lines:
    source = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells != [_END]:
            yield line, [_FORMULA_START.sub("", cell) if "'" in cell else cell for cell in cells]
        line = reader.line_num + 1


def _sheets(path: Path, content: bytes) -> list[list[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise FileError(path, f"unpacks to more than {MAX_BYTES // 2**20} MB, the limit for a table")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not used
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [_sheet_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except FileError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise FileError(path, "is not an xlsx workbook, or is damaged; save it as xlsx or CSV") from error


def _sheet_rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the stated size is often wrong
    return [[_cell_text(cell) for cell in row] for row in islice(sheet.iter_rows(), MAX_SHEET_ROWS)]


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and float(cell.value).is_integer():
        # Excel keeps the id 007 as the number 7, shown in the format "000".
        return f"{int(cell.value):0{len(cell.number_format) if set(cell.number_format) == {'0'} else 1}d}"
    return str(cell.value)


def write_csv(
    path: StrPath,
    rows: Iterable[Mapping[str, object] | Sequence[object]],
    *,
    columns: Sequence[str] | None = None,
) -> None:
    """Write rows atomically. Given `columns`, rows are streamed and may be plain sequences.

    None and NaN are empty cells. Text that a spreadsheet would run gains an apostrophe, which
    `read_table` takes off again.
    """
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(name for row in rows if isinstance(row, Mapping) for name in row))
    with (
        atomic_file(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.writer(file)
        for row in chain([columns], rows):
            writer.writerow(map(_inert, map(row.get, columns) if isinstance(row, Mapping) else row))


def _inert(value: object) -> object:
    if hasattr(value, "__float__") and not isinstance(value, str):
        return "" if value != value else value
    return "" if value is None else _FORMULA_START.sub("'", str(value))
