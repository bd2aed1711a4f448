import csv
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import shapely

from glandmap import load_result
from glandmap.pipeline.case import map_case
from glandmap.results.case import load_case
from glandmap.results.corrections import read_corrections
from glandmap.viewer import Viewer
from tests.support.results import Cut, cut_result, disc, painted_result
from tests.support.review import Tab, box, small_slide, two_lesions


def scores(folder):
    return [str(lesion.score) for lesion in load_result(folder / "a").lesions]


def summary(folder):
    with (folder / "summary.csv").open(encoding="utf-8-sig") as file:
        return [(row["lesion_count"], row["reviewed"]) for row in csv.DictReader(file)]


def test_each_edit_is_on_disk_when_it_is_answered_and_can_be_undone(tab, folder):
    tab.edit("regrade", lesion=1, grade="G4+3")
    tab.edit("reject", lesion=2)
    assert scores(folder) == ["4+3"]
    tab.edit("undo")
    tab.edit("undo")
    assert (scores(folder), load_result(folder / "a").reviewed) == (["3+3", "4+4"], False)
    assert tab.edit("undo") == 400
    tab.edit("redo")
    assert scores(folder) == ["4+3", "4+4"]
    assert [lesion["confirmed"] for lesion in tab.review["lesions"]] == [True, False]


def test_a_loose_stroke_counts_no_glass(tmp_path):
    painted_result(tissue=box(0, 0, 0.96, 2), size_mm=(2, 2)).save(tmp_path / "a")
    with Viewer(tmp_path) as viewer:
        tab = Tab(viewer.url)
        assert tab.edit("draw", area=box(1.2, 0, 2, 1), grade="G3") == 400
        assert tab.edit("draw", area=box(0.46, 0.5, 3, 1.5), grade="G3") == 200
    assert load_result(tmp_path / "a").cancer_mm2 == pytest.approx(0.5)


def test_a_stroke_that_crosses_itself_keeps_both_halves(tab, folder):
    bow_tie = shapely.Polygon([(1400, 1100), (1800, 1500), (1800, 1100), (1400, 1500)])
    tab.edit("draw", area=bow_tie, grade="G5")
    assert load_result(folder / "a").lesions[2].area_mm2 == pytest.approx(0.08)


@pytest.mark.parametrize(
    "decision",
    [
        {"action": "erase"},
        {"action": "cut", "ring_um": [[0, 0], [9, 9]]},
        {"action": "cut", "ring_um": [[0, 0], [1e300, 0], [0, 900]]},
        {"action": "cut", "ring_um": [[0, 0], [float("nan"), 0], [0, 900]]},
        {"action": "cut", "ring_um": [[-900, 0], [-100, 0], [-100, 900]]},
        {"action": "cut", "ring_um": [[0, 0]] * 20_001},
        {"action": "draw", "ring_um": [[0, 0], [900, 0], [0, 900]], "grade": "benign"},
    ],
)
def test_a_senseless_edit_is_refused(tab, folder, decision):
    assert tab.edit(**decision) == 400
    assert read_corrections(folder / "a") is None


def test_a_tab_that_is_behind_rejects_the_lesion_that_it_showed_whatever_its_number_now(viewer, tab, folder):
    behind = Tab(viewer.url)
    behind.look()
    tab.edit("reject", lesion=1)
    assert behind.edit("regrade", lesion=2, grade="G5") == 200
    assert scores(folder) == ["5+5"]


@pytest.mark.parametrize(
    "decision", [{"action": "accept", "lesion": 1}, {"action": "undo"}, {"action": "check"}]
)
def test_a_tab_that_is_behind_cannot_confirm_or_undo_what_it_has_not_seen(viewer, tab, folder, decision):
    behind = Tab(viewer.url)
    behind.look()
    tab.edit("regrade", lesion=1, grade="G5")
    assert behind.edit(**decision) == 409
    assert scores(folder) == ["5+5", "4+4"]


def test_two_viewers_that_edit_at_once_lose_nothing(viewer, folder):
    with Viewer(folder) as second, ThreadPoolExecutor(4) as pool:

        def draw(index):
            area = box(0.2 * index, 1.4, 0.2 * index + 0.05, 1.5)
            return Tab((viewer, second)[index % 2].url).edit("draw", area=area, grade="G3")

        assert set(pool.map(draw, range(12))) == {200}
    assert len(load_result(folder / "a").lesions) == 14


def test_a_checked_slide_keeps_its_lesions_under_any_model(tab, folder):
    tab.edit("reject", lesion=2)
    tab.edit("check")
    before = load_result(folder / "a")
    size = {"size_mm": (2.4, 1.6), "mpp": 2, "slide": before.source.path}
    painted_result([(5, disc(1.2, 0.8, 0.75))], **size).save(folder / "a")
    after = load_result(folder / "a")
    assert (scores(folder), after.review.whole_slide) == (["3+3"], True)
    assert after.cancer_mm2 == pytest.approx(before.cancer_mm2)


