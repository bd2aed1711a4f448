"""Each region's prediction, by a model that never saw its patient."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from glandmap.learning.evaluation.splits import Fold
from glandmap.learning.methods import PREDICTION, Learner
from glandmap.learning.regions import Indices, Regions
from glandmap.parallel import map_threads
from glandmap.progress import track


@dataclass(frozen=True, eq=False)
class Predictions:
    """One method's `PREDICTION` for each of the tested regions, which are at `indices` in the table."""

    regions: Regions
    indices: Indices
    values: NDArray[Any]
    threshold: float

    @property
    def table(self) -> NDArray[Any]:
        return self.regions.table[self.indices]

    @property
    def patient(self) -> NDArray[np.intp]:
        return self.regions.patient[self.indices]

    @cached_property
    def is_cancer(self) -> NDArray[np.bool_]:
        return self.regions.is_cancer[self.indices]

    @property
    def cancer(self) -> NDArray[np.float64]:
        return self.values["cancer"]

    @cached_property
    def called(self) -> NDArray[np.bool_]:
        return self.cancer >= self.threshold


def cross_predict(learner: Learner, regions: Regions, folds: Sequence[Fold], threshold: float) -> Predictions:
    """Fit on each fold's training side, with nothing kept from any other, and predict its tested side."""

    def run(fold: Fold) -> NDArray[Any]:
        return learner.fit(fold.training).predict(fold.tested, threshold)

    values = np.zeros(len(regions.table), PREDICTION)
    side_by_side = learner.concurrent and len(folds) > 1
    outcomes = map_threads(run, folds, regions.options.workers if side_by_side else 1)
    # With a fold on every core, the linear algebra's own threads would only wait for each other.
    with threadpool_limits(1 if side_by_side else None, "blas"):
        for fold, outcome in zip(folds, track(outcomes, learner.description, len(folds)), strict=True):
            values[regions.of(fold.tested)] = outcome
    indices = regions.of(np.logical_or.reduce([fold.tested for fold in folds]))
    return Predictions(regions, indices, values[indices], threshold)
