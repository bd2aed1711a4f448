"""The probability map, which is the same for every kind of model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import UM2_PER_MM2
from glandmap.labels import Cover
from glandmap.models.scorer import Scores
from glandmap.slides import Tissue

CELL_UM = 32.0


@dataclass(frozen=True, eq=False)
class ProbabilityMap:
    """Square cells of `cell_um`, starting at the slide's corner.

    `cancer`, and `patterns` (3, 4, 5 along the first axis, adding up to `cancer`), are NaN in cells without
    scored tissue. `tissue` is the share of each cell that is scored tissue, and `cover` a `Cover` a cell.
    Only ink that hides tissue is `Cover.INK` here.
    """

    cancer: NDArray[np.float32]
    patterns: NDArray[np.float32] | None
    tissue: NDArray[np.float32]
    cover: NDArray[np.uint8]
    cell_um: float = CELL_UM

    @classmethod
    def from_scores(cls, scores: Scores, tissue: Tissue) -> "ProbabilityMap":
        share = tissue.fraction(CELL_UM)

        def on_grid(values: NDArray[Any], cell_um: float) -> NDArray[Any]:
            return _nearest(values, cell_um, share.shape)

        cover = on_grid(tissue.cover, tissue.mpp).copy()
        if (is_ink := cover == Cover.INK).any():
            cover[is_ink & ~on_grid(tissue.hidden, tissue.mpp)] = Cover.GLASS
        if scores.flags is not None:
            flags = on_grid(scores.flags, scores.cell_um)
            np.copyto(cover, flags, where=(flags > 0) & (share > 0))
        cancer = on_grid(scores.cancer, scores.cell_um)
        share[(cover == Cover.UNREADABLE) | np.isnan(cancer)] = 0
        unscored = np.where(share > 0, np.float32(0), np.float32("nan"))
        patterns = None if scores.patterns is None else on_grid(scores.patterns, scores.cell_um) + unscored
        return cls(cancer + unscored, patterns, share, cover)

    @property
    def cell_mm2(self) -> float:
        return self.cell_um**2 / UM2_PER_MM2

    @property
    def tissue_mm2(self) -> float:
        return float(self.tissue.sum(dtype=np.float64)) * self.cell_mm2

    @property
    def assessed(self) -> NDArray[np.float32]:
        """The share of each cell that is tissue in which a lesion can be found."""
        return np.where(self.cover == Cover.BLURRED, np.float32(0), self.tissue)

    @property
    def specimen(self) -> NDArray[np.float32]:
        """The share of each cell that is tissue, in view or under ink."""
        return np.where(self.cover == Cover.INK, np.float32(1), self.tissue)

    def area_mm2(self, cover: Cover) -> float:
        cells = self.cover == cover
        is_tissue = cover in (Cover.TISSUE, Cover.BLURRED, Cover.UNFAMILIAR)
        return float(self.tissue[cells].sum() if is_tissue else np.count_nonzero(cells)) * self.cell_mm2

    def mean(self, probability: NDArray[np.float32]) -> float | None:
        """Return the mean over the tissue, or None if there is none."""
        scored = self.tissue > 0
        if not scored.any():
            return None
        return float(np.average(probability[scored], weights=self.tissue[scored].astype(np.float64)))


def _nearest(values: NDArray[Any], cell_um: float, shape: tuple[int, ...]) -> NDArray[Any]:
    if cell_um == CELL_UM and values.shape[-2:] == shape:
        return values
    for axis, count in zip((-2, -1), shape, strict=True):
        index = ((np.arange(count) + 0.5) * CELL_UM / cell_um).astype(np.intp)
        values = values.take(index, axis, mode="clip")
    return values
