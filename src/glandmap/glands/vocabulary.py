"""What the phase kernels share."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

# The paper's grid: a 10,000 px core at 14 px/µm, reduced to 3,072 px. Sizes in px are on this grid.
WORKING_MPP = 0.2325

# Named and ordered as in the authors' table.
FEATURE_NAMES = (
    "distortion_mean",
    "circularity_mean",
    "lumens_mean",
    "lumens_max",
    "fusing_ratio",
    "distortion_median",
    "area_cv",
    "g_mean",
    "g_median",
    "fractal_mean",
    "fractal_std",
)

Image = NDArray[np.float32]
Mask = NDArray[np.bool_]


class Part(IntEnum):
    """The values of a label image."""

    OUTSIDE = 0
    STROMA = 1
    GLAND = 2
    LUMEN = 3
