"""Logistic regression on standardised features, light enough for nested validation's thousands of fits."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from glandmap.glands import Mask
from glandmap.models.classifiers import Linear

Matrix = NDArray[np.float64]

# Keeps the weights finite where the classes can be separated, and changes nothing otherwise.
NO_PENALTY = 1e-8
_MAX_STEPS = 100


def fit_logistic(features: Matrix, truth: Mask, penalty: float) -> Linear:
    """Minimise the log loss plus `penalty` × |standardised weights|² / 2, by Newton's method."""
    centre = features.mean(axis=0)
    spread = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1)
    design = np.column_stack([(features - centre) / spread, np.ones(len(features))])
    ridge = np.append(np.full(features.shape[1], penalty), NO_PENALTY)

    def loss(weights: Matrix) -> float:
        logits = design @ weights
        return np.logaddexp(0, logits).sum() - truth @ logits + ridge @ weights**2 / 2

    weights = np.zeros(design.shape[1])
    for _ in range(_MAX_STEPS):
        fitted = expit(design @ weights)
        gradient = design.T @ (fitted - truth) + ridge * weights
        step = np.linalg.solve((design.T * (fitted * (1 - fitted))) @ design + np.diag(ridge), gradient)
        if gradient @ step < 1e-9:
            break
        current = loss(weights)
        while loss(weights - step) > current:
            step /= 2
        weights -= step
    slopes = weights[:-1] / spread
    return Linear(slopes, float(weights[-1] - centre @ slopes))
