import errno
import inspect
import json
import os
import re
import subprocess
import sys
from urllib.parse import unquote

import cv2
import numpy as np
import pytest

import glandmap
import glandmap.pipeline.batch
from glandmap.cli.commands.map import map_command
from glandmap.pathology import Rules
from tests.support.batches import TISSUE_MM2, summary_rows, visible, write_slide
from tests.support.slides import GLASS, section, write_svs, write_tiff

FILES = {
    "result.json",
    "report.html",
    "overlay.png",
    "probabilities.ome.tif",
    "lesions.geojson",
    "lesions.xml",
    "suspicious.geojson",
}


def test_one_slide_gives_every_file_and_names_its_report(cli, tmp_path):
    slide, out = write_slide(tmp_path / "section.tif"), tmp_path / "out"
    run = cli("map", slide, "-o", out)
    assert (run.status, run.err) == (0, "")
    line, report = run.out.splitlines()
    assert line.startswith(f"{slide}: ")
    assert "0.08 mm² of tissue" in line
    assert report == f"Report: {out / 'section' / 'report.html'}"
    assert visible(out) == ["index.html", "section", "summary.csv"]
    assert set(visible(out / "section")) >= FILES


def test_the_summary_the_json_and_the_api_agree(cli, tmp_path):
    slide = write_slide(tmp_path / "x.tif", columns=960)
    cli("map", slide, "-o", tmp_path / "out", "--threshold", 1e-6, "--speck-mm2", 0)
    result = glandmap.map_slide(slide, threshold=1e-6, speck_mm2=0)
    record = json.loads((tmp_path / "out/x/result.json").read_text(encoding="utf-8"))
    (row,) = summary_rows(tmp_path / "out")
    assert result.tissue_mm2 == pytest.approx(3 * TISSUE_MM2, rel=0.05)
    assert result.lesions
    for name in ["mpp", "tissue_mm2", "cancer_mm2", "mean_cancer_probability", "grade_group"]:
        assert float(row[name]) == record[name] == getattr(result, name)
    for name in ["pattern_percent", "mean_pattern_probability"]:
        assert {pattern: float(row[f"{name}_{pattern}"]) for pattern in "345"} == getattr(result, name)
    assert (row["status"], row["path"], row["folder"], row["reviewed"]) == ("ok", str(slide), "x", "0")


def test_every_rule_is_an_option_with_the_same_default():
    options = inspect.signature(map_command).parameters
    assert {name: options[name].default for name in Rules.model_fields} == Rules().model_dump()


def test_each_bad_input_gets_one_line_and_the_others_finish(cli, tmp_path):
    good = write_slide(tmp_path / "good.tif")
    (tmp_path / "empty.svs").touch()
    (tmp_path / "text.svs").write_text("not a slide")
    (tmp_path / "cut.tif").write_bytes(good.read_bytes()[:100])
    (tmp_path / "nothing").mkdir()
    (tmp_path / "table.csv").write_text("name\nx\n")
    write_slide(tmp_path / "no-scale.tif", mpp=None)
    write_slide(tmp_path / "coarse.tif", mpp=20)
    write_tiff(tmp_path / "grey.tif", section(stroma=(170,) * 3, nuclei=(60,) * 3), 2)
    write_tiff(
        tmp_path / "mask.tif", np.uint8((section() < 200) * (4, 0, 0) + np.eye(600, 800)[..., None]), 2
    )
    causes = {
        "missing.svs": "No such file",
        "empty.svs": "is empty",
        "text.svs": "is not a slide",
        "cut.tif": "",
        "nothing": "holds no slides",
        "table.csv": "no column named 'path'",
        "no-scale.tif": "--mpp",
        "coarse.tif": "too coarse",
        "grey.tif": "H&E",
        "mask.tif": "a mask of labels",
    }
    run = cli("map", *(tmp_path / name for name in causes), good, "-o", tmp_path / "out")
    *failed, mapped = summary_rows(tmp_path / "out")
    assert run.status == 1
    assert sorted(run.err.splitlines()) == sorted(f"error: {row['path']}: {row['message']}" for row in failed)
    for row, (name, cause) in zip(failed, causes.items(), strict=True):
        assert (row["name"], row["status"], row["folder"], row["cancer_mm2"]) == (name, "failed", "", "")
        assert cause in row["message"]
        assert "unexpected" not in row["message"]
    assert mapped["status"] == "ok"
    assert [path.name for path in (tmp_path / "out").iterdir() if path.is_dir()] == ["good"]


