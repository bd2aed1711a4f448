"""Pen marks: finding them, and counting the tissue that they hide."""

import cv2
import numpy as np
import pytest

from glandmap import map_slide, open_slide
from glandmap.demo import textures
from glandmap.labels import Cover
from glandmap.slides import classify_cover, find_tissue
from glandmap.slides.pixels import halved
from tests.support.pens import OPAQUE, TRANSLUCENT, disc, penned, stroke
from tests.support.slides import GLASS, section, stained, write_tiff


@pytest.fixture(scope="module")
def gland():
    """At 8 µm/px, 4.1 × 4.1 mm of synthetic stroma, benign glands and tumour, amid 1 mm of glass."""
    stroma, benign, tumour = (
        halved(draw(), 4)[:256, :256]
        for draw in (textures.stroma, textures.benign_glands, textures.pattern_3)
    )
    rgb = np.full((768, 768, 3), textures.GLASS, np.uint8)
    rgb[128:640, 128:640] = np.vstack([np.hstack([stroma, tumour]), np.hstack([benign, tumour])])
    return rgb


@pytest.fixture
def tissue_of(tmp_path):
    def find(rgb, mpp):
        with open_slide(write_tiff(tmp_path / "a.tif", rgb, mpp, factors=(1,))) as slide:
            return find_tissue(slide)

    return find


def mm2(mask, mpp):
    return np.count_nonzero(mask) * mpp**2 / 1e6


@pytest.mark.parametrize("shape", ["stroke", "blot"])
@pytest.mark.parametrize(
    ("colour", "opaque"),
    [pytest.param(colour, False, id=f"translucent {name}") for name, colour in TRANSLUCENT.items()]
    + [pytest.param(colour, True, id=f"opaque {name}") for name, colour in OPAQUE.items()],
)
def test_the_tissue_under_a_pen_is_counted_and_the_glass_is_not(tissue_of, gland, shape, colour, opaque):
    mark = (
        stroke(gland.shape, (0, 250), (767, 500), 70)
        if shape == "stroke"
        else disc(gland.shape, (400, 380), 150)
    )
    tissue = tissue_of(penned(gland, mark, colour, opaque=opaque), 8)
    assert np.mean(tissue.cover[mark] == Cover.INK) > 0.95
    assert tissue.hidden_mm2 == pytest.approx(mm2(mark[128:640, 128:640], 8), rel=0.3)
    assert tissue.specimen_fraction(64).sum() * 0.064**2 == pytest.approx(4.096**2, rel=0.04)


def test_the_edges_of_tumour_and_stroma_are_no_pen(tissue_of, gland):
    assert tissue_of(gland, 8).area_mm2(Cover.INK) == 0


@pytest.mark.parametrize(("has_lumina", "is_ink"), [(False, True), (True, False)])
def test_clear_spots_that_only_a_close_look_shows_rule_out_a_pen(tissue_of, has_lumina, is_ink):
    rgb = np.full((1000, 4200, 3), GLASS, np.uint8)
    rgb[:, :1000] = penned(
        stained(1000, 1000), nodule := disc((1000, 1000), (500, 500), 300), TRANSLUCENT["blue"]
    )
    if has_lumina:
        rows, columns = np.indices(nodule.shape)
        rgb[:, :1000][nodule & ((rows + 1) % 24 < 3) & ((columns + 1) % 24 < 3)] = GLASS
    assert (tissue_of(rgb, 2).hidden_mm2 > 1) == is_ink


def test_margin_ink_and_a_ring_on_the_glass_hide_nothing(tissue_of, gland):
    rgb = cv2.rectangle(gland.copy(), (128, 128), (639, 639), OPAQUE["black"], 10)
    tissue = tissue_of(cv2.rectangle(rgb, (40, 40), (727, 727), OPAQUE["green"], 60), 8)
    assert tissue.area_mm2(Cover.INK) > 10
    assert tissue.hidden_mm2 == 0


