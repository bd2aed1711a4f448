"""Which foci are lesions, which are suspicious, and which may set the grade."""

import math

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

import glandmap
from glandmap.labels import Label
from glandmap.pathology import Extent, Rules, find_lesions, find_specks
from glandmap.pathology.shapes import connected_groups, group_nearby
from glandmap.slides import open_slide
from tests.support.results import disc, painted_result
from tests.support.review import accept, box, corrections_of, draw
from tests.support.slides import write_tiff

CORE = box(1, 4, 11, 4.9)


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize("tissue", [None, CORE], ids=["section", "core"])
@pytest.mark.parametrize("across_mm", [0.2, 0.25, 0.4])
def test_a_small_confident_focus_is_a_lesion_of_its_own_size(tissue, across_mm):
    result = painted_result([(4, disc(4, 4.45, across_mm / 2), 0.97)], tissue=tissue)
    assert (len(result.lesions), result.suspicious, result.grade_group, result.notices) == (1, [], 4, [])
    assert result.cancer_mm2 == pytest.approx(math.pi * across_mm**2 / 4, rel=0.1)


@pytest.mark.parametrize(("across_mm", "probability"), [(0.12, 1), (0.5, 0.65)], ids=["tiny", "doubtful"])
def test_any_other_focus_is_suspicious_and_has_no_part_in_area_or_grade(across_mm, probability):
    doubtful, tumour = (5, disc(9, 7, across_mm / 2), probability), (3, disc(7, 7, 1))
    result = painted_result([doubtful, tumour])
    (focus,) = result.suspicious
    assert focus.outline.contains(shapely.Point(9000, 7000))
    assert focus.peak_probability == pytest.approx(probability)
    assert (result.cancer_mm2, result.grade_group) == (painted_result([tumour]).cancer_mm2, 1)


def test_a_doubtful_focus_at_the_edge_of_a_lesion_belongs_to_it():
    result = painted_result([(3, disc(4, 4, 1)), (3, disc(5.4, 4, 0.25), 0.75)], smoothing_um=32)
    assert (len(result.lesions[0].outline.geoms), result.suspicious) == (2, [])


def test_a_larger_least_area_makes_a_confident_focus_suspicious_and_never_hides_it():
    result = painted_result([(4, disc(4, 4, 0.3))], speck_mm2=0.5)
    assert (result.lesions, len(result.suspicious)) == ([], 1)


def test_a_speck_is_named_but_sets_the_grade_only_once_it_is_confirmed():
    result = painted_result([(4, disc(3, 3, 2)), (5, disc(10, 7, 0.3))])
    assert (result.grade_group, result.index_lesion.number, codes(result)) == (4, 1, ["higher_speck"])
    assert "5+5 (grade group 5)" in result.notices[0].message
    reviewed = result.with_corrections(corrections_of(result, accept(result, 2)))
    assert (reviewed.grade_group, reviewed.index_lesion.number, reviewed.notices) == (5, 2, [])
    assert [lesion.confirmed for lesion in reviewed.lesions] == [False, True]


@pytest.mark.parametrize(
    ("across_mm", "y_mm", "scores"), [(0.25, 4.45, "3+3"), (0.45, 4.45, "3+5"), (0.25, 6.4, "3+3 5+5")]
)
def test_a_focus_smaller_than_a_patch_upgrades_no_other_cancer(across_mm, y_mm, scores):
    tumours = [(3, box(1, 4, 3, 4.9)), (5, disc(9, y_mm, across_mm / 2))]
    result = painted_result(tumours, tissue=CORE | box(1, 6, 11, 6.9))
    assert " ".join(str(lesion.score) for lesion in result.lesions) == scores


def test_a_small_patch_of_a_lower_pattern_keeps_its_place_in_the_score():
    result = painted_result([(4, box(1, 4, 1.8, 4.9)), (3, disc(1.4, 4.45, 0.18))], tissue=CORE)
    assert str(result.score) == "4+3"


def test_a_small_core_of_a_biopsy_is_no_speck():
    tumours = [(3, box(1, 4, 11, 4.9)), (5, disc(4, 7.4, 0.2))]
    assert painted_result(tumours, tissue=CORE | box(1, 7, 11, 7.9)).grade_group == 5


@pytest.mark.parametrize(
    ("areas_mm2", "specks"),
    [([0.3], 0), ([20, 0.99], 1), ([20, 1], 0), ([10, 0.6], 0), ([0.2] * 30, 0), ([30, 0.2, 0.2], 2)],
)
def test_a_speck_is_under_a_square_millimetre_and_a_twentieth_of_the_cancer(areas_mm2, specks):
    assert sum(find_specks([Extent(area, area, confirmed=False) for area in areas_mm2])) == specks


