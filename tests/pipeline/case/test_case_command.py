import json
import shutil
import zipfile

import numpy as np
import pytest

from glandmap.errors import FileError, UsageError
from glandmap.labels import Label
from glandmap.pipeline.case import map_case, refresh_cases
from glandmap.pipeline.case.table import read_cases
from glandmap.results.case import load_case
from glandmap.results.corrections import write_corrections
from glandmap.results.result import NotAssessed, Status
from glandmap.tables import read_table
from tests.support.case import LOPSIDED, ellipse, ellipsoid_section, write_section, write_table
from tests.support.results import disc, painted_result
from tests.support.review import corrections_of, draw, reject
from tests.support.slides import section, write_tiff

DISC_CC = np.pi * 9 * 4 / 1000


@pytest.fixture
def row(tmp_path):
    """A section with a disc of `DISC_CC` at a spacing of 4 mm."""
    return write_section(tmp_path, "s", [("G3", ellipse(5, 0, 3, 3))])


def test_ellipsoids_in_turned_sections_have_their_section_sum_volumes(cli, tmp_path):
    solids = {"G3": ((-6, 2, 6), (6, 5, 7.5)), "G4+3": ((8, -3, 9), (3, 4, 5))}
    rows, truth_cc = [], np.zeros(2)
    for index, (turn_deg, flip) in enumerate([(0, False), (0, False), (140, False), (-60, True), (0, False)]):
        outlines, areas_mm2 = zip(
            *(ellipsoid_section(*each, 3 * index) for each in solids.values()), strict=True
        )
        drawn = zip(solids, outlines, strict=True)
        rows.append(
            write_section(
                tmp_path, f"s{index}", drawn, gland=LOPSIDED, seed=index, turn_deg=turn_deg, flip=flip
            )
        )
        truth_cc += np.multiply(areas_mm2, 3 / 1000)
    run = cli("case", write_table(tmp_path, rows), "-o", tmp_path / "out", "--spacing-mm", 3)
    case = json.loads((tmp_path / "out" / "case.json").read_text(encoding="utf-8"))
    assert (run.status, run.err) == (0, "")
    assert [lesion["volume_cc"] for lesion in case["lesions"]] == pytest.approx(truth_cc, rel=0.003)
    assert case["tumour_cc"] == pytest.approx(truth_cc.sum(), rel=0.003)
    assert case["gland_cc"] == pytest.approx(LOPSIDED.area * 15 / 1e9, rel=0.02)
    assert [lesion["grade_group"] for lesion in case["lesions"]] == [1, 3]
    assert (case["index_lesion_number"], case["grade_group"]) == (2, 3)
    assert "mirrored section 4" in run.out


def test_uneven_positions_and_given_poses_match_a_sum_by_hand(tmp_path):
    left, right = ("G3", ellipse(8, 5, 4, 3)), ("G4+3", ellipse(-9, -4, 2, 2))
    cuts = [(0, 0, 0, [left]), (3, 90, 0, [left, right]), (8, 30, 1, [left, right]), (12.5, 180, 1, [right])]
    rows = [
        write_section(tmp_path, f"at{position}", drawn, turn_deg=turn, flip=flip)
        | {"position_mm": position, "rotation": turn, "flip": flip}
        for position, turn, flip, drawn in [*cuts, (16, 0, 0, [])]
    ]
    sides = {"anterior": "top", "patient_left": "right"}
    case = map_case(write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4, **sides)
    by_hand_mm3 = np.pi * np.array([4 * 3 * (3.5 + 4 + 4.75), 2 * 2 * (4 + 4.75 + 4)])
    assert [lesion.volume_cc for lesion in case.lesions] == pytest.approx(by_hand_mm3 / 1000, rel=0.003)
    found = [(lesion.side, lesion.front_back, lesion.grade_group) for lesion in case.lesions]
    assert found == [("left", "posterior", 1), ("right", "anterior", 3)]
    assert case.notices == []
    assert "Probability over" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("a b c", []),
        ("- a b c -", []),
        ("a - b - c", []),
        ("a b - c", ["The empty row before section 3"]),
        ("a b b", ["more than once, and counts each time (sections 2–3)"]),
    ],
)
def test_a_slip_in_the_table_that_would_change_the_volume_is_pointed_out(tmp_path, lines, said):
    cells = {name: ",".join(map(str, write_section(tmp_path, name).values())) + ",0" for name in "abc"}
    rows = [cells.get(name, ",,,") for name in lines.split()]
    (tmp_path / "t.csv").write_text("\n".join(["path,annotations,mpp,rotation", *rows]))
    notices = map_case(tmp_path / "t.csv", tmp_path / "out", spacing_mm=4).notices
    assert all(words in notice.message for words, notice in zip(said, notices, strict=True))


