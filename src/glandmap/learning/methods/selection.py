"""Backward elimination of features, by the leave-one-patient-out AUC of Fisher's discriminant.

Leaving out a feature changes the inverse covariance by a matrix of rank one. So one inverse gives the
weights of every candidate, and one product gives all their scores.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import GlandmapError
from glandmap.learning.methods.fisher import Discriminant, Moments
from glandmap.models.classifiers import Floats, Samples
from glandmap.parallel import map_threads


@dataclass(frozen=True)
class Elimination:
    """`order` lists the columns as they were dropped, then the last one. `aucs[i]` is without the first i."""

    order: list[int]
    aucs: list[float]

    @property
    def best(self) -> list[int]:
        """The columns with the best AUC. Among equals, the fewest win."""
        dropped = max(range(len(self.aucs)), key=lambda count: (self.aucs[count], count))
        return sorted(self.order[dropped:])


def eliminate_backward(
    samples: Samples, is_cancer: NDArray[np.bool_], patients: NDArray[Any], *, workers: int | None = None
) -> Elimination:
    """Drop, one at a time, the column without which the AUC is highest.

    That is the mean of the patients' AUCs or, if some patient has one class only, the pooled AUC.
    """
    groups = [(samples[patients == name], is_cancer[patients == name]) for name in np.unique(patients)]
    moments = Moments.of(groups)
    folds = [
        _Fold(moments.pooled(others), *group)
        for group, others in zip(groups, ~np.eye(len(groups), dtype=bool), strict=True)
        if moments.counts[others].sum(0).all()
    ]
    if not (any(fold.benign.size for fold in folds) and any(fold.cancer.size for fold in folds)):
        raise GlandmapError("selecting features needs two patients with cancer and two with benign tissue")

    def candidate_aucs() -> Floats:
        if moments.counts.all():
            return np.mean(list(map_threads(lambda fold: _aucs(*fold.scores()), folds, workers)), axis=0)
        benign, cancer = zip(*(fold.scores() for fold in folds), strict=True)
        return _aucs(np.hstack(benign), np.hstack(cancer))

    kept, order, aucs = list(range(samples.shape[1])), [], []
    while True:
        *without, with_all = candidate_aucs().tolist()
        aucs.append(with_all)
        worst = int(np.argmax(without))
        order.append(kept.pop(worst))
        if not kept:
            return Elimination(order, aucs)
        for fold in folds:
            fold.drop(worst)


class _Fold:
    """One patient's standardised samples, a row for each feature, and the discriminant of the others."""

    def __init__(self, others: Discriminant, samples: Samples, is_cancer: NDArray[np.bool_]) -> None:
        points = (samples - others.centre) * others.scale
        self.benign, self.cancer = points[~is_cancer].T.copy(), points[is_cancer].T.copy()
        self._covariance, self._gap = others.covariance, others.gap
        self._kept = list(range(len(others.gap)))
        self._rows = list(self._kept)

    def scores(self) -> tuple[Floats, Floats]:
        """Return the scores of each class: a row without each feature in turn, then one with them all."""
        inverse = np.linalg.inv(self._covariance[np.ix_(self._kept, self._kept)])
        weight = inverse @ self._gap[self._kept]
        weights = np.vstack([weight - inverse * (weight / inverse.diagonal())[:, None], weight])
        by_row = np.empty_like(weights)
        by_row[:, self._rows] = weights
        return by_row @ self.benign[: len(weight)], by_row @ self.cancer[: len(weight)]

    def drop(self, position: int) -> None:
        """Move the last row of the samples into the gap, which is much quicker than closing it up."""
        self._kept.pop(position)
        last, freed = len(self._kept), self._rows.pop(position)
        self._rows = [freed if row == last else row for row in self._rows]
        self.benign[freed], self.cancer[freed] = self.benign[last], self.cancer[last]


def _aucs(benign: Floats, cancer: Floats) -> Floats:
    """Return the AUC of each row of scores, sorting them in place."""
    benign.sort()
    cancer.sort()
    twice_won = [
        sum(int(low.searchsorted(high, side).sum()) for side in ("left", "right"))
        for low, high in zip(benign, cancer, strict=True)
    ]
    return np.array(twice_won) / (2 * benign.shape[1] * cancer.shape[1])
