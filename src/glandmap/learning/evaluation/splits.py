"""Which images train and which are tested in each fold. No patient is ever on both sides."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from glandmap.errors import FileError, UsageError
from glandmap.learning.cohort import Cohort
from glandmap.learning.folds import assign_folds
from glandmap.learning.regions import Images, Regions
from glandmap.tables import column_key


@dataclass(frozen=True)
class Fold:
    name: str
    training: Images
    tested: Images


@dataclass(frozen=True)
class Scheme:
    """Leave one patient out, unless `folds` asks for grouped k-fold or `leave_out` names a column."""

    folds: int | None = None
    leave_out: str | None = None

    def __post_init__(self) -> None:
        if self.folds is not None and self.leave_out:
            raise UsageError("give --folds or --leave-out, not both")
        if self.folds is not None and self.folds < 2:
            raise UsageError(f"folds must be 2 or more, not {self.folds}")

    @property
    def column(self) -> str:
        return column_key(self.leave_out or "patient")

    def __str__(self) -> str:
        return f"{self.folds}-fold, grouped by patient" if self.folds else f"leave one {self.column} out"

    def groups(self, cohort: Cohort) -> list[str]:
        """Return the group of each image. One whose group is empty only trains."""
        if self.column in ("patient", cohort.patient_column):
            groups = [row.patient or "" for row in cohort]
        elif self.column in cohort.group_columns:
            groups = [row.groups.get(self.column, "") for row in cohort]
        else:
            columns = ", ".join(("patient", *cohort.group_columns))
            raise UsageError(f"{cohort.path} has no column '{self.leave_out}' to leave out; it has {columns}")
        if len(set(groups)) < 2:
            advice = "fill it in, or name another column, such as the site, with --leave-out"
            if cohort.path.is_dir():
                advice = "reviews name no patient, so test a finished --model on them, or use a cohort table"
            raise FileError(cohort.path, f"has too few values of '{self.column}' to leave one out; {advice}")
        return groups

    def split(self, regions: Regions) -> Iterator[Fold]:
        groups = np.array(self.groups(regions.cohort))
        testable = (groups != "") & regions.class_counts.any(1)
        if self.folds and testable.any():
            numbers = assign_folds(groups[testable], self.folds, strata=regions.class_counts[testable, 1] > 0)
            groups = np.zeros(len(groups), object)
            groups[testable] = [f"fold {number + 1}" for number in numbers]
        for name in dict.fromkeys(groups[testable]):
            tested = testable & (groups == name)
            # A patient with slides from two scanners must not train for a test on either.
            training = ~np.isin(regions.patient_of_image, regions.patient_of_image[tested])
            yield Fold(str(name), training, tested)


def usable_folds(scheme: Scheme, regions: Regions) -> tuple[list[Fold], list[str]]:
    """Return the folds that can train, and a note on each of the others."""
    folds, notes = [], []
    for fold in scheme.split(regions):
        if lacking := regions.lacking_class(fold.training):
            notes.append(f"{fold.name} was not tested: without it there is no {lacking} to learn from.")
        else:
            folds.append(fold)
    if not folds:
        raise FileError(regions.cohort.path, " ".join([f"cannot be validated ({scheme}).", *notes[:3]]))
    return folds, notes