def test_an_output_that_cannot_be_a_folder_is_reported_once(cli, tmp_path, row):
    run = cli("case", write_table(tmp_path, [row]), "-o", tmp_path / "s.png", "--spacing-mm", 4)
    assert (run.status, run.err.count("cannot be written")) == (1, 1)


@pytest.mark.parametrize(
    ("middle", "status"),
    [({"path": "absent.svs"}, 1), ({"annotations": "absent.xml"}, 1), ({"path": "s.geojson"}, 1), (None, 0)],
)
def test_a_lost_section_does_not_shrink_the_volume(cli, tmp_path, row, middle, status):
    table = write_table(tmp_path, [row, row | middle if middle else {"path": "NA"}, row])
    run = cli("case", table, "-o", tmp_path / "out", "--spacing-mm", 4)
    case = load_case(tmp_path / "out")
    assert (run.status, run.err.count("\n")) == (status, status)
    assert (case.tumour_cc, case.assumed_cc) == pytest.approx((3 * DISC_CC, DISC_CC), rel=0.003)
    said = "gap from 2 to 6 mm"
    assert said in run.out
    assert said in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_a_case_of_halves_has_the_right_volume_and_no_stale_exports(tmp_path, row):
    map_case(write_table(tmp_path, [row]), tmp_path / "out", spacing_mm=4)
    table = write_table(tmp_path, [row | {"position_mm": position} for position in (0, 0, 4, 4)])
    case = map_case(table, tmp_path / "out", spacing_mm=4)
    assert case.tumour_cc == pytest.approx(4 * DISC_CC, rel=0.003)
    assert "graded in parts" in case.notices[-1].message
    assert not list((tmp_path / "out").rglob("*.nii.gz"))


def test_the_first_section_is_the_tables_first_row_even_if_positions_fall(tmp_path, row):
    clear = write_section(tmp_path, "clear")
    rows = [each | {"position_mm": position} for each, position in [(row, 8), (clear, 4), (clear, 0)]]
    case = map_case(write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4, first_section="apex")
    assert case.lesions[0].level == "apex"


def test_a_study_has_a_folder_for_each_case_and_goes_on_past_a_failed_one(cli, tmp_path, row):
    rows = [row | {"case": "../a"}, {"case": "b", "path": "absent.svs"}, row | {"case": "../A"}]
    table = write_table(tmp_path, [*rows, write_section(tmp_path, "clear") | {"case": "sections"}])
    assert cli("case", table, "-o", tmp_path / "out", "--spacing-mm", 4).status == 1
    first, failed, clear = read_table(tmp_path / "out" / "cases.csv")
    assert (failed.text("status"), failed.number("tumour_cc"), clear.number("tumour_cc")) == (
        "failed",
        None,
        0,
    )
    assert first.number("tumour_cc") == pytest.approx(2 * DISC_CC, rel=0.003)
    assert first.path("folder").resolve().parent == tmp_path / "out"
    with pytest.raises(UsageError, match="lists 3 cases"):
        map_case(table, tmp_path / "out", spacing_mm=4)