@pytest.mark.parametrize(("graded_mm", "score"), [(0.1, "None"), (5, "None"), (5.1, "5+5")])
def test_a_lesion_has_no_grade_unless_most_of_it_is_graded(graded_mm, score):
    (lesion,) = find_lesions({Label.CANCER: box(0, 0, 10, 1), Label.G5: box(0, 0, graded_mm, 1)}, Rules())
    assert str(lesion.score) == score


def test_a_tiny_graded_lesion_does_not_grade_a_large_ungraded_one():
    result = painted_result([(3, disc(10, 7, 0.7))])
    drawn = result.with_corrections(corrections_of(result, draw(result, Label.CANCER, disc(3, 3, 2))))
    assert (drawn.score, drawn.grade_group, drawn.pattern_percent) == (None, None, None)
    assert (drawn.index_lesion.number, codes(drawn)) == (1, ["mostly_ungraded"])


@given(st.integers(0, 10**6), st.sampled_from([0, 30, 150, 400]))
def test_nearby_outlines_group_as_if_every_pair_were_compared(seed, distance_um):
    random = np.random.default_rng(seed)
    shapes = shapely.buffer(
        shapely.points(random.uniform(0, 3000, (40, 2))), random.exponential(70, 40) + 1, quad_segs=2
    )
    gaps_um = shapely.distance(shapes[:, None], shapes)
    plain = connected_groups(len(shapes), np.argwhere((gaps_um < distance_um) | (gaps_um == 0)).tolist())
    assert group_nearby(list(shapes), distance_um) == plain


def test_dense_outlines_are_grouped_without_listing_every_near_pair(monkeypatch):
    link_counts = []
    monkeypatch.setattr(
        "glandmap.pathology.shapes.connected_groups", lambda count, links: link_counts.append(len(links))
    )
    x, y = np.mgrid[:5000:100, :5000:100].reshape(2, -1)
    group_nearby(list(shapely.box(x, y, x + 50, y + 50)), 3000)
    assert link_counts[0] < 3 * len(x)


def read_at_2_um(path, mpp=None):
    with open_slide(path, mpp=mpp) as slide:
        return slide.read(slide.frame.bounds, 2).rgb.copy()


def benign_mosaic(real_data, rows, columns):
    paths = sorted((real_data / "train/zurich/benign").iterdir())[:12]
    patches = [
        cv2.resize(cv2.imread(path)[..., ::-1], None, fx=0.115, fy=0.115, interpolation=cv2.INTER_AREA)
        for path in paths
    ]
    side = min(min(patch.shape[:2]) for patch in patches)
    choices = np.random.default_rng(0).integers(len(patches), size=(rows // side + 1, columns // side + 1))
    return np.vstack([np.hstack([patches[at][:side, :side] for at in row]) for row in choices])[
        :rows, :columns
    ]


def test_discs_of_real_cancer_in_a_benign_core_are_lesions(real_data, tmp_path):
    biopsy, core = read_at_2_um(real_data / "slides/biopsy.tiff"), benign_mosaic(real_data, 400, 2400)
    discs = {400: 63, 1200: 75, 2000: 100}
    for x, radius in discs.items():
        rows, columns = np.nonzero(np.hypot(*np.mgrid[-radius:radius, -radius:radius]) < radius)
        rows, columns = rows - radius, columns - radius
        core[200 + rows, x + columns] = biopsy[1300 + rows, 210 + columns]
    on_glass = np.pad(core, ((100, 100), (100, 100), (0, 0)), constant_values=244)
    (lesion,) = glandmap.map_slide(write_tiff(tmp_path / "core.tif", on_glass, 2)).lesions
    assert all(lesion.outline.contains(shapely.Point(2 * x + 200, 600)) for x in discs)


def test_a_real_fragment_of_high_grade_cancer_is_a_lesion_amid_much_benign_tissue(real_data, tmp_path):
    path = real_data / "slides/sicap-16B0001851_Block_Region_3.jpg"
    fragment, section = read_at_2_um(path, 1), benign_mosaic(real_data, 2740, 2740)
    section[1000 : 1000 + len(fragment), 1000 : 1000 + fragment.shape[1]] = fragment
    lesions = glandmap.map_slide(write_tiff(tmp_path / "section.tif", section, 2)).lesions
    found_mm2 = sum((lesion.outline & box(2, 2, 3.28, 3.03)).area for lesion in lesions) / 1e6
    assert found_mm2 > glandmap.map_slide(path, mpp=1).cancer_mm2 / 2 > 0
