import errno
import os
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import shapely

import glandmap
from glandmap.errors import FileError
from glandmap.labels import Label
from glandmap.pipeline import map_slides, slide_folders, update_summary
from glandmap.pipeline.inputs import find_slides
from glandmap.pipeline.reviewing import result_folders
from glandmap.results import store
from glandmap.results.corrections import Action, Corrections, Edit, write_corrections
from tests.support.batches import TISSUE_MM2, another_model, summary_rows, visible, write_slide


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def slide(tmp_path):
    return write_slide(tmp_path / "in/x.tif")


def reused(*arguments, **options):
    outcomes = map_slides(*arguments, **options)
    assert all(outcome.status == "ok" for outcome in outcomes)
    return [outcome.reused for outcome in outcomes]


@pytest.mark.parametrize("runs", ["one", "separate"])
def test_slides_with_like_names_each_get_their_own_result(tmp_path, out, runs):
    names = ["a/x.tif", "b/x.tif", "c/X.tif", "case.1.tif", "case.2.tif", "a b é.tif", "summary.csv.tif"]
    slides = [write_slide(tmp_path / name, columns=320 + 160 * index) for index, name in enumerate(names)]
    (link := tmp_path / "link.tif").symlink_to(slides[0])
    for inputs in [[*slides, link]] if runs == "one" else [*slides, link]:
        map_slides(inputs, out)
    rows = summary_rows(out)
    assert [row["path"] for row in rows] == list(map(str, [*slides, link]))
    assert len({row["folder"].lower() for row in rows}) == len(rows)
    for row, size in zip(rows, [1, 1.5, 2, 2.5, 3, 3.5, 4, 1], strict=True):
        assert glandmap.load_result(out / row["folder"]).tissue_mm2 == pytest.approx(
            size * TISSUE_MM2, rel=0.06
        )
    assert slide_folders(out) == [out / row["folder"] for row in rows]
    assert all(reused([link, *slides[::-1]], out))
    assert summary_rows(out) == rows


def test_a_repeated_run_skips_exactly_the_unchanged_slides(tmp_path, out):
    same, touched, changed = (write_slide(tmp_path / f"in/{name}.tif") for name in "abc")
    assert reused(tmp_path / "in", out) == [False, False, False]
    written = (out / "a/result.json").stat().st_mtime_ns
    os.utime(touched, (1, 1))
    before = changed.stat()
    os.utime(write_slide(changed, seed=1), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert changed.stat().st_size == before.st_size
    assert reused(same.parent, out, workers=1) == [True, True, False]
    assert (out / "a/result.json").stat().st_mtime_ns == written


def test_a_large_file_that_changed_between_the_sampled_bytes_is_mapped_again(slide, out):
    os.truncate(slide, 2**24)
    assert reused(slide, out) + reused(slide, out) == [False, True]
    with slide.open("r+b") as file:
        file.seek(2**23 + 2**15)
        file.write(b"!")
    assert reused(slide, out) == [False]


@pytest.mark.parametrize(
    "change",
    [{"threshold": 0.6}, {"specimen": "biopsy"}, {"mpp": 1.5}, {"join_mm": 1}, {"model": another_model}],
)
def test_another_model_or_setting_maps_again(slide, out, change):
    change = {name: value() if callable(value) else value for name, value in change.items()}
    runs = [reused(slide, out, **options) for options in ({}, change, change, {}, {"force": True})]
    assert runs == [[False], [False], [True], [False], [False]]
    assert not list(out.rglob("*kept*"))


@pytest.mark.parametrize("name", ["result.json", "report.html", "probabilities.ome.tif", "lesions.xml"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 20)])
def test_a_result_that_is_not_whole_is_never_trusted(slide, out, name, damage):
    whole = map_slides(slide, out)[0].load()
    damage(out / "x" / name)
    assert reused(slide, out) + reused(slide, out) == [False, True]
    assert glandmap.load_result(out / "x").tissue_mm2 == whole.tissue_mm2


def test_a_killed_run_keeps_its_finished_slides(tmp_path, out):
    slides = [write_slide(tmp_path / f"in/{number}.tif") for number in range(3)]
    die_while_saving_the_second = """
import os, sys
from glandmap.pipeline import map_slides
from glandmap.results import store
def arm(outcome):
    store.write_map = lambda *arguments: os._exit(9)
map_slides(sys.argv[1], sys.argv[2], on_finish=arm)
"""
    assert (
        subprocess.run([sys.executable, "-c", die_while_saving_the_second, tmp_path / "in", out]).returncode
        == 9
    )
    assert slide_folders(out) == [out / "0"]
    assert reused(slides, out) == [True, False, False]
    assert visible(out) == ["0", "1", "2", "index.html", "summary.csv"]
    assert not list(out.rglob(".writing*"))


def test_an_interrupted_run_summarises_what_it_finished(tmp_path, out):
    def interrupt(outcome):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        map_slides([write_slide(tmp_path / name) for name in ("a.tif", "b.tif")], out, on_finish=interrupt)
    assert [row["name"] for row in summary_rows(out)] == ["a.tif"]


