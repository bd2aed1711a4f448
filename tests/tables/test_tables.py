import csv
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap.errors import FileError
from glandmap.tables import Problems, csv_line, name_key, read_table, write_csv


@pytest.fixture
def table(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.mark.parametrize("required", [(), ("patient",)])
@pytest.mark.parametrize(
    "content",
    [
        "patient,mpp\n007,0.25\n",
        "\ufeffPatient ; MPP\r\n007;0,25\r\n",
        "patient\tmpp\r007\t2.5E-1\r",
        'My cohort,,\n\n,,\n,Patient, "mpp"\n,007,"0,25"\n,,\n',
        "sep=;\npatient;mpp;\n007;.25;\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(table, content, required):
    (row,) = table(content, required=required)
    assert (row.text("patient"), row.number("mpp"), row.text("site")) == ("007", 0.25, None)


def test_a_workbook_reads_from_the_sheet_that_holds_the_table(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes", "about this file"])
    sheet = book.create_sheet()
    for cells in [["Cohort"], [], [None, "Patient", "mpp", "flip"], [None, 7, 1.234, True]]:
        sheet.append(cells)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    (row,) = read_table(tmp_path / "t.xlsx", required=["patient"])
    assert (row.line, row.text("patient"), row.number("mpp"), row.flag("flip")) == (4, "007", 1.234, True)


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for cells in [["path", "patient"], ["a", "P1"], ["b"], ["c"]]:
        book.active.append(cells)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "t.xlsx")
    assert [row.text("patient") for row in read_table(tmp_path / "t.xlsx")] == ["P1", "P1", None]


@pytest.mark.parametrize(
    ("cell", "neighbour", "value"),
    [
        ("1,234", "0,5", 1.234),
        ("1.234", "0.5", 1.234),
        ("1.234", "5", 1.234),
        ("1.234,5", "5", 1234.5),
        ("1,234,567", "5", 1234567),
        ("1\u00a0234.5", "5", 1234.5),
        ("−90", "5", -90),
        ("N/A", "5", None),
    ],
)
def test_numbers_read_in_each_spelling(table, cell, neighbour, value):
    assert table(f"a;b\n{cell};{neighbour}\n")[0].number("a") == value


@pytest.mark.parametrize(("cell", "neighbour"), [("1,234", "5"), ("1,234", "0.5"), ("1.234", "0,5")])
def test_an_ambiguous_number_is_not_guessed(table, cell, neighbour):
    with pytest.raises(FileError, match=r"write 1234 or 1\.2340"):
        table(f"a;b\n{cell};{neighbour}\n")[0].number("a")


def test_paths_start_at_the_table_and_may_come_from_windows(table, tmp_path):
    (tmp_path / "slides").mkdir()
    (tmp_path / "slides" / "é 1.svs").touch()
    assert table("File\n.\\slides\\é 1.svs\n", aliases={"file": "path"})[0].path("path") == (
        tmp_path / "slides" / "é 1.svs"
    )


@pytest.mark.parametrize("stored", ["\u00e9/\u00f6.svs", "e\u0301/o\u0308.svs", "\u00e9/o\u0308.svs"])
@pytest.mark.parametrize("typed", ["\u00e9/\u00f6.svs", "e\u0301/o\u0308.svs"])
def test_a_path_is_found_however_its_accents_are_composed(table, tmp_path, stored, typed):
    (tmp_path / stored).parent.mkdir()
    (tmp_path / stored).touch()
    assert table(f"path\n{typed}\n")[0].path("path").samefile(tmp_path / stored)


def test_a_name_is_one_however_its_accents_are_composed():
    assert name_key("M\u00fcller 1") == name_key("mu\u0308ller  1")


@pytest.mark.parametrize("cell", ["~a\0b/c", "x" * 5000])
def test_a_path_that_the_system_rejects_is_a_plain_fault(table, cell):
    with pytest.raises(FileError, match="line 2, column 'path'"):
        table(f"path\n{cell}\n", required=["path"])[0].path("path")


def test_every_problem_is_listed_with_its_line_column_and_value(table):
    rows = table('Title\npath,mpp,flip,note\nx.svs,inf,maybe,"two\nlines"\n\n,1,0\n')
    problems = Problems(rows.path)
    for row in rows:
        for check, column in [
            (row.require, "path"),
            (row.path, "path"),
            (row.number, "mpp"),
            (row.flag, "flip"),
        ]:
            with problems.gathering():
                check(column)
    with pytest.raises(FileError, match=r"table\.csv: has 4 problems") as stop:
        problems.raise_any()
    assert "line 3, column 'path': 'x.svs' does not exist" in str(stop.value)
    assert "line 3, column 'mpp': 'inf' is not a number" in str(stop.value)
    assert "line 3, column 'flip': 'maybe'" in str(stop.value)
    assert "line 6, column 'path': the cell is empty" in str(stop.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\n \n", "is empty"),
        ('path,note\na,"open\nb,c\n', "line 2: a quote is opened"),
        ("path,mpp\n", "no rows"),
        ("slide,mpp\na,1\n", r"no column named 'path' \(found: slide, mpp\)"),
        ("path,Path\na,b\n", "two columns named 'path'"),
        ("path,mpp\na,0,25\n", "line 2: '25' has no heading"),
        ("path\né\n".encode("cp1252"), "CSV UTF-8"),
        (b"PK\3\4 cut off", "damaged"),
    ],
)
def test_a_faulty_table_is_refused_with_the_cause(table, content, cause):
    with pytest.raises(FileError, match=cause):
        table(content, required=["path"])


def test_written_numbers_stay_numbers_and_text_stays_text(tmp_path):
    row = {"=a": "=1+1", "b": -2.5, "c": np.float32(0.1), "d": np.nan, "e": None, "f": "x;@y", "g": "3+4"}
    write_csv(tmp_path / "out.csv", [row, {"h": np.int64(-3)}])
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "'=a,b,c,d,e,f,g,h",
        "'=1+1,-2.5,0.1,,,x;'@y,3+4,",
        ",,,,,,,-3",
    ]


def test_a_single_line_is_quoted_and_inert():
    assert csv_line(["=a,b", "two\nlines", -1.5, None]) == '"\'=a,b","two\nlines",-1.5,'


@given(st.text('=+@-;,"\ta1 ').map(lambda text: f"{text}z".strip()))
def test_written_text_reads_back_and_is_never_a_formula(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "round.csv"
    write_csv(path, [[text, 1]], columns=["name", "count"])
    assert read_table(path, required=["name"])[0].text("name") == text
    for separator in ",;\t":
        cells = [
            cell for row in csv.reader(path.read_text().splitlines(), delimiter=separator) for cell in row
        ]
        assert not any(cell.strip().startswith(tuple("=+@-")) for cell in cells)


def test_reading_tables_loads_no_heavy_library():
    code = "import sys, glandmap.tables; sys.exit(bool({'pandas', 'openpyxl'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
