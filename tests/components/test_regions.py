from dataclasses import replace

import numpy as np
import pytest

from glandmap.components import Component, MapSettings, Thresholds, component_regions, survey_stain
from glandmap.errors import FileError
from glandmap.labels import Cover
from glandmap.slides import find_tissue, open_slide
from tests.support.components import BLOOD, plain_map, synthetic_tissue, write_slide

FIXED = Thresholds(nucleus=0.7)
SMALL = MapSettings(region_um=120)


def regions_of(rgb, folder, settings=SMALL, *, mpp=0.5, **options):
    with open_slide(write_slide(folder / "slide.tif", rgb, mpp)) as slide:
        return list(component_regions(slide, find_tissue(slide), settings, **options))


def joined(regions):
    rows = sorted({region.row for region in regions})
    return np.block([[region.levels for region in regions if region.row == row] for row in rows])


@pytest.mark.parametrize("reduction", [0.25, 0.5, 0.75, 1])
def test_regions_join_into_the_plain_map_with_red_cells_across_their_seams(tmp_path, reduction):
    rgb, _ = synthetic_tissue(700, 620, nuclei_per_mm2=12_000)
    random = np.random.default_rng(1)
    rgb[random.random(rgb.shape[:2]) < 0.001] = BLOOD
    for corner in [(239, 239), (240, 479), (479, 240), (480, 480)]:
        rgb[corner[0] - 9 : corner[0] + 9, corner[1] - 9 : corner[1] + 9] = (70, 40, 130)
        rgb[corner] = BLOOD
    regions = regions_of(rgb, tmp_path, replace(SMALL, reduction=reduction), thresholds=FIXED)
    np.testing.assert_array_equal(joined(regions), plain_map(rgb, FIXED, reduction=reduction))


def test_a_real_biopsy_equals_the_plain_map(real_data):
    with open_slide(real_data / "slides" / "biopsy.tiff") as slide:
        regions = list(component_regions(slide, find_tissue(slide), thresholds=FIXED))
        for region in sorted(regions, key=lambda region: region.tissue_share)[-3:]:
            expected = plain_map(slide.read(region.bounds.grown(4), 0.5).rgb, FIXED)[2:-2, 2:-2]
            np.testing.assert_array_equal(region.levels, expected)


def test_regions_at_the_edge_are_cut_short_so_that_no_lumen_is_invented(tmp_path):
    rgb, _ = synthetic_tissue(300, 520)
    regions = regions_of(rgb, tmp_path)
    assert [(region.row, region.column) for region in regions] == list(np.ndindex(2, 3))
    last = regions[-1]
    assert (last.bounds.left, last.bounds.top, last.bounds.width, last.bounds.height) == (240, 120, 20, 30)
    assert last.levels.shape == (15, 10)
    assert last.tissue_share <= 20 * 30 / 120**2 + 1e-6


def test_a_small_image_is_one_region_of_its_own_size_at_any_scale(tmp_path):
    rgb, _ = synthetic_tissue(200, 320)
    (region,) = regions_of(rgb, tmp_path, MapSettings(), mpp=0.75)
    assert region.levels.shape == (75, 120)


def test_regions_of_glass_are_left_out(tmp_path):
    rgb = np.full((720, 720, 3), 242, np.uint8)
    rgb[270:450, 510:690] = synthetic_tissue(180, 180)[0]
    assert [(region.row, region.column) for region in regions_of(rgb, tmp_path)] == [(1, 2)]


def test_a_black_border_is_mapped_as_a_white_one_is(tmp_path):
    rgb, _ = synthetic_tissue(480, 480)
    nuclei = []
    for filling in (0, 255):
        rgb[:, :100] = filling
        nuclei.append(joined(regions_of(rgb, tmp_path)) == Component.NUCLEUS)
    assert not nuclei[0][:, :25].any()
    assert (nuclei[0] == nuclei[1]).mean() > 0.995


def test_threads_change_nothing(tmp_path):
    rgb, _ = synthetic_tissue(720, 720)
    one, four = (joined(regions_of(rgb, tmp_path, workers=workers)) for workers in (1, 4))
    np.testing.assert_array_equal(one, four)


def test_ink_is_unmapped_and_does_not_enter_the_survey(tmp_path):
    rgb, _ = synthetic_tissue(240, 240)
    results = []
    with open_slide(write_slide(tmp_path / "clean.tif", rgb)) as slide:
        tissue = find_tissue(slide)
    cover = np.full_like(tissue.cover, Cover.TISSUE)
    cover[: round(32 / tissue.mpp)] = Cover.INK
    tissue = replace(tissue, cover=cover)
    for ink in [(20, 20, 60), (10, 160, 60)]:
        rgb[:64] = ink
        with open_slide(write_slide(tmp_path / "inked.tif", rgb)) as slide:
            (region,) = component_regions(slide, tissue)
            results.append(survey_stain(slide, tissue).components)
        assert (region.levels[:16] == Component.UNMAPPED).all()
        assert region.levels[16:].all()
    np.testing.assert_array_equal(*results)


def test_a_slide_too_coarse_to_show_nuclei_is_refused(tmp_path):
    with pytest.raises(FileError, match="too coarse"):
        regions_of(synthetic_tissue(240, 240)[0], tmp_path, mpp=8)