def test_runs_at_once_leave_one_whole_summary(tmp_path, out):
    common = [write_slide(tmp_path / f"common/{number}.tif") for number in range(4)]
    own = [write_slide(tmp_path / f"{run}/x.tif", columns=320 * (run + 1)) for run in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda slide: reused([*common, slide, tmp_path / "common"], out, force=True), own))
    rows = {row["path"]: row for row in summary_rows(out)}
    assert sorted(rows) == sorted(map(str, common + own))
    for size, slide in enumerate(own, 1):
        assert float(rows[str(slide)]["tissue_mm2"]) == pytest.approx(size * TISSUE_MM2, rel=0.06)
    assert (out / "index.html").read_text(encoding="utf-8").count("<img") == len(rows)
    assert all(reused(common + own, out))
    assert not list(out.rglob("*kept*"))


def test_a_failure_withdraws_the_old_result_and_loses_nothing(slide, out):
    map_slides(slide, out)
    record = (out / "x/result.json").read_bytes()
    (out / "x/notes.txt").write_text("mine")
    slide.write_bytes(b"spoilt")
    with pytest.raises(FileError, match="is not a slide"):
        map_slides(slide, out)[0].load()
    assert [row["status"] for row in summary_rows(out)] == ["failed"]
    assert slide_folders(out) == []
    assert visible(out / "x") == ["notes.txt", "outdated.zip"]
    assert zipfile.Path(out / "x/outdated.zip", "result.json").read_bytes() == record
    assert reused(write_slide(slide), out) == [False]
    assert [(row["status"], row["folder"]) for row in summary_rows(out)] == [("ok", "x")]
    assert "outdated.zip" not in visible(out / "x")


def refusing(code):
    def refuse(*arguments):
        raise OSError(code, os.strerror(code))

    return refuse


@pytest.mark.parametrize("mishap", ["full disk", "fault in a writer", "file in use"])
def test_the_old_result_still_opens_when_the_new_one_cannot_be_written(slide, out, monkeypatch, mishap):
    map_slides(slide, out, threshold=0.6)
    (out / "x/report.html").write_text("mine")
    before = {path.name: path.read_bytes() for path in (out / "x").iterdir()}
    move, in_use = Path.replace, refusing(errno.EACCES)
    with monkeypatch.context() as patch:
        if mishap == "file in use":
            patch.setattr(
                Path, "replace", lambda path, to: (in_use if path.suffix == ".xml" else move)(path, to)
            )
        else:
            patch.setattr(store, "write_map", refusing(errno.ENOSPC) if mishap == "full disk" else None)
        map_slides(slide, out)
    (row,) = summary_rows(out)
    assert row["status"] == "failed"
    assert row["message"].endswith("x still holds the earlier result")
    assert {path.name: path.read_bytes() for path in (out / "x").iterdir()} == before
    assert [glandmap.load_result(folder).rules.threshold for folder in result_folders(out)] == [0.6]
    assert reused(slide, out) == [False]


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_lone_run_needs_no_locks(slide, out, monkeypatch, code):
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refusing(code))
    assert reused(slide, out) + reused(slide, out) == [False, True]


def test_a_row_of_a_table_overrules_the_options(tmp_path, slide, out, cli):
    write_slide(tmp_path / "y.tif")
    lines = [
        "File,Patient,Specimen,Cores,No. of levels,Side",
        "in/x.tif,P1,Needle biopsy,3,2,L",
        "y.tif,P2,,,,R",
    ]
    (tmp_path / "t.csv").write_text("\n".join(lines))
    run = cli("map", tmp_path / "t.csv", tmp_path / "t.csv", "-o", out, "--levels", 1)
    assert run.err.count("t.csv: 2 columns are not used: 'Patient', 'Side'\n") == 1
    rules = [glandmap.load_result(out / name).rules for name in "xy"]
    assert [(each.cores, each.levels) for each in rules] == [(3, 2), (None, 1)]
    assert rules[0].specimen == "biopsy"


@pytest.mark.parametrize(("cell", "cause"), [("1.5", "is not a whole number"), ("0", "must be positive")])
def test_a_count_in_a_table_is_whole(tmp_path, slide, cell, cause):
    (tmp_path / "t.csv").write_text(f"path,cores\nin/x.tif,{cell}")
    assert find_slides([tmp_path / "t.csv"])[0].fault == f"t.csv, line 2, column 'cores': '{cell}' {cause}"


def test_a_failure_stays_in_the_summary_until_its_table_is_mended(tmp_path, slide, out):
    table = tmp_path / "t.csv"
    map_slides(tmp_path / "typo/x.tif", out)
    for text in ["no header", "path\nin/y.tif", "path\nin/x.tif"]:
        table.write_text(text)
        map_slides(table, out)
    assert [(row["status"], row["folder"]) for row in summary_rows(out)] == [("failed", ""), ("ok", "x")]
    map_slides(write_slide(tmp_path / "typo/x.tif"), out)
    assert [row["folder"] for row in summary_rows(out)] == ["x", "typo-x"]


