import json

import numpy as np
import pytest
from PIL import Image

from glandmap.models import Accuracy, Manifest, Model, TrainingSource
from tests.support.annotations import feature, imagescope, layer, qupath, region, square
from tests.support.slides import section, write_scenes, write_tiff


def facts(run):
    assert run.status == 0, run.err
    return json.loads(run.out)


def test_outlines_are_listed_with_their_labels_and_areas(cli, tmp_path):
    path = tmp_path / "a.xml"
    path.write_text(imagescope(*(layer(region(square(0, 0, 4000)), name=name) for name in ("GP4", "Herd"))))
    (tmp_path / "labels.csv").write_text("name,label\nherd,G3\n")
    lines = [" ".join(line.split()) for line in cli("info", path).out.splitlines()]
    assert "GP4 G4 1 16,000,000 px² 4.00 mm²" in lines
    assert "Herd not understood 1 16,000,000 px² 4.00 mm²" in lines
    found = facts(cli("info", path, "--json", "--mpp", 1, "--labels", tmp_path / "labels.csv"))
    assert found["classes"][1] == {
        "name": "Herd",
        "labels": ["G3"],
        "outlines": 1,
        "area_px2": 16e6,
        "area_mm2": 16,
    }


def test_a_cancer_line_left_open_is_reported(cli, tmp_path):
    line = feature("G4", square(0, 0, 9)) | {
        "geometry": {"type": "LineString", "coordinates": [[0, 0], [900, 9]]}
    }
    (tmp_path / "a.geojson").write_text(qupath(line, feature("G3", square(0, 0, 99))))
    *_, left_out, notice = lines_of(cli("info", tmp_path / "a.geojson"))
    assert left_out.startswith("Left out 1 ")
    assert notice.startswith("Notice ")
    assert "G4" in notice


def test_a_name_cannot_steer_the_terminal(cli, tmp_path):
    (tmp_path / "a.geojson").write_text(qupath(feature("\x1b]0;x\x07\ud800", square(0, 0, 9))))
    assert "?]0;x??" in cli("info", tmp_path / "a.geojson").out


@pytest.mark.parametrize(
    ("ground", "mark", "kind"),
    [
        (0, 255, "annotations"),
        (1, 2, "annotations"),
        (242, 242, "slide"),
        ((0, 0, 0), (220, 130, 190), "slide"),
    ],
)
def test_a_mask_is_told_from_a_slide(cli, tmp_path, ground, mark, kind):
    pixels = np.full((40, 60, 3), ground, np.uint8)
    pixels[10:30, 10:30] = mark
    Image.fromarray(pixels).save(tmp_path / "a.png")
    assert facts(cli("info", tmp_path / "a.png", "--json"))["type"] == kind


def test_a_slide_without_a_scale_is_described_as_far_as_it_can_be(cli, tmp_path):
    Image.new("RGB", (1000, 500), "white").save(tmp_path / "a.jpg")
    assert "--mpp" in cli("info", tmp_path / "a.jpg").out
    assert "1,000 × 500 px, 2.00 × 1.00 mm" in cli("info", tmp_path / "a.jpg", "--mpp", 2).out


def lines_of(run):
    return [" ".join(line.split()) for line in run.out.splitlines()][1:]


def test_a_slide_shows_its_sides_scale_levels_and_tissue(cli, tmp_path):
    path = write_tiff(tmp_path / "a.tif", section(1000, 1600), (2, 1))
    *lines, tissue = lines_of(cli("info", path))
    assert float(tissue.removeprefix("Tissue ").removesuffix(" mm²")) == pytest.approx(0.8, rel=0.02)
    assert lines == [
        "Format TIFF",
        "Size 1,600 × 1,000 px, 3.20 × 1.00 mm",
        "Pixel 2 × 1 µm (resolution tags)",
        "Levels 1:1, 1:4",
    ]


def test_scenes_and_pictures_left_out_are_listed(cli, tmp_path):
    pictures = (section(400, 200), 2), (section(400, 800), 1), (section(90, 120), None)
    lines = lines_of(cli("info", write_scenes(tmp_path / "a.ome.tif", *pictures)))
    assert lines[1] == "Size 800 × 400 px, 0.80 × 0.40 mm"
    assert lines[4:6] == ["Scenes 1: 200 × 400 px of 2 µm", "2: 800 × 400 px of 1 µm"]
    assert lines[7].startswith("Notice The file also holds a picture that was not mapped: one of 120 × 90 px")


def test_a_model_shows_its_accuracy_licence_and_limits(cli, tmp_path):
    manifest = Manifest(
        name="mine",
        kind="fisher",
        classes=("benign", "cancer"),
        mpp=0.5,
        window_um=480,
        preprocessing="component maps",
        training_data=(TrainingSource(name="made up", images=1200),),
        accuracy=(Accuracy(metric="AUC", tested_on="site B", value=0.912, interval_95=(0.88, 0.94)),),
        licence="CC0",
        limits=("Biopsies only.",),
    )
    Model(manifest).save(tmp_path / "mine.bin")
    out = cli("info", tmp_path / "mine.bin").out
    for text in (
        "site B",
        "AUC  0.912 (95% interval 0.880 to 0.940)",
        "CC0",
        "Biopsies only.",
        "1,200 images",
    ):
        assert text in out
    assert facts(cli("info", tmp_path / "mine.bin", "--json"))["accuracy"][0]["value"] == 0.912


def test_a_bundled_model_is_described_by_name(cli):
    assert facts(cli("info", "default", "--json"))["name"] == "default"
    assert "Trained on" in cli("info", "open").out


@pytest.mark.parametrize("name", ["absent.svs", "absent.xml", "absent.png", "absent.glandmap"])
def test_a_missing_file_gets_one_line(cli, tmp_path, name):
    run = cli("info", tmp_path / name)
    assert (run.status, run.err.count("\n")) == (1, 1)
    assert name in run.err
