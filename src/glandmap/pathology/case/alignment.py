"""Rigid alignment of neighbouring sections, which departs from the scan only on evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

import numpy as np
import shapely
from shapely import MultiPolygon

from glandmap.geometry import UM_PER_MM
from glandmap.pathology.case.doubts import Candidate, Rival, find_doubts
from glandmap.pathology.case.flips import CLEAR_SUPPORT, choose_flips, flip_support
from glandmap.pathology.case.likeness import Floats, best_shift_um, neighbour_scores, pose_matrix, sketch
from glandmap.pathology.case.section import Section
from glandmap.pathology.case.turns import DEGREES, SAME_TURN_DEG, by_degree, choose_turns, wrapped
from glandmap.records import Record

# Anatomy that fits worse by less than this does not rule out a mirror image, or a section upside down.
_MIRROR_MARGIN, _UPSIDE_DOWN_MARGIN = 0.2, 0.075
_AS_GOOD_MARGIN = 0.05
_OPPOSITE_DEG = 135.0
_LEANING_SUPPORT = -0.05


class Basis(StrEnum):
    """What a turn or a flip rests on."""

    GIVEN = "given"
    FOUND = "found"
    AMBIGUOUS = "ambiguous"
    AS_SCANNED = "as_scanned"


class Pose(Record):
    """From a slide to the case: mirror x if `flip`, turn clockwise about the slide's corner, then shift."""

    flip: bool
    rotation_deg: float
    shift_mm: tuple[float, float]
    flip_basis: Basis
    rotation_basis: Basis

    @property
    def matrix_um(self) -> Floats:
        """The same as a 2 × 3 matrix."""
        return np.column_stack(
            [pose_matrix(self.flip, self.rotation_deg), np.multiply(self.shift_mm, UM_PER_MM)]
        )

    def apply(self, outline_um: MultiPolygon) -> MultiPolygon:
        matrix = self.matrix_um
        return shapely.transform(outline_um, lambda xy: xy @ matrix[:, :2].T + matrix[:, 2])


@dataclass(frozen=True)
class Alignment:
    """Each section's pose, and the other way in which it may well lie, if there is one."""

    poses: list[Pose]
    doubts: list[Rival | None]


@dataclass(frozen=True)
class _Lie:
    """A pose without its shift. `leans_mirrored` if the other flip fits better, but not clearly."""

    flip: bool
    rotation_deg: float
    flip_basis: Basis
    rotation_basis: Basis
    leans_mirrored: bool = False

    @property
    def matrix(self) -> Floats:
        return pose_matrix(self.flip, self.rotation_deg)


def as_scanned(section: Section) -> Pose:
    """Centre a section, and turn or flip it only as the user said."""
    return _pose(section, _as_given(section), np.zeros(2))


def align(sections: Sequence[Section]) -> Alignment:
    """Align whole sections, given in order. The stack lies as the user said, or else as most were scanned."""
    if len(sections) < 2:
        return Alignment([as_scanned(section) for section in sections], [None] * len(sections))
    sketches = [sketch(section) for section in sections]
    lies = [_as_given(section) for section in sections]
    rivals: list[list[Rival]] = [[] for _ in sections]
    if any(None in (section.flip, section.rotation_deg) for section in sections):
        scores = [by_degree(pair) for pair in neighbour_scores(sketches)]
        lies = _with_turns(_with_flips(lies, scores), scores)
        rivals[:-1] = [_rivals(*pair, fits) for pair, fits in zip(pairwise(lies), scores, strict=True)]
    posed = [each.posed(lie.matrix) for each, lie in zip(sketches, lies, strict=True)]
    centres_um = np.cumsum([np.zeros(2), *(best_shift_um(*pair) for pair in pairwise(posed))], axis=0)
    centres_um -= centres_um.mean(axis=0)
    candidates = [
        Candidate(
            posed[index],
            mirrored=lie.flip,
            flip_given=lie.flip_basis is Basis.GIVEN,
            rotation_given=lie.rotation_basis is Basis.GIVEN,
            rivals=rivals[index],
            leaning=_mirror_image(rivals, index) if lie.leans_mirrored else None,
        )
        for index, lie in enumerate(lies)
    ]
    poses = [_pose(*facts) for facts in zip(sections, lies, centres_um, strict=True)]
    return Alignment(poses, find_doubts(candidates))


def is_adrift(poses: Sequence[Pose]) -> bool:
    """Tell whether sections were scanned every which way, so that an edge of the scans means nothing."""
    near_their_scans = sum(abs(pose.rotation_deg) <= SAME_TURN_DEG for pose in poses)
    return 2 * near_their_scans < len(poses) and all(pose.rotation_basis is not Basis.GIVEN for pose in poses)


