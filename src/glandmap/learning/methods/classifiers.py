"""Fitting classifiers with scikit-learn, and keeping only their arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from glandmap.learning.folds import assign_folds
from glandmap.learning.methods.fisher import standard_scale
from glandmap.models.classifiers import BoostedTrees, Floats, Linear, Samples, SupportVectors

Classes = NDArray[np.bool_]

SVM_COST = 12.5
SVM_GAMMA = 0.50625
_PLATT_FOLDS = 3
_LEAST_PLATT_SLOPE = 0.25
_LEAF = -1


def fit_logistic(samples: Samples, is_cancer: Classes) -> Linear:
    """The unit L2 penalty only settles collinear features: thousands of regions outweigh it."""
    centre, scale = _standardisation(samples)
    fitted = LogisticRegression(solver="newton-cholesky").fit((samples - centre) * scale, is_cancer)
    weight = fitted.coef_[0] * scale
    return Linear(weight, float(fitted.intercept_[0] - weight @ centre))


def fit_svm(samples: Samples, is_cancer: Classes, patients: NDArray[np.intp]) -> SupportVectors:
    """Platt's curve is fitted to the margins of left-out patients: those of training samples are too sure.

    The classes are balanced, so the curve has no intercept, and 0.5 is the machine's own boundary.
    """
    machine = _fit_margins(samples, is_cancer)
    margins = np.empty(len(samples))
    folds = assign_folds(patients, _PLATT_FOLDS, strata=is_cancer)
    for left_out in (folds == fold for fold in np.unique(folds)):
        rest = is_cancer[~left_out]
        judge = _fit_margins(samples[~left_out], rest) if rest.any() and not rest.all() else machine
        margins[left_out] = judge.logits(samples[left_out])
    platt = LogisticRegression(solver="newton-cholesky", fit_intercept=False).fit(margins[:, None], is_cancer)
    # With few patients the curve can come out flat or falling, which would erase or reverse the machine.
    slope = max(float(platt.coef_[0, 0]), _LEAST_PLATT_SLOPE)
    return replace(machine, weight=slope * machine.weight, bias=slope * machine.bias)


def _fit_margins(samples: Samples, is_cancer: Classes) -> SupportVectors:
    centre, scale = _standardisation(samples)
    scale *= np.sqrt(SVM_GAMMA)
    fitted = SVC(C=SVM_COST, gamma=1, class_weight="balanced").fit((samples - centre) * scale, is_cancer)
    return SupportVectors(centre, scale, fitted.support_vectors_, fitted.dual_coef_[0], fitted.intercept_[0])


def fit_boosting(samples: Samples, is_cancer: Classes) -> BoostedTrees:
    booster = HistGradientBoostingClassifier(
        max_leaf_nodes=15,
        max_features=0.3,
        max_bins=63,
        min_samples_leaf=min(20, max(1, len(samples) // 10)),
        early_stopping=False,
        random_state=0,
    )
    # Folds run side by side, and OpenMP's threads would spin against each other.
    with threadpool_limits(1, "openmp"):
        return boosted_trees(booster.fit(samples, is_cancer))


def boosted_trees(booster: Any) -> BoostedTrees:
    """Copy a fitted `HistGradientBoostingClassifier`, whose trees have no public form."""
    trees = [predictor.nodes for (predictor,) in booster._predictors]
    sizes = [len(tree) for tree in trees]
    nodes, roots = np.concatenate(trees), np.cumsum([0, *sizes[:-1]])
    is_leaf = nodes["is_leaf"] > 0
    lowest, span = nodes["value"][is_leaf].min(), np.ptp(nodes["value"][is_leaf]) or 1.0
    # Rounded up, a threshold could reach the single-precision sample that lay just above it.
    thresholds = nodes["num_threshold"].astype(np.float32)
    np.nextafter(thresholds, -np.inf, out=thresholds, where=thresholds > nodes["num_threshold"])
    return BoostedTrees(
        roots=roots.astype(np.int32),
        feature=np.where(is_leaf, _LEAF, nodes["feature_idx"]).astype(np.int32),
        value=np.where(is_leaf, (nodes["value"] - lowest) / span, thresholds).astype(np.float32),
        right=(nodes["right"] + np.repeat(roots, sizes)).astype(np.int32),
        stretch=len(trees) * span,
        bias=booster._baseline_prediction.item() + len(trees) * lowest,
    )


def _standardisation(samples: Samples) -> tuple[Floats, Floats]:
    centre = samples.mean(0, dtype=np.float64)
    return centre, standard_scale(centre, samples.std(0, dtype=np.float64))
