"""Tissue, ink and glass, and what is not H&E."""

import csv

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage import color

from glandmap import map_slide
from glandmap.errors import FileError
from glandmap.labels import Cover
from glandmap.slides import classify_cover, find_tissue, open_slide
from tests.support.slides import GLASS, drop_tile, section, stained, write_tiff

SECTION_MM2 = 0.48  # `section()` at 2 µm/px


@pytest.fixture
def tissue_of(tmp_path):
    def find(rgb, mpp=2, **options):
        with open_slide(write_tiff(tmp_path / "a.tif", rgb, mpp, factors=(1,))) as slide:
            return find_tissue(slide, **options)

    return find


def real_tissue(path, mpp=None):
    with open_slide(path, mpp=mpp) as slide:
        return find_tissue(slide)


def marked(rgb, colour, start, end, width):
    """Draw a translucent pen stroke, which multiplies the light under it."""
    stroke = cv2.line(np.zeros(rgb.shape[:2], np.uint8), start, end, 1, width) > 0
    return np.where(stroke[..., None], rgb * (np.float32(colour) / 255), rgb).astype(np.uint8), stroke


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stroma": (238, 222, 234), "nuclei": (215, 200, 228)},
        {"stroma": (90, 60, 130), "nuclei": (30, 25, 80)},
        {"stroma": (200, 60, 85), "nuclei": (80, 15, 55)},
        {"glass": (232, 222, 232)},
        {"glass": (215, 212, 190), "stroma": (200, 130, 150)},
        {"glass": (0, 0, 0)},
    ],
    ids=["usual", "pale", "dark blue", "red", "pink glass", "dim yellow lamp", "black border"],
)
def test_the_area_of_a_section(tissue_of, options):
    tissue = tissue_of(section(**options))
    assert tissue.area_mm2() == pytest.approx(SECTION_MM2, rel=0.01)
    assert tissue.area_mm2(Cover.INK) == 0


def test_the_glass_colour_ignores_white_filling(tissue_of):
    assert tissue_of(np.pad(section(), [(0, 900), (0, 0), (0, 0)], constant_values=255)).glass_rgb == GLASS


def test_absent_tiles_are_glass(tmp_path):
    with open_slide(drop_tile(write_tiff(tmp_path / "a.tif", section(), 2), 3)) as slide:
        assert find_tissue(slide).area_mm2() == pytest.approx(SECTION_MM2)


def test_lumina_are_tissue_and_large_holes_are_not():
    rgb = section()
    cv2.circle(rgb, (260, 220), 20, GLASS, -1)
    cv2.circle(rgb, (450, 320), 90, GLASS, -1)
    cover = classify_cover(rgb, 16)
    assert (cover[220, 260], cover[320, 450]) == (Cover.TISSUE, Cover.GLASS)


def test_a_patch_with_no_glass_is_all_tissue_up_to_its_edges(tissue_of):
    rgb = stained(501, 503)
    cv2.circle(rgb, (250, 0), 200, GLASS, -1)
    tissue = tissue_of(rgb, 0.2527)
    assert (tissue.cover == Cover.TISSUE).all()
    assert tissue.area_mm2() == pytest.approx(501 * 503 * 0.2527**2 / 1e6)


def test_small_fragments_are_kept_and_dust_is_not():
    rgb = np.full((500, 500, 3), GLASS, np.uint8)
    rgb[50:80, 50:80] = stained(30, 30)
    rgb[200:205, 200:205] = (200, 120, 190)
    rgb[300:400, 300:400] = 200
    assert np.count_nonzero(classify_cover(rgb, 2)) == 30 * 30


@pytest.mark.parametrize(
    "colour", [(40, 170, 130), (30, 70, 190), (35, 35, 35), (225, 30, 50), (240, 170, 40)]
)
def test_a_pen_stroke_is_ink_on_glass_and_on_tissue(colour):
    rgb, stroke = marked(section(), colour, (40, 300), (500, 300), 30)
    cover = classify_cover(rgb, 16)
    assert np.mean(cover[stroke] == Cover.INK) > 0.98
    assert np.count_nonzero(cover == Cover.TISSUE) > 0.9 * 300 * 400


