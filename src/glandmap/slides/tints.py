"""Measures of colour in which a pen mark stands out from the tissue and the glass around it."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import UM2_PER_MM2
from glandmap.slides.colour import DENSITY_UNIT, Density, shrunk

# These are optical densities. Tissue varies far more in eosin than in tints that H&E cannot mix.
FAINTEST_MARK = 0.14
FLAT_CONTRAST = 0.015
_EOSIN_STEP, _COOL_STEP, _WARM_STEP = 0.14, 0.04, 0.06

# In H&E, blue is about this much of red and of green.
_USUAL_MIX = np.array([0.1, 0.42], np.float32)
_GREEN_PER_RED_OF_HAEMATOXYLIN = 1.1
_LARGEST_COVERED_MM2 = 5
_FITTED_ROWS = 64

Floats = NDArray[np.float32]


class Cells:
    """The densities and the fine contrast of square cells."""

    def __init__(self, density: Density, cell_px: int, mpp: float) -> None:
        self._density, self._cell_px, self.um = density, cell_px, cell_px * mpp
        self.mean = Density(*(shrunk(plane, cell_px) / np.float32(DENSITY_UNIT) for plane in density))
        # Peaks, since a gradient would count a mark's own soft edge.
        peaks = cv2.morphologyEx(density.green, cv2.MORPH_TOPHAT, np.ones((1, max(5, cell_px | 1)), np.uint8))
        self.contrast = cv2.medianBlur(shrunk(cv2.add(peaks, peaks), cell_px), 3) / np.float32(DENSITY_UNIT)
        self.flat = self.contrast < FLAT_CONTRAST
        self.textured_mm2 = np.count_nonzero(~self.flat) * self.um**2 / UM2_PER_MM2

    @cached_property
    def floors(self) -> Density:
        """The least density in each cell."""
        side, (rows, columns) = self._cell_px, self.contrast.shape
        least = (cv2.erode(plane, np.ones((side, side), np.uint8), anchor=(0, 0)) for plane in self._density)
        return Density(
            *(plane[::side, ::side][:rows, :columns] / np.float32(DENSITY_UNIT) for plane in least)
        )


def tints(cells: Cells, warm: bool) -> Iterator[tuple[Floats, float]]:
    """Yield measures in which tissue is nearly level and some pen is not, each with its smallest step."""
    red, green, blue = cells.mean
    eosin = green - _GREEN_PER_RED_OF_HAEMATOXYLIN * red
    yield eosin - _usual(eosin, cells.contrast), _EOSIN_STEP
    if cells.textured_mm2 < _LARGEST_COVERED_MM2:
        # A mark may cover so much of a small specimen that its own tint is the usual one.
        yield eosin, _EOSIN_STEP
    of_red, of_green = _own_mix(cells.mean)
    yield of_red * red + of_green * green - blue, _COOL_STEP
    if warm:
        warmth = blue - _USUAL_MIX[0] * red - _USUAL_MIX[1] * green
        yield warmth - np.minimum(_usual(warmth, cells.contrast), 0), _WARM_STEP
    yield np.maximum(red, green) * cells.flat, FAINTEST_MARK


def _own_mix(mean: Density) -> Floats:
    """Fit blue to red and green on the differences between neighbours. Reweighting drops marks' edges."""
    step = 1 + len(mean.red) // _FITTED_ROWS
    red, green, blue = (np.diff(plane[::step]).ravel() for plane in mean)
    known, mix = np.stack([red, green]), _USUAL_MIX
    for _ in range(3):
        weighted = known / (0.01 + np.abs(blue - mix @ known)) ** 2
        moments = weighted @ known.T
        doubt = (0.003 * moments.trace() + 1e-6) * np.eye(2)
        mix = np.linalg.solve(moments + doubt, weighted @ blue + doubt @ _USUAL_MIX).astype(np.float32)
    return mix


def _usual(tint: Floats, contrast: Floats) -> Floats:
    """Return what cells of the same contrast hold, since glass, stroma and glands differ in both."""
    kinds = (2 * np.log2(1 + contrast / FLAT_CONTRAST)).astype(np.uint8)
    some_tint, some_kinds = tint[::3, ::3], kinds[::3, ::3]
    usual = np.zeros(kinds.max() + 1, np.float32)
    for kind in np.unique(some_kinds):
        usual[kind] = np.quantile(some_tint[some_kinds == kind], 0.35)
    return usual[kinds]
