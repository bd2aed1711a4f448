"""Telling tissue from glass."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.slides.pixels import Rgb


def classify_cover(rgb: Rgb, mpp: float) -> NDArray[np.uint8]:
    """Return the `Cover` of each pixel of an overview."""
    red, green, blue = cv2.split(rgb)
    stained = (cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green) > 7).view(np.uint8)
    stained = cv2.morphologyEx(stained, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, holes, stats, _ = cv2.connectedComponentsWithStats(1 - stained, connectivity=4)
    small = stats[:, cv2.CC_STAT_AREA] * mpp**2 < 0.5e6
    small[0] = True
    return small.astype(np.uint8)[holes]
