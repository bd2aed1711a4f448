"""Haematoxylin by colour deconvolution (Ruifrok and Johnston, 2001)."""

import numpy as np
from numpy.typing import NDArray

_HAEMATOXYLIN = (0.644211, 0.716556, 0.266844)
_EOSIN = (0.092789, 0.954111, 0.283111)
_STAINS = np.array([_HAEMATOXYLIN, _EOSIN, np.cross(_HAEMATOXYLIN, _EOSIN)])
STAIN_VECTORS = _STAINS / np.linalg.norm(_STAINS, axis=1, keepdims=True)

# The optical density of each 8-bit value.
DENSITIES = -np.log((np.arange(256) + 1) / 255)
# Deconvolution is linear in density, so a pixel's haematoxylin is the sum of one entry from each row.
HAEMATOXYLIN_TABLES = np.outer(np.linalg.inv(STAIN_VECTORS)[:, 0], DENSITIES)


def haematoxylin(rgb: NDArray[np.uint8]) -> NDArray[np.float64]:
    """Return the amount of haematoxylin in each pixel of (..., 3) colours."""
    red, green, blue = HAEMATOXYLIN_TABLES
    return red[rgb[..., 0]] + green[rgb[..., 1]] + blue[rgb[..., 2]]
