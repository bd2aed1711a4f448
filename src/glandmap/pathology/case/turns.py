"""How far to turn each section. Scans that look upright are left alone, because a fit is the less exact.

Real neighbours differ so much that their best fit is some 5° out, and a careful hand only half of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from glandmap.pathology.case.likeness import Floats

DEGREES = np.arange(360)
# Turns that are closer than this are the same answer.
SAME_TURN_DEG = 30.0
# If the median pair of neighbours gains less than this from any turn, the series was mounted with care.
_CAREFUL_GAIN = 0.12
# What a section scores for lying exactly as scanned, in such a series and in any other.
_HOLD_IF_CAREFUL, _HOLD_OTHERWISE = 0.18, 0.03
# What it scores for lying roughly so, which chooses between a turn and its opposite.
_NEAR_SCAN, _NEAR_SCAN_DEG = 0.1, 45.0
_RIVAL_MARGIN = 0.075


@dataclass(frozen=True)
class Turn:
    """A section is `held` if it lies as it was scanned, and `ambiguous` if another turn would do as well."""

    rotation_deg: float
    held: bool
    ambiguous: bool


def choose_turns(fits: Sequence[Floats], given_deg: Sequence[float | None]) -> list[Turn]:
    """Return the turns that best explain a whole stack, by the Viterbi algorithm.

    `fits` scores each section after the first by how many degrees more it is turned than the one before.
    """
    careful = np.median([fit.max() - fit[0] for fit in fits]) < _CAREFUL_GAIN
    hold = _HOLD_IF_CAREFUL if careful else _HOLD_OTHERWISE
    # A given turn may put one section right, or the whole series.
    usual_choices = dict.fromkeys([0, *(round(each) % 360 for each in given_deg if each is not None)])
    _, path, usual = max(
        (
            (*_best_path(fits, [_prior(each, usual, hold) for each in given_deg]), usual)
            for usual in usual_choices
        ),
        key=lambda found: found[0],
    )
    return [
        Turn(
            rotation_deg=float(wrapped(degrees if given is None else given)),
            held=degrees == usual == 0,
            ambiguous=not (careful and degrees == usual) and _has_rival(index, path, fits),
        )
        for index, (degrees, given) in enumerate(zip(path, given_deg, strict=True))
    ]


def by_degree(scores: Floats) -> Floats:
    """Interpolate scores that go once around in even steps."""
    return np.fft.irfft(np.fft.rfft(scores, norm="forward"), len(DEGREES), norm="forward")


def wrapped(degrees: Any) -> Any:
    """Return the same angles between -180 and 180."""
    return 180 - (180 - degrees) % 360


def _prior(given_deg: float | None, usual_deg: int, hold: float) -> Floats:
    if given_deg is not None:
        return np.where(round(given_deg) % 360 == DEGREES, 0, -np.inf)
    off_deg = wrapped(DEGREES - usual_deg)
    return hold * (off_deg == 0) + _NEAR_SCAN * np.exp(-((off_deg / _NEAR_SCAN_DEG) ** 2))


def _best_path(fits: Sequence[Floats], priors: Sequence[Floats]) -> tuple[float, list[int]]:
    differences = DEGREES - DEGREES[:, None]
    totals, origins = priors[0], []
    for fit, prior in zip(fits, priors[1:], strict=True):
        steps = totals[:, None] + fit[differences]
        origins.append(steps.argmax(axis=0))
        totals = steps.max(axis=0) + prior
    path = [int(totals.argmax())]
    for origin in reversed(origins):
        path.append(int(origin[path[-1]]))
    return float(totals.max()), path[::-1]


def _has_rival(index: int, path: list[int], fits: Sequence[Floats]) -> bool:
    """Tell whether quite another turn fits a section's neighbours about as well."""
    with_before = [fits[index - 1][DEGREES - path[index - 1]]] if index else []
    with_after = [fits[index][path[index + 1] - DEGREES]] if index < len(fits) else []
    curve = np.mean(with_before + with_after, axis=0)
    others = abs(wrapped(DEGREES - path[index])) > SAME_TURN_DEG
    return bool(curve[others].max() > curve[path[index]] - _RIVAL_MARGIN)