@pytest.mark.parametrize("broken", ["glandmap.pipeline.slide.assess", "glandmap.results.store.write_map"])
def test_a_fault_of_the_program_fails_one_slide_and_leaves_nothing(cli, tmp_path, monkeypatch, broken):
    module, name = broken.rsplit(".", 1)
    real, faults = getattr(sys.modules[module], name), [IndexError("off by one")]

    def fail_once(*arguments, **options):
        if faults:
            raise faults.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(broken, fail_once)
    run = cli("map", write_slide(tmp_path / "a.tif"), write_slide(tmp_path / "b.tif"), "-o", tmp_path / "out")
    assert run.status == 1
    assert run.err == f"error: {tmp_path / 'a.tif'}: met an unexpected error (IndexError: off by one)\n"
    assert visible(tmp_path / "out") == ["b", "index.html", "summary.csv"]


def test_a_blank_slide_is_never_called_free_of_cancer(cli, tmp_path):
    blank = write_tiff(tmp_path / "blank.tif", np.full((300, 300, 3), GLASS, np.uint8), 2)
    run = cli("map", blank, "-o", tmp_path / "out")
    assert (run.status, run.out.splitlines()[0]) == (0, f"{blank}: no tissue was found")
    assert summary_rows(tmp_path / "out")[0]["status"] == "no_tissue"


def inked(rgb, where):
    rgb[where] = rgb[where] * (0.15, 0.6, 0.35)
    return rgb


@pytest.mark.parametrize(
    ("rgb", "status", "cause"),
    [
        (cv2.GaussianBlur(section(), (0, 0), 3), "partial", "% of the tissue is out of focus"),
        (inked(section(), np.s_[140:460, 190:610]), "no_tissue", "mm² of ink"),
        (
            inked(inked(section(), np.s_[140:270, 190:610]), np.s_[310:460, 190:610]),
            "partial",
            "% of the tissue is under ink",
        ),
    ],
    ids=["blurred", "all ink", "a gap in ink"],
)
def test_a_slide_that_could_not_be_seen_is_never_called_free_of_cancer(cli, tmp_path, rgb, status, cause):
    run = cli("map", write_tiff(tmp_path / "x.tif", rgb, 2), "-o", tmp_path / "out", "--specimen", "biopsy")
    (row,) = summary_rows(tmp_path / "out")
    assert (row["status"], row["inconclusive"]) == (status, "1")
    assert row["cancer_mm2"] == row["lesion_count"] == row["pattern_percent_3"] == ""
    pages = [
        (tmp_path / "out" / name).read_text(encoding="utf-8") for name in ("index.html", "x/report.html")
    ]
    for text in [run.out, row["message"], repr(glandmap.load_result(tmp_path / "out/x")), *pages]:
        assert cause in text
        assert not re.search("no lesion|none found|no cancer", text)


def test_a_pen_mark_on_the_glass_hides_nothing(tmp_path):
    rgb = inked(inked(section(), np.s_[:, :130]), np.s_[:, -130:])
    result = glandmap.map_slide(write_tiff(tmp_path / "x.tif", rgb, 2))
    assert (result.status, result.inconclusive) == ("ok", False)


def test_a_full_disk_is_one_line_and_the_others_finish(cli, tmp_path, monkeypatch):
    def write_map(path, probabilities):
        if "full" in path.parts:
            raise OSError(errno.ENOSPC, "No space left on device")
        path.touch()

    monkeypatch.setattr("glandmap.results.store.write_map", write_map)
    slides, out = [write_slide(tmp_path / name) for name in ("full.tif", "b.tif")], tmp_path / "out"
    run = cli("map", *slides, "-o", out)
    assert run.err == f"error: {slides[0]}: {out / 'full'}: cannot be written (No space left on device)\n"
    assert (run.status, visible(out)) == (1, ["b", "index.html", "summary.csv"])


