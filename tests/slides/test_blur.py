from pathlib import Path

import cv2
import numpy as np
import pytest

from glandmap import map_slide
from glandmap.demo import textures
from glandmap.geometry import RegionUm
from glandmap.slides import FocusCheck, Slide, find_tissue, open_slide
from tests.support.slides import section, stained, write_tiff

TEXTURE_MODEL = Path(__file__).parents[1] / "stored" / "format-1" / "fisher.glandmap"


@pytest.fixture
def blurred_cells(tmp_path):
    def find(rgb, mpp=2, read_first=()):
        with open_slide(write_tiff(tmp_path / "a.tif", rgb, mpp, factors=(1,))) as slide:
            tissue = find_tissue(slide)
            focus = FocusCheck(slide, tissue, 32)
            for region in read_first:
                focus.read(region, 2)
            return focus.blurred_cells(tissue.fraction(32) > 0)

    return find


def half_blurred(sigma_px=2):
    rgb = stained(250, 500)
    rgb[:, 256:] = cv2.GaussianBlur(rgb, (0, 0), sigma_px)[:, 256:]
    return rgb


@pytest.mark.parametrize("sigma_px", [2, 4])
@pytest.mark.parametrize(
    "read_first", [[], [RegionUm(-50, -50, 2000, 2000)], [RegionUm(410, 70, 300, 204), RegionUm(0, 0, 8, 8)]]
)
def test_only_the_blurred_half_is_found_whatever_a_model_read(blurred_cells, sigma_px, read_first):
    blurred = blurred_cells(half_blurred(sigma_px), read_first=read_first)
    assert not blurred[:, :16].any()
    assert blurred[:, 17:].all()


def test_pale_sharp_tissue_and_glass_are_not_blur(blurred_cells):
    assert not blurred_cells(section(stroma=(232, 212, 226), nuclei=(200, 180, 215))).any()


@pytest.mark.parametrize("mpp", [2.1, 3.9, 7, 20])
def test_coarse_pixels_are_not_blur(blurred_cells, mpp):
    assert not blurred_cells(section(), mpp).any()


@pytest.mark.parametrize("shape", [(4, 90), (17, 33), (90, 13)])
def test_cells_cover_any_picture(blurred_cells, shape):
    assert blurred_cells(stained(*shape)).shape == tuple(np.ceil(np.divide(shape, 16)))


@pytest.mark.parametrize("model", ["default", TEXTURE_MODEL], ids=["dense", "texture"])
def test_a_blurred_tumour_is_not_assessed_under_any_model(tmp_path, model):
    tumour = cv2.GaussianBlur(textures.pattern_3()[:300, :400], (0, 0), 3)
    result = map_slide(write_tiff(tmp_path / "blurred.tif", tumour, 2), model=model)
    assert (result.status, result.lesions) == ("partial", [])
    assert "out of focus" in result.message
    assert result.not_assessed.blurred_mm2 > 0.9 * result.tissue_mm2
    assert result.mean_cancer_probability is not None


def test_what_a_model_has_read_is_not_read_again(tmp_path, monkeypatch):
    with open_slide(write_tiff(tmp_path / "a.tif", half_blurred(), 2)) as slide:
        tissue = find_tissue(slide)
        focus = FocusCheck(slide, tissue, 32)
        focus.read(slide.frame.bounds, 2)
        monkeypatch.delattr(Slide, "read")
        assert focus.blurred_cells(tissue.fraction(32) > 0).any()


def test_real_tissue_is_flagged_only_once_it_is_blurred(real_data, blurred_cells):
    for path in sorted((real_data / "stains").glob("*.jpg")):
        with open_slide(path, mpp=0.5) as slide:
            rgb = slide.read(slide.frame.bounds, 2).rgb
        assert not blurred_cells(rgb).any()
        compressed = cv2.imdecode(
            cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 30])[1], cv2.IMREAD_COLOR
        )
        assert not blurred_cells(compressed).any()
        assert blurred_cells(cv2.GaussianBlur(rgb, (0, 0), 1.25)).mean() > 0.6


def test_a_pool_of_secretion_is_not_blur(blurred_cells):
    rgb = stained(400, 400)
    rgb[100:300, 100:300] = np.random.default_rng(0).normal((232, 195, 215), 0.4, (200, 200, 3)).round()
    assert not blurred_cells(rgb).any()
