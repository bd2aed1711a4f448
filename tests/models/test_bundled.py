"""The bundled models on real slides. These guard against regressions, and are no measure of accuracy."""

import numpy as np
import pytest

from glandmap import map_slide, open_slide
from glandmap.geometry import RegionUm
from tests.support.slides import reduced, write_tiff

JPEG_60 = {"compression": "jpeg", "compressionargs": {"level": 60}, "subsampling": (2, 2)}


@pytest.fixture(scope="module")
def biopsy(real_data):
    with open_slide(real_data / "slides/biopsy.tiff") as slide:
        return slide.read(slide.frame.bounds, 1).rgb


@pytest.mark.parametrize(("model", "fast"), [("default", False), ("default", True), ("open", False)])
def test_a_lymph_node_is_not_prostate_and_has_no_grade(real_data, model, fast):
    result = map_slide(real_data / "slides/lymph-node.tif", model=model, fast=fast)
    assert [notice.code for notice in result.notices] == ["not_prostate"]
    assert result.grade_group is None
    assert result.cancer_mm2 < 0.01 * result.tissue_mm2


def test_prostate_with_a_little_lymph_node_beside_it_keeps_its_grade(real_data, biopsy, tmp_path):
    with open_slide(real_data / "slides/lymph-node.tif") as slide:
        bounds = slide.frame.bounds
        node = slide.read(RegionUm(bounds.width / 2, bounds.height / 2, biopsy.shape[1], 300), 1).rgb
    result = map_slide(write_tiff(tmp_path / "both.tif", np.vstack([biopsy, node]), 1))
    assert not result.not_prostate
    assert result.score.primary == 4


@pytest.mark.parametrize("fast", [False, True])
def test_ordinary_jpeg_on_every_level_leaves_the_cancer_as_it_is(biopsy, tmp_path, fast):
    clean, compressed = (
        map_slide(write_tiff(tmp_path / "biopsy.tif", biopsy, 1, factors=(1, 2, 4), **storage), fast=fast)
        for storage in ({}, JPEG_60)
    )
    assert compressed.cancer_mm2 == pytest.approx(clean.cancer_mm2, rel=0.07)


def test_a_coarse_and_compressed_scan_of_prostate_is_no_other_organ(real_data, tmp_path):
    with open_slide(real_data / "slides/sicap-16B0001851_Block_Region_3.jpg", mpp=1) as slide:
        rgb = reduced(slide.read(slide.frame.bounds, 1).rgb, 2)
    result = map_slide(write_tiff(tmp_path / "coarse.tif", rgb, 2, **JPEG_60))
    assert result.grade_group >= 4
