"""Everything that is reported about one method."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.cohort import Unmarked
from glandmap.learning.evaluation import scores
from glandmap.learning.evaluation.predictions import Predictions
from glandmap.learning.evaluation.scores import MEASURES, Floats, Json, defined, interval_95, ratio
from glandmap.learning.folds import members_of
from glandmap.learning.intervals import Interval, too_few, unless_flat
from glandmap.learning.regions import LABELS, Indices

_CALIBRATION_BINS = 10
# A column with more values than this names slides or patients, not groups.
_MOST_GROUPS = 50
_GRADES = ("benign regions", "pattern 3", "pattern 4", "pattern 5")
# A mixed label counts as its commoner pattern.
_GRADE_OF_LABEL = np.array(
    [label.patterns[0] - 2 if label.patterns else -1 if label.is_cancer else 0 for label in LABELS]
)


class Summary:
    def __init__(self, predictions: Predictions) -> None:
        self.predictions = predictions
        self._cohort = predictions.regions.cohort

    @cached_property
    def metrics(self) -> Json:
        """The method's entry in metrics.json. The plain measures are those of all regions, pooled."""
        found = self.predictions
        return {
            **self._detection(np.arange(len(found.indices))),
            **_interval_fields(_detection_intervals(self.draws, found.is_cancer, found.patient)),
            "patients": len(self.patients),
            "patients_without_auc": sum(patient["auc"] is None for patient in self.patients),
            "per_patient": {name: _spread(self.patients, name) for name in MEASURES},
            "by_tissue_type": self._by_tissue_type(),
            "by_group": self._by_group(),
            "calibration": self._calibration(),
            "grading": self._grading(),
            "outlines": self._outlines(),
        }

    @cached_property
    def draws(self) -> dict[str, Floats]:
        found = self.predictions
        return scores.detection_draws(found.is_cancer, found.cancer, found.threshold, found.patient)

    @cached_property
    def patients(self) -> list[Json]:
        found = self.predictions
        name_of = dict(zip(found.regions.patient_of_image.tolist(), self._cohort, strict=True))
        return [
            {"patient": name, **self._detection(members)}
            for patient, members in members_of(found.patient).items()
            if (name := name_of[patient].patient)
        ]

    @cached_property
    def slides(self) -> dict[int, Json]:
        """Areas against outlines, for each fully marked image by its place in the cohort."""
        table, values = self.predictions.table, self.predictions.values
        areas = {}
        for image, members in members_of(table["image"]).items():
            row = self._cohort[image]
            if row.annotations and row.unmarked is Unmarked.BENIGN:
                columns = table["cancer_mm2"], values["called_mm2"], values["found_mm2"]
                areas[image] = _overlap(*(float(column[members].sum(dtype=float)) for column in columns))
        return areas

    def _detection(self, members: Indices) -> Json:
        found = self.predictions
        return scores.detection(found.is_cancer[members], found.cancer[members], found.threshold)

    def _by_tissue_type(self) -> Json:
        """Each type is ranked against all of the other class."""
        found, types = self.predictions, {}
        labels = found.table["label"]
        for number, members in members_of(labels).items():
            label = LABELS[number]
            rivals = np.flatnonzero((labels == number) | (found.is_cancer != label.is_cancer))
            types[label.value] = {
                "regions": len(members),
                "auc": self._detection(rivals)["auc"],
                "called_cancer": float(found.called[members].mean()),
            }
        return types

    def _by_group(self) -> Json:
        found, columns = self.predictions, {}
        images, patients = found.table["image"], found.patient
        for column in self._cohort.group_columns:
            names, codes = np.unique(
                [row.groups.get(column, "") for row in self._cohort], return_inverse=True
            )
            if 1 < len(names) <= _MOST_GROUPS:
                groups = members_of(codes[images]).items()
                columns[column] = {
                    str(names[code]): self._group(members, patients[members])
                    for code, members in groups
                    if names[code]
                }
        return columns

    def _group(self, members: Indices, patients: Indices) -> Json:
        found = self.predictions
        draws = scores.detection_draws(
            found.is_cancer[members], found.cancer[members], found.threshold, patients
        )
        intervals = _detection_intervals(draws, found.is_cancer[members], patients)
        return self._detection(members) | _interval_fields({"auc": intervals["auc"]})

    def _calibration(self) -> Json:
        cancer, is_cancer = self.predictions.cancer, self.predictions.is_cancer
        bins = [
            {
                "regions": len(members),
                "mean_probability": float(cancer[members].mean()),
                "cancer_share": float(is_cancer[members].mean()),
            }
            for members in members_of(
                (cancer * _CALIBRATION_BINS).astype(int).clip(0, _CALIBRATION_BINS - 1)
            ).values()
        ]
        gaps = sum(part["regions"] * abs(part["mean_probability"] - part["cancer_share"]) for part in bins)
        brier = float(np.square(cancer - is_cancer).mean())
        return {"brier": brier, "expected_calibration_error": gaps / len(cancer), "bins": bins}

    def _grading(self) -> Json | None:
        """`kappa` is over benign and the patterns. `kappa_in_cancer` takes marked cancer, found or not."""
        found = self.predictions
        truth, pattern = _GRADE_OF_LABEL[found.table["label"]], found.values["pattern"].astype(np.intp) - 2
        if not (found.values["pattern"].any() and (truth > 0).any()):
            return None
        grading: Json = {}
        intervals = {}
        for suffix, chosen, calls in (
            ("", truth >= 0, pattern * found.called),
            ("_in_cancer", truth > 0, pattern),
        ):
            cells = 4 * truth[chosen] + calls[chosen]
            confusion = np.bincount(cells, minlength=16).reshape(4, 4)
            draws = scores.resampled_counts(found.patient[chosen], cells, 16).reshape(-1, 4, 4)
            grading[f"kappa{suffix}"] = defined(scores.quadratic_kappa(confusion))
            intervals[f"kappa{suffix}"] = _too_few_grades(
                truth[chosen], found.patient[chosen]
            ) or unless_flat(interval_95(scores.quadratic_kappa(draws)))
            grading.setdefault("confusion", confusion.tolist())
        return grading | _interval_fields(intervals)

    def _outlines(self) -> Json | None:
        slides = list(self.slides.values())
        if not slides:
            return None
        totals = (
            sum(slide[name] for slide in slides) for name in ("outlined_mm2", "called_mm2", "found_mm2")
        )
        return _overlap(*totals) | {
            "slides": len(slides),
            "mean_absolute_area_error_mm2": float(
                np.mean([abs(slide["area_error_mm2"]) for slide in slides])
            ),
            "per_slide": {name: _spread(slides, name) for name in ("dice", "area_error_mm2")},
        }


