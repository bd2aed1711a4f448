import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from glandmap.geometry import PixelFrame
from glandmap.labels import Cover, Label
from glandmap.models import ProbabilityMap
from glandmap.pathology import Rules, find_lesions, trace_cancer
from tests.support.results import disc, painted_map, painted_result


def box_mm(left, top, right, bottom):
    return shapely.box(*(1000 * side for side in (left, top, right, bottom)))


def test_a_disc_has_its_area_diameter_centre_and_patterns():
    (lesion,) = painted_result([(3, disc(4, 5, 2)), (4, disc(4, 5, 1))]).lesions
    assert lesion.area_mm2 == pytest.approx(4 * math.pi, rel=0.005)
    assert lesion.diameter_mm == pytest.approx(4, abs=0.02)
    assert lesion.centre_mm == pytest.approx((4, 5), abs=0.005)
    assert lesion.pattern_percent == pytest.approx({"3": 75, "4": 25, "5": 0}, abs=0.5)
    assert (str(lesion.score), lesion.grade_group) == ("3+4", 2)


@pytest.mark.parametrize(("gap_mm", "count"), [(2.9, 1), (3.1, 2)])
def test_foci_under_three_millimetres_apart_join_without_the_gap(gap_mm, count):
    result = painted_result([(3, disc(2, 4, 1)), (3, disc(4 + gap_mm, 4, 1))])
    assert len(result.lesions) == count
    assert result.cancer_mm2 == pytest.approx(2 * math.pi, rel=0.01)


def test_lesions_come_largest_first_and_the_index_lesion_is_the_worst():
    result = painted_result([(4, disc(10, 7, 0.6)), (3, disc(3, 3, 2))])
    assert [lesion.grade_group for lesion in result.lesions] == [1, 4]
    assert (result.index_lesion.number, result.grade_group) == (2, 4)


def traced_mm2(cancer, *, cover=None, **rules):
    """Return the area of cancer in a map of tissue alone, without smoothing."""
    ones = np.ones_like(cancer)
    probabilities = ProbabilityMap(cancer, None, ones, np.uint8(ones) if cover is None else cover)
    bounds = PixelFrame(*cancer.shape[::-1], 32, 32).bounds
    outlines = trace_cancer(probabilities, bounds, Rules(smoothing_um=0, **rules))
    return sum(outline.area for outline in outlines.values()) / 1e6


@pytest.mark.parametrize(
    ("probability", "side_cells", "rules", "kept"),
    [
        # A square of 20 cells is 0.41 mm², so at a threshold of 0.5 it needs a probability of 0.744.
        (0.75, 200, {}, True),
        (0.74, 200, {}, False),
        (0.74, 200, {"threshold": 0.48}, True),
        (0.74, 200, {"evidence_mm2": 0}, True),
        (0.74, 200, {"specimen": "biopsy"}, False),
        (0.74, 130, {}, True),
    ],
)
def test_a_small_focus_on_a_large_section_needs_certainty(probability, side_cells, rules, kept):
    cancer = np.zeros((side_cells, side_cells), np.float32)
    cancer[50:70, 50:70] = probability
    assert (traced_mm2(cancer, **rules) > 0.35) == kept


@pytest.mark.parametrize(
    ("probability", "corner", "cover", "filled"),
    [
        (0.26, 50, Cover.TISSUE, True),
        (0.25, 50, Cover.TISSUE, False),
        (0.4, 0, Cover.TISSUE, False),
        (0.4, 50, Cover.BLURRED, False),
    ],
)
def test_a_doubtful_hole_is_filled_only_if_it_is_enclosed_and_assessed(probability, corner, cover, filled):
    cancer, covers = np.ones((200, 200), np.float32), np.ones((200, 200), np.uint8)
    hole = np.s_[corner : corner + 20, corner : corner + 20]
    cancer[hole], covers[hole] = probability, cover
    assert (traced_mm2(cancer, cover=covers) > 6.4**2 - 0.2) == filled


@given(st.integers(0, 10**6))
def test_a_higher_threshold_never_finds_more_cancer(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(80, 80)), 3)
    cancer = np.float32(0.5 + 3 * noise).clip(0, 1)
    areas_mm2 = [traced_mm2(cancer, threshold=threshold) for threshold in (0.3, 0.5, 0.7)]
    assert areas_mm2 == sorted(areas_mm2, reverse=True)


