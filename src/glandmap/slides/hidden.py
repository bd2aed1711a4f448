"""Working out how much of the ink on a slide lies over tissue."""

from functools import reduce

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Cover
from glandmap.slides.colour import Plane, above, cell_side_px, closed, enlarged, painted, shrunk, square
from glandmap.slides.pixels import Mask, Rgb

_WIDEST_MARGIN_INK_UM = 250
_NARROWEST_TEXTURE_UM = 160
_NOISE_PER_LEVEL = 0.005
_WIDEST_NOTCH_UM = 600
_LARGEST_SPECK_UM2 = 40_000


def hidden_tissue(cover: NDArray[np.uint8], rgb: Rgb, mpp: float) -> Mask:
    """Return the ink that hides tissue: not that on bare glass, nor the thin ink along a margin."""
    cell_px = min(cell_side_px(cover.shape, mpp), *cover.shape)
    cell_um = cell_px * mpp
    ink = _cells_of(cover, Cover.INK, cell_px, 0.5)
    if not cv2.countNonZero(ink):
        return np.zeros(cover.shape, bool)
    tissue = _cells_of(cover, Cover.TISSUE, cell_px, 0.5)
    margin = square(_WIDEST_MARGIN_INK_UM, cell_um, smallest_px=3)
    hidden: Plane = ink & closed(tissue, margin)
    wide = ink & cv2.dilate(cv2.morphologyEx(ink, cv2.MORPH_OPEN, margin), margin)
    if cv2.countNonZero(wide):
        # The edge of the tissue is continued under the ink.
        seen = _without_specks(tissue, cell_um), _cells_of(cover, Cover.GLASS, cell_px, 0.5)
        to_tissue, to_glass = (cv2.distanceTransform(~mask, cv2.DIST_L2, 3) for mask in seen)
        shown = cv2.morphologyEx(
            wide & _textured(rgb, cell_px),
            cv2.MORPH_OPEN,
            square(_NARROWEST_TEXTURE_UM, cell_um, smallest_px=5),
        )
        under = cv2.compare(to_tissue, to_glass, cv2.CMP_LT) | shown
        hidden |= wide & closed(wide & under, square(_WIDEST_NOTCH_UM, cell_um))
    # Cells that are only partly inked go with their neighbours.
    hidden = cv2.dilate(_without_specks(hidden, cell_um), np.ones((3, 3), np.uint8)) & (hidden | ~ink)
    return (enlarged(hidden, cell_px, cover.shape) > 0) & (cover == Cover.INK.value)


def _without_specks(mask: Plane, cell_um: float) -> Plane:
    _, pieces, stats, _ = cv2.connectedComponentsWithStats(mask)
    return mask & painted(pieces, stats[:, cv2.CC_STAT_AREA] * cell_um**2 >= _LARGEST_SPECK_UM2)


def _cells_of(cover: NDArray[np.uint8], kind: Cover, cell_px: int, least_share: float) -> Plane:
    return above(shrunk(cv2.inRange(cover, kind.value, kind.value), cell_px), 255 * least_share)


def _textured(rgb: Rgb, cell_px: int) -> Plane:
    """Tissue has peaks in every channel. A mark's edge has none, and its streaks spare its own colour."""
    peaks = shrunk(cv2.morphologyEx(rgb, cv2.MORPH_TOPHAT, np.ones((1, 5), np.uint8)), cell_px)
    beyond_noise = cv2.addWeighted(peaks, 1, shrunk(rgb, cell_px), -_NOISE_PER_LEVEL, 0)
    return above(cv2.medianBlur(reduce(cv2.min, cv2.split(beyond_noise)), 3), 1)
