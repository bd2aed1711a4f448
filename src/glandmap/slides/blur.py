"""Finding tissue that was scanned out of focus."""

import math
import threading

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.parallel import map_threads
from glandmap.slides.blocks import trimmed_blocks
from glandmap.slides.colour import Plane
from glandmap.slides.glass import balancing_gains
from glandmap.slides.pixels import Mask, Pixels, Rgb
from glandmap.slides.slide import LEVEL_TOLERANCE, Slide
from glandmap.slides.tissue import Tissue

_FOCUS_MPP = 2.0
_BLOCK_CELLS = 64
# One pixel in each 4 × 4 is examined, which is plenty for a mean and sixteen times quicker.
_STEP_PX = 4
# In focus, fine detail is 0.3 to 0.7 of coarse detail. Under a Gaussian blur of 2 µm it is 0.15, plus noise,
# and from there on the bundled models lose cancer.
_BLURRED_DETAIL_RATIO = 0.15
_NOISE_LEVELS = 1.5
_BRIGHTEST_TISSUE = 225
_BLANK_LEVELS, _PALER_RATIO = 4, 1.15


class FocusCheck(Slide):
    """A slide that measures the focus of what is read from it at 2 µm/px, so that nothing is decoded twice.

    Give it to a scorer in place of the slide, then ask for `blurred_cells`. It needs no closing of its own.
    """

    def __init__(self, slide: Slide, tissue: Tissue, cell_um: float) -> None:
        vars(self).update(vars(slide))
        self._slide, self._tissue, self._cell_um = slide, tissue, cell_um
        # Enlarged pixels would look blurred.
        self._focus_mpp = max(_FOCUS_MPP, 2.0 ** math.ceil(math.log2(slide.mpp / LEVEL_TOLERANCE)))
        self._cell_px = int(cell_um / self._focus_mpp)
        self._gain = float(balancing_gains(tissue.glass_rgb)[1])
        shape = slide.frame.grid_shape(cell_um)
        self._measures = np.full((3, *shape), np.nan, np.float32)
        self._lock = threading.Lock()

    def read(self, region: RegionUm, mpp: float) -> Pixels:
        pixels = self._slide.read(region, mpp)
        if mpp == self._focus_mpp and self._cell_px >= _STEP_PX:
            self._measure(pixels.rgb, region)
        return pixels

    def blurred_cells(self, wanted: Mask, *, workers: int | None = None) -> Mask:
        """Return which of the `wanted` cells are clearly out of focus, reading those not yet seen."""
        if self._cell_px < _STEP_PX:
            return np.zeros_like(wanted)
        spare, coarse, level = self._measures
        regions = self._around(wanted & np.isnan(spare))
        for _ in map_threads(lambda region: self.read(region, self._focus_mpp), regions, workers):
            pass
        measured = wanted & ~np.isnan(spare)
        # Focus is lost over whole fields, but JPEG and secretion smooth lone cells. So neighbours count.
        shortfall = cv2.blur(np.where(measured, _NOISE_LEVELS - spare, np.float32(0)), (3, 3))
        blurred = measured & (shortfall > 0) & (coarse > 0) & (level < _BRIGHTEST_TISSUE)
        if blurred.any() and (sharp := measured & (shortfall < 0)).any():
            # Blur keeps the mean colour. What is blank and paler than tissue is secretion or glass.
            blurred &= (coarse > _BLANK_LEVELS) | (level < _PALER_RATIO * np.median(level[sharp]))
        return (cv2.medianBlur(blurred.view(np.uint8), 3) > 0) & wanted

    def _around(self, cells: Mask) -> list[RegionUm]:
        """Return regions of bounded size that hold all these cells."""
        boxes = (
            (x.start, y.start, x.stop - x.start, y.stop - y.start)
            for y, x in trimmed_blocks(cells, _BLOCK_CELLS)
        )
        return [RegionUm(*(count * self._cell_um for count in box)) for box in boxes]

    def _measure(self, rgb: Rgb, region: RegionUm) -> None:
        starts_px = [round(start / self._focus_mpp) for start in (region.top, region.left)]
        sides_px = self.frame.bounds.shape_at(self._focus_mpp)
        whole = rgb[*map(self._whole_cells, starts_px, rgb.shape, sides_px)]
        if min(whole.shape[:2]) < 3 * _STEP_PX:
            return
        fine, coarse, level = (self._gain * means for means in _detail(whole, self._cell_px))
        top, left = (math.ceil(max(start, 0) / self._cell_px) for start in starts_px)
        cells = self._measures[:, top : top + fine.shape[0], left : left + fine.shape[1]]
        # Where reads overlap, the larger value stands, so the order of the threads does not matter.
        with self._lock:
            np.fmax(cells, [fine - _BLURRED_DETAIL_RATIO * coarse, coarse, level], out=cells)

    def _whole_cells(self, start_px: int, count_px: int, side_px: int) -> slice:
        """Return the part of a read that fills its cells, of which the slide's edge may cut the last."""
        first = math.ceil(max(start_px, 0) / self._cell_px) * self._cell_px
        stop = start_px + count_px
        stop = side_px if stop >= side_px else stop - stop % self._cell_px
        return slice(first - start_px, max(first, stop) - start_px)


def _detail(rgb: Rgb, cell_px: int) -> list[NDArray[np.float64]]:
    """Return the fine detail, the coarse detail and the level of green in each cell."""
    shape = -(-rgb.shape[0] // cell_px), -(-rgb.shape[1] // cell_px)
    rows, columns = rgb.shape[0] // _STEP_PX, rgb.shape[1] // _STEP_PX

    def samples(down: int, across: int) -> Plane:
        return np.ascontiguousarray(rgb[2 + down :: _STEP_PX, 2 + across :: _STEP_PX, 1][:rows, :columns])

    centre = samples(0, 0)
    fine = _curvature(centre, samples(-1, 0), samples(1, 0), samples(0, -1), samples(0, 1))
    around = cv2.copyMakeBorder(centre, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    coarse = _curvature(centre, around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:])
    return [_cell_means(plane, shape, cell_px) for plane in (fine, coarse, centre)]


def _curvature(centre: Plane, above: Plane, below: Plane, left: Plane, right: Plane) -> Plane:
    twice = cv2.add(centre, centre, dtype=cv2.CV_16S)
    down, across = cv2.add(above, below, dtype=cv2.CV_16S), cv2.add(left, right, dtype=cv2.CV_16S)
    return cv2.convertScaleAbs(cv2.absdiff(down, twice) + cv2.absdiff(across, twice))


def _cell_means(samples: Plane, shape: tuple[int, int], cell_px: int) -> Plane:
    """Return the mean of the samples in each cell. A cell too small to hold one borrows the nearest."""
    (top, bottom), (left, right) = (
        _sample_ranges(cells, cell_px, count) for cells, count in zip(shape, samples.shape, strict=True)
    )
    sums = cv2.integral(samples, sdepth=cv2.CV_64F)
    bands = sums[bottom] - sums[top]
    return (bands[:, right] - bands[:, left]) / np.outer(bottom - top, right - left)


def _sample_ranges(cells: int, cell_px: int, count: int) -> tuple[Plane, Plane]:
    edges = np.arange(cells + 1) * cell_px // _STEP_PX
    starts = np.minimum(edges[:-1], count - 1)
    return starts, np.clip(edges[1:], starts + 1, count)