def test_specks_of_a_higher_pattern_do_not_upgrade_a_biopsy():
    specks = [(4, disc(x, y, 0.16)) for x in (3.2, 4, 4.8) for y in (3.2, 4, 4.8)]
    (lesion,) = painted_result([(3, disc(4, 4, 1.5)), *specks], specimen="biopsy").lesions
    assert str(lesion.score) == "3+3"


def test_cancer_reaches_the_edge_of_the_tissue_and_of_the_slide():
    tissue = box_mm(0, 0, 2, 1)
    result = painted_result([(4, tissue)], tissue=tissue, size_mm=(3.01, 1.0))
    assert result.cancer_mm2 == pytest.approx(2, rel=0.02)


def test_blurred_tissue_holds_no_lesion():
    frame = PixelFrame(2000, 2000, 1, 1)
    probabilities = painted_map(frame, [(4, box_mm(0, 0, 2, 2))])
    probabilities.cover[:, 25:] = Cover.BLURRED
    (outline,) = trace_cancer(probabilities, frame.bounds, Rules()).values()
    assert outline.bounds[2] == pytest.approx(25 * 32, abs=1)


def test_a_map_without_patterns_gives_ungraded_lesions():
    frame = PixelFrame(4000, 4000, 1, 1)
    probabilities = replace(painted_map(frame, [(4, disc(2, 2, 1))]), patterns=None)
    (lesion,) = find_lesions(trace_cancer(probabilities, frame.bounds, Rules()), Rules())
    assert (list(lesion.parts), lesion.score, lesion.pattern_percent) == ([Label.CANCER], None, None)


@pytest.mark.parametrize("label", [label for label in Label if len(label.patterns) == 2])
def test_an_outline_with_a_mixed_label_keeps_its_score(label):
    (lesion,) = find_lesions({label: disc(2, 2, 1), Label.PIN: disc(9, 9, 1)}, Rules())
    assert f"G{lesion.score}" == label


def test_overlapping_labels_count_once_at_the_higher_grade():
    (lesion,) = find_lesions({Label.G3: box_mm(0, 0, 2, 1), Label.G4: box_mm(1, 0, 3, 1)}, Rules())
    assert lesion.area_mm2 == pytest.approx(3)
    assert lesion.pattern_percent["4"] == pytest.approx(200 / 3)


@given(st.integers(0, 10**6), st.sampled_from([0, 64]))
def test_any_map_gives_valid_outlines_whose_area_is_that_of_its_cells(seed, smoothing_um):
    random = np.random.default_rng(seed)
    cancer = np.float32(ndimage.gaussian_filter(random.normal(size=(40, 50)), 3) > 0)
    patterns = cancer * random.dirichlet((0.3,) * 3, (8, 10)).repeat(5, 0).repeat(5, 1).transpose(2, 0, 1)
    ones = np.ones_like(cancer)
    probabilities = ProbabilityMap(cancer, np.float32(patterns), ones, np.uint8(ones))
    rules = Rules(smoothing_um=smoothing_um, speck_mm2=0, evidence_mm2=0)
    lesions = find_lesions(trace_cancer(probabilities, PixelFrame(50, 40, 32, 32).bounds, rules), rules)
    assert all(shape.is_valid for lesion in lesions for shape in (lesion.outline, *lesion.parts.values()))
    area_mm2 = sum(lesion.area_mm2 for lesion in lesions)
    assert area_mm2 == pytest.approx(cancer.sum() * 0.032**2, abs=0.12 if smoothing_um else 0.02)


def test_lesions_never_join_across_cores_and_lengths_follow_a_bent_core():
    arc = shapely.LineString(
        [(6000 + 4000 * math.cos(a), 5000 - 4000 * math.sin(a)) for a in np.linspace(0, math.pi)]
    )
    tissue = arc.buffer(350, cap_style="flat") | box_mm(2, 6, 10, 6.7)
    tumours = [(3, box_mm(1, 3.8, 3, 5.2) & tissue), (4, box_mm(2, 6, 4, 6.7)), (4, box_mm(9, 6, 10, 6.7))]
    result = painted_result(tumours, tissue=tissue, specimen="biopsy")
    bent, straight = result.cores
    assert (bent.length_mm, straight.length_mm) == pytest.approx((4 * math.pi, 8), rel=0.02)
    assert straight.cancer_length_mm == pytest.approx(3, abs=0.1)
    assert (bent.grade_group, straight.grade_group, result.grade_group) == (1, 4, 4)
    assert [lesion.core for lesion in result.lesions] == [2, 1]
