from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from glandmap.annotations import rasterise
from glandmap.pathology.case import Basis, Section, alignment, gland_outline
from glandmap.pathology.case.flips import _CHANGE_COST, _FLIP_COST, choose_flips
from glandmap.pathology.case.likeness import _SHIFT_COST, _SHIFTS_PX, _correlations, _spectra
from glandmap.pathology.case.turns import wrapped
from glandmap.slides import find_tissue, open_slide
from glandmap.tables import read_table
from tests.support.case import LOPSIDED, OVAL, ellipse, mounted, section


def align(sections):
    return alignment.align(sections).poses


def turns(poses):
    return [(pose.flip, pytest.approx(pose.rotation_deg, abs=1.5)) for pose in poses]


def test_turned_flipped_and_shifted_sections_come_back():
    mountings = [(False, 130), (False, 0), (True, -70), (False, 0), (True, 175)]
    mark = {"G3": ellipse(8, 3, 2, 2)}
    sections = [
        section(mark, gland=LOPSIDED, seed=seed, flip=flip, turn_deg=turn, shift_mm=(seed - 2, 2 - seed))
        for seed, (flip, turn) in enumerate(mountings)
    ]
    poses = align(sections)
    assert turns(poses) == mountings
    marks = [pose.apply(each.lesions[0].outline).centroid for pose, each in zip(poses, sections, strict=True)]
    assert max(shapely.distance(marks[0], marks)) < 400


@pytest.mark.parametrize("gland", [OVAL, LOPSIDED], ids=["oval", "lopsided"])
def test_slight_turns_are_found_between_sections_that_are_alike(gland):
    mountings = [-5, 6, 0, -6, 5]
    poses = align([section(gland=gland, seed=seed, turn_deg=turn) for seed, turn in enumerate(mountings)])
    assert turns(poses) == [(False, turn) for turn in mountings]
    assert all(pose.rotation_basis is not Basis.AMBIGUOUS for pose in poses)


def test_the_stack_lies_as_most_sections_were_scanned():
    sections = [
        section(gland=LOPSIDED, seed=1, flip=True, turn_deg=90),
        section(gland=LOPSIDED),
        section(gland=LOPSIDED),
    ]
    assert turns(align(sections)) == [(True, 90), (False, 0), (False, 0)]


@pytest.mark.parametrize("gland", [ellipse(0, 0, 19, 14), ellipse(0, 0, 16, 16)], ids=["oval", "round"])
def test_a_symmetric_section_stays_as_scanned_and_says_so(gland):
    # Half a turn would bring the lesions together, which must not count as evidence.
    lesions = [{"G3": ellipse(x, 0, 5, 5)} for x in (-9, 9)]
    found = alignment.align([section(lesion, gland=gland, seed=seed) for seed, lesion in enumerate(lesions)])
    assert turns(found.poses) == [(False, 0), (False, 0)]
    assert (found.poses[1].rotation_basis, found.poses[1].flip_basis) == (Basis.AS_SCANNED, Basis.AMBIGUOUS)
    assert all(found.doubts)


@pytest.mark.parametrize("seed", range(3))
def test_mirror_symmetric_sections_are_never_flipped(seed):
    random = np.random.default_rng(seed)
    bumps = [ellipse(*random.uniform((3, -11, 2, 2), (13, 11, 6, 6))) for _ in range(3)]
    gland = shapely.union_all([ellipse(0, 0, 14, 11), *bumps, *(mounted(bump, flip=True) for bump in bumps)])
    sections = [
        section({"G3": ellipse(side, 3, 4, 4)}, gland=gland, seed=index, turn_deg=random.uniform(-8, 8))
        for index, side in enumerate(random.choice([-7, 7], 6))
    ]
    assert not any(pose.flip or abs(pose.rotation_deg) > 20 for pose in align(sections))


@given(st.lists(st.floats(-0.5, 0.5), min_size=1, max_size=6))
def test_flips_are_the_best_of_every_combination(evidence):
    def worth(flips):
        return np.dot(np.diff(flips), np.subtract(evidence, _CHANGE_COST)) - _FLIP_COST * sum(flips)

    best = max(map(worth, product((False, True), repeat=len(evidence) + 1)))
    assert worth(choose_flips(evidence, [None] * (len(evidence) + 1))) == pytest.approx(best)


