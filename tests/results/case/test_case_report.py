"""What a reader sees of a case, against numbers worked out by hand."""

import base64
import re

import cv2
import numpy as np
import pytest
import shapely

from glandmap.labels import Label
from glandmap.pipeline.case import map_case
from glandmap.results.palette import SUSPICIOUS_COLOUR, label_colour
from glandmap.tables import read_table
from tests.support.case import (
    ellipse,
    page_of,
    painted_section,
    rows_of,
    words_of,
    write_section,
    write_table,
)
from tests.support.results import disc

THREE, FOUR = label_colour(Label.G3), label_colour(Label.G4)
HELD = {"rotation": 0, "flip": 0}


def strip(from_mm, to_mm):
    """Return part of a square of 10 mm in the lower right of the gland."""
    return shapely.box(28_000 + 1000 * from_mm, 24_000, 28_000 + 1000 * to_mm, 34_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Lesion 1 is 0.8 cc of 60, 37 and 3% of patterns 3, 4 and 5. Lesion 2 is 0.05 cc of pattern 3."""
    folder = tmp_path_factory.mktemp("report")
    mixed = [("G3", strip(0, 6)), ("G4", strip(6, 9.7)), ("G5", strip(9.7, 10))]
    drawn = [mixed, mixed, [], [("G3", ellipse(-10, -4, 2, 2))]]
    rows = [write_section(folder, f"s{index}", each) | HELD for index, each in enumerate(drawn)]
    stated = {"anterior": "top", "patient_left": "right", "first_section": "apex"}
    map_case(write_table(folder, rows), folder, spacing_mm=4, shrinkage=1.5, **stated)
    return folder


def pictures(html, description):
    encoded = re.findall(rf'src="data:image/\w+;base64,([^"]+)" alt="{description}', html)
    files = (np.frombuffer(base64.b64decode(each), np.uint8) for each in encoded)
    return [cv2.imdecode(file, cv2.IMREAD_COLOR_RGB) for file in files]


def middle_of(colour, picture, tolerance=45):
    """Return where a colour lies, as shares of the width and height, or None."""
    found = np.argwhere(np.abs(picture - np.array(colour)).max(axis=2) < tolerance)
    return tuple(np.median(found, axis=0)[::-1] / picture.shape[1::-1]) if len(found) > 100 else None


def test_the_synoptic_table(folder):
    assert dict(rows_of(page_of(folder), "Synoptic summary")) == {
        "Prostate size, as sectioned": "38 × 28 × 16 mm, 13.5 cc",
        "Histologic type": "Not assessed",
        "Histologic grade": "Group 2 (3+4 = 7)",
        "Minor higher pattern": "Pattern 5",
        "Pattern 4, pattern 5": "37%, 3%",
        "Intraductal carcinoma, cribriform glands, treatment effect": "Not assessed",
        "Prostate involved by tumour": "6%",
        "Index lesion, greatest dimension": "14.7 mm",
        "Index lesion, location": "Left, posterior, apex to mid",
        "Extraprostatic extension": "Not assessed",
        "Bladder neck, seminal vesicle, vascular, perineural invasion": "Not assessed",
        "Margins": "Not assessed",
        "Lymph nodes, pTNM stage": "Not assessed",
    }


def test_the_first_screen(folder):
    first_screen = words_of(page_of(folder).split("<h2>")[0])
    for words in (
        "Tumour volume 0.85 cc as outlined 1.28 cc shrinkage-corrected",
        "Share of the gland 6% of 13.5 cc, in 2 lesions",
        "3+4 = 7 grade group 2, 37% pattern 4, minor pattern 5",
        "Index lesion, no. 1 0.80 cc left, posterior, apex to mid",
    ):
        assert words in first_screen
    assert 'class="notice"' not in page_of(folder)


def test_the_tables_of_lesions_and_sections(folder):
    assert [row[:8] for row in rows_of(page_of(folder), "Lesions")] == [
        [
            "1 (index) •",
            "0.80",
            "14.7",
            "3+4, minor 5",
            "2",
            "60 / 37 / 3",
            "Left, posterior, apex to mid",
            "1–2",
        ],
        ["2", "0.05", "4.0", "3+3", "1", "100 / 0 / 0", "Right, anterior, base", "4"],
    ]
    assert [(row[1], row[2], row[6]) for row in rows_of(page_of(folder), "Each section")] == [
        ("s0.png", "0", "100"),
        ("s1.png", "4", "100"),
        ("s2.png", "8", "0"),
        ("s3.png", "12", "12.6"),
    ]


def test_the_distance_to_the_edge_and_the_contact_with_it(tmp_path):
    drawn = [("G3", ellipse(0, -8, 3, 3)), ("G4", ellipse(0, 14, 2, 2))]
    map_case(write_table(tmp_path, [write_section(tmp_path, "s", drawn)]), tmp_path, spacing_mm=4)
    found = np.array([row[8:] for row in rows_of(page_of(tmp_path), "Lesions")], float)
    assert found == pytest.approx(np.array([[3, 0], [0, 4.4]]), abs=0.25)
    assert dict(rows_of(page_of(tmp_path), "Synoptic summary"))["Margins"].endswith("At the edge: lesion 2")


def test_a_suspicious_focus_is_ringed_on_its_section(tmp_path):
    row = painted_section(tmp_path, "s", doubtful=[disc(9, 4.5, 0.1)])
    map_case(write_table(tmp_path, [row]), tmp_path / "out", spacing_mm=4)
    plate = pictures(page_of(tmp_path / "out"), "Section 1")[0]
    assert middle_of(SUSPICIOUS_COLOUR, plate, 70) == pytest.approx((0.74, 0.5), abs=0.02)


def test_every_compass_names_the_edges_as_stated(folder):
    letters = set(re.findall(r'class="mark (top|bottom|left|right)"[^>]*>(\w+)<', page_of(folder)))
    plane = {("top", "A"), ("bottom", "P"), ("right", "L"), ("left", "R")}
    assert letters == plane | {("top", "Base"), ("bottom", "Apex")}
    assert "Sections, apex to base" in page_of(folder)


def test_each_section_shows_its_patterns_in_their_places(folder):
    first, _, clear, last = pictures(page_of(folder), "Section ")[:4]
    (three, _), (four, down) = (middle_of(colour, first, 70) for colour in (THREE, FOUR))
    assert (0.5 < three < four, down > 0.5) == (True, True)
    assert middle_of(THREE, clear, 70) is None
    assert max(middle_of(THREE, last, 70)) < 0.5


def test_the_solid_picture_shows_the_lesion_on_its_side_and_at_its_end(folder):
    (solid,) = pictures(page_of(folder), "The gland with its lesions in three dimensions")
    across, down = middle_of(FOUR, solid)
    assert (across > 0.6, down > 0.5) == (True, True)


def test_the_csv_files(folder):
    (case,), (large, small) = read_table(folder / "cases.csv"), read_table(folder / "lesions.csv")
    numbers = {"tumour_cc": 0.85, "corrected_tumour_cc": 1.275, "index_volume_cc": 0.8, "gland_cc": 13.5}
    numbers |= {"tumour_percent": 6.3, "grade_group": 2, "sections": 4, "missing_sections": 0, "lesions": 2}
    assert {name: case.number(name) for name in numbers} == pytest.approx(numbers, rel=0.01)
    assert [case.text(name) for name in ("status", "index_gleason_score", "index_location", "notices")] == [
        *("ok", "3+4, minor 5", "Left, posterior, apex to mid", None)
    ]
    assert [large.number(f"pattern_{each}_percent") for each in "345"] == pytest.approx([60, 37, 3], abs=0.01)
    columns = "side", "front_back", "level", "sections"
    assert [large.text(name) for name in columns] == ["left", "posterior", "apex to mid", "1 to 2"]
    assert (large.flag("significant"), small.flag("significant")) == (True, False)


def test_rounding_never_crosses_the_limit_of_a_rule(tmp_path):
    drawn = [("G3", strip(0, 9.53)), ("G4", strip(9.53, 10))]
    map_case(write_table(tmp_path, [write_section(tmp_path, "s", drawn)]), tmp_path, spacing_mm=5.03)
    assert "minor pattern 4" in words_of(page_of(tmp_path))
    assert dict(rows_of(page_of(tmp_path), "Synoptic summary"))["Pattern 4, pattern 5"] == "4.7%, 0%"
    assert rows_of(page_of(tmp_path), "Lesions")[0][:2] == ["1 (index) •", "0.503"]


def test_the_report_of_hundreds_of_lesions_is_bounded_and_keeps_the_index_lesion(tmp_path):
    dots = [("G3", ellipse(x, y, 0.3, 0.3)) for x in range(-10, 10) for y in range(-8, 8)]
    row = write_section(tmp_path, "s", [*dots, ("G5", ellipse(14, 0, 0.2, 0.2))])
    case = map_case(write_table(tmp_path, [row]), tmp_path, spacing_mm=4, join_mm=0.1)
    listed = rows_of(page_of(tmp_path), "Lesions")
    assert (len(case.lesions), len(read_table(tmp_path / "lesions.csv"))) == (321, 321)
    assert (len(listed), listed[-1][0]) == (101, "321 (index) •")
    assert page_of(tmp_path).count('<a class="pin') <= 3 * 21
    assert "show 101 of 321 lesions" in page_of(tmp_path)
