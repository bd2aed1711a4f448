import pytest

from glandmap.errors import FileError, GlandmapWarning
from glandmap.tables import read_table, refuse_unread_patients, sections_by_case

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def table(tmp_path):
    def read(columns, optional):
        """Each column is given as its cells with spaces between. The paths are a, b, c and so on."""
        cells = [column.split() for column in columns.values()]
        lines = [["path", *columns], *zip("abcdef", *cells, strict=False)]
        (tmp_path / "t.csv").write_text("\n".join(map(",".join, lines)), encoding="utf-8")
        return read_table(tmp_path / "t.csv", required=["path"], optional=optional)

    return read


@pytest.fixture
def cases(table):
    def read(columns):
        found = sections_by_case(table(columns, ["case", "position_mm"]))
        return ["".join(row.text("path") for row in rows) for rows in found]

    return read


PATIENTS = (
    "PatientID,Patient number,Subject,Accession,MRN,Study ID,Pat. Nr.,Case #,pt_id,Donor,Fallnummer,患者ID"
)


@pytest.mark.parametrize("heading", PATIENTS.split(","))
def test_two_patients_are_two_cases(cases, heading):
    assert cases({heading: "7 8 7 8"}) == ["ac", "bd"]


@pytest.mark.parametrize(
    "heading",
    ["ID", "Name", "Specimen", "SampleID", "Study", "anon_patient_key", "DOB", "Age", "症例番号", "Lab no"],
)
def test_a_column_that_may_tell_patients_apart_is_refused_by_name(cases, heading):
    with pytest.raises(FileError, match=f"column '{heading}' that may tell patients apart"):
        cases({heading: "x x y y"})


def test_patients_are_seen_under_a_heading_in_any_language(cases):
    with pytest.raises(FileError, match="column 'Hasta' that may tell patients apart"):
        cases({"Hasta": "H01 H01 H02 H02"})


def test_a_number_for_each_slide_does_not_split_a_case(cases):
    with pytest.raises(FileError, match="'Accession' that may make each section a case"):
        cases({"Accession": "S1-A S1-B S1-C"})


def test_one_case_cannot_hold_two_patients(cases):
    with pytest.raises(FileError, match="column 'MRN'"):
        cases({"case": "1 1", "MRN": "70 71"})


@pytest.mark.parametrize(
    "heading", ["Slice", "Order", "Section no.", "SliceNumber", "sort order", "Section #"]
)
@pytest.mark.parametrize("cells", ["3 1 2", "2 0 1", "S10 S8 S9", "C A B"])
def test_sections_follow_a_column_of_their_order(cases, heading, cells):
    assert cases({heading: cells}) == ["bca"]


def test_each_case_has_its_own_order(cases):
    assert cases({"Subject": "p p q q", "Slice": "2 1 1 2"}) == ["ba", "cd"]


@pytest.mark.parametrize(
    "columns",
    [
        {"Slice": "1 2 4"},
        {"Slice": "1 1 2"},
        {"Slice": "1 NA 2"},
        {"Section": "base apex mid"},
        {"Block": "A2 A1 A3"},
        {"Level": "1 1 2"},
        {"Slice": "1 2 3", "Order": "2 1 3"},
        {"Side": "L R L"},
        {"position_mm": "0 4 8", "Side": "L R L"},
        {"Quadrant": "1 2 3"},
        {"piece": "LA RA LP"},
        {"Where": "left right left"},
    ],
)
def test_an_order_or_a_side_that_cannot_be_used_is_refused_by_name(cases, columns):
    with pytest.raises(FileError, match=f"has a column '{list(columns)[-1]}' that may"):
        cases(columns)


@pytest.mark.parametrize(
    "columns",
    [
        {"mri_slice": "5 3 1 0"},
        {"Scanner": "AT2 AT2 GT450 GT450"},
        {"Case notes": "torn torn ok fold"},
        {"Date": "2020-01-02 2020-01-02 2020-01-03 2020-01-03"},
        {"Block": "A1 A3 A5 A7"},
        {"slide_id": "1043 1002 1007 1100"},
        {"Age": "61 61 61 61"},
        {"case": "1 1 1 1", "MRN": "70 70 70 70"},
        {"Patient": "p p p p", "Accession": "S1-A S1-B S1-C S1-D"},
        {"position_mm": "0 0 4 4", "Side": "L R L R"},
    ],
)
def test_a_harmless_column_is_named_and_changes_nothing(cases, columns):
    with pytest.warns(GlandmapWarning, match=f"t.csv: 1 column is not used: '{list(columns)[-1]}'$") as named:
        assert cases(columns) == ["abcd"]
    assert len(named) == 1


@pytest.mark.parametrize("heading", ["Outlines", "outline file", "Mask path", "AnnotationPath"])
def test_a_column_is_found_under_its_usual_headings(table, heading):
    assert table({heading: "x"}, ["annotations"])[0].text("annotations") == "x"


def test_two_columns_of_one_meaning_are_refused(table):
    with pytest.raises(FileError, match="'Mask' and 'Outlines'"):
        table({"Mask": "x", "Outlines": "y"}, ["annotations"])


@pytest.mark.parametrize(
    "heading", ["core", "level", "score", "cores_positive", "specimen id", "patient_age"]
)
def test_a_column_in_its_own_right_is_no_misspelling(table, heading):
    assert len(table({heading: "1"}, ["cores", "levels", "specimen", "patient"]).unused) == 1


def test_validation_never_overlooks_a_patient(table):
    with pytest.raises(FileError, match="'TCGA patient barcode' that may name the patient"):
        refuse_unread_patients(table({"TCGA patient barcode": "x y"}, ["patient"]), others_are_groups=True)
    studies = table({"Study": "x x y", "patient_age": "60 60 70"}, ["patient"])
    refuse_unread_patients(studies, others_are_groups=True)
    with pytest.raises(FileError, match="'Study' that may name the patient"):
        refuse_unread_patients(studies)