@pytest.mark.parametrize(
    "options",
    [
        ("--threshold", 1.5),
        ("--mpp", 0),
        ("--mpp", "nan"),
        ("--workers", 0),
        ("--specimen", "x"),
        ("--join-mm", -1),
    ],
)
def test_wrong_usage_stops_before_anything_is_written(cli, tmp_path, options):
    run = cli("map", write_slide(tmp_path / "x.tif"), "-o", tmp_path / "out", *options)
    assert run.status == 2
    assert not (tmp_path / "out").exists()


def test_an_output_that_cannot_be_a_folder_is_said_once(cli, tmp_path):
    slides = [write_slide(tmp_path / name) for name in ("a.tif", "b.tif")]
    run = cli("map", *slides, "-o", slides[0] / "out")
    (line,) = run.err.splitlines()
    assert run.status == 1
    assert line.startswith(f"error: {slides[0] / 'out'}: cannot be written")


@pytest.mark.skipif(os.name == "nt", reason="these names are not allowed on Windows")
def test_names_stay_text_on_the_terminal_in_the_summary_and_in_the_index(cli, tmp_path):
    names = ["=1+1.tif", "<b onclick=x>#?%41.tif", "two\nlines\x1b[31m.tif", "javascript:alert(1).tif"]
    slides = [write_slide(tmp_path / "in" / name) for name in names]
    run = cli("map", *slides, "@missing<i>.tif", "-o", tmp_path / "out")
    assert "\x1b" not in run.out
    assert len(run.out.split("\n\n")[0].splitlines()) == len(names)
    assert not any(
        cell[:1] in list("=+-@") for row in summary_rows(tmp_path / "out") for cell in row.values()
    )
    page = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert "<b onclick" not in page
    assert "<i>" not in page
    links = set(re.findall(r'<(?:a href|img src)="([^"#][^"]*)"', page))
    assert len(links) == 2 * len(names) + 1
    assert all((tmp_path / "out" / unquote(link)).is_file() for link in links)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_valid_text_is_mapped_and_kept(cli, tmp_path):
    slide = write_slide(tmp_path / "in" / os.fsdecode(b"caf\xe9.tif"))
    assert cli("map", slide.parent, "-o", tmp_path / "out").status == 0
    assert "up to date" in cli("map", slide.parent, "-o", tmp_path / "out").out


def everything_written(run, folder):
    return (run.out + run.err).encode() + b"".join(
        path.read_bytes() for path in folder.rglob("*.*") if path.is_file()
    )


def test_identifiers_inside_a_slide_reach_no_output(cli, tmp_path):
    slide = write_svs(tmp_path / "x.svs", section(), note="Filename = DOE-JANE-1950|User = dr-roe")
    written = everything_written(cli("map", slide, "-o", tmp_path / "out"), tmp_path / "out")
    assert b"report.html" in written
    assert not re.search(b"DOE-JANE|dr-roe", written)


def test_a_real_slide_keeps_its_old_name_user_and_label_to_itself(cli, tmp_path, real_data):
    import openslide

    run = cli("map", real_data / "slides/skin.svs", "-o", tmp_path)
    with openslide.OpenSlide(real_data / "slides/skin.svs") as slide:
        secrets = [slide.properties[f"aperio.{name}"] for name in ("Filename", "User", "ScanScope ID")]
        width, height = slide.dimensions
    assert not any(secret.encode() in everything_written(run, tmp_path) for secret in secrets)
    rows, columns, _ = glandmap.load_result(tmp_path / "skin").overview.shape
    assert columns / rows == pytest.approx(width / height, rel=0.02)


def test_mapping_one_image_loads_no_heavy_library(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "glandmap", "map", write_slide(tmp_path / "x.tif")]
    log = subprocess.run(
        [*command, "-o", tmp_path / "out"], capture_output=True, text=True, check=True
    ).stderr
    loaded = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "onnxruntime" in loaded
    assert not loaded & {
        "numba",
        "sklearn",
        "skimage",
        "scipy",
        "pandas",
        "matplotlib",
        "distributed",
        "loky",
    }
