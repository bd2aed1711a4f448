"""Telling tissue from bare glass by its phase."""

import cv2
import numpy as np

from glandmap.errors import UnusableError
from glandmap.glands.morphology import closed, holes_filled
from glandmap.glands.vocabulary import Image, Mask

TISSUE_RAD = 0.04
CLOSING_PX = 5
MIN_GAP_PX = 5000
# Glass is flat over a block as wide as a nucleus (7.4 µm), and tissue is not.
BLOCK_PX = 32
FLAT_SD_RAD = 0.025
MIN_FLAT_BLOCKS = 8


def background_phase(phase: Image) -> float:
    """Return the phase of glass: the median over the flattest blocks, in lumina or off the tissue."""
    rows, columns = (side // BLOCK_PX for side in phase.shape)
    whole_blocks = phase[: rows * BLOCK_PX, : columns * BLOCK_PX]
    # Averaging 4 × 4 px leaves the tissue's texture and removes most of the camera's noise.
    smooth = cv2.resize(whole_blocks, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    blocks = smooth.reshape(rows, BLOCK_PX // 4, columns, BLOCK_PX // 4)
    mean, spread = blocks.mean(axis=(1, 3)), blocks.std(axis=(1, 3))
    flat = spread < FLAT_SD_RAD
    if flat.sum() < MIN_FLAT_BLOCKS:
        raise UnusableError(
            "no background is in view: tissue is found by its phase above that of bare glass; "
            "include some glass or lumen, or state its phase with --background"
        )
    flattest = spread <= 2 * np.quantile(spread[flat], 0.1) + FLAT_SD_RAD / 5
    background = float(np.median(mean[flat & flattest]))
    if not flat.all() and np.median(mean[~flat]) < background + TISSUE_RAD / 2:
        raise UnusableError(
            "no background is in view, or the sign of the phase is reversed: the tissue is no higher than "
            "the flat parts; give the phase of glass with --background, or reverse the sign with --scale -1"
        )
    return background


def tissue_mask(phase: Image) -> Mask:
    """Return the tissue in a phase image whose background is 0."""
    tissue = holes_filled(closed(phase > TISSUE_RAD, CLOSING_PX), MIN_GAP_PX)
    if np.count_nonzero(tissue) < MIN_GAP_PX:
        raise UnusableError(f"no tissue is in view: next to nothing is {TISSUE_RAD} rad above the background")
    return tissue
