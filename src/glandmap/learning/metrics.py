"""Measures of a classifier, and their uncertainty."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata


def auc(truth: ArrayLike, scores: ArrayLike) -> float | None:
    """Return the area under the ROC curve, or None if `truth` holds a single class."""
    positive = np.asarray(truth, bool)
    positives, negatives = int(positive.sum()), int((~positive).sum())
    if not positives or not negatives:
        return None
    rank_sum = rankdata(np.asarray(scores, np.float64))[positive].sum()
    return float((rank_sum - positives * (positives + 1) / 2) / (positives * negatives))


def bootstrap_interval(
    statistic: Callable[[NDArray[np.intp]], float | None], groups: ArrayLike, *, draws: int = 1000
) -> tuple[float, float] | None:
    """Return the 95% interval of `statistic(row_indices)` when whole groups are drawn with replacement.

    Rows of one patient are not independent, so drawing rows would give an interval that is too narrow.
    """
    _, group_of_row, sizes = np.unique(np.asarray(groups), return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return None
    members = np.split(np.argsort(group_of_row, kind="stable"), np.cumsum(sizes)[:-1])
    drawn = np.random.default_rng(0).integers(len(members), size=(draws, len(members)))
    values = [statistic(np.concatenate([members[group] for group in draw])) for draw in drawn]
    defined = [value for value in values if value is not None]
    if not defined:
        return None
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
