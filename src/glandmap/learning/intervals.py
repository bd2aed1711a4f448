"""When a bootstrap interval means nothing, and how to say so."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.metrics import auc, bootstrap_interval

# Fewer have too few distinct draws, and their interval is far too narrow.
FEWEST_PATIENTS = 5


class Interval(NamedTuple):
    """The ends of a 95% interval, or else why there is none."""

    ends: tuple[float, float] | None
    why_not: str = ""


def too_few(patients_with: Mapping[str, NDArray[Any]], unit: str = "patient") -> Interval | None:
    """Return no interval if a class is too rare. Each class comes with the patient of each of its regions."""
    count, name = min((len(np.unique(patients)), name) for name, patients in patients_with.items())
    if count >= FEWEST_PATIENTS:
        return None
    owners = f"only {count} {unit}s have" if count > 1 else f"{'only 1' if count else 'no'} {unit} has"
    return Interval(None, f"{owners} {name}, and {FEWEST_PATIENTS} are needed")


def unless_flat(ends: Sequence[float] | None) -> Interval:
    """Draws from a sample without one mistake have none either, which does not make the figure certain."""
    if ends is None or np.isclose(ends[0], ends[1], rtol=0, atol=1e-12):
        return Interval(None, "the draws give one value, so they cannot show the uncertainty")
    return Interval((ends[0], ends[1]))


def auc_interval(
    truth: NDArray[np.bool_],
    score: NDArray[Any],
    cores: NDArray[Any],
    classes: Sequence[str],
    draws: int = 1000,
) -> Interval:
    """Return the interval from drawing whole cores. `classes` names what is false, and what is true."""
    return too_few({classes[0]: cores[~truth], classes[1]: cores[truth]}, "core") or unless_flat(
        bootstrap_interval(lambda rows: auc(truth[rows], score[rows]), cores, draws=draws)
    )