@pytest.mark.parametrize("change", [[{"case": "a"}, {"case": "b"}], [{"annotations": "absent.xml"}]])
def test_a_report_that_a_later_run_does_not_replace_is_packed_away(cli, tmp_path, row, change):
    out = tmp_path / "out"
    map_case(write_table(tmp_path, [row]), out, spacing_mm=4)
    report = (out / "report.html").read_bytes()
    (out / "lesions.csv").write_text("edited")
    cli("case", write_table(tmp_path, [row | each for each in change]), "-o", out, "--spacing-mm", 4)
    assert not any((out / name).exists() for name in ("report.html", "case.json", "rapsodi/slice001.jpg"))
    assert zipfile.Path(out / "outdated.zip", "report.html").read_bytes() == report
    assert (out / "lesions.csv").read_text() == "edited"
    map_case(write_table(tmp_path, [row]), out, spacing_mm=4)
    assert not (out / "outdated.zip").exists()


def test_sections_are_mapped_once_and_kept_as_map_keeps_them(tmp_path):
    write_tiff(tmp_path / "s.tif", section(), 2)
    table = write_table(tmp_path, [{"path": "s.tif"}])
    (mapped,) = map_case(table, tmp_path / "out", spacing_mm=4).sections
    result = tmp_path / "out" / mapped.result_folder / "result.json"
    written = result.stat().st_mtime_ns
    map_case(table, tmp_path / "out", spacing_mm=3)
    assert (mapped.origin, result.stat().st_mtime_ns) == ("model", written)


def test_finished_results_give_a_range_and_can_be_read_at_another_threshold(tmp_path):
    # The probability falls from 1 at the centre to 0 at 4 mm, so the radius at a threshold is known.
    slide = write_tiff(tmp_path / "s.tif", section(), 15)
    result = painted_result([(3, disc(6, 4.5, 4))], mpp=15, slide=slide, threshold=0.9)
    rows, columns = (np.indices(result.probabilities.cancer.shape) + 0.5) * 0.032
    result.probabilities.cancer[:] = np.clip(1 - np.hypot(columns - 6, rows - 4.5) / 4, 0, 1)
    result.save(tmp_path / "maps" / "s")
    shutil.copy(slide, tmp_path / "copy.tif")
    table = write_table(tmp_path, [{"path": "copy.tif"}, {"path": "maps/s"}])
    case = map_case(table, tmp_path / "out", spacing_mm=4, mapped=tmp_path / "maps")
    truth_cc = {threshold: np.pi * (4 - 4 * threshold) ** 2 * 8 / 1000 for threshold in (0.3, 0.5, 0.7)}
    assert {at.threshold: at.tumour_cc for at in case.tumour_cc_by_threshold} == pytest.approx(
        truth_cc, rel=0.01
    )
    assert case.tumour_cc == pytest.approx(truth_cc[0.5], rel=0.01)
    (row,) = read_table(tmp_path / "out" / "cases.csv")
    found = row.number("tumour_low_cc"), row.number("tumour_high_cc")
    assert found == pytest.approx((truth_cc[0.7], truth_cc[0.3]), rel=0.01)


def test_a_case_follows_its_sections_saved_results_with_no_model_or_slide(tmp_path):
    painted_result([(3, disc(6, 4.5, 2))]).save(tmp_path / "s")
    map_case(write_table(tmp_path, [{"path": "s"}]), tmp_path / "out", spacing_mm=4)
    painted_result([(5, disc(6, 4.5, 3))]).save(tmp_path / "s")
    refresh_cases(tmp_path / "out", changed=[tmp_path / "other"])
    assert load_case(tmp_path / "out").grade_group == 1
    refresh_cases(tmp_path / "out", changed=[tmp_path / "s"])
    (row,) = read_table(tmp_path / "out" / "cases.csv")
    assert (row.number("tumour_cc"), row.number("grade_group")) == pytest.approx((DISC_CC, 5), rel=0.01)
    shutil.rmtree(tmp_path / "s")
    with pytest.raises(FileError):
        refresh_cases(tmp_path / "out")
    assert load_case(tmp_path / "out").grade_group == 5
    assert refresh_cases(tmp_path) == []


