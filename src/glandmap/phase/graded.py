"""Regions of known pattern, and validation of graders on them."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from glandmap.annotations import parse_label
from glandmap.errors import UnusableError, naming
from glandmap.files import StrPath
from glandmap.glands import FEATURE_NAMES, Mask
from glandmap.labels import Label
from glandmap.learning.folds import assign_folds
from glandmap.models.classifiers import Linear
from glandmap.phase.cohort import group_of
from glandmap.phase.logistic import Matrix, fit_logistic
from glandmap.tables import Problems, Row, read_table, refuse_unread_patients

MIN_CORES_A_PATTERN = 5
MAX_REGIONS = 5000
PENALTIES = (0.1, 1.0, 3.0, 10.0, 30.0)
INNER_FOLDS = 5

Fit = Callable[[Mask], Linear]


@dataclass(frozen=True, eq=False)
class GradedRegions:
    """A row of `FEATURE_NAMES` for each region. `left_out` counts regions of other grades, or unmeasured."""

    features: Matrix
    is_pattern_4: Mask
    cores: NDArray[np.str_]
    left_out: int = 0

    def __post_init__(self) -> None:
        threes, fours = (len(set(self.cores[self.is_pattern_4 == value])) for value in (False, True))
        if min(threes, fours) < MIN_CORES_A_PATTERN:
            raise UnusableError(
                f"a grader needs measurable regions of each pattern in {MIN_CORES_A_PATTERN} cores; "
                f"there are {threes} with pattern 3 and {fours} with pattern 4"
            )
        if len(self.cores) > MAX_REGIONS:
            raise UnusableError(f"has more than {MAX_REGIONS:,} regions")

    def fit(self, rows: Mask, *, penalty: float, names: Collection[str] = FEATURE_NAMES) -> Linear:
        """Fit on some rows and features. The other features get a weight of 0."""
        columns = [name in names for name in FEATURE_NAMES]
        fitted = fit_logistic(self.features[rows][:, columns], self.is_pattern_4[rows], penalty)
        weights = np.zeros(len(FEATURE_NAMES))
        weights[columns] = fitted.weight
        return Linear(weights, fitted.bias)

    def held_out(self, fit: Fit, folds: NDArray[np.intp]) -> Matrix:
        """Return each row's probability from a fit on the other folds. Rows in fold −1 take no part."""
        probability = np.full(len(folds), np.nan)
        for fold in range(folds.max() + 1):
            tested = folds == fold
            probability[tested] = fit((folds >= 0) & ~tested).probabilities(self.features[tested])
        return probability

    def fit_selected(self, rows: Mask) -> Linear:
        """Choose the penalty by cross-validation within `rows`, then fit."""
        folds = np.full(len(rows), -1)
        folds[rows] = assign_folds(self.cores[rows], INNER_FOLDS, strata=self.is_pattern_4[rows])

        def log_loss(fit: Fit) -> float:
            error = np.abs(self.held_out(fit, folds) - self.is_pattern_4)[rows]
            return -np.log(np.maximum(1 - error, 1e-12)).mean()

        return min((partial(self.fit, penalty=penalty) for penalty in PENALTIES), key=log_loss)(rows)


def read_graded_regions(path: StrPath) -> GradedRegions:
    """Read a table with the columns `core`, `grade` and the 11 features, and perhaps `patient`."""
    table = read_table(path, required=["core", "grade", *FEATURE_NAMES], optional=["patient"])
    refuse_unread_patients(table)
    table.warn_unused(but=["region"])
    problems = Problems(path)
    features, fours, cores = [], [], []
    for row in table:
        with problems.gathering():
            if (label := _label(row)) in (Label.G3, Label.G4) and any(map(row.text, FEATURE_NAMES)):
                row.require(*FEATURE_NAMES)
                features.append([row.number(name) for name in FEATURE_NAMES])
                fours.append(label is Label.G4)
                cores.append(group_of(row))
    problems.raise_any()
    with naming(path):
        return GradedRegions(
            np.array(features), np.array(fours, bool), np.array(cores), len(table) - len(cores)
        )


def _label(row: Row) -> Label | None:
    if (text := row.text("grade")) is None:
        return None
    if label := parse_label(re.sub(r"^([345])([.,]0+)?$", r"G\1", text)):
        return label
    raise row.fault("grade", "is not a Gleason pattern, such as 3 or 4")