def _detection_intervals(
    draws: Mapping[str, Floats], is_cancer: NDArray[np.bool_], patients: Indices
) -> dict[str, Interval]:
    """Each measure needs enough patients of the classes that it is about."""
    benign, cancer = {"benign regions": patients[~is_cancer]}, {"cancer": patients[is_cancer]}
    needs = {
        "false_negative_rate": cancer,
        "false_positive_rate": benign,
        "error_rate": {"tested regions": patients},
    }
    return {
        name: too_few(needs.get(name, benign | cancer)) or unless_flat(interval_95(draws[name]))
        for name in MEASURES
    }


def _too_few_grades(truth: Indices, patients: Indices) -> Interval | None:
    """Kappa needs two classes, so the two that most patients have decide."""
    by_grade = {name: np.unique(patients[truth == grade]) for grade, name in enumerate(_GRADES)}
    second = sorted(by_grade, key=lambda name: -len(by_grade[name]))[1]
    return too_few({second if len(by_grade[second]) else "a second grade": by_grade[second]})


def _interval_fields(intervals: Mapping[str, Interval]) -> Json:
    fields = {f"{name}_interval_95": ends and list(ends) for name, (ends, _) in intervals.items()}
    return fields | {"why_no_interval": {name: why for name, (_, why) in intervals.items() if why}}


def _overlap(outlined_mm2: float, called_mm2: float, found_mm2: float) -> Json:
    return {
        "dice": defined(ratio(2 * found_mm2, outlined_mm2 + called_mm2)),
        "outlined_mm2": outlined_mm2,
        "called_mm2": called_mm2,
        "found_mm2": found_mm2,
        "area_error_mm2": called_mm2 - outlined_mm2,
    }


def _spread(records: Sequence[Json], name: str) -> Json:
    """Return the mean and sample standard deviation of a measure, where it is defined."""
    values = [record[name] for record in records if record[name] is not None]
    return {
        "mean": float(np.mean(values)) if values else None,
        "sd": float(np.std(values, ddof=1)) if len(values) > 1 else None,
        "count": len(values),
    }