def test_a_section_that_could_not_be_seen_is_a_gap_until_it_is_reviewed(tmp_path):
    painted_result([(3, disc(6, 4.5, 3))]).save(tmp_path / "sharp")
    unseen = NotAssessed(unreadable_mm2=0, blurred_mm2=100, ink_mm2=0)
    blurred = {"status": Status.PARTIAL, "message": "out of focus", "not_assessed": unseen}
    result = painted_result().model_copy(update=blurred).with_outlines({})
    result.save(tmp_path / "blurred")
    table = write_table(tmp_path, [{"path": "sharp"}, {"path": "blurred"}])
    case = map_case(table, tmp_path / "out", spacing_mm=4)
    assert (case.tumour_cc, case.assumed_cc) == pytest.approx((2 * DISC_CC, DISC_CC), rel=0.01)
    assert (case.sections[1].message, "section 2" in case.notices[0].message) == ("out of focus", True)
    write_corrections(tmp_path / "blurred", corrections_of(result, draw(result, Label.G3, disc(6, 4.5, 1))))
    (outcome,) = refresh_cases(tmp_path / "out", changed=[tmp_path / "blurred"])
    assert (outcome.result.tumour_cc, outcome.result.gaps) == (pytest.approx(DISC_CC * 10 / 9, rel=0.01), [])


def test_a_pathologists_corrections_reach_the_case(tmp_path):
    result = painted_result([(3, disc(4, 4.5, 3)), (5, disc(11, 1, 0.5))])
    result.save(tmp_path / "s")
    write_corrections(tmp_path / "s", corrections_of(result, reject(result, 2)))
    case = map_case(write_table(tmp_path, [{"path": "s"}]), tmp_path / "out", spacing_mm=4)
    assert (case.sections[0].origin, case.grade_group) == ("reviewed", 1)
    assert case.tumour_cc == pytest.approx(DISC_CC, rel=0.01)
    assert "the model, as reviewed" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--spacing-mm", 0],
        ["--spacing-mm", "nan"],
        ["--spacing-mm", 4, "--shrinkage", 0.85],
        ["--spacing-mm", 4, "--anterior", "top", "--patient-left", "bottom"],
    ],
)
def test_wrong_usage_writes_nothing(cli, tmp_path, row, options):
    assert cli("case", write_table(tmp_path, [row]), "-o", tmp_path / "out", *options).status == 2
    assert not (tmp_path / "out").exists()


def test_a_table_as_a_spreadsheet_saves_it(tmp_path, row):
    text = (
        "Case 7;;;\r\n\r\nFile name;Position (mm);Flipped;Rotation (°)\r\ns.png;4,5;yes;-90\r\ns.png;0;;\r\n"
    )
    (tmp_path / "t.csv").write_text(text, encoding="utf-8-sig")
    (plan,) = read_cases(tmp_path / "t.csv", 4)
    read = [(entry.position_mm, entry.flip, entry.rotation_deg) for entry in plan.entries]
    assert read == [(0, None, None), (4.5, True, -90)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,anotations\ns.png,s.geojson", "none named 'annotations'"),
        ("path,annotations,unmarked\ns.png,s.geojson,Unknown", "partly marked"),
        ("path,spacing_mm\ns.png,3", "is not read"),
        ("path,position_um\ns.png,4000", "none named 'position_mm'"),
        ("path,position_mm\ns.png,0\ns.png,", "line 3, column 'position_mm'"),
        ("path,position_mm\ns.png,0\ns.png,4000", "4000 mm long"),
        ("path,case\ns.png,a\ns.png,", "line 3, column 'case'"),
        ("path,flip,rotation\ns.png,2,\ns.png,,left", "has 2 problems"),
        ("path\n" + "s.png\n" * 501, "the limit is 500"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_table_is_refused(tmp_path, row, text, cause):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(FileError, match=cause):
        read_cases(tmp_path / "t.csv", 4)
