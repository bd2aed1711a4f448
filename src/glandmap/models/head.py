"""The linear head of a dense model, and the statistics of the features that it was fitted on."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from glandmap.models.file import Model

Floats = NDArray[np.float32]

# The name under which the head of the trunk is stored.
SCREEN = "head"
_SHRINKAGE = 0.01


@dataclass(frozen=True, eq=False)
class Head:
    """`weight` is (channels, 4): the logit of cancer, then those of patterns 3, 4 and 5 within cancer.

    `class_mean` (4, channels) and `class_covariance` (4, channels, channels) describe the training features
    of benign tissue and patterns 3, 4 and 5. With them a head can be refitted without the training images.
    """

    weight: Floats
    bias: Floats
    class_mean: Floats
    class_covariance: Floats
    # The weights and then the bias of the logit of another organ, if the model has met any.
    organ: Floats | None = None

    @classmethod
    def of(cls, model: Model, name: str = SCREEN) -> Self:
        needed = (model.arrays[f"{name}.{field.name}"] for field in fields(cls)[:-1])
        return cls(*needed, organ=model.arrays.get(f"{name}.organ"))  # type: ignore[misc]

    def arrays(self, name: str = SCREEN) -> dict[str, NDArray[Any]]:
        parts = ((field.name, getattr(self, field.name)) for field in fields(self))
        return {f"{name}.{part}": array.astype(np.float32) for part, array in parts if array is not None}

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight + self.bias

    def organ_logits(self, features: Floats) -> Floats:
        if self.organ is None:
            return np.full(features.shape[:-1], -np.inf, np.float32)
        return features @ self.organ[:-1] + self.organ[-1]

    def logits_with_organ(self, features: Floats) -> Floats:
        return np.concatenate([self.logits(features), self.organ_logits(features)[..., np.newaxis]], -1)

    def probabilities(self, features: Floats) -> Floats:
        """Return, along the first axis, the probability of cancer and those of patterns 3, 4 and 5."""
        return probabilities_of(self.logits(features))

    @cached_property
    def whitening(self) -> Floats:
        """The matrix that gives features unit variance in every direction, within a class."""
        return whitening_of(self.class_covariance.mean(0), _SHRINKAGE)


def whitening_of(covariance: NDArray[np.floating], shrinkage: float) -> Floats:
    """Shrinkage keeps a direction that hardly varied in training from counting for everything."""
    variances, axes = np.linalg.eigh(covariance)
    return (axes / np.sqrt(variances + shrinkage * variances.mean())).astype(np.float32)


def probabilities_of(logits: Floats) -> Floats:
    """Turn a head's logits (last axis) into probabilities (first axis). The patterns add up to cancer."""
    odds = np.exp(np.moveaxis(logits, -1, 0).clip(-30, 30), order="C")
    odds[0] /= 1 + odds[0]
    odds[1:] *= odds[0] / odds[1:].sum(0)
    return odds
