"""Cores or a section, whole or broken, once or on several levels."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity

import glandmap
from glandmap.labels import Cover
from glandmap.pathology import Rules, find_layout
from glandmap.slides import open_slide
from tests.support.results import Cut, cut_result, disc, painted_result
from tests.support.review import box
from tests.support.slides import write_tiff

COUNTS = st.sampled_from([None, None, 1, 2, 5])
CORE = box(-4, -0.35, 4, 0.35)
SECTION = affinity.scale(disc(0, 0, 2), 1.2, 1)
ARC = shapely.LineString([(6000 + 3000 * np.cos(a), 4500 + 3000 * np.sin(a)) for a in np.linspace(0, 6.3)])


def stretch(start_mm, end_mm):
    return box(start_mm, -1, end_mm, 1)


@pytest.mark.parametrize(
    ("tissue", "cores"),
    [
        pytest.param(box(1, 1, 11, 1.8), 1, id="a core"),
        pytest.param(ARC.buffer(350), 1, id="a core curled into a ring"),
        pytest.param(box(1, 1, 7, 1.7) | box(7.4, 1, 8.1, 1.7), 1, id="a broken tip"),
        pytest.param(box(1, 1, 5, 1.7) | box(6.5, 1.3, 11, 2), 1, id="broken in half"),
        pytest.param(
            box(1, 1, 5, 1.7) | affinity.rotate(box(5.5, 1, 9, 1.7), 40, (5500, 1350)), 1, id="kinked"
        ),
        pytest.param(shapely.union_all([disc(x, 2, 0.35) for x in range(1, 9)]), 1, id="in crumbs"),
        pytest.param(box(1, 1, 11, 1.7) | box(1, 1.8, 11, 2.5), 2, id="side by side, all but touching"),
        pytest.param(
            box(1, 1, 8, 1.7) | box(4, 2.2, 11, 2.9) | disc(6, 3.4, 0.3), 2, id="staggered, a crumb"
        ),
        pytest.param(box(1, 1, 11, 1.7) | box(5, 2, 5.7, 8), 2, id="at right angles"),
        pytest.param(box(1, 1, 11, 1.7) | disc(1, 8, 0.3) | disc(11, 8, 0.3), 2, id="strays count together"),
        pytest.param(disc(6, 4.5, 3), 0, id="a section"),
        pytest.param(disc(6, 4.5, 3) - disc(6, 4.5, 1) | box(1, 8, 6, 8.5), 0, id="a section, a shred"),
        pytest.param(box(1, 1, 11, 4), 0, id="a long piece of a section"),
        pytest.param(box(1, 1, 2, 2), 0, id="a patch"),
    ],
)
def test_the_specimen_and_its_cores_are_recognised(tissue, cores):
    result = painted_result(tissue=tissue)
    assert (result.specimen, len(result.cores)) == ("biopsy" if cores else "prostatectomy", cores)
    assert (result.specimen_recognised, result.levels, result.notices) == (True, 1, [])


def test_a_strip_that_fills_its_picture_is_no_core():
    assert painted_result(size_mm=(4, 1)).specimen == "prostatectomy"


def test_a_broken_core_is_graded_as_one_and_its_breaks_have_no_length():
    body, tip = box(1, 1, 7, 1.7), box(8, 1, 8.7, 1.7)
    result = painted_result([(3, box(1, 1, 4, 1.7)), (4, tip)], tissue=body | tip)
    (core,) = result.cores
    assert (str(core.score), result.grade_group) == ("3+4", 2)
    assert (core.length_mm, core.cancer_length_mm) == pytest.approx((6.7, 3.7), abs=0.1)


def test_ink_across_a_core_neither_parts_nor_shortens_it():
    result = painted_result(tissue=box(1, 1, 3, 1.7) | box(6, 1, 9, 1.7))
    result.probabilities.cover[31:53, 93:188] = Cover.INK
    (core,) = result.with_rules(Rules()).cores
    assert core.length_mm == pytest.approx(8, abs=0.1)


def test_cores_that_stand_side_by_side_are_numbered_from_the_left():
    tissue = box(1, 3, 1.7, 8) | box(4, 1, 4.7, 7) | box(7, 2, 7.7, 9)
    assert [round(core.length_mm) for core in painted_result(tissue=tissue).cores] == [5, 6, 7]


def test_levels_of_cores_count_once_with_the_greatest_extent_and_the_grade_of_all():
    cuts = [
        Cut(CORE, (6, 1), tumours=((3, stretch(0, 2)),)),
        Cut(CORE, (6, 2.5), anatomy=1),
        Cut(CORE - stretch(3.2, 4), (6, 4.3), tumours=((3, stretch(0, 3)),), turn_deg=184),
        Cut(CORE - stretch(-1.3, -1), (6, 6), anatomy=1, face_down=True),
        Cut(CORE, (6, 7.8), tumours=((4, stretch(0, 1)),), turn_deg=-5),
    ]
    result = cut_result(cuts)
    assert [(core.levels, str(core.score)) for core in result.cores] == [(3, "3+4"), (2, "None")]
    assert (result.cores[0].length_mm, result.cores[0].cancer_length_mm) == pytest.approx((8, 3), abs=0.1)
    assert (result.levels, len(result.lesions), result.notices) == (3, 1, [])
    assert (result.tissue_mm2, result.cancer_mm2) == pytest.approx((2 * 8 * 0.7, 3 * 0.7), rel=0.03)
    assert sum(outline.area for outline in result.outlines.values()) == pytest.approx(6 * 0.7e6, rel=0.03)


@pytest.mark.parametrize(("anatomy", "length_mm"), [(0, 4), (1, 8)], ids=["levels", "a broken core"])
def test_pieces_in_line_are_one_core_unless_they_are_levels(anatomy, length_mm):
    half = CORE & stretch(-2, 2)
    (core,) = cut_result([Cut(half, (3, 4)), Cut(half, (8, 4), anatomy)]).cores
    assert core.length_mm == pytest.approx(length_mm, abs=0.1)


@pytest.mark.parametrize(("turn_deg", "face_down"), [(0, False), (170, False), (75, True)])
def test_levels_of_a_section_count_once_and_no_lesion_of_either_is_lost(turn_deg, face_down):
    first = Cut(SECTION, (3, 4), tumours=((3, disc(1.3, 0.4, 0.5)),))
    on_second = ((3, disc(1.3, 0.4, 0.6)), (4, disc(-1.3, -0.5, 0.4)))
    second = Cut(SECTION.buffer(-80), (9, 5), tumours=on_second, turn_deg=turn_deg, face_down=face_down)
    result = cut_result([first, second], join_mm=1)
    assert (result.specimen, result.levels) == ("prostatectomy", 2)
    assert [lesion.area_mm2 for lesion in result.lesions] == pytest.approx([1.13, 0.5], rel=0.05)
    assert result.tissue_mm2 == pytest.approx(SECTION.area / 1e6, rel=0.01)
    assert not result.counted_tissue[:, 190:].any()
    centres_mm = [lesion.centre_mm for lesion in result.counted_lesions]
    assert np.array(centres_mm) == pytest.approx(np.array([(4.3, 4.4), (1.7, 3.5)]), abs=0.1)


def test_different_sections_of_one_shape_both_count():
    tumours = ((3, disc(0, 0, 0.5)),)
    result = cut_result([Cut(SECTION, (3, 4), 0, tumours), Cut(SECTION, (9, 4), 1, tumours)])
    assert (result.levels, len(result.lesions)) == (1, 2)


@pytest.mark.parametrize(
    ("anatomies", "counts", "levels_of_cores"),
    [
        ((0, 0, 0), {"levels": 1}, [1, 1, 1]),
        ((0, 0, 0), {"cores": 3}, [1, 1, 1]),
        ((0, 1, 2), {"levels": 3}, [3]),
        ((0, 1, 2), {"cores": 1}, [1]),
        ((0, 1, 0, 1), {"cores": 2}, [2, 2]),
        ((0, 1, 2, 3), {"cores": 2, "levels": 2}, [2, 2]),
    ],
)
def test_given_counts_overrule_what_is_seen(anatomies, counts, levels_of_cores):
    cuts = [Cut(CORE, (6, 1 + 2 * index), anatomy) for index, anatomy in enumerate(anatomies)]
    result = cut_result(cuts, **counts)
    assert ([core.levels for core in result.cores], result.notices) == (levels_of_cores, [])


def test_a_given_count_parts_cores_that_lie_in_line_and_says_so_if_none_can_be_parted():
    tissue = box(1, 1, 5, 1.7) | box(6, 1, 10, 1.7) | box(10.3, 1, 11, 1.7)
    lengths_mm = [core.length_mm for core in painted_result(tissue=tissue, cores=2).cores]
    assert sorted(lengths_mm) == pytest.approx([4, 4.7], abs=0.2)
    (notice,) = painted_result(tissue=box(1, 1, 5, 1.7), cores=2).notices
    assert notice.code == "count_not_found"


@given(st.integers(0, 10**6), st.sampled_from(["auto", "biopsy"]), COUNTS, COUNTS)
def test_any_tissue_gives_a_result_that_loses_no_cancer(seed, specimen, cores, levels):
    random = np.random.default_rng(seed)
    count = random.integers(1, 7)
    lines = shapely.linestrings(
        random.uniform(-200, 4000, (count, 1, 2)) + random.normal(0, 700, (count, 2, 2))
    )
    tissue = shapely.union_all(shapely.buffer(lines, random.uniform(15, 400, count)))
    everywhere = [(4, box(0, 0, 5, 4))]
    result = painted_result(
        everywhere,
        tissue=tissue,
        size_mm=(5, 4),
        specimen=specimen,
        cores=cores,
        levels=levels,
        speck_mm2=0,
        evidence_mm2=0,
    )
    outlined_mm2 = sum(outline.area for outline in result.outlines.values()) / 1e6
    assert outlined_mm2 == pytest.approx((result.tissue_outline & box(0, 0, 5, 4)).area / 1e6, abs=0.02)
    assert all(0 <= core.cancer_length_mm <= core.length_mm for core in result.cores)


def test_the_real_biopsy_is_one_core_however_many_levels_of_it_a_slide_holds(real_data, tmp_path):
    once = glandmap.map_slide(real_data / "slides/biopsy.tiff")
    assert (once.specimen, len(once.cores), len(once.lesions)) == ("biopsy", 1, 1)
    with open_slide(real_data / "slides/biopsy.tiff") as slide:
        rgb = np.pad(
            slide.read(slide.frame.bounds, 2).rgb, ((40, 40), (100, 100), (0, 0)), constant_values=255
        )
    size = rgb.shape[1::-1]
    turns = (cv2.getRotationMatrix2D(np.divide(size, 2), angle, 1) for angle in (0, 4, 177))
    levels = np.hstack([cv2.warpAffine(rgb, turn, size, borderValue=(255,) * 3) for turn in turns])
    thrice = glandmap.map_slide(write_tiff(tmp_path / "levels.tif", levels, 2))
    assert (len(thrice.cores), thrice.levels) == (1, 3)
    assert thrice.cancer_mm2 == pytest.approx(once.cancer_mm2, rel=0.15)
    assert thrice.cores[0].length_mm == pytest.approx(once.cores[0].length_mm, rel=0.1)


@pytest.mark.parametrize("case", ["case10", "case12", "case13", "case16", "case18"])
def test_real_neighbouring_sections_are_not_levels_but_a_turned_copy_is(real_data, case):
    first, second = (cv2.imread(real_data / f"serial/{case}/slice{number}.png") for number in (2, 3))
    for other, levels in ((second, 1), (np.rot90(first)[::-1], 2)):
        picture = np.hstack([np.pad(each, ((9, 9), (9, 9), (0, 0))) for each in (first, other)])
        assert find_layout(np.float32(picture.max(2) > 40), 100, picture, 100, Rules()).level_count == levels