def test_blood_is_not_ink():
    rgb = section()
    cv2.ellipse(rgb, (400, 300), (90, 30), 0, 0, 360, (205, 40, 55), -1)
    assert (classify_cover(rgb, 8)[150:450, 200:600] == Cover.TISSUE).all()


@pytest.mark.parametrize("pen", [None, (40, 170, 130), (30, 70, 190), (35, 35, 35), (225, 30, 50)])
def test_a_blank_slide_has_no_tissue(tissue_of, pen):
    rgb = (GLASS + np.random.default_rng(0).normal(0, 2, (600, 800, 3))).astype(np.uint8)
    if pen:
        rgb, _ = marked(rgb, pen, (100, 100), (700, 400), 40)
    assert tissue_of(rgb, 16).area_mm2() == 0


def test_a_blank_slide_with_a_black_border_has_no_tissue(tissue_of):
    rgb = np.pad(np.full((600, 800, 3), 240, np.uint8), [(50, 50), (50, 50), (0, 0)])
    assert (tissue_of(rgb, 0.5).cover == Cover.GLASS).all()


@pytest.mark.parametrize(
    ("colour", "share"), [((255, 255, 255), 0), ((0, 0, 0), 0), ((128, 128, 128), 0), ((230, 160, 200), 1)]
)
def test_flat_tiles_give_finite_values(tissue_of, colour, share):
    assert (tissue_of(np.full((128, 128, 3), colour, np.uint8)).fraction(64) == share).all()


@pytest.mark.parametrize(
    ("rgb", "cause"),
    [
        (section(stroma=(190, 145, 100), nuclei=(110, 120, 175)), "immunostain"),
        (section(stroma=(215, 217, 232), nuclei=(120, 128, 180)), "no eosin"),
        (section()[..., [1, 1, 1]], "grey"),
        (section(glass=(3, 3, 3), stroma=(0, 90, 10), nuclei=(10, 20, 220)), "fluorescence"),
        (section(glass=(18, 18, 20), stroma=(5, 5, 40), nuclei=(10, 20, 220)), "fluorescence"),
        (255 - stained(300, 300), "fluorescence|colours"),
        (stained(300, 300, stroma=(90, 190, 120), nuclei=(40, 120, 90)), "colours"),
    ],
)
def test_what_is_not_he_is_refused_with_the_cause(tissue_of, rgb, cause):
    with pytest.raises(FileError, match=f"is not H&E: .*({cause})"):
        tissue_of(rgb)


@pytest.mark.parametrize("cell_um", [1.5, 64, 75, 5000])
def test_fractions_are_the_overlap_of_each_cell_with_the_tissue(tissue_of, cell_um):
    tissue = tissue_of(section())
    rows, columns = tissue.frame.grid_shape(cell_um)

    def overlap(cells, start, stop):
        return np.diff(np.clip(np.arange(cells + 1) * cell_um, start, stop)) / cell_um

    expected = np.outer(overlap(rows, 300, 900), overlap(columns, 400, 1200))
    assert np.abs(tissue.fraction(cell_um) - expected).max() < 1e-5


def test_the_number_of_workers_changes_nothing(tissue_of):
    one, four = (tissue_of(section(1200, 900), 1.3, workers=workers) for workers in (1, 4))
    assert np.array_equal(one.overview, four.overview)
    assert np.array_equal(one.cover, four.cover)


def test_real_slides(real_data):
    slides = real_data / "slides"
    assert real_tissue(slides / "biopsy.tiff").area_mm2() == pytest.approx(1.3, rel=0.05)
    assert (real_tissue(slides / "all-tissue.ome.tif").cover == Cover.TISSUE).all()
    with pytest.raises(FileError, match="immunostain"):
        real_tissue(slides / "sparse-ihc.svs")


