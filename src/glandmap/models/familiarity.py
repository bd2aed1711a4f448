"""Noticing tissue that is unlike all that a dense model was trained on.

One cell's features vary too widely to tell. Their mean over a square does not, so a texture shows in it.
"""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.models.file import Model
from glandmap.models.head import Floats, Head, whitening_of
from glandmap.models.settings import DenseSettings
from glandmap.models.trunk import Block

# As wide as a training crop. It divides the side of a block, so that no square lies in two.
SQUARE_CELLS = 8
_LEAST_TISSUE_CELLS = SQUARE_CELLS**2 / 2
# The limit is the distance within which this share of the changed training crops lie.
_FAMILIAR_SHARE = 0.985
# The directions in which prostate tissue varies least are the telling ones, so this is slight.
_SHRINKAGE = 1e-4


@dataclass(frozen=True, eq=False)
class Familiarity:
    """A normal distribution of squares' mean features, and the distance up to which they are usual."""

    mean: Floats
    whitening: Floats
    limit: float

    @classmethod
    def fit(cls, features: Floats, share: Floats) -> Self:
        """Learn from crops: `features` is (crops, cells, channels), and `share` each cell's tissue."""
        tissue_cells = share.sum(1)
        full = tissue_cells >= min(_LEAST_TISSUE_CELLS, np.median(tissue_cells[tissue_cells > 0]))
        means = np.einsum("sc,scf->sf", share[full], features[full]) / tissue_cells[full, np.newaxis]
        mean, whitening = means.mean(0), whitening_of(np.cov(means.T, ddof=0), _SHRINKAGE)
        # Each crop is judged as if left out (Sherman-Morrison), or few crops would set too tight a limit.
        distance = _distance(means - mean, whitening)
        left_out = distance / (1 - distance * len(mean) / (len(means) - 1)).clip(1e-6)
        return cls(mean, whitening, float(np.quantile(left_out, _FAMILIAR_SHARE)))

    @classmethod
    def of(cls, model: Model) -> Self:
        limit = DenseSettings.of(model).unfamiliar_distance
        if "familiar.mean" in model.arrays:
            return cls(model.arrays["familiar.mean"], model.arrays["familiar.whitening"], limit)
        # Without statistics of squares, those of single cells serve, less keenly.
        head = Head.of(model)
        return cls(head.class_mean.mean(0), head.whitening, limit)

    def arrays(self) -> dict[str, Floats]:
        return {"familiar.mean": self.mean, "familiar.whitening": self.whitening}

    def excess(self, features: Floats, share: Floats, block: Block) -> Floats:
        """Return how far past the limit the block's `squares` lie, from -1 to 1. Without tissue it is 0."""
        padding = [(part.start % SQUARE_CELLS, -part.stop % SQUARE_CELLS) for part in block]
        share = np.pad(share, padding)
        split = len(share) // SQUARE_CELLS, SQUARE_CELLS, -1, SQUARE_CELLS
        features = np.pad(features, [*padding, (0, 0)]).reshape(*split, len(self.mean))
        tissue_cells = share.reshape(split).sum((1, 3))
        sums = np.einsum("rics,ricsf->rcf", share.reshape(split), features)
        distance = _distance(sums / tissue_cells.clip(1)[..., np.newaxis] - self.mean, self.whitening)
        return (distance / self.limit - 1).clip(max=1) * (tissue_cells >= _LEAST_TISSUE_CELLS)


def squares(block: Block) -> Block:
    """Return the rows and columns of the squares that these cells touch."""
    rows, columns = (slice(part.start // SQUARE_CELLS, -(-part.stop // SQUARE_CELLS)) for part in block)
    return rows, columns


def unfamiliar_cells(excess: Floats, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the cells whose square is past the limit, together with its neighbours."""
    far = (excess >= 0) & (cv2.blur(excess, (3, 3)) > 1e-6)
    return far.repeat(SQUARE_CELLS, 0).repeat(SQUARE_CELLS, 1)[: shape[0], : shape[1]]


def _distance(offsets: Floats, whitening: Floats) -> Floats:
    """Return the squared Mahalanobis distance, divided by the number of channels."""
    # A product for each square is too small for BLAS to start threads, which would fight the caller's.
    return np.square(offsets[..., np.newaxis, :] @ whitening).mean((-2, -1))
