"""Finding a table in a file: its separator or sheet, and its header."""

import csv
import io
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from pathlib import Path

from glandmap.errors import FileError, blaming, naming
from glandmap.files import StrPath
from glandmap.tables.headings import column_key, name_columns, refuse_misspelt
from glandmap.tables.rows import Lines, Table
from glandmap.tables.workbook import read_sheets
from glandmap.tables.writing import FORMULA_START

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx"})
MAX_BYTES = 256 * 2**20
MAX_TITLE_ROWS = 50

# Put after the last line. It ends up inside a cell only if a quote was left open and swallowed rows.
_END = "\0"


def read_table(
    path: StrPath,
    *,
    required: Collection[str] = (),
    one_of: Collection[str] = (),
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> Table:
    """Read the table whose header holds the `required` columns, under any of their usual headings.

    It must also hold at least `one_of`. A heading that looks like a misspelt `optional` column is an error.
    `aliases` maps other columns to yours, and holds only where yours is absent.
    """
    path = Path(path)
    renamed = {column_key(alias): column_key(name) for alias, name in (aliases or {}).items()}
    needed, choices, extras = (list(map(column_key, names)) for names in (required, one_of, optional))
    wanted = list(dict.fromkeys([*needed, *choices, *extras, *renamed.values()]))
    headers = []
    try:
        for lines in _readings(path):
            top = list(islice(lines, MAX_TITLE_ROWS))
            for index, (line, cells) in enumerate(top):
                columns = name_columns(cells, wanted, renamed)
                # A header has more words in cells of their own than a title, and comes before the data.
                rank = (
                    sum(name in columns for name in needed),
                    sum(key[:1].isalpha() for key in columns),
                    -line,
                )
                headers.append((rank, cells, columns, chain(top[index + 1 :], lines)))
        if not headers:
            raise FileError(path, "is empty")
        _, headings, columns, body = max(headers, key=lambda header: header[0])
        absent = [name for name in needed if name not in columns]
        if missing := absent or (choices if set(choices).isdisjoint(columns) else []):
            found = ", ".join(filter(None, columns))[:300]
            raise FileError(path, f"has no column named {' or '.join(map(repr, missing))} (found: {found})")
        table = Table(path, headings, columns, wanted, _closed(path, body))
    except csv.Error as error:
        raise FileError(path, f"is not a readable table ({error})") from error
    if not table:
        raise FileError(path, "has a header but no rows")
    with naming(path):
        refuse_misspelt([name for name in extras if name not in columns], map(table.heading, table.unused))
    return table


def _readings(path: Path) -> list[Lines]:
    """Return each way to read the file as filled lines: one for each sheet, or for each separator."""
    with blaming(path, "read"), path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise FileError(path, f"is larger than {MAX_BYTES // 2**20} MB, the limit for a table")
    if content.startswith(b"PK\3\4"):
        return [_filled(enumerate(sheet, 1)) for sheet in read_sheets(path, content, MAX_BYTES)]
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(path, "is neither UTF-8 text nor xlsx; save it as 'CSV UTF-8' or as xlsx") from error
    return [_filled(_csv_lines(text, separator)) for separator in ",;\t|"]


def _filled(lines: Iterable[tuple[int, list[str]]]) -> Lines:
    return ((line, cells) for line, raw in lines if any(cells := [cell.strip() for cell in raw]))


def _csv_lines(text: str, separator: str) -> Lines:
    source = chain(io.StringIO(text, newline=""), [_END])
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        if cells != [_END]:
            yield line, [FORMULA_START.sub("", cell) if "'" in cell else cell for cell in cells]
        line = reader.line_num + 1


def _closed(path: Path, lines: Lines) -> Lines:
    for line, cells in lines:
        if cells[-1].endswith(_END):
            raise FileError(path, f"line {line}: a quote is opened and never closed")
        yield line, cells
