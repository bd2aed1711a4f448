"""Fitted two-class classifiers as plain arrays, which run without scikit-learn."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glandmap.glands.forest import Forest

Floats = NDArray[np.float64]
Samples = NDArray[np.floating[Any]]

# Keeps one block of an SVM's kernel matrix in the processor's cache.
_KERNEL_VALUES_A_BLOCK = 2**17


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    @abstractmethod
    def logits(self, samples: Samples) -> Floats:
        """Return the log odds of cancer for each row."""

    def probabilities(self, samples: Samples) -> Floats:
        return np.exp(-np.logaddexp(0, -self.logits(samples)))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {field.name: np.asarray(getattr(self, field.name)) for field in fields(self)}

    @classmethod
    def of(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Linear(Classifier):
    weight: Floats
    bias: float

    def logits(self, samples: Samples) -> Floats:
        return samples @ self.weight + self.bias


@dataclass(frozen=True, eq=False)
class SupportVectors(Classifier):
    """A sum of `weight · exp(−|(sample − centre) · scale − vector|²)`. The weights include Platt's slope."""

    centre: Floats
    scale: Floats
    vectors: Floats
    weight: Floats
    bias: float

    def logits(self, samples: Samples) -> Floats:
        points = (samples - self.centre) * self.scale
        # With two more columns on each side, one product gives every negated squared distance.
        left = np.column_stack([2 * points, -np.square(points).sum(1), -np.ones(len(points))])
        right = np.vstack([self.vectors.T, np.ones(len(self.vectors)), np.square(self.vectors).sum(1)])
        blocks = np.array_split(left, len(left) * len(self.vectors) // _KERNEL_VALUES_A_BLOCK + 1)
        # The floor avoids subnormal results, which are slow, and single precision triples the speed of exp.
        sums = [np.exp((block @ right).clip(-60, 0), dtype=np.float32) @ self.weight for block in blocks]
        return np.concatenate(sums) + self.bias


@dataclass(frozen=True, eq=False)
class BoostedTrees(Classifier):
    """The arrays of a `Forest`, whose mean leaf, from 0 to 1, is stretched into the sum of the trees."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    value: NDArray[np.float32]
    right: NDArray[np.int32]
    stretch: float
    bias: float

    def logits(self, samples: Samples) -> Floats:
        forest = Forest(self.roots, self.feature, self.value, self.right)
        mean = forest.probability(samples.astype(np.float32, copy=False), workers=1)
        return mean.astype(np.float64) * self.stretch + self.bias


CLASSIFIERS: dict[str, type[Classifier]] = {
    kind.__name__: kind for kind in (Linear, SupportVectors, BoostedTrees)
}
