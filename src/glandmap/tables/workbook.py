"""The cells of an xlsx workbook, as the text that Excel shows."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from glandmap.errors import FileError

MAX_CELLS = 10_000_000

_ROW_COST = 9  # so that empty rows, too, reach the limit, just past the last row that Excel has
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)""")


def read_sheets(path: Path, content: bytes, max_bytes: int) -> list[list[list[str]]]:
    """Return the rows of each visible sheet."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > max_bytes:
                raise FileError(path, f"unpacks to more than {max_bytes // 2**20} MB, the limit for a table")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not used
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return [_rows(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except FileError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file
        raise FileError(path, "is not an xlsx workbook, or is damaged; save it as xlsx or CSV") from error


def _rows(path: Path, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # the stated size is often wrong
    rows, cell_count = [], 0
    for row in sheet.iter_rows():
        cell_count += max(len(row), _ROW_COST)
        if cell_count > MAX_CELLS:
            raise FileError(path, f"has a sheet of more than {MAX_CELLS:,} cells; save the table as CSV")
        rows.append([_cell_text(cell) for cell in row])
    _fill_merged(sheet, rows)
    return rows


def _fill_merged(sheet: Any, rows: list[list[str]]) -> None:
    """Give a cell that is merged downwards, such as a patient over several slides, to each of its rows."""
    from openpyxl.utils import range_boundaries

    with sheet._get_source() as source:  # a read-only sheet has no public list of merged cells
        ranges = _MERGED.findall(source.read())
    for left, top, _, bottom in (range_boundaries(cells.decode()) for cells in ranges):
        first, *below = rows[top - 1 : bottom] or [[]]
        for row in below if len(first) >= left else ():
            row += [""] * (left - len(row))
            row[left - 1] = first[left - 1]


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.data_type == "n" and float(cell.value).is_integer():
        # Excel keeps the id 007 as the number 7, shown in the format "000".
        return f"{int(cell.value):0{len(cell.number_format) if set(cell.number_format) == {'0'} else 1}d}"
    return str(cell.value)
