"""Dividing rows into folds so that no patient, core or site is on both sides."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def assign_folds(
    groups: ArrayLike, fold_count: int | None = None, *, strata: ArrayLike | None = None
) -> NDArray[np.intp]:
    """Return each row's fold, from 0. Without `fold_count`, each group is a fold of its own.

    Groups are shuffled with a fixed seed and dealt in turn, one stratum after another, so that each fold gets
    its share of every stratum. A group belongs to the greatest stratum among its rows.
    """
    names, group_of_row = np.unique(np.asarray(groups), return_inverse=True)
    if fold_count is None or fold_count >= len(names):
        return group_of_row
    stratum = np.zeros(len(names), np.intp)
    if strata is not None:
        np.maximum.at(stratum, group_of_row, np.unique(np.asarray(strata), return_inverse=True)[1])
    order = np.lexsort((np.random.default_rng(0).permutation(len(names)), stratum))
    return (np.argsort(order) % fold_count)[group_of_row]


def members_of(groups: NDArray[np.integer[Any]]) -> dict[int, NDArray[np.intp]]:
    """Return the ascending places of each group's rows."""
    order = np.argsort(groups, kind="stable")
    names, starts = np.unique(groups[order], return_index=True)
    return dict(zip(names.tolist(), np.split(order, starts[1:]), strict=False))


def dealing_order(groups: NDArray[np.intp], is_cancer: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Return the groups in a fixed random order in which those with and without cancer take turns.

    Any first few then hold both classes, and removing one group hardly moves the others.
    """
    present = np.flatnonzero(np.bincount(groups))
    has_cancer = np.bincount(groups, is_cancer)[present] > 0
    luck = np.random.default_rng(0).random(present[-1] + 1)[present]
    turn = np.empty(len(present), np.intp)
    for side in (has_cancer, ~has_cancer):
        turn[side] = luck[side].argsort().argsort()
    return present[np.lexsort((~has_cancer, turn))]
