"""What textons cannot see. Their filters ignore the level of the phase, and reach only 9 µm."""

import cv2
import numpy as np

from glandmap.glands.morphology import opened
from glandmap.glands.textons import CELL_PX, blurred
from glandmap.glands.vocabulary import Image, Mask

STRIDE_PX = 3
SIGMAS_PX = (15, 45, 135)
SPACE_RADII_CELLS = (2, 6)
MAX_DEPTH_CELLS = 60
# Secretions in a lumen pass the tissue threshold, but stay under this share of the tissue's usual phase.
SOLID_SHARE = 0.3
SURROUNDINGS_COUNT = 4 * len(SIGMAS_PX) + len(SPACE_RADII_CELLS)


def describe_surroundings(phase: Image, tissue: Mask) -> Image:
    """Describe each cell of a phase image whose background is 0, as (rows, columns, 14).

    At three scales: the share of tissue, the mean and SD of its phase, and how well its fibres are aligned.
    Then the signed distance to narrow and to wide empty spaces, which epithelium lines.
    """
    fine = _reduced(phase, STRIDE_PX)
    weight = _reduced(tissue.astype(np.float32), STRIDE_PX)
    across, down = cv2.Sobel(fine, -1, 1, 0), cv2.Sobel(fine, -1, 0, 1)
    structure_tensor = across**2 + down**2, across**2 - down**2, 2 * across * down
    fields = (weight, weight * fine, weight * fine**2, *structure_tensor)
    moments = np.dstack([_reduced(field, CELL_PX // STRIDE_PX) for field in fields])
    layers = []
    for sigma_px in SIGMAS_PX:
        share, first, second, energy, *direction = blurred(moments, sigma_px).transpose(2, 0, 1)
        mean, mean_square = first / (share + 1e-3), second / (share + 1e-3)
        alignment = np.hypot(*direction) / (energy + 1e-6)
        layers += [share, mean, np.sqrt(np.maximum(mean_square - mean**2, 0)), alignment]
    level = blurred(_reduced(fine, CELL_PX // STRIDE_PX), SIGMAS_PX[0])
    usual = np.median(level[moments[..., 0] >= moments[..., 0].max() / 2])
    empty = ~opened(level > SOLID_SHARE * usual, 1)
    for radius in SPACE_RADII_CELLS:
        space = opened(empty, radius)
        layers.append(_depth(~space) - _depth(space))
    return np.dstack(layers)


def _reduced(image: Image, factor: int) -> Image:
    """Average square blocks of pixels, mirroring the image out to whole blocks."""
    if any(side % factor for side in image.shape):
        image = np.pad(image, [(0, -side % factor) for side in image.shape], "symmetric")
    return np.asarray(cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))


def _depth(mask: Mask) -> Image:
    distance = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    return np.minimum(distance, MAX_DEPTH_CELLS, dtype=np.float32)
