"""What a case needs to know of one slide."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from glandmap.pathology.lesions import Lesion


@dataclass(frozen=True, eq=False)
class Section:
    """Outlines are in µm on the slide, and `overview` shows it from its corner.

    `extension` is cancer outlined as outside the gland, and `suspicious` the foci that the model doubts.
    `flip` and `rotation_deg` are the user's, if given.
    """

    gland: MultiPolygon
    lesions: Sequence[Lesion]
    overview: NDArray[np.uint8]
    overview_mpp: float
    extension: MultiPolygon = field(default_factory=MultiPolygon)
    suspicious: MultiPolygon = field(default_factory=MultiPolygon)
    flip: bool | None = None
    rotation_deg: float | None = None
