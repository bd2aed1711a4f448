"""The values of a tissue component map."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

ComponentMap = NDArray[np.uint8]


class Component(IntEnum):
    """What a pixel shows. `UNMAPPED` (ink, or unreadable) takes part in no measurement."""

    UNMAPPED = 0
    NUCLEUS = 1
    STROMA = 2
    LUMEN = 3


# The paper's colours, by component: `COLOURS[component_map]` is a picture.
COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
