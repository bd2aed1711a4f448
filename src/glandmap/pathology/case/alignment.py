"""Rigid alignment of neighbouring sections, which departs from the scan only on evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon

from glandmap.geometry import UM_PER_MM
from glandmap.pathology.case.flips import choose_flips, clear_flips
from glandmap.pathology.case.likeness import (
    STEP_DEG,
    TURNS_DEG,
    Floats,
    best_shift_um,
    neighbour_scores,
    refined_peak,
    sketch,
)
from glandmap.pathology.case.section import Section
from glandmap.records import Record

# How much higher another turn must score to overrule the scan, and how far a turn must stand out at all.
_TURN_MARGIN = 0.15
_LEAST_PROMINENCE = 0.12
# Turns that are closer than this are the same answer.
_SAME_TURN_DEG = 30.0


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
        return np.column_stack([_linear(self.flip, self.rotation_deg), np.multiply(self.shift_mm, UM_PER_MM)])

    def apply(self, outline_um: MultiPolygon) -> MultiPolygon:
        matrix = self.matrix_um
        return shapely.transform(outline_um, lambda xy: xy @ matrix[:, :2].T + matrix[:, 2])


@dataclass(frozen=True)
class _Turn:
    flip: bool
    rotation_deg: float
    flip_basis: Basis
    rotation_basis: Basis


def as_scanned(section: Section) -> Pose:
    """Centre a section, and turn or flip it only as the user said."""
    return _pose(section, _as_given(section), np.zeros(2))


def align(sections: Sequence[Section]) -> list[Pose]:
    """Align whole sections, given in order. The stack lies as the user said, or else as most were scanned."""
    if len(sections) < 2:
        return [as_scanned(section) for section in sections]
    sketches = [sketch(section) for section in sections]
    given = [index for index, section in enumerate(sections) if section.rotation_deg is not None]
    turns = [_as_given(section) for section in sections]
    if len(given) < len(sections):
        scores = neighbour_scores(sketches)
        flipped = _with_flips(turns, scores)
        turns = min(
            (_walk(flipped, scores, start) for start in given[:1] or range(len(sections))), key=_departure
        )
    posed = [each.posed(turn.flip, turn.rotation_deg) for each, turn in zip(sketches, turns, strict=True)]
    steps_um = [best_shift_um(*pair) for pair in pairwise(posed)]
    centres_um = np.cumsum([np.zeros(2), *steps_um], axis=0)
    centres_um -= centres_um.mean(axis=0)
    return [_pose(*facts) for facts in zip(sections, turns, centres_um, strict=True)]


def _as_given(section: Section) -> _Turn:
    turned = section.rotation_deg is not None
    return _Turn(
        flip=bool(section.flip),
        rotation_deg=_wrapped(section.rotation_deg or 0.0),
        flip_basis=Basis.AS_SCANNED if section.flip is None else Basis.GIVEN,
        rotation_basis=Basis.GIVEN if turned else Basis.AS_SCANNED,
    )


def _with_flips(turns: list[_Turn], scores: list[Floats]) -> list[_Turn]:
    """A given rotation means nothing without its flip, so it settles that too."""
    evidence = [float(pair[1].max() - pair[0].max()) for pair in scores]
    fixed = [turn.flip if Basis.GIVEN in (turn.flip_basis, turn.rotation_basis) else None for turn in turns]
    flips = choose_flips(evidence, fixed)
    return [
        replace(turn, flip=flip, flip_basis=Basis.FOUND if clear else Basis.AMBIGUOUS)
        if given is None
        else turn
        for turn, given, flip, clear in zip(turns, fixed, flips, clear_flips(evidence, flips), strict=True)
    ]


def _walk(unfitted: list[_Turn], scores: list[Floats], start: int) -> list[_Turn]:
    """Hold one section still, and turn the others to fit, outwards from it."""
    turns = list(unfitted)
    for index in [*range(start + 1, len(turns)), *reversed(range(start))]:
        if turns[index].rotation_basis is not Basis.GIVEN:
            forwards = index > start
            fits = scores[index - 1] if forwards else _from_the_other_side(scores[index])
            turns[index] = _fit(turns[index], turns[index - 1 if forwards else index + 1], fits)
    return turns


def _from_the_other_side(scores: Floats) -> Floats:
    """A turn is undone by its opposite, and a turn with a flip by itself."""
    return np.stack([np.roll(scores[0, ::-1], 1), scores[1]])


def _fit(turn: _Turn, neighbour: _Turn, scores: Floats) -> _Turn:
    curve = scores[int(turn.flip != neighbour.flip)]
    if curve.max() - np.median(curve) < _LEAST_PROMINENCE:
        return replace(turn, rotation_basis=Basis.AMBIGUOUS)
    sign = -1 if neighbour.flip else 1
    rotations_deg = _wrapped(neighbour.rotation_deg + sign * TURNS_DEG)
    peaks = np.flatnonzero((curve >= np.roll(curve, 1)) & (curve >= np.roll(curve, -1)))
    favoured = curve + _TURN_MARGIN * np.exp(-abs(rotations_deg) / _SAME_TURN_DEG)
    best = peaks[favoured[peaks].argmax()]
    rivals = peaks[abs(_wrapped(TURNS_DEG[peaks] - TURNS_DEG[best])) > _SAME_TURN_DEG]
    return replace(
        turn,
        rotation_deg=_wrapped(neighbour.rotation_deg + sign * STEP_DEG * refined_peak(curve, best)),
        rotation_basis=Basis.AMBIGUOUS
        if any(curve[rivals] > curve[best] - _TURN_MARGIN / 2)
        else Basis.FOUND,
    )


def _departure(turns: list[_Turn]) -> int:
    """Count how far a stack is from its scans. Past a small turn, one turn is as likely as another."""
    return round(
        sum(_SAME_TURN_DEG if turn.flip else min(abs(turn.rotation_deg), _SAME_TURN_DEG) for turn in turns)
    )


def _pose(section: Section, turn: _Turn, centre_um: Floats) -> Pose:
    x_um, y_um = centre_um - _linear(turn.flip, turn.rotation_deg) @ section.gland.centroid.coords[0]
    return Pose(shift_mm=(x_um / UM_PER_MM, y_um / UM_PER_MM), **vars(turn))


def _linear(flip: bool, rotation_deg: float) -> Floats:
    cos, sin = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
    return np.array([[cos, -sin], [sin, cos]]) * (-1 if flip else 1, 1)


def _wrapped(degrees: Any) -> Any:
    """Return the same angles between -180 and 180."""
    return 180 - (180 - degrees) % 360