def test_the_users_own_files_are_never_overwritten(tmp_path, slide, out):
    (out / "x").mkdir(parents=True)
    for name in ["summary.csv", "index.html", "x/report.html"]:
        (out / name).write_text("mine")
    assert map_slides(slide, out)[0].folder == out / "in-x"
    for name in ["summary.kept-1.csv", "index.kept-1.html", "x/report.html"]:
        assert (out / name).read_text() == "mine"
    with pytest.raises(FileError, match="is also an input"):
        map_slides(out / "summary.csv", out)


def test_results_are_found_again_without_the_ledger_and_a_removed_one_leaves_the_summary(tmp_path, out):
    slides = [write_slide(tmp_path / name) for name in ("a/x.tif", "b/x.tif")]
    map_slides(slides, out)
    (out / ".inputs.json").write_text("{")
    assert reused(slides[1], out) == [True]
    shutil.rmtree(out / "a-x")
    update_summary(out)
    assert [row["folder"] for row in summary_rows(out)] == ["b-x"]


def test_the_index_says_when_slides_were_not_mapped_alike(tmp_path, slide, out):
    map_slides(slide, out)
    assert "not all mapped alike" not in (out / "index.html").read_text(encoding="utf-8")
    map_slides(write_slide(tmp_path / "y.tif"), out, threshold=0.7)
    assert "not all mapped alike" in (out / "index.html").read_text(encoding="utf-8")


DRAWN_MM2 = 0.15


@pytest.fixture
def reviewed(tmp_path, out):
    """A slide on which a reviewer has cleared everything, then drawn one lesion of pattern 5."""
    slide = write_slide(tmp_path / "in/x.tif", columns=960)
    result = map_slides(slide, out)[0].load()
    edits = (
        Edit.of(Action.CUT, {Label.BENIGN: shapely.box(0, 0, 2000, 500)}, result.frame),
        Edit.of(Action.DRAW, {Label.G5: shapely.box(500, 140, 1250, 340)}, result.frame),
    )
    write_corrections(out / "x", Corrections(result.source.fingerprint, edits))
    return slide


def assert_reviewed(out):
    (row,) = summary_rows(out)
    assert (row["folder"], row["reviewed"], row["grade_group"]) == ("x", "1", "5")
    assert float(row["cancer_mm2"]) == pytest.approx(DRAWN_MM2)
    for name in ["lesions.geojson", "lesions.xml"]:
        assert b"(reviewed slide)" in (out / "x" / name).read_bytes()
    assert glandmap.read_annotations(out / "x/lesions.geojson").area_px2() == {"G5+5": DRAWN_MM2 * 1e6 / 4}


def test_a_result_opens_with_corrections_that_are_newer_than_its_files(reviewed, out):
    assert glandmap.load_result(out / "x").cancer_mm2 == pytest.approx(DRAWN_MM2)


def test_corrections_outlast_every_kind_of_run(reviewed, out):
    corrections = (out / "x/corrections.geojson").read_bytes()
    for options in [{}, {"force": True}, {"model": another_model(), "threshold": 0.2}]:
        assert reused(reviewed, out, **options) == [not options]
        assert_reviewed(out)
    assert map_slides(reviewed, out, mpp=50)[0].status == "failed"
    map_slides(reviewed, out)
    assert_reviewed(out)
    assert (out / "x/corrections.geojson").read_bytes() == corrections


def test_a_slide_that_has_moved_keeps_its_result_and_review(reviewed, out, tmp_path):
    moved = reviewed.rename(tmp_path / "renamed.tif")
    assert reused(moved, out) == [True]
    assert_reviewed(out)
    assert glandmap.load_result(out / "x").source.path == moved


def test_corrections_are_kept_but_not_applied_to_another_slide_of_the_same_name(reviewed, out):
    (outcome,) = map_slides(write_slide(reviewed, columns=960, seed=1), out)
    assert outcome.summary.reviewed is False
    assert (out / "x/corrections.geojson").exists()


def test_damaged_corrections_fail_the_slide_instead_of_being_ignored(reviewed, out):
    (out / "x/corrections.geojson").write_text("{")
    (outcome,) = map_slides(reviewed, out)
    assert "corrections.geojson: is damaged" in outcome.message
    assert (out / "x/corrections.geojson").read_text() == "{"


@pytest.mark.parametrize("text", ["{", '{"format_version": 1, "files": {}}'])
def test_a_damaged_result_of_another_slide_shows_as_failed_and_stops_nothing(tmp_path, slide, out, text):
    map_slides(slide, out)
    (out / "x/result.json").write_text(text)
    map_slides(write_slide(tmp_path / "y.tif"), out)
    assert [row["status"] for row in summary_rows(out)] == ["failed", "ok"]
