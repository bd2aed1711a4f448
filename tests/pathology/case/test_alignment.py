from itertools import product

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from glandmap.annotations import rasterise
from glandmap.pathology.case import Basis, Section, align, gland_outline
from glandmap.pathology.case.flips import _CHANGE_COST, _FLIP_COST, choose_flips
from glandmap.pathology.case.likeness import _SHIFT_COST, _SHIFTS_PX, _correlations, _spectra
from glandmap.slides import find_tissue, open_slide
from tests.support.case import LOPSIDED, ellipse, mounted, section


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
    poses = align([section(lesion, gland=gland, seed=seed) for seed, lesion in enumerate(lesions)])
    assert turns(poses) == [(False, 0), (False, 0)]
    assert (poses[1].rotation_basis, poses[1].flip_basis) == (Basis.AMBIGUOUS, Basis.AMBIGUOUS)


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


def real_section(path, movement, scratch):
    """Return a thumbnail of about 100 µm/px, moved by a 3 × 3 matrix in pixels."""
    moved = cv2.warpAffine(np.pad(Image.open(path), ((100, 100), (100, 100), (0, 0))), movement[:2], None)
    Image.fromarray(moved).save(scratch, compress_level=0)
    with open_slide(scratch, mpp=100) as slide:
        tissue = find_tissue(slide, workers=1)
    return Section(gland_outline(tissue.fraction(tissue.mpp), tissue.mpp), [], tissue.overview, tissue.mpp)


def real_errors(paths, movements, scratch):
    """Return each section's degrees and mm from its unmoved place, once the stack as a whole is put back."""
    stacks = []
    for moves in ([np.eye(3)] * len(paths), movements):
        poses = align([real_section(path, move, scratch) for path, move in zip(paths, moves, strict=True)])
        to_um = np.diag([100, 100, 1])
        stacks.append(
            [
                np.vstack([pose.matrix_um, (0, 0, 1)]) @ to_um @ move
                for pose, move in zip(poses, moves, strict=True)
            ]
        )
    # The series were scanned upright and face up.
    assert all(np.linalg.det(each) > 0 and each[0, 0] > 90 for each in stacks[0])
    changes = np.array(stacks[1]) @ np.linalg.inv(stacks[0])
    left = np.linalg.inv(changes[len(paths) // 2]) @ changes
    degrees = np.where(np.linalg.det(left) > 0, np.degrees(np.arctan2(left[:, 1, 0], left[:, 0, 0])), 180)
    return np.column_stack([abs(degrees), np.hypot(left[:, 0, 2], left[:, 1, 2]) / 1000])


def random_movement(random):
    movement = np.vstack([cv2.getRotationMatrix2D((356, 356), random.uniform(-180, 180), 1), (0, 0, 1)])
    movement[:2, 2] += random.uniform(-30, 30, 2)
    return movement


def test_real_sections_come_back_after_random_turns_and_shifts(real_data, tmp_path):
    random = np.random.default_rng(0)
    cases = [sorted(case.glob("*.png")) for case in sorted((real_data / "serial").iterdir())]
    errors = np.concatenate(
        [
            real_errors(paths, [random_movement(random) for _ in paths], tmp_path / "moved.png")
            for paths in cases
        ]
    )
    assert (errors < (3, 1)).all(axis=1).mean() >= 0.9
