"""Pattern 4 against pattern 3 from a region's features, and the grader's place in a model file."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import FileError, UnusableError
from glandmap.files import StrPath
from glandmap.glands import FEATURE_NAMES
from glandmap.models import MODEL_SUFFIX, Manifest, Model, load_model
from glandmap.models.classifiers import Linear
from glandmap.phase.logistic import Matrix

BUNDLED_GRADER = Path(__file__).parent / "bundled" / f"nguyen-2017{MODEL_SUFFIX}"
WEIGHTS, RANGES = "grader_weights", "grader_ranges"


@dataclass(frozen=True, eq=False)
class Grader:
    """`ranges` holds the lowest and the highest accepted value of each feature: infinite if it is unused."""

    logistic: Linear
    ranges: Matrix
    manifest: Manifest

    def pattern_4_probability(self, features: Mapping[str, float]) -> float:
        """Grade a region, unless it is unlike those that the grader was fitted on."""
        strays = [
            f"{name} is {features[name]:.3g}, not {low:.3g} to {high:.3g}"
            for name, low, high in zip(FEATURE_NAMES, *self.ranges, strict=True)
            if not low <= features[name] <= high
        ]
        if strays:
            raise UnusableError(f"outside the range that the grader was fitted on: {'; '.join(strays)}")
        return float(self.logistic.probabilities(np.array([features[name] for name in FEATURE_NAMES])))


def grader_arrays(
    logistic: Linear, features: Matrix, *, unused: Collection[str], margin: float
) -> dict[str, NDArray[Any]]:
    """Return a grader as it is stored. It accepts the range of `features`, widened by `margin` of itself."""
    reach = np.where([name in unused for name in FEATURE_NAMES], np.inf, margin * np.ptp(features, axis=0))
    ranges = np.array([features.min(axis=0) - reach, features.max(axis=0) + reach])
    return {WEIGHTS: np.append(logistic.weight, logistic.bias), RANGES: ranges}


def load_grader(model: StrPath | Model = BUNDLED_GRADER) -> Grader:
    """Load a grader: by default the bundled one, which was fitted on the table of Nguyen et al. (2017)."""
    loaded = load_model(model)
    source = loaded.manifest.name if isinstance(model, Model) else model
    if WEIGHTS not in loaded.arrays:
        raise FileError(source, "holds no grader; 'glandmap phase train' fits one on graded regions")
    weights, ranges = loaded.arrays[WEIGHTS], loaded.arrays.get(RANGES, np.empty(0))
    count = len(FEATURE_NAMES)
    fits = weights.shape == (count + 1,) and ranges.shape == (2, count)
    fits &= weights.dtype == ranges.dtype == float
    if not (fits and np.isfinite(weights).all() and (ranges[0] <= ranges[1]).all()):
        raise FileError(source, "the grader is damaged")
    return Grader(Linear(weights[:-1], float(weights[-1])), ranges, loaded.manifest)
