"""Two patients never become one, in a table or in a folder."""

import shutil

import pytest

from glandmap.errors import FileError
from glandmap.pipeline.case import map_case, map_cases
from tests.support.case import ellipse, write_section, write_table


def patient(folder, seed, grade="G3"):
    folder.mkdir(exist_ok=True)
    drawn = [(grade, ellipse(5, 0, 3, 3))]
    rows = [write_section(folder, f"s{index}", drawn, seed=10 * seed + index) for index in range(2)]
    return [row | {"rotation": 0, "flip": 0} for row in rows]


@pytest.fixture
def first(tmp_path):
    """The rows of a case that is already in the folder `out`."""
    rows = patient(tmp_path / "a", 1)
    map_case(write_table(tmp_path / "a", rows), tmp_path / "out", spacing_mm=4)
    return rows


@pytest.mark.parametrize(
    "heading", ["PatientID", "Patient number", "Subject", "Accession", "MRN", "Study ID"]
)
def test_a_column_of_patients_makes_a_case_of_each(tmp_path, heading):
    rows = [row | {heading: name} for row, name in zip(patient(tmp_path, 1), ("p1", "p2"), strict=True)]
    outcomes = map_cases(write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4)
    assert [(each.name, len(each.result.sections)) for each in outcomes] == [("p1", 1), ("p2", 1)]


@pytest.mark.parametrize("heading", ["Slice", "Order"])
def test_a_column_of_order_says_which_section_is_first(tmp_path, heading):
    drawn = {3: [], 2: [], 1: [("G3", ellipse(5, 0, 3, 3))]}
    rows = [write_section(tmp_path, f"s{place}", each) | {heading: place} for place, each in drawn.items()]
    case = map_case(write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4, first_section="apex")
    assert [section.name for section in case.sections] == ["s1.png", "s2.png", "s3.png"]
    assert (case.lesions[0].level, case.notices) == ("apex", [])


@pytest.mark.parametrize(
    ("place", "seed", "columns"),
    [
        ("b", 2, [{}, {}]),
        ("a", 2, [{}, {}]),
        ("b", 1, [{}, {}]),
        ("b", 2, [{"case": "x"}, {"case": "y"}]),
        ("b", 2, [{"path": "typo.png"}] * 2),
    ],
    ids=["other slides", "under the same names", "other outlines of like pictures", "a study", "mistyped"],
)
def test_another_patients_case_is_refused_and_nothing_is_lost(cli, tmp_path, first, place, seed, columns):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "out").rglob("*") if path.is_file()}

    before = contents()
    rows = [row | more for row, more in zip(patient(tmp_path / place, seed, "G5"), columns, strict=True)]
    run = cli("case", write_table(tmp_path / place, rows), "-o", tmp_path / "out", "--spacing-mm", 4)
    assert (run.status, str(tmp_path / "out") in run.err, contents() == before) == (1, True, True)


def test_another_study_does_not_replace_a_study(tmp_path):
    def study(name, seed):
        rows = [row | {"case": f"{name}{at}"} for at, row in enumerate(patient(tmp_path / name, seed))]
        return map_cases(write_table(tmp_path / name, rows), tmp_path / "out", spacing_mm=4)

    assert len(study("a", 1)) == len(study("a", 1)) == 2
    with pytest.raises(FileError, match="holds the case 'a0'"):
        study("b", 2)


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
def test_the_same_case_runs_again_after_its_slides_have_moved(tmp_path, first, move):
    move(tmp_path / "a", tmp_path / "elsewhere")
    case = map_case(tmp_path / "elsewhere" / "case.csv", tmp_path / "out", spacing_mm=3)
    assert case.sections[0].entry.path.parent.name == "elsewhere"


def test_the_same_case_runs_again_from_an_edited_table(tmp_path, first):
    rescanned = write_section(tmp_path / "a", "again", seed=5)
    write_section(tmp_path / "a", "s0", [("G4", ellipse(5, 0, 3, 3))], seed=10)
    table = write_table(tmp_path / "a", [first[0], rescanned, {"path": "NA"}], "renamed.csv")
    assert map_case(table, tmp_path / "out", spacing_mm=4).grade_group == 4
