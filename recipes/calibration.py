"""Calibrating a dense model on images that were left out of its training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from glandmap.labels import PATTERNS, Label
from glandmap.learning.cohort import CohortRow
from glandmap.models import Model
from glandmap.models.head import Head, probabilities_of
from glandmap.parallel import map_threads
from glandmap.pipeline import Mapper

# A false alarm costs more than a miss, since most of a prostate is benign.
BENIGN_COST = 1.5


@dataclass(frozen=True)
class ScoredImage:
    """The cells of one labelled image, as `glandmap map` scores them."""

    row: CohortRow
    logits: NDArray[np.float64]
    weight: NDArray[np.float64]

    @property
    def label(self) -> Label:
        return self.row.label

    @property
    def source(self) -> str:
        return self.row.groups["source"]

    @property
    def means(self) -> NDArray[np.float64]:
        """The mean probability of cancer, then of each pattern."""
        return probabilities_of(self.logits) @ self.weight


def score_images(model: Model, rows: Sequence[CohortRow]) -> list[ScoredImage]:
    mapper = Mapper(model, device="cpu")

    def score(row: CohortRow) -> ScoredImage:
        found = mapper.map(row.path, mpp=row.mpp, workers=1).probabilities
        cells = found.tissue > 0
        cancer, weight = found.cancer[cells].astype(float), found.tissue[cells].astype(float)
        logits = np.column_stack(
            [special.logit(cancer.clip(max=1 - 1e-7)), *np.log(found.patterns[:, cells] / cancer)]
        )
        return ScoredImage(row, logits, weight / weight.sum())

    return list(map_threads(score, rows))


@dataclass(frozen=True)
class Calibration:
    """Platt scaling of a cell's logit of cancer, and a temperature for its patterns.

    Patterns get no shift: fitted, it copies the mix of grades in the largest source and loses pattern 5.
    """

    slope: float
    shift: float
    pattern_slope: float

    @classmethod
    def fit(cls, images: Sequence[ScoredImage]) -> Self:
        """Minimise the log loss of the images' means. Each source has the same say in detection."""
        is_cancer = np.array([image.label.is_cancer for image in images])
        strata = [f"{image.source} {image.label.is_cancer}" for image in images]
        _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        say = np.where(is_cancer, 1, BENIGN_COST) / sizes[stratum]
        patterns = np.array([[pattern in image.label.patterns for image in images] for pattern in PATTERNS])
        logits, weight = (
            np.concatenate([getattr(image, name) for image in images]) for name in ("logits", "weight")
        )
        starts = np.cumsum([0, *(len(image.weight) for image in images[:-1])])

        def loss(parameters: NDArray[np.float64]) -> float:
            cells = probabilities_of(cls(*parameters).scale(logits))
            means = np.add.reduceat(cells * weight, starts, axis=1)
            detection = say @ np.log(np.where(is_cancer, means[0], 1 - means[0]) + 1e-6)
            return -float(detection + np.log(means[1:] / means[0])[patterns].mean())

        return cls(*optimize.minimize(loss, [0.5, 0, 1], method="L-BFGS-B").x.round(3).tolist())

    def scale(self, logits: NDArray[np.float64]) -> NDArray[np.float64]:
        return logits * self._slopes + [self.shift, 0, 0, 0]

    def apply(self, image: ScoredImage) -> ScoredImage:
        return replace(image, logits=self.scale(image.logits))

    def fold_into(self, model: Model) -> Model:
        head = Head.of(model)
        head = replace(head, weight=head.weight * self._slopes, bias=self.scale(head.bias))
        return replace(model, arrays={**model.arrays, **head.arrays()})

    @property
    def _slopes(self) -> list[float]:
        return [self.slope, *[self.pattern_slope] * len(PATTERNS)]
