"""CSV files in which text can never become a formula."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from glandmap.files import StrPath, atomic_file

# A spreadsheet set to another language also starts a new cell at a semicolon or a tab.
FORMULA_START = re.compile(r"""(?:^|(?<=[;\t\r\n]))'?(?=[ "]*[=+@-])""")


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


def csv_line(cells: Iterable[object]) -> str:
    """Return cells as `write_csv` writes them, without the line's end, for callers that add bulk numbers."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue().removesuffix("\r\n")


def _inert(value: object) -> object:
    if hasattr(value, "__float__") and not isinstance(value, str):
        return "" if value != value else value
    return "" if value is None else FORMULA_START.sub("'", str(value))