def test_the_glass_within_a_small_ring_is_no_lumen():
    rgb = cv2.circle(section(), (90, 90), 40, OPAQUE["green"], 20)
    assert classify_cover(rgb, 8)[90, 90] == Cover.GLASS


def test_blood_far_from_a_red_stroke_is_tissue():
    rgb = cv2.ellipse(section(), (500, 300), (40, 20), 0, 0, 360, (205, 40, 55), -1)
    cover = classify_cover(penned(rgb, stroke(rgb.shape, (60, 50), (60, 550), 30), (225, 30, 50)), 16)
    assert (cover[300, 60], cover[300, 500]) == (Cover.INK, Cover.TISSUE)


@pytest.mark.parametrize("sigma_px", [3, 8])
def test_a_blurred_fragment_is_no_pen(tissue_of, sigma_px):
    rgb = np.pad(textures.pattern_3()[:400, :400], [(150, 150), (150, 150), (0, 0)], constant_values=244)
    assert tissue_of(cv2.GaussianBlur(rgb, (0, 0), sigma_px), 2).area_mm2(Cover.INK) == 0


@pytest.mark.parametrize(("radius_px", "status"), [(80, "ok"), (250, "partial")])
def test_ink_over_a_twentieth_of_the_tissue_makes_a_slide_partial(tmp_path, radius_px, status):
    rgb = np.pad(textures.pattern_3(), [(0, 0), (0, 400), (0, 0)], constant_values=244)
    blot, on_glass = disc(rgb.shape, (500, 500), radius_px), disc(rgb.shape, (1300, 500), 120)
    result = map_slide(
        write_tiff(tmp_path / "a.tif", penned(rgb, blot | on_glass, OPAQUE["green"], opaque=True), 2)
    )
    assert (result.status, "of the tissue is under ink" in result.message) == (status, status == "partial")
    assert result.not_assessed.ink_mm2 == pytest.approx(mm2(blot, 2), rel=0.4)
    assert result.probabilities.specimen.sum() * 0.032**2 == pytest.approx(2.048**2, rel=0.02)


@pytest.mark.parametrize("name", TRANSLUCENT)
def test_a_translucent_stroke_across_real_tissue_is_found(real_data, tissue_of, name):
    for path, given_mpp, mpp in (("slides/biopsy.tiff", None, 4), ("quadrants/LA.jpg", 16, 16)):
        with open_slide(real_data / path, mpp=given_mpp) as slide:
            rgb = slide.read(slide.frame.bounds, mpp).rgb[:900, :900]
        mark = stroke(rgb.shape, (0, 520), (900, 700), 400 // mpp)
        tissue = tissue_of(penned(rgb, mark, TRANSLUCENT[name]), mpp)
        assert np.mean(tissue.hidden[mark & (classify_cover(rgb, mpp) == Cover.TISSUE)]) > 0.9, path


@pytest.mark.parametrize(
    "path", ["quadrants/LA.jpg", "quadrants/LP.jpg", "quadrants/RP.jpg", "slides/lymph-node.tif"]
)
def test_real_sections_with_margin_ink_lose_next_to_nothing(real_data, path):
    with open_slide(real_data / path, mpp=16 if path.startswith("quadrants") else 2) as slide:
        tissue = find_tissue(slide)
    assert tissue.hidden_mm2 < 0.002 * tissue.area_mm2()


@pytest.mark.parametrize("name", ["pink", "violet", "pale blue"])
def test_a_pen_on_a_blank_slide_is_no_tissue(tissue_of, name):
    blank = np.full((400, 400, 3), GLASS, np.uint8)
    tissue = tissue_of(penned(blank, stroke(blank.shape, (60, 60), (340, 250), 60), TRANSLUCENT[name]), 8)
    assert (tissue.area_mm2(), tissue.hidden_mm2) == (0, 0)
