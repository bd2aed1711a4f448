"""What a case says when its numbers cannot be taken at their word, and that a clean case says nothing."""

import json

import numpy as np
import pytest
import shapely
from shapely import affinity

from glandmap.labels import Cover
from glandmap.notices import Notice
from glandmap.pipeline.case import map_case, refresh_cases
from glandmap.results import load_result
from glandmap.results.case import load_case
from glandmap.results.corrections import write_corrections
from glandmap.results.result import NotAssessed
from glandmap.tables import read_table
from tests.support.case import (
    CENTRE_UM,
    LOPSIDED,
    OVAL,
    SMALL_OVAL,
    codes,
    ellipse,
    page_of,
    painted_section,
    rows_of,
    words_of,
    write_section,
    write_table,
)
from tests.support.results import disc, painted_result
from tests.support.review import accept, box, corrections_of

STATED = {"anterior": "top", "patient_left": "right"}
LEFT = [("G3", ellipse(8, 5, 4, 3))]


@pytest.fixture
def run(tmp_path):
    return lambda rows, **options: map_case(
        write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4, **options
    )


def first_screen(folder):
    return words_of(page_of(folder / "out").split("<h2>")[0])


def test_one_list_is_shown_everywhere_and_carries_those_of_the_sections(cli, tmp_path):
    stain = Notice(code="unusual_stain", message="The stain is <odd>.")
    rows = [painted_section(tmp_path, name, notices=[stain] * (name != "a")) for name in "abc"]
    said = cli("case", write_table(tmp_path, rows), "-o", tmp_path / "out", "--spacing-mm", 4).out
    message = "Sections 2–3: The stain is <odd>."
    stored = json.loads((tmp_path / "out" / "case.json").read_text(encoding="utf-8"))["notices"]
    (row,) = read_table(tmp_path / "out" / "cases.csv")
    assert stored == [{"code": "unusual_stain", "message": message}]
    assert (row.text("notices"), row.text("message")) == ("unusual_stain", message)
    assert said.splitlines()[:2] == ["case: no cancer found [unusual_stain]", f"note: {message}"]
    assert message in first_screen(tmp_path)


def test_an_outline_that_was_left_open_is_reported(run, tmp_path):
    row = write_section(tmp_path, "s", LEFT)
    drawn = json.loads((tmp_path / "s.geojson").read_text())
    line = {"type": "LineString", "coordinates": [[100, 200], [150, 150], [200, 200]]}
    drawn["features"].append(drawn["features"][0] | {"geometry": line})
    (tmp_path / "s.geojson").write_text(json.dumps(drawn))
    assert codes(run([row])) == ["open_line"]


def test_pieces_that_may_be_levels_are_pointed_out_until_the_table_says(run, tmp_path):
    row = write_section(tmp_path, "s", gland=ellipse(-12, 0, 9, 12) | ellipse(12, 0, 9, 11))
    assert (codes(run([row])), codes(run([row | {"levels": 1}]))) == (["separate_pieces"], [])


def test_needle_cores_are_no_sections(run, tmp_path):
    cores = shapely.union_all([box(10, top, 28, top + 1) for top in (15, 25)])
    assert codes(run([write_section(tmp_path, "s", gland=cores)])) == ["looks_like_biopsy"]


@pytest.mark.parametrize(("ink_mm2", "said"), [(4, ["partial"]), (0.1, [])])
def test_ink_over_tissue_is_not_assessed(run, tmp_path, ink_mm2, said):
    inked = NotAssessed(unreadable_mm2=0, blurred_mm2=0, ink_mm2=ink_mm2)
    case = run([painted_section(tmp_path, "s", [(3, disc(6, 4.5, 2))], not_assessed=inked)])
    assert (case.not_assessed_mm2, case.sections[0].not_assessed_mm2, codes(case)) == (ink_mm2, ink_mm2, said)
    assert read_table(tmp_path / "out" / "cases.csv")[0].text("status") == ("partial" if said else "ok")


