"""The paper's two further experiments: the size of the training set, and the size of a region."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from glandmap.errors import FileError
from glandmap.learning.evaluation.predictions import Predictions, cross_predict
from glandmap.learning.evaluation.scores import MEASURES, Json, detection
from glandmap.learning.evaluation.splits import Fold, Scheme, usable_folds
from glandmap.learning.evaluation.summary import Summary
from glandmap.learning.folds import dealing_order
from glandmap.learning.methods import Learner, make_learner
from glandmap.learning.options import MAP_READERS, Method
from glandmap.learning.regions import Regions

SWEPT_REGIONS_UM = (120.0, 240.0, 360.0, 480.0, 600.0, 720.0)
SWEPT_REDUCTIONS = (0.25, 0.5, 0.75, 1.0)
_CURVE_POINTS = 12


def curve_folds(regions: Regions) -> list[Fold]:
    """Return ever larger sets of training patients, each within the next, against one fixed half."""
    named = regions.of(np.array([row.patient is not None for row in regions.cohort]))
    order = dealing_order(regions.patient[named], regions.is_cancer[named]) if len(named) else named
    # Taking patients two by two gives each half both those with cancer and those without.
    in_test_half = np.isin(np.arange(len(order)) % 4, (1, 2))
    pool, tested = order[~in_test_half], np.isin(regions.patient_of_image, order[in_test_half])
    sizes = np.unique(np.geomspace(1, max(len(pool), 1), _CURVE_POINTS).round().astype(int))
    folds = [Fold(str(size), np.isin(regions.patient_of_image, pool[:size]), tested) for size in sizes]
    folds = [fold for fold in folds if tested.any() and not regions.lacking_class(fold.training)]
    if not folds:
        raise FileError(regions.cohort.path, "has too few patients for a curve of the training set's size")
    return folds


def training_curve(learner: Learner, regions: Regions, folds: Sequence[Fold], threshold: float) -> list[Json]:
    return [
        {"training_patients": int(fold.name), **_brief(cross_predict(learner, regions, [fold], threshold))}
        for fold in folds
    ]


def sweep_regions(method: Method, regions: Regions, scheme: Scheme, threshold: float) -> Iterator[Json]:
    """Validate at each size of region, then at each reduction, changing one setting at a time."""
    chosen = regions.settings
    trials = [(region_um, chosen.reduction) for region_um in SWEPT_REGIONS_UM]
    if method in MAP_READERS:
        trials += [(chosen.region_um, reduction) for reduction in SWEPT_REDUCTIONS]
    for region_um, reduction in dict.fromkeys(trials):
        trial = Regions(regions.cohort, replace(regions.options, region_um=region_um, reduction=reduction))
        learner = make_learner(method, trial)
        trial.prepare(learner.measures)
        settings = {"region_um": region_um, "reduction": reduction}
        try:
            folds, _ = usable_folds(scheme, trial)
        except FileError:  # At this size no tumour fills half a region.
            yield settings | dict.fromkeys([*MEASURES, "mean_patient_auc"])
        else:
            yield settings | _brief(cross_predict(learner, trial, folds, threshold))


def _brief(found: Predictions) -> Json:
    pooled = detection(found.is_cancer, found.cancer, found.threshold)
    aucs = [patient["auc"] for patient in Summary(found).patients if patient["auc"] is not None]
    return {name: pooled[name] for name in MEASURES} | {
        "mean_patient_auc": float(np.mean(aucs)) if aucs else None
    }
