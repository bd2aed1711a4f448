"""Finding tissue that was scanned out of focus."""

import cv2
import numpy as np

from glandmap.slides.colour import Plane
from glandmap.slides.pixels import Mask, Rgb

# One pixel in each 4 × 4 is examined, which is plenty for a mean and sixteen times quicker.
_STEP_PX = 4
# In focus, fine detail is 0.3 to 0.7 of coarse detail. Under a Gaussian blur of 2 µm it is 0.15, plus noise,
# and from there on the bundled models lose cancer.
_BLURRED_DETAIL_RATIO = 0.15
_NOISE_LEVELS = 1.5
_BRIGHTEST_TISSUE = 225


def find_blur(rgb: Rgb, cell_px: int) -> Mask:
    """Return which square cells of a picture at about 2 µm/px are clearly out of focus.

    Cells start at the top left, and the last ones may be cut. They are best 16 to 64 pixels wide. Dim glass
    has no detail either, so use the answer only where there is tissue.
    """
    shape = -(-rgb.shape[0] // cell_px), -(-rgb.shape[1] // cell_px)
    rows, columns = rgb.shape[0] // _STEP_PX, rgb.shape[1] // _STEP_PX
    if min(rows, columns) < 3:
        return np.zeros(shape, bool)

    def samples(down: int, across: int) -> Plane:
        return np.ascontiguousarray(rgb[2 + down :: _STEP_PX, 2 + across :: _STEP_PX, 1][:rows, :columns])

    centre = samples(0, 0)
    fine = _curvature(centre, samples(-1, 0), samples(1, 0), samples(0, -1), samples(0, 1))
    around = cv2.copyMakeBorder(centre, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    coarse = _curvature(centre, around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:])
    fine, coarse, level = (_cell_means(plane, shape, cell_px) for plane in (fine, coarse, centre))
    # Focus is lost over whole fields, while JPEG and secretion smooth lone cells. So neighbours have a say.
    spare_detail = cv2.blur(fine - _BLURRED_DETAIL_RATIO * coarse, (3, 3))
    blurred = (spare_detail < _NOISE_LEVELS) & (coarse > 0) & (level < _BRIGHTEST_TISSUE)
    return cv2.medianBlur(blurred.view(np.uint8), 3) > 0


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