def test_a_pen_stroke_across_the_gland_neither_shrinks_nor_parts_it(run, tmp_path):
    result = painted_result(tissue=SMALL_OVAL)
    stroke = np.s_[:, 160:215]
    result.probabilities.cover[stroke], result.probabilities.tissue[stroke] = Cover.INK, 0
    result.save(tmp_path / "s")
    case = run([{"path": "s"}])
    assert (case.sections[0].gland_mm2, codes(case)) == (pytest.approx(SMALL_OVAL.area / 1e6, rel=0.01), [])


@pytest.mark.parametrize(
    ("lost", "finding", "status"),
    [
        (0, "No cancer found", "ok"),
        (1, "No cancer found in the sections that were seen", "partial"),
        (3, "Inconclusive", "inconclusive"),
    ],
)
def test_a_benign_case_claims_no_more_than_was_seen(run, tmp_path, lost, finding, status):
    rows = [
        {"path": "NA"} if 0 < index <= lost else write_section(tmp_path, f"s{index}") for index in range(5)
    ]
    case = run(rows)
    (row,) = read_table(tmp_path / "out" / "cases.csv")
    assert dict(rows_of(page_of(tmp_path / "out"), "Synoptic summary"))["Histologic grade"] == finding
    assert f"Finding {finding} in a gland" in first_screen(tmp_path)
    assert (case.inconclusive, "inconclusive" in codes(case)) == (lost == 3,) * 2
    assert (row.text("status"), row.number("tumour_cc")) == (status, None if lost == 3 else 0)


def test_suspicious_foci_are_counted_and_shown_but_are_no_tumour(run, tmp_path):
    many = [disc(x, y, 0.1) for x in range(3, 10) for y in (3, 6)]
    case = run(
        [
            painted_section(tmp_path, "a", doubtful=many),
            painted_section(tmp_path, "b", doubtful=[disc(6, 4, 0.2)]),
        ]
    )
    assert (len(case.suspicious), case.tumour_cc, case.grade_group) == (15, 0, None)
    assert "No lesion, but 15 suspicious foci" in first_screen(tmp_path)
    assert "No cancer" not in page_of(tmp_path / "out")
    assert page_of(tmp_path / "out").count('alt="Suspicious focus') == 12
    assert read_table(tmp_path / "out" / "cases.csv")[0].number("suspicious_count") == 15


def test_a_speck_is_named_but_sets_the_grade_only_once_it_is_accepted(run, tmp_path):
    main, speck = (4, disc(4, 4.5, 2)), (5, disc(10.5, 4.5, 0.45))
    case = run([painted_section(tmp_path, "a", [main, speck]), painted_section(tmp_path, "b", [main])])
    assert (case.grade_group, case.index_lesion_number, codes(case)) == (4, 1, ["higher_speck"])
    assert "grade group 4 (and a speck of group 5)" in case.headline
    assert "grade group 4 and a speck of group 5" in first_screen(tmp_path)
    result = load_result(tmp_path / "a")
    write_corrections(tmp_path / "a", corrections_of(result, accept(result, 2)))
    refresh_cases(tmp_path / "out")
    assert (load_case(tmp_path / "out").grade_group, load_case(tmp_path / "out").notices) == (5, [])


def test_a_small_lesion_keeps_its_grade_if_it_is_alone_or_a_person_drew_it(run, tmp_path):
    assert run([painted_section(tmp_path, "lone", [(5, disc(6, 4.5, 0.45))])]).grade_group == 5
    drawn = [("G4", ellipse(8, 0, 5, 5)), ("G5", ellipse(-8, 0, 0.4, 0.4))]
    table = write_table(tmp_path, [write_section(tmp_path, "s", drawn)])
    assert map_case(table, tmp_path / "drawn", spacing_mm=4).grade_group == 5


