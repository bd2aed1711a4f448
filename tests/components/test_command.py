import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from glandmap.components import Thresholds
from glandmap.slides import open_slide
from tests.support.components import plain_map, synthetic_tissue, write_slide
from tests.support.slides import damage_tile


@pytest.mark.parametrize("rule", ["adaptive", "paper"])
def test_the_pyramid_lies_over_the_slide_and_follows_the_recorded_thresholds(cli, tmp_path, rule):
    rgb, _ = synthetic_tissue(500, 2200)
    output = tmp_path / "new" / "map.ome.tif"
    run = cli("components", write_slide(tmp_path / "slide.tif", rgb), "-o", output, "--rule", rule)
    assert run.status == 0
    record = json.loads((output.parent / "map.thresholds.json").read_text())
    assert record["rule"] == rule
    assert record["basis"] in run.out
    thresholds = Thresholds(
        **{name: record[name] for name in ("nucleus", "lumen_rgb", "red_saturation_percent")}
    )
    with tifffile.TiffFile(output) as tiff:
        assert tiff.is_ome
        assert len(tiff.series[0].levels) == 2
        np.testing.assert_array_equal(tiff.asarray(), plain_map(rgb, thresholds))
    with open_slide(output) as pyramid:
        assert (pyramid.frame.bounds.width, pyramid.frame.bounds.height) == (1100, 250)
    assert (
        (np.asarray(Image.open(output.parent / "map.curve.png"))[..., :3] == (44, 160, 44)).all(axis=-1).any()
    )


def test_a_corrupt_tile_is_unmapped_and_reported(cli, tmp_path):
    slide, output = tmp_path / "slide.tif", tmp_path / "map.ome.tif"
    tifffile.imwrite(slide, synthetic_tissue(720, 720)[0], tile=(240, 240), compression="zlib")
    damage_tile(slide, 4)
    assert "is damaged" in cli("components", slide, "--mpp", 0.5, "-o", output).err
    assert "is damaged" in cli("features", slide, "--mpp", 0.5, "-o", tmp_path / "features.csv").err
    np.testing.assert_array_equal(tifffile.imread(output) == 0, np.pad(np.ones((60, 60), bool), 60))


def test_a_blank_slide_is_refused_and_nothing_is_written(cli, tmp_path):
    slide = write_slide(tmp_path / "blank.tif", np.full((400, 400, 3), 243, np.uint8))
    run = cli("components", slide, "-o", tmp_path / "map.ome.tif")
    assert (run.status, run.err) == (1, f"error: {slide}: shows no tissue\n")
    assert list(tmp_path.iterdir()) == [slide]


def test_the_slide_is_never_overwritten(cli, tmp_path):
    slide = write_slide(tmp_path / "slide.tif", synthetic_tissue(240, 240)[0])
    before = slide.read_bytes()
    assert cli("components", slide, "-o", slide).status == 1
    assert slide.read_bytes() == before


def test_an_output_that_is_no_tiff_is_wrong_usage(cli, tmp_path):
    run = cli("components", tmp_path / "slide.tif", "-o", tmp_path / "map.png")
    assert run.status == 2
    assert ".ome.tif" in run.err