def test_a_replaced_slide_takes_no_old_stroke_and_the_old_review_is_kept(tab, folder, tmp_path):
    tab.edit("reject", lesion=1)
    old = (folder / "a" / "corrections.geojson").read_bytes()
    two_lesions(small_slide(tmp_path / "a.svs", seed=5)).save(folder / "a")
    assert tab.edit("cut", area=box(0, 0, 1, 1)) == 409
    assert "another slide" in tab.look()["panel"]
    tab.edit("accept", lesion=1)
    tab.edit("undo")
    tab.edit("reject", lesion=2)
    assert scores(folder) == ["3+3"]
    assert [path.read_bytes() for path in (folder / "a").glob("corrections.*.geojson")] == [old]


@contextmanager
def running_view(folder):
    command = [sys.executable, "-m", "glandmap", "view", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, Tab(process.stdout.readline().split()[1])
        finally:
            process.kill()


def test_an_edit_survives_a_crash_and_the_next_view_brings_the_reports_up_to_date(folder):
    with running_view(folder) as (_, tab):
        tab.edit("reject", lesion=2)
    with running_view(folder) as (process, tab):
        assert len(tab.look()["lesions"]) == 1
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    assert summary(folder) == [("1", "1"), ("2", "0")]
    assert len(json.loads((folder / "a" / "lesions.geojson").read_text())["features"]) == 1
    assert "This slide was reviewed" in (folder / "a" / "report.html").read_text()


def test_viewing_one_slides_folder_updates_the_summary_above_it(folder):
    with Viewer(folder / "b") as viewer:
        Tab(viewer.url, ".").edit("reject", lesion=1)
    assert summary(folder) == [("2", "0"), ("1", "1")]


@pytest.mark.parametrize(("name", "cause"), [("", "holds no mapped slide"), ("absent", "cannot be read")])
def test_a_folder_without_results_gets_one_line(cli, tmp_path, name, cause):
    run = cli("view", tmp_path / name)
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert cause in run.err


def test_a_case_follows_the_review_of_its_sections_wherever_they_lie(folder, mapped, tmp_path):
    table = tmp_path / "case.csv"
    table.write_text(f"path\n{mapped.parent / 'a.svs'}\n{mapped.parent / 'b.svs'}\n")
    before = map_case(table, tmp_path / "case", spacing_mm=4, mapped=folder, join_mm=0.1)
    rejected_mm2 = load_result(folder / "b").lesions[0].area_mm2
    with Viewer(tmp_path / "case") as viewer:
        assert Tab(viewer.url, "../out/b").edit("reject", lesion=1) == 200
    after = load_case(tmp_path / "case")
    assert before.tumour_cc - after.tumour_cc == pytest.approx(rejected_mm2 * 4 / 1000, rel=0.01)
    assert [section.origin for section in after.sections] == ["model", "reviewed"]
    assert summary(folder) == [("2", "0"), ("1", "1")]


@pytest.mark.parametrize("while_viewing", [False, True])
def test_moving_the_corrections_away_drops_the_review_everywhere(folder, while_viewing):
    def move_away():
        assert summary(folder)[0] == ("1", "1")
        (folder / "a/corrections.geojson").rename(folder / "aside.geojson")

    with Viewer(folder) as viewer:
        Tab(viewer.url).edit("reject", lesion=2)
    if not while_viewing:
        move_away()
    with Viewer(folder):
        if while_viewing:
            move_away()
    assert summary(folder)[0] == ("2", "0")
    assert "was reviewed" not in (folder / "a/report.html").read_text(encoding="utf-8")
    assert (folder / "a/lesions.geojson").read_text(encoding="utf-8").count("Lesion ") == 2


def test_a_verdict_on_a_lesion_holds_on_all_its_levels(tmp_path):
    core, tumours = box(-1, -0.2, 1, 0.2), ((4, box(-0.5, -1, 0.3, 1)),)
    cuts = [Cut(core, (1.2, y_mm), tumours=tumours) for y_mm in (0.4, 1.2)]
    cut_result(cuts, size_mm=(2.4, 1.6), slide=small_slide(tmp_path / "a.svs"), levels=2).save(
        tmp_path / "out/a"
    )
    with Viewer(tmp_path / "out") as viewer:
        tab = Tab(viewer.url)
        tab.edit("regrade", lesion=1, grade="G3")
        assert scores(tmp_path / "out") == ["3+3"]
        tab.edit("reject", lesion=1)
        assert scores(tmp_path / "out") == []
