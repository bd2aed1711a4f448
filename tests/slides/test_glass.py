"""A lamp's or a camera's colour changes nothing."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from glandmap import map_slide, open_slide
from glandmap.demo import textures
from glandmap.slides.glass import USUAL_GLASS, balanced, glass_colour
from tests.support.slides import GLASS, section, stained, write_tiff

CASTS = {"pink": (0.87, 0.76, 0.81), "blue": (0.72, 0.85, 1), "halogen": (1, 0.87, 0.6), "dim": (0.55,) * 3}
TEXTURE_MODEL = Path(__file__).parents[1] / "stored" / "format-1" / "fisher.glandmap"


def lit(rgb, cast, noise=0):
    noisy = rgb * np.float32(CASTS[cast]) + np.random.default_rng(0).normal(0, noise, rgb.shape)
    return np.rint(noisy).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("cast", CASTS)
def test_a_cast_is_undone_despite_noise_and_white_filling(cast):
    rgb = np.pad(lit(section(), cast, noise=2), [(0, 0), (0, 1200), (0, 0)], constant_values=255)
    restored = balanced(lit(section(), cast), glass_colour(rgb, 2))
    assert np.abs(restored - np.float32(section())).max() <= 12


@pytest.mark.parametrize("glass", [(235, 235, 242), GLASS, (255, 255, 255)])
def test_a_usual_scan_is_left_as_it_is(glass):
    rgb = section(glass=glass)
    assert balanced(rgb, glass_colour(rgb, 2)) is rgb


def test_a_pool_of_secretion_is_not_glass():
    rgb = stained(200, 200, stroma=(240, 215, 230))
    cv2.circle(rgb, (100, 100), 70, (225, 185, 210), -1)
    assert glass_colour(rgb, 2) == USUAL_GLASS


def test_a_pale_pen_mark_on_white_glass_is_not_glass():
    rgb = section(glass=(255, 255, 255), stroma=(240, 215, 230))
    rgb[:100] = (170, 195, 240)
    assert glass_colour(rgb, 2) == (255, 255, 255)


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize(("model", "mpp"), [("default", 2), (TEXTURE_MODEL, 0.5)], ids=["dense", "texture"])
def test_every_model_maps_a_tinted_scan_like_a_neutral_one(tmp_path, cast, model, mpp):
    rgb = np.full((320, 1100, 3), textures.GLASS, np.uint8)
    rgb[:, :480] = textures.pattern_3()[:320, :480]
    neutral, tinted = (
        map_slide(write_tiff(tmp_path / f"{name}.tif", picture, mpp), model=model)
        for name, picture in (("neutral", rgb), ("tinted", lit(rgb, cast)))
    )
    assert (tinted.status, tinted.tissue_mm2) == ("ok", pytest.approx(neutral.tissue_mm2, rel=0.02))
    assert np.nanmean(np.abs(tinted.probabilities.cancer - neutral.probabilities.cancer)) < 0.03


def test_a_real_biopsy_keeps_its_result_under_any_cast(real_data, tmp_path):
    with open_slide(real_data / "slides" / "biopsy.tiff") as slide:
        rgb = slide.read(slide.frame.bounds, 1).rgb
    clean = map_slide(real_data / "slides" / "biopsy.tiff")
    simulated = [write_tiff(tmp_path / f"{cast}.tif", lit(rgb, cast), 1) for cast in ("blue", "halogen")]
    for path in (real_data / "faults" / "pink-cast.tif", *simulated):
        result = map_slide(path)
        assert (result.status, result.grade_group, result.not_assessed.ink_mm2) == (
            "ok",
            clean.grade_group,
            0,
        )
        assert result.tissue_mm2 == pytest.approx(clean.tissue_mm2, rel=0.03)
        assert result.cancer_mm2 == pytest.approx(clean.cancer_mm2, rel=0.05)
