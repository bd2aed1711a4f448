"""Finding the tissue on a whole slide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import UM2_PER_MM2, PixelFrame, RegionUm
from glandmap.labels import Cover
from glandmap.parallel import map_threads
from glandmap.slides.cover import classify_cover
from glandmap.slides.pixels import Pixels, Rgb
from glandmap.slides.slide import Slide


@dataclass(frozen=True)
class Tissue:
    frame: PixelFrame
    mpp: float
    cover: NDArray[np.uint8]
    overview: Rgb
    glass_rgb: tuple[int, int, int]

    def area_mm2(self, cover: Cover = Cover.TISSUE) -> float:
        return int(np.count_nonzero(self.cover == cover.value)) * self.mpp**2 / UM2_PER_MM2

    def fraction(self, cell_um: float, cover: Cover = Cover.TISSUE) -> NDArray[np.float32]:
        sums = cv2.integral((self.cover == cover.value).view(np.uint8))
        for axis, cells in enumerate(self.frame.grid_shape(cell_um)):
            edges = np.minimum(np.arange(cells + 1) * cell_um / self.mpp, self.cover.shape[axis])
            before = np.minimum(edges.astype(int), self.cover.shape[axis] - 1)
            share = np.expand_dims(edges - before, 1 - axis)
            sums = np.diff(
                sums.take(before, axis) * (1 - share) + sums.take(before + 1, axis) * share, axis=axis
            )
        return (sums * (self.mpp / cell_um) ** 2).clip(0, 1).astype(np.float32)


def find_tissue(slide: Slide, *, workers: int | None = None) -> Tissue:
    bounds = slide.frame.bounds
    mpp = 2.0 ** max(1, math.ceil(math.log2(max(slide.mpp, max(bounds.width, bounds.height) / 4000))))
    rows, columns = slide.frame.grid_shape(mpp)

    def read(top: int) -> Pixels:
        return slide.read(RegionUm(0, top * mpp, columns * mpp, min(240, rows - top) * mpp), mpp)

    overview = np.vstack([band.rgb for band in map_threads(read, range(0, rows, 240), workers)])
    return Tissue(slide.frame, mpp, classify_cover(overview, mpp), overview, (242, 242, 242))
