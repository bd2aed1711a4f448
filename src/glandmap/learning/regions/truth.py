"""What the outlines say about each region of one image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.annotations import rasterise
from glandmap.geometry import UM2_PER_MM2
from glandmap.labels import Label
from glandmap.learning.cohort import CohortRow, Unmarked
from glandmap.models.probability_map import CELL_UM
from glandmap.models.regions import sound_regions
from glandmap.slides import Tissue

LABELS = tuple(Label)
IS_CANCER = np.array([label.is_cancer for label in LABELS])
UNKNOWN = -1
# `label` is an index into LABELS. `size` is the share of a whole region that lies on the image.
TRUTH = np.dtype(
    [
        ("image", "i4"),
        ("row", "i4"),
        ("column", "i4"),
        ("label", "i1"),
        ("size", "f4"),
        ("tissue_mm2", "f4"),
        ("cancer_mm2", "f4"),
    ]
)

# Rounding must not decide a region that is exactly half cancer.
_HALF = 0.5 - 1e-5


class Marked:
    """An image's outlines on the cells of a probability map. `tissue` and `cancer` are shares of a cell."""

    def __init__(self, row: CohortRow, tissue: Tissue, region_um: float) -> None:
        if annotations := row.read_annotations():
            annotations.check_on_tissue(tissue.frame, tissue)
        self._row, self._region_um, self._frame = row, region_um, tissue.frame
        self._sound = sound_regions(tissue.fraction(region_um))
        self.tissue = tissue.fraction(CELL_UM)
        self._shares = {
            label: np.minimum(rasterise(outline, self.tissue.shape, CELL_UM), self.tissue)
            for label, outline in row.outlines_um(tissue.frame).items()
        }
        self.cancer = self._covered([label for label in self._shares if label.is_cancer])
        centres = ((np.arange(count) + 0.5) * CELL_UM // region_um for count in self.tissue.shape)
        places = np.ix_(*(centre.astype(np.intp) for centre in centres))
        self._region_of_cell = np.ravel_multi_index(places, self._sound.shape, mode="clip").ravel()

    def area_mm2(self, shares: NDArray[Any]) -> NDArray[np.float64]:
        """Sum shares of cells over each sound region, in reading order."""
        sums = np.bincount(self._region_of_cell, shares.ravel(), self._sound.size)
        return sums[self._sound.ravel()] * CELL_UM**2 / UM2_PER_MM2

    def truth(self) -> NDArray[Any]:
        """Return a `TRUTH` record for each sound region."""
        records = np.zeros(np.count_nonzero(self._sound), TRUTH)
        records["row"], records["column"] = np.nonzero(self._sound)
        down = (self._frame.bounds.height / self._region_um - records["row"]).clip(max=1)
        across = (self._frame.bounds.width / self._region_um - records["column"]).clip(max=1)
        records["size"] = down * across
        records["tissue_mm2"], records["cancer_mm2"] = self.area_mm2(self.tissue), self.area_mm2(self.cancer)
        records["label"] = self._labels(records["tissue_mm2"], records["cancer_mm2"])
        return records

    def _labels(self, tissue_mm2: NDArray[np.float32], cancer_mm2: NDArray[np.float32]) -> NDArray[np.intp]:
        """A region is cancer if half its tissue is. Its type is the largest one of its class."""
        areas = np.zeros((len(tissue_mm2), len(LABELS)))
        for label, shares in self._shares.items():
            areas[:, LABELS.index(label)] = self.area_mm2(shares)
        # Extension outside the gland is drawn over a grade, and would otherwise lose every tie with it.
        areas[:, LABELS.index(Label.EPE)] *= 1.001
        if self._row.unmarked is Unmarked.BENIGN:
            areas[:, LABELS.index(Label.BENIGN)] += self.area_mm2(
                self.tissue - self._covered(list(self._shares))
            )
        is_cancer = cancer_mm2 >= _HALF * tissue_mm2
        is_benign = areas[:, ~IS_CANCER].sum(1) >= _HALF * tissue_mm2
        commonest = np.where(is_cancer[:, None] == IS_CANCER, areas, -1).argmax(1)
        return np.where((is_cancer | is_benign) & (tissue_mm2 > 0), commonest, UNKNOWN)

    def _covered(self, labels: list[Label]) -> NDArray[np.float32]:
        return np.minimum(sum(self._shares[label] for label in labels), self.tissue)
