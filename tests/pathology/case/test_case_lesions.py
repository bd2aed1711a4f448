import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap.pathology import Rules
from glandmap.pathology.case import Gap, Orientation, cut_slabs, find_gaps, find_tumours, stack_sections
from tests.support.case import ellipse, section

RADIOLOGICAL = Orientation(anterior="top", patient_left="right", first_section="apex")


def lesions(outlines, *, spacing_mm=4, positions_mm=None, orientation=RADIOLOGICAL, **options):
    sections = [None if each is None else section(each, given={"rotation_deg": 0}) for each in outlines]
    stack = stack_sections(
        sections, positions_mm or [spacing_mm * n for n in range(len(sections))], spacing_mm
    )
    return [tumour.lesion for tumour in find_tumours(stack, Rules(), orientation, **options)]


@pytest.mark.parametrize(("gap_mm", "count"), [(2.8, 1), (3.2, 2)])
@pytest.mark.parametrize("spacing_mm", [2, 6])
def test_foci_of_adjacent_sections_join_by_their_distance_in_the_plane(gap_mm, count, spacing_mm):
    pair = [{"G3": ellipse(0, 0, 2, 2)}, {"G3": ellipse(4 + gap_mm, 0, 2, 2)}]
    assert len(lesions(pair, spacing_mm=spacing_mm)) == count


def test_a_clear_section_parts_two_lesions_and_a_lost_one_does_not():
    focus = {"G3": ellipse(0, 0, 2, 2)}
    assert len(lesions([focus, {}, focus])) == 2
    (lesion,) = lesions([focus, None, focus])
    assert (lesion.volume_cc, lesion.assumed_cc) == pytest.approx((0.1508, 0.0503), rel=0.002)


def test_a_lesion_is_graded_by_the_volume_of_each_pattern():
    (lesion,) = lesions([{"G3": ellipse(0, 0, 3, 3)}, {"G4": ellipse(0, 0, 4, 4)}], shrinkage=1.15)
    assert (str(lesion.score), lesion.grade_group, lesion.significant) == ("4+3", 3, True)
    assert lesion.pattern_4_percent == pytest.approx(64)
    assert lesion.corrected_volume_cc == pytest.approx(1.15 * lesion.volume_cc)


def test_a_mixed_label_keeps_its_score_and_ungraded_cancer_has_none():
    mixed, plain = lesions([{"G4+5": ellipse(-8, 0, 3, 3), "cancer": ellipse(8, 0, 2, 2)}])
    assert (str(mixed.score), plain.score, plain.significant) == ("4+5", None, False)


def test_the_greatest_dimension_can_run_obliquely_through_the_stack():
    (lesion,) = lesions([{"G3": ellipse(x, 0, 1, 1)} for x in (0, 2, 4)])
    assert lesion.greatest_dimension_mm == pytest.approx(10, abs=0.1)


def test_distance_to_the_edge_and_contact_with_it():
    inner, outer = lesions([{"G3": ellipse(0, -8, 3, 3), "G4": ellipse(0, 14, 2, 2)}])
    assert (inner.edge_distance_mm, inner.edge_contact_mm) == pytest.approx((3, 0), abs=0.01)
    assert (outer.edge_distance_mm, outer.edge_contact_mm) == pytest.approx((0, 4.4), abs=0.02)


@pytest.mark.parametrize(
    ("stated", "place"),
    [
        (("top", "right", "apex"), ("left", "posterior", "apex")),
        (("bottom", "left", "base"), ("right", "anterior", "base")),
        (("right", "top", None), ("right", "anterior", None)),
        ((None, None, None), (None, None, None)),
    ],
)
def test_a_place_is_named_only_as_far_as_the_orientation_is_stated(stated, place):
    orientation = Orientation(**dict(zip(("anterior", "patient_left", "first_section"), stated, strict=True)))
    (lesion,) = lesions([{"G3": ellipse(8, 6, 2, 2)}, {}, {}], orientation=orientation)
    assert (lesion.side, lesion.front_back, lesion.level) == place


def test_a_lesion_across_the_middle_is_bilateral():
    (lesion,) = lesions([{}, {"G3": ellipse(1, 6, 4, 2)}, {"G3": ellipse(1, 6, 4, 2)}])
    assert (lesion.side, lesion.level) == ("bilateral", "mid to base")


def test_pieces_of_a_level_add_up_but_are_not_joined_or_placed():
    found = lesions([{"G3": ellipse(0, 0, 2, 2)}] * 3, positions_mm=[0, 4, 4])
    assert [lesion.volume_cc for lesion in found] == pytest.approx([0.0503] * 3, rel=0.002)
    assert [lesion.side for lesion in found if lesion.sections != [1]] == [None, None]


@pytest.mark.parametrize(
    ("positions_mm", "usable", "thicknesses_mm", "gaps"),
    [
        ([0, 4, 8], "yyy", [4, 4, 4], []),
        ([0, 4, 8], "yny", [6, None, 6], [(2, 6)]),
        ([0, 4, 8], "nyy", [None, 8, 4], [(-2, 2)]),
        ([0, 4, 12], "yyy", [4, 6, 6], [(6, 10)]),
        ([0, 3, 8], "yyy", [3.5, 4, 4.5], []),
        ([0, 4, 4], "yyn", [4, 8, None], []),
    ],
)
def test_slabs_cover_what_is_missing(positions_mm, usable, thicknesses_mm, gaps):
    usable = [mark == "y" for mark in usable]
    assert [slab and slab.thickness_mm for slab in cut_slabs(positions_mm, usable, 4)] == thicknesses_mm
    assert find_gaps(positions_mm, usable, 4) == [Gap(start_mm=start, end_mm=end) for start, end in gaps]


@given(st.lists(st.booleans(), min_size=1, max_size=20).filter(any), st.floats(0.5, 8))
def test_losing_sections_never_shortens_the_stack(usable, spacing_mm):
    positions_mm = [spacing_mm * index for index in range(len(usable))]
    slabs = list(filter(None, cut_slabs(positions_mm, usable, spacing_mm)))
    lost_mm = pytest.approx(usable.count(False) * spacing_mm, abs=1e-5)
    assert sum(slab.thickness_mm for slab in slabs) == pytest.approx(len(usable) * spacing_mm)
    assert sum(slab.thickness_mm * slab.assumed_share for slab in slabs) == lost_mm
    assert sum(gap.end_mm - gap.start_mm for gap in find_gaps(positions_mm, usable, spacing_mm)) == lost_mm