def test_one_clear_mismatch_flips_one_section_and_not_all_that_follow():
    assert choose_flips([0.02, 0.25, -0.1, -0.1], [None] * 5) == [False, True, False, False, False]


def test_the_users_values_win_and_the_others_follow_them():
    stated = [{}, {"rotation_deg": 400}, {"rotation_deg": 10, "flip": True}]
    poses = align([section(gland=LOPSIDED, given=values) for values in stated])
    assert turns(poses) == [(False, 40), (False, 40), (True, 10)]
    assert [pose.rotation_basis for pose in poses] == [Basis.FOUND, Basis.GIVEN, Basis.GIVEN]


def test_correlation_by_transform_equals_the_plain_sum():
    fixed, moving = np.random.default_rng(0).standard_normal((2, 64, 64, 4)).astype(np.float32)
    whole = np.flatnonzero(np.isclose(_SHIFTS_PX, np.round(_SHIFTS_PX)))
    shifts = np.round(_SHIFTS_PX[whole]).astype(int)
    plain = [[(fixed * np.roll(moving, (down, right), (0, 1))).sum() for right in shifts] for down in shifts]
    fast = _correlations(_spectra(fixed), _spectra(moving)) + _SHIFT_COST
    assert fast[np.ix_(whole, whole)] == pytest.approx(np.array(plain), abs=0.01)


def test_the_gland_includes_lumina_and_cracks_but_not_debris():
    gland = ellipse(0, 0, 19, 14)
    tissue = (gland - ellipse(0, 0, 4, 4) - ellipse(12, 0, 9, 0.2)) | ellipse(22, 22, 1, 1)
    outline = gland_outline(rasterise(tissue, (400, 400), 125), 125)
    assert outline.symmetric_difference(gland).area < 0.003 * gland.area


def mri_case(folder):
    """Return real sections of 100 µm/px, and the turn that lays each one's landmarks on its MRI slice's."""
    landmarks, sections, turns_deg = read_table(folder / "landmarks.csv"), [], []
    for row in read_table(folder / "case.csv"):
        with open_slide(row.path("path"), mpp=100) as slide:
            tissue = find_tissue(slide, workers=1)
        gland = gland_outline(tissue.fraction(tissue.mpp), tissue.mpp)
        sections.append(Section(gland, [], tissue.overview, tissue.mpp))
        own = [mark for mark in landmarks if mark.text("path") == row.text("path")]
        seen, true = (
            np.array([complex(float(mark.text(x)), float(mark.text(y))) for mark in own])
            for x, y in [("x_px", "y_px"), ("mri_x_mm", "mri_y_mm")]
        )
        turns_deg.append(np.angle(np.vdot(seen - seen.mean(), true.mean() - true), deg=True))
    return sections, np.array(turns_deg)


def remounted(real, turn_deg):
    """Turn a section anticlockwise, on a larger slide."""
    centre_px = np.divide(real.gland.centroid.coords[0], real.overview_mpp)
    movement = cv2.getRotationMatrix2D(centre_px, turn_deg, 1)
    movement[:, 2] += 400 - centre_px
    gland = shapely.transform(
        real.gland, lambda xy: xy @ movement[:, :2].T + movement[:, 2] * real.overview_mpp
    )
    return replace(real, gland=gland, overview=cv2.warpAffine(real.overview, movement, (800, 800)))


@pytest.mark.parametrize("name", ["case06", "case12", "case31"])
def test_real_sections_that_are_upright_end_no_worse_than_they_were_scanned(real_data, name):
    sections, truth_deg = mri_case(real_data / "mri" / name)
    poses = align(sections)
    assert np.std([pose.rotation_deg for pose in poses] - truth_deg) <= np.std(truth_deg) + 0.1
    assert not any(pose.flip or pose.rotation_basis is Basis.AMBIGUOUS for pose in poses)


@pytest.mark.parametrize("turns_deg", [(0, 0, 110, 0, 0), (-150, 40, 0, 95, -70)])
def test_real_sections_that_were_turned_come_back(real_data, turns_deg):
    sections, truth_deg = mri_case(real_data / "mri" / "case18")
    poses = align(list(map(remounted, sections, turns_deg)))
    errors_deg = [pose.rotation_deg for pose in poses] - truth_deg - turns_deg
    assert abs(wrapped(errors_deg - errors_deg[1])).max() < 8
