"""Fisher's linear discriminant from sufficient statistics.

A patient's regions are read once. Each fold then costs only a sum of small matrices.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from glandmap.models.classifiers import Floats, Linear, Samples

# On standardised features. Many features of a three-level map are exact combinations of others.
_RIDGE = 1e-6
# A feature whose spread is under this share of its mean varies by rounding alone.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Moments:
    """For each group and class (benign, cancer): the count, the mean, and the scatter about that mean."""

    counts: Floats  # (groups, 2)
    means: Floats  # (groups, 2, features)
    scatters: Floats  # (groups, 2, features, features)

    @classmethod
    def of(cls, groups: Iterable[tuple[Samples, NDArray[np.bool_]]]) -> Self:
        """Summarise the samples and classes of each group in turn."""
        summaries = [
            _summarise(samples[side]) for samples, is_cancer in groups for side in (~is_cancer, is_cancer)
        ]
        stacks = (np.array(part) for part in zip(*summaries, strict=True))
        return cls(*(stack.reshape(-1, 2, *stack.shape[1:]) for stack in stacks))

    def pooled(self, groups: NDArray[np.bool_]) -> "Discriminant":
        """Join these groups. The classes weigh the same, as they would if the commoner were subsampled."""
        counts, means = self.counts[groups], self.means[groups]
        shares = counts / counts.sum(0)
        benign, cancer = class_means = np.einsum("gc,gcf->cf", shares, means)
        offsets = (np.sqrt(shares)[..., None] * (means - class_means)).reshape(-1, len(benign))
        within = np.tensordot(groups[:, None] / counts.sum(0), self.scatters)
        covariance = (within + offsets.T @ offsets) / 2
        centre, gap = (benign + cancer) / 2, cancer - benign
        scale = standard_scale(centre, np.sqrt(covariance.diagonal() + gap**2 / 4))
        covariance = covariance * np.outer(scale, scale) + _RIDGE * np.eye(len(scale))
        return Discriminant(centre, scale, covariance, gap * scale)


@dataclass(frozen=True)
class Discriminant:
    """The within-class `covariance`, and the `gap` between class means, of `(samples - centre) * scale`."""

    centre: Floats
    scale: Floats
    covariance: Floats
    gap: Floats

    def classifier(self) -> Linear:
        weight = np.linalg.solve(self.covariance, self.gap) * self.scale
        return Linear(weight, -float(weight @ self.centre))


def standard_scale(mean: Floats, spread: Floats) -> Floats:
    """Return the factors that give each feature unit spread, and 0 for one that is constant."""
    return np.divide(1, spread, out=np.zeros_like(spread), where=spread > _ROUNDING * abs(mean) + 1e-12)


def _summarise(samples: Samples) -> tuple[float, Floats, Floats]:
    mean = samples.sum(0, dtype=np.float64) / max(len(samples), 1)
    centred = samples - mean
    return float(len(samples)), mean, centred.T @ centred