@pytest.mark.parametrize(
    "graded", [("G5", ellipse(8, 0, 0.5, 0.5)), ("G3", ellipse(-8, 0, 0.5, 0.5))], ids=["in", "by"]
)
def test_a_little_graded_cancer_does_not_grade_the_rest(run, tmp_path, graded):
    case = run([write_section(tmp_path, "s", [("cancer", ellipse(8, 0, 5, 5)), graded])])
    assert (case.grade_group, case.pattern_percent, codes(case)) == (None, None, ["mostly_ungraded"])
    assert "Index lesion's grade not graded Index lesion, no. 1" in first_screen(tmp_path)


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({}, None),
        ({2: 250}, "section 3"),
        ({0: 250}, "section 1"),
        ({1: 62.5}, "section 2"),
        ({3: 62.5}, "section 4"),
    ],
    ids=str,
)
def test_a_section_at_a_wrong_pixel_size_is_named(run, tmp_path, wrong, said):
    glands = [affinity.scale(OVAL, size, size, origin=CENTRE_UM) for size in (0.65, 0.95, 1, 0.7)]
    rows = [
        write_section(tmp_path, f"s{index}", gland=gland)
        | {"mpp": wrong.get(index, 125), "rotation": 0, "flip": 0}
        for index, gland in enumerate(glands)
    ]
    notices = run(rows).notices
    assert [(notice.code, f"on {said} is" in notice.message) for notice in notices] == [
        ("odd_size", True)
    ] * bool(said)


def series(folder, odd, mounting, gland=OVAL, drawn=LEFT):
    return [
        write_section(
            folder, f"s{index}", drawn, gland=gland, seed=index, **(mounting if index in odd else {})
        )
        for index in range(5)
    ]


def test_a_face_down_section_is_put_right_where_its_shape_shows_it(run, tmp_path):
    case = run(series(tmp_path, [2], {"flip": True}, LOPSIDED), **STATED)
    assert ([lesion.side for lesion in case.lesions], codes(case)) == (["left"], ["section_mirrored"])


@pytest.mark.parametrize(
    ("odd", "mounting", "drawn", "places"),
    [
        ([], {}, LEFT, ["Left, posterior"]),
        ([2], {"flip": True}, LEFT, ["Left, posterior", "Left, posterior", "Side uncertain, posterior"]),
        ([3, 4], {"flip": True}, LEFT, ["Left, posterior", "Side uncertain, posterior"]),
        ([2], {"flip": True}, [("G3", ellipse(5, 5, 4, 3))], ["Side uncertain, posterior"]),
        ([0], {"flip": True, "turn_deg": 180}, LEFT, ["Left, posterior", "Left, front or back uncertain"]),
    ],
    ids=["clean", "split", "two", "bilateral", "top to bottom"],
)
def test_where_the_gland_is_symmetric_the_side_is_uncertain(run, tmp_path, odd, mounting, drawn, places):
    case = run(series(tmp_path, odd, mounting, drawn=drawn), **STATED)
    assert [row[6] for row in rows_of(page_of(tmp_path / "out"), "Lesions")] == places
    assert codes(case) == ["side_uncertain"] * bool(odd)
    assert [section.number - 1 for section in case.sections if section.pose_in_doubt] == odd


def test_a_given_flip_settles_the_side_and_no_stated_side_is_needed_for_the_doubt(run, tmp_path):
    rows = series(tmp_path, [2], {"flip": True})
    assert codes(run(rows)) == ["side_uncertain"]
    for flip, sides in [(1, ["left"]), (0, ["left", "left", "right"])]:
        case = run([row | {"flip": flip * (index == 2)} for index, row in enumerate(rows)], **STATED)
        assert ([lesion.side for lesion in case.lesions], case.notices) == (sides, [])


def test_stated_edges_mean_nothing_if_the_scans_lie_every_which_way(run, tmp_path):
    rows = [
        write_section(tmp_path, f"s{turn}", LEFT, gland=LOPSIDED, turn_deg=turn) for turn in (100, 0, -130)
    ]
    case = run(rows, **STATED)
    assert (case.lesions[0].side, codes(case)) == ("uncertain", ["orientation_unknown"])
    case = run([rows[0] | {"rotation": 100}, *rows[1:]], **STATED)
    assert (case.lesions[0].side, case.notices) == ("left", [])