def _as_given(section: Section) -> _Lie:
    return _Lie(
        flip=bool(section.flip),
        rotation_deg=wrapped(section.rotation_deg or 0.0),
        flip_basis=Basis.AS_SCANNED if section.flip is None else Basis.GIVEN,
        rotation_basis=Basis.AS_SCANNED if section.rotation_deg is None else Basis.GIVEN,
    )


def _with_flips(lies: list[_Lie], scores: list[Floats]) -> list[_Lie]:
    """A given rotation means nothing without its flip, so it settles that too."""
    evidence = [float(pair[1].max() - pair[0].max()) for pair in scores]
    fixed = [lie.flip if Basis.GIVEN in (lie.flip_basis, lie.rotation_basis) else None for lie in lies]
    flips = choose_flips(evidence, fixed)
    return [
        replace(
            lie,
            flip=flip,
            flip_basis=Basis.FOUND if support > CLEAR_SUPPORT else Basis.AMBIGUOUS,
            leans_mirrored=support < _LEANING_SUPPORT,
        )
        if given is None
        else lie
        for lie, given, flip, support in zip(lies, fixed, flips, flip_support(evidence, flips), strict=True)
    ]


def _with_turns(lies: list[_Lie], scores: list[Floats]) -> list[_Lie]:
    fits, excuses = [], []
    for (before, after), pair in zip(pairwise(lies), scores, strict=True):
        fits.append(_in_the_case(pair, before)[int(after.flip)])
        # A section that lies face down, unnoticed, is no reason to turn it.
        explains = before.flip == after.flip and pair[1, 0] > pair[0].max() - _AS_GOOD_MARGIN
        excuses.append(pair[1, 0] - _AS_GOOD_MARGIN if explains else -np.inf)
    given_deg = [lie.rotation_deg if lie.rotation_basis is Basis.GIVEN else None for lie in lies]
    return [
        replace(
            lie,
            rotation_deg=turn.rotation_deg,
            rotation_basis=Basis.AMBIGUOUS
            if turn.ambiguous
            else Basis.AS_SCANNED
            if turn.held
            else Basis.FOUND,
        )
        if given is None
        else lie
        for lie, given, turn in zip(lies, given_deg, choose_turns(fits, excuses, given_deg), strict=True)
    ]


def _in_the_case(scores: Floats, before: _Lie) -> Floats:
    """Index a section's scores by its own flip, and by how much more it is turned than the one before."""
    return scores[::-1, -DEGREES] if before.flip else scores


def _rivals(before: _Lie, after: _Lie, scores: Floats) -> list[Rival]:
    """Try a section's plain mirror image, its best one, the best across that, and two other turns."""
    same, mirrored = _in_the_case(scores, before)[[int(after.flip), int(not after.flip)]]
    chosen = round(after.rotation_deg - before.rotation_deg) % 360

    def best_beyond(curve: Floats, degrees: int, apart_deg: float) -> int:
        return int(np.where(abs(wrapped(DEGREES - degrees)) > apart_deg, curve, -np.inf).argmax())

    best = int(mirrored.argmax())
    trials = [
        (not after.flip, mirrored, round(-after.rotation_deg - before.rotation_deg) % 360, _MIRROR_MARGIN),
        (not after.flip, mirrored, best, _MIRROR_MARGIN),
        (not after.flip, mirrored, best_beyond(mirrored, best, _OPPOSITE_DEG), _MIRROR_MARGIN),
        (after.flip, same, best_beyond(same, chosen, _OPPOSITE_DEG), _UPSIDE_DOWN_MARGIN),
        (after.flip, same, best_beyond(same, chosen, SAME_TURN_DEG), -_AS_GOOD_MARGIN),
    ]
    return [
        Rival(pose_matrix(flip, before.rotation_deg + degrees) @ after.matrix.T)
        for flip, curve, degrees, margin in trials
        if curve[degrees] > same[chosen] - margin
    ]


def _mirror_image(rivals: list[list[Rival]], index: int) -> Rival | None:
    """A mirror is its own inverse, so either neighbour's will do."""
    beside = (rival for pair in rivals[max(0, index - 1) : index + 1] for rival in pair)
    return next((rival for rival in beside if rival.mirrors), None)


def _pose(section: Section, lie: _Lie, centre_um: Floats) -> Pose:
    x_um, y_um = centre_um - lie.matrix @ section.gland.centroid.coords[0]
    return Pose(
        flip=lie.flip,
        rotation_deg=lie.rotation_deg,
        shift_mm=(x_um / UM_PER_MM, y_um / UM_PER_MM),
        flip_basis=lie.flip_basis,
        rotation_basis=lie.rotation_basis,
    )