@pytest.mark.parametrize(
    ("name", "stroma"), [("pen-green", np.s_[250:350, 450:650]), ("pen-red", np.s_[200:600, 250:700])]
)
@pytest.mark.parametrize("mpp", [8, 16])
def test_real_pen_marks(real_data, name, stroma, mpp):
    cover = classify_cover(np.asarray(Image.open(real_data / "slides" / f"{name}.png").convert("RGB")), mpp)
    pen = np.asarray(Image.open(real_data / "slides" / f"{name}_mask.png").convert("L")) > 0
    assert np.mean(cover[pen] == Cover.INK) > 0.9
    assert np.mean(cover[stroma] == Cover.TISSUE) > 0.98


def test_real_margin_ink(real_data):
    cover = classify_cover(np.asarray(Image.open(real_data / "slides" / "biopsy-with-ink.jpeg")), 2)
    assert (cover[820:880, 3820:3900] == Cover.INK).all()
    assert not (cover[:, :3400] == Cover.INK).any()


def test_real_patches_keep_their_tissue(real_data):
    with (real_data / "train" / "all.csv").open() as file:
        rows = list(csv.DictReader(file))[::12]
    covers = [real_tissue(real_data / "train" / row["path"], float(row["mpp"])).cover for row in rows]
    shares = [np.mean(cover == Cover.TISSUE) for cover in covers]
    assert min(shares) > 0
    assert np.mean(shares) > 0.95
    assert not any((cover == Cover.INK).any() for cover in covers)


@pytest.mark.parametrize(
    "strengths", [(1, 1, 1), (1.6, 0.4, 1), (0.4, 1.6, 1), (0.3, 0.3, 0.3), (1.8, 1.8, 1.8)]
)
def test_real_stains_varied_further_are_all_tissue(real_data, tissue_of, strengths):
    for path in sorted((real_data / "stains").glob("*.jpg")):
        density = -np.log((np.asarray(Image.open(path)) + 1.0) / 256) @ color.hed_from_rgb * strengths
        rgb = (256 * np.exp(-density @ color.rgb_from_hed) - 1).clip(0, 255).astype(np.uint8)
        assert np.mean(tissue_of(rgb, 0.5).cover == Cover.TISSUE) > 0.9, path.name


def with_saffron():
    """Pink and purple nests in yellow stroma."""
    rgb, yellow = section(), section(stroma=(245, 200, 125), nuclei=(150, 110, 110))
    is_stroma = np.indices(rgb.shape[:2]).sum(0) // 50 % 2 == 0
    return np.where(is_stroma[..., None], yellow, rgb)


def test_saffron_is_tissue_and_gets_a_notice(tmp_path):
    plain, yellow = (
        map_slide(write_tiff(tmp_path / f"{name}.tif", rgb, 2))
        for name, rgb in (("plain", section()), ("yellow", with_saffron()))
    )
    assert (yellow.tissue_mm2, yellow.not_assessed.ink_mm2) == (pytest.approx(SECTION_MM2, rel=0.01), 0)
    assert ["unusual_stain" in [each.code for each in result.notices] for result in (plain, yellow)] == [
        False,
        True,
    ]


def test_ycbcr_read_as_rgb_is_refused_for_its_colours(tissue_of):
    with pytest.raises(FileError, match="wrong colours"):
        tissue_of(cv2.cvtColor(section(), cv2.COLOR_RGB2YCrCb))


def test_the_real_biopsy_with_simulated_saffron_keeps_its_tissue(real_data):
    plain, yellow = (real_tissue(real_data / path) for path in ("slides/biopsy.tiff", "faults/saffron.tif"))
    assert (plain.has_saffron, yellow.has_saffron) == (False, True)
    assert yellow.area_mm2() == pytest.approx(plain.area_mm2(), rel=0.03)


@pytest.mark.parametrize("mpp", [0.25, 0.5, 1, 2])
def test_a_real_bubble_is_no_tissue(real_data, mpp):
    assert real_tissue(real_data / "faults" / "bubble-edge.png", mpp).area_mm2() == 0
