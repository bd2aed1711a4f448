"""From a map of stroma probability to separate glands with their lumina. Discs are given by radius."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from glandmap.glands import morphology
from glandmap.glands.vocabulary import Image, Mask, Part

CORE_CLOSING_PX = 40
MAX_FILLED_HOLE_PX = 2000
GLAND_OPENING_PX = 20
MIN_GLAND_PX = 5000
PEAK_HEIGHT_PX = 10
CUT_RADIUS_PX = 15
FUSED_STROMA_PROBABILITY = 0.2
FUSED_LENGTH_PX = 140
STROMA_CLOSING_PX = 10
MIN_LUMEN_PX = 1500
EPITHELIUM_PX = 20
# Opened glands have no detail under 40 px and cuts are 30 px wide, so a coarse watershed places them well.
WATERSHED_STRIDE_PX = 3

Box = tuple[slice, slice]


@dataclass(frozen=True, eq=False)
class GlandMap:
    """`parts` holds a `Part` for each pixel. `glands` numbers the glands, with their lumina, from 1."""

    parts: NDArray[np.uint8]
    glands: NDArray[np.int32]

    @cached_property
    def areas_px(self) -> NDArray[np.int64]:
        return morphology.areas_px(self.glands)

    @cached_property
    def boxes(self) -> dict[int, Box]:
        return {number: box for number, box in enumerate(ndimage.find_objects(self.glands), 1) if box}


def separate_glands(stroma_probability: Image, tissue: Mask) -> GlandMap:
    """Clean the classifier's map, and cut touching glands apart unless they are fused."""
    core = core_mask(tissue)
    # Lumen counts as gland, so it lends no support to a cut.
    probability = np.where(tissue, stroma_probability, np.float32(0))
    gland = morphology.holes_filled(core & (probability < 0.5), MAX_FILLED_HOLE_PX)
    gland = morphology.without_pieces_under(morphology.opened(gland, GLAND_OPENING_PX), MIN_GLAND_PX)
    gland &= ~_cuts(gland, probability)
    # Closing the stroma is opening the glands.
    gland = morphology.without_pieces_under(morphology.opened(gland, STROMA_CLOSING_PX), MIN_GLAND_PX)
    return with_lumina(morphology.pieces(gland), ~tissue, core)


def core_mask(tissue: Mask) -> Mask:
    """Return the tissue with the spaces that it encloses."""
    return morphology.holes_filled(morphology.closed(tissue, CORE_CLOSING_PX))


def with_lumina(glands: NDArray[np.int32], empty: Mask, core: Mask) -> GlandMap:
    """Mark as lumen the large empty spaces inside each gland's rim of epithelium."""
    gland = glands > 0
    lumen = morphology.without_pieces_under(morphology.eroded(gland, EPITHELIUM_PX) & empty, MIN_LUMEN_PX)
    parts = core.astype(np.uint8) * np.uint8(Part.STROMA)
    np.copyto(parts, np.uint8(Part.GLAND), where=gland)
    np.copyto(parts, np.uint8(Part.LUMEN), where=lumen)
    return GlandMap(parts, glands)


def _cuts(gland: Mask, probability: Image) -> Mask:
    """Return the bands that divide glands: the watershed's, except long ones with no stroma in them."""
    lines = _dividing_lines(gland)
    bands = morphology.pieces(morphology.dilated(lines, CUT_RADIUS_PX) & gland)
    boxes = ndimage.find_objects(bands)
    keep = np.zeros(len(boxes) + 1, bool)
    for number, box in enumerate(boxes, 1):
        band = bands[box] == number
        length_px = np.count_nonzero(band) / (2 * CUT_RADIUS_PX + 1)
        keep[number] = (
            length_px <= FUSED_LENGTH_PX or probability[box][band].mean() >= FUSED_STROMA_PROBABILITY
        )
    return morphology.chosen(bands, keep)


def _dividing_lines(gland: Mask) -> Mask:
    """Return the watershed lines of the distance to the nearest pixel outside a gland."""
    if gland.all():
        return ~gland
    stride = WATERSHED_STRIDE_PX
    distance = cv2.distanceTransform(gland.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    distance = np.pad(distance[stride // 2 :: stride, stride // 2 :: stride], (0, 1), "edge")
    glands = morphology.pieces(distance > 0)
    basins = np.zeros_like(glands)
    for number, box in enumerate(ndimage.find_objects(glands), 1):
        basins[box] += _basins(np.where(glands[box] == number, distance[box], 0))
    lines = np.zeros(np.multiply(basins.shape, stride), bool)
    for labels, drawn in ((basins, lines), (basins.T, lines.T)):
        divided = (labels[:-1] != labels[1:]) & (labels[:-1] > 0) & (labels[1:] > 0)
        drawn[stride::stride] |= divided.repeat(stride, axis=1)
    return lines[: gland.shape[0], : gland.shape[1]]


def _basins(distance: Image) -> NDArray[np.int32]:
    levelled = reconstruction(distance - PEAK_HEIGHT_PX, distance)
    peaks, count = ndimage.label(local_maxima(levelled), np.ones((3, 3)))
    return watershed(-distance, peaks, mask=distance > 0) if count > 1 else np.zeros_like(peaks)
