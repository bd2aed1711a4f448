"""How far to turn each section. Scans that look upright are left alone, because a fit is the less exact.

Real neighbours differ so much that their best fit is some 5° out, and a careful hand only half of that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from glandmap.pathology.case.likeness import Floats

DEGREES = np.arange(360)
# Turns that are closer than this are the same answer.
SAME_TURN_DEG = 30.0
# If the median fit falls by this much within so many degrees, neighbours are alike enough to beat any hand.
_SHARP_FALL, _SHARP_WITHIN_DEG = 0.13, 8
# If the median pair of neighbours gains less than this from any turn, the series was mounted with care.
_CAREFUL_GAIN = 0.12
_NEAR_SCAN_DEG = 45.0
_RIVAL_MARGIN = 0.075


class _Trust(NamedTuple):
    """What a section scores for lying exactly as scanned, and for lying roughly so."""

    exactly: float
    roughly: float


_IF_ALIKE, _IF_CAREFUL, _OTHERWISE = _Trust(0.01, 0.15), _Trust(0.28, 0.05), _Trust(0.03, 0.1)


@dataclass(frozen=True)
class Turn:
    """A section is `held` if it lies as it was scanned, and `ambiguous` if another turn would do as well."""

    rotation_deg: float
    held: bool
    ambiguous: bool


def choose_turns(
    fits: Sequence[Floats], excuses: Sequence[float], given_deg: Sequence[float | None]
) -> list[Turn]:
    """Return the turns that best explain a whole stack, by the Viterbi algorithm.

    `fits` scores each section after the first by how many degrees more it is turned than the one before.
    `excuses` has what each such pair scores unturned, if that may be for another reason.
    """
    trust = _trust_in_scans(fits)
    if trust is not _IF_ALIKE:
        fits = [np.r_[max(fit[0], excuse), fit[1:]] for fit, excuse in zip(fits, excuses, strict=True)]
    # A given turn may put one section right, or the whole series.
    usual_choices = dict.fromkeys([0, *(round(each) % 360 for each in given_deg if each is not None)])
    _, path, usual = max(
        (
            (*_best_path(fits, [_prior(each, usual, trust) for each in given_deg]), usual)
            for usual in usual_choices
        ),
        key=lambda found: found[0],
    )
    off_deg = wrapped(np.subtract(path, usual))
    near_usual = abs(off_deg) <= SAME_TURN_DEG
    if all(each is None for each in given_deg) and near_usual.any():
        # The stack as a whole lies as its middling section was scanned.
        middle = np.median(off_deg[near_usual])
        path = ((path - min(off_deg, key=lambda off: abs(off - middle))) % 360).tolist()
    is_vouched_for = near_usual & (near_usual.mean() > 0.5)
    return [
        Turn(
            rotation_deg=float(wrapped(degrees if given is None else given)),
            held=degrees == usual == 0,
            ambiguous=not is_vouched_for[index] and _has_rival(index, path, fits),
        )
        for index, (degrees, given) in enumerate(zip(path, given_deg, strict=True))
    ]


def by_degree(scores: Floats) -> Floats:
    """Interpolate scores that go once around in even steps."""
    return np.fft.irfft(np.fft.rfft(scores, norm="forward"), len(DEGREES), norm="forward")


def wrapped(degrees: Any) -> Any:
    """Return the same angles between -180 and 180."""
    return 180 - (180 - degrees) % 360


def _trust_in_scans(fits: Sequence[Floats]) -> _Trust:
    beside = np.array([-_SHARP_WITHIN_DEG, _SHARP_WITHIN_DEG])
    if (
        np.median([fit.max() - fit.take(fit.argmax() + beside, mode="wrap").mean() for fit in fits])
        > _SHARP_FALL
    ):
        return _IF_ALIKE
    return _IF_CAREFUL if np.median([fit.max() - fit[0] for fit in fits]) < _CAREFUL_GAIN else _OTHERWISE


def _prior(given_deg: float | None, usual_deg: int, trust: _Trust) -> Floats:
    if given_deg is not None:
        return np.where(round(given_deg) % 360 == DEGREES, 0, -np.inf)
    off_deg = wrapped(DEGREES - usual_deg)
    return trust.exactly * (off_deg == 0) + trust.roughly * np.exp(-((off_deg / _NEAR_SCAN_DEG) ** 2))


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
