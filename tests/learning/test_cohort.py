import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from glandmap.errors import FileError, GlandmapWarning
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.learning.cohort import Unmarked, read_cohort
from glandmap.results.fingerprints import fingerprint
from tests.support.annotations import asap, feature, qupath, square

FRAME = PixelFrame(60, 40, 2, 2)


@pytest.fixture
def cohort(tmp_path):
    for index, name in enumerate("abcd"):
        Image.new("RGB", (60, 40), (200, 100 + index, 180)).save(tmp_path / f"{name}.png")
    shutil.copy(tmp_path / "a.png", tmp_path / "copy.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:60])
    (tmp_path / "g4.json").write_text(qupath(feature("GP4", square(0, 0, 10))))
    (tmp_path / "odd.json").write_text(qupath(feature("Herd", square(0, 0, 10))))
    (tmp_path / "far.json").write_text(qupath(feature("G3", square(900, 0, 10))))
    (tmp_path / "dots.xml").write_text(asap(square(0, 0, 10), kind="PointSet"))

    def read(*lines, header="path,patient,label,annotations,mpp,unmarked,site", **options):
        (tmp_path / "cohort.csv").write_text("\n".join([header, *lines]))
        return read_cohort(tmp_path / "cohort.csv", **options)

    return read


def test_rows_give_their_outlines_and_groups(cohort):
    whole, marked = rows = cohort("a.png,007,Gleason 3+4,,2,,Oslo", "b.png,,,g4.json,2,Unknown,oslo")
    assert rows.group_columns == ("site",)
    assert (whole.patient, whole.unmarked, whole.groups) == ("007", Unmarked.BENIGN, {"site": "Oslo"})
    assert (marked.patient, marked.unmarked, marked.groups) == (None, Unmarked.UNKNOWN, {"site": "Oslo"})
    assert whole.outlines_um(FRAME)[Label.G3_4].bounds == (0, 0, 120, 80)
    assert marked.outlines_um(FRAME)[Label.G4].area == 400


def test_a_label_file_serves_both_labels_and_outlines(cohort):
    rows = cohort("a.png,p,herd,,2", "b.png,p,,odd.json,2", labels={"Herd": "G5"})
    assert [list(row.outlines_um(FRAME)) for row in rows] == [[Label.G5], [Label.G5]]


def test_each_row_can_have_its_own_label_file(cohort, tmp_path):
    Image.new("L", (60, 40), 2).save(tmp_path / "mask.png")
    (tmp_path / "radboud.csv").write_text("value,label\n2,benign\n")
    (tmp_path / "karolinska.csv").write_text("value,label\n2,cancer\n")
    lines = "a.png,mask.png,2,radboud.csv", "b.png,mask.png,2,karolinska.csv", "c.png,mask.png,2,"
    rows = cohort(*lines, header="path,outlines,mpp,labels", labels={"2": "G3"})
    assert [list(row.outlines_um(FRAME)) for row in rows] == [[Label.BENIGN], [Label.CANCER], [Label.G3]]
    assert rows.group_columns == ()


@pytest.mark.parametrize("heading", ["label", "Labels"])
def test_benign_is_understood_as_panda_spells_it(cohort, heading):
    rows = cohort("a.png,0+0,2", "b.png,negative,2", "c.png,3+3,2", header=f"path,{heading},mpp")
    assert [row.label for row in rows] == [Label.BENIGN, Label.BENIGN, Label.G3]


def test_an_open_line_among_the_outlines_is_named(cohort, tmp_path):
    line = feature("G4") | {"geometry": {"type": "LineString", "coordinates": square(0, 0, 20)}}
    (tmp_path / "open.json").write_text(qupath(feature("G3", square(0, 0, 10)), line))
    with pytest.warns(GlandmapWarning, match=r"open.json has 1 open line or point \('G4'\)"):
        cohort("a.png,p,,open.json,2")


@pytest.mark.parametrize("heading", ["Patient ID", "Subject", "MRN", "Case no."])
def test_one_patient_in_two_spellings_is_one_patient(cohort, heading):
    rows = cohort("a.png,P1,G3,2", "b.png,p1,G3,2", header=f"File,{heading},Label,MPP")
    assert [row.patient for row in rows] == ["P1", "P1"]


def test_every_problem_is_listed_at_once(cohort):
    faults = {
        "a.png,p1,G3,,2": [],
        "gone.png,p1,G9,,2,maybe": ["'gone.png' does not exist", "'G9' is none of", "'maybe' is neither"],
        "copy.png,p2,G3,,2": ["same image as on line 2, which has another patient"],
        "a.png,p1,G4,,2": ["same image as on line 2, which has another label"],
        "b.png,p1,G3": ["b.png does not state its pixel size"],
        "b.png,p1,G3,,-1": ["'-1' cannot be right"],
        "cut.png,p1,G3,,2": ["cut.png: "],
        "c.png,p1,,odd.json,2": ["not understood: 'Herd'"],
        "c.png,p1,,far.json,2": ["off the slide"],
        "c.png,p1,,dots.xml,2": ["only points or lines"],
        "c.png,p1,G3,g4.json,2": ["keep one of the two"],
        "d.png,p1,,,2": ["needs a label or annotations"],
    }
    with pytest.raises(FileError) as stop:
        cohort(*faults)
    expected = [(line, cause) for line, causes in enumerate(faults.values(), 2) for cause in causes]
    for (line, cause), message in zip(expected, str(stop.value).splitlines()[1:], strict=True):
        assert message.startswith(f"  line {line}")
        assert cause in message


def test_an_image_without_a_patient_cannot_be_in_two_groups(cohort):
    with pytest.raises(FileError, match="no patient and another group"):
        cohort("a.png,,G3,,2,,Oslo", "copy.png,,G3,,2,,Bergen")


@pytest.mark.parametrize("column", ["Unmarked tissue", "unmarkd", "mpp (µm)", "pateint"])
def test_a_misspelt_column_is_not_taken_for_a_group(cohort, column):
    with pytest.raises(FileError, match="but none named"):
        cohort("a.png,G3,1", header=f"path,label,{column}")


@pytest.mark.parametrize("column", ["annotator", "study", "side", "slice", "patient_age"])
def test_any_other_column_is_a_group(cohort, column):
    assert cohort("a.png,G3,2,x", header=f"path,label,mpp,{column}")[0].groups == {column: "x"}


def test_a_table_without_labels_is_refused(cohort):
    with pytest.raises(FileError, match="no column named 'label' or 'annotations'"):
        cohort("a.png,G3", header="path,grade")


@pytest.mark.parametrize(("size", "changed"), [(2**22, 1_234_567), (2**28, 2**28 - 1), (2**28, 2**27)])
def test_a_fingerprint_follows_the_content_of_small_and_huge_files(tmp_path, size, changed):
    content = np.memmap(tmp_path / "slide", np.uint8, "w+", shape=size)
    before = fingerprint(tmp_path / "slide")
    content[changed] = 1
    content.flush()
    assert fingerprint(tmp_path / "slide") != before
    (tmp_path / "slide").unlink()


def test_the_real_cohort_reads_with_its_published_counts(real_data):
    rows = read_cohort(real_data / "train" / "all.csv")
    counts = Counter(row.label for row in rows)
    assert counts == {"benign": 1283, "G3": 539, "G4": 398, "G5": 68, "cancer": 51, None: 8}
    assert all(
        row.read_annotations().meanings() == {"255": [Label.CANCER]} for row in rows if row.annotations
    )
