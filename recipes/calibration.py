"""Calibrating the networks of a dense model on images whose labels they have not been taught."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

from glandmap.labels import PATTERNS, Label
from glandmap.learning.cohort import CohortRow
from glandmap.models import Model, make_scorer
from glandmap.models.head import Head, probabilities_of
from glandmap.parallel import map_threads
from glandmap.slides import find_tissue, open_slide

Floats = NDArray[np.float64]

# A false alarm costs more than a miss, since most of a prostate is benign.
BENIGN_COST = 1.5


@dataclass(frozen=True)
class ScoredImage:
    """The cells of one image, as `glandmap map` scores them."""

    row: CohortRow
    logits: Floats
    weight: Floats

    @property
    def label(self) -> Label:
        return self.row.label

    @property
    def source(self) -> str:
        return self.row.groups["source"]

    @property
    def means(self) -> Floats:
        """The mean probability of cancer, then of each pattern."""
        return probabilities_of(self.logits) @ self.weight


def score_images(model: Model, rows: Sequence[CohortRow]) -> list[ScoredImage]:
    scorer = make_scorer(model, device="cpu")

    def score(row: CohortRow) -> ScoredImage:
        with open_slide(row.path, mpp=row.mpp) as slide:
            tissue = find_tissue(slide, workers=1)
            found = scorer.score(slide, tissue, workers=1)
        share = tissue.fraction(found.cell_um).astype(float)
        cancer, patterns = found.cancer[share > 0].astype(float), found.patterns[:, share > 0]
        logits = np.column_stack([special.logit(cancer.clip(max=1 - 1e-7)), *np.log(patterns / cancer)])
        return ScoredImage(row, logits, share[share > 0] / share.sum())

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
    def to_labels(cls, images: Sequence[ScoredImage]) -> Self:
        """Each source has the same say in detection."""
        is_cancer = np.array([image.label.is_cancer for image in images])
        strata = [f"{image.source} {image.label.is_cancer}" for image in images]
        _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
        patterns = [[pattern in image.label.patterns for image in images] for pattern in PATTERNS]
        return cls._fit(
            images, np.vstack([is_cancer, patterns]), np.where(is_cancer, 1, BENIGN_COST) / sizes[stratum]
        )

    @classmethod
    def to_teacher(cls, images: Sequence[ScoredImage], teacher: Sequence[ScoredImage]) -> Self:
        """Agree with a calibrated network on the same images, which need no labels."""
        return cls._fit(images, np.transpose([image.means for image in teacher]), np.ones(len(images)))

    @classmethod
    def _fit(cls, images: Sequence[ScoredImage], wanted: Floats, say: Floats) -> Self:
        """Minimise the log loss of the images' means against `wanted`, which is (4, images)."""
        logits, weight = (
            np.concatenate([getattr(image, name) for image in images]) for name in ("logits", "weight")
        )
        starts = np.cumsum([0, *(len(image.weight) for image in images[:-1])])

        def loss(parameters: Floats) -> float:
            means = np.add.reduceat(probabilities_of(cls(*parameters).scale(logits)) * weight, starts, axis=1)
            detection = wanted[0] * np.log(means[0] + 1e-6) + (1 - wanted[0]) * np.log(1 - means[0] + 1e-6)
            grading = np.average(np.log(means[1:] / means[0]), weights=wanted[1:])
            return -float(np.average(detection, weights=say) + grading)

        return cls(*optimize.minimize(loss, [0.5, 0, 1], method="L-BFGS-B").x.round(3).tolist())

    def scale(self, logits: Floats) -> Floats:
        return logits * self._slopes + [self.shift, 0, 0, 0]

    def apply(self, images: Sequence[ScoredImage]) -> list[ScoredImage]:
        return [replace(image, logits=self.scale(image.logits)) for image in images]

    def fold_into(self, model: Model, head_name: str) -> Model:
        head = Head.of(model, head_name)
        head = replace(head, weight=head.weight * self._slopes, bias=self.scale(head.bias))
        return replace(model, arrays={**model.arrays, **head.arrays(head_name)})

    @property
    def _slopes(self) -> list[float]:
        return [self.slope, *[self.pattern_slope] * len(PATTERNS)]
