"""The outline of the gland on one section."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon

from glandmap.annotations.polygons import polygons_in, union
from glandmap.pathology.shapes import outline_positive

# Narrower cracks and clefts lie within the gland, and are not its edge.
CRACK_UM = 1000.0
# Smaller fragments, as a share of the largest, are debris.
_SMALLEST_FRAGMENT = 0.02


def gland_outline(tissue: NDArray[np.float32], cell_um: float) -> MultiPolygon:
    """Return the outer edge in µm, from each cell's share of tissue. Lumina and tears lie inside."""
    radius = max(1, round(CRACK_UM / 2 / cell_um))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1, 2 * radius + 1))
    shares = np.pad(np.rint(tissue * 255).astype(np.uint8), 2 * radius)
    closed = cv2.morphologyEx(shares, cv2.MORPH_CLOSE, disc)
    outline = outline_positive(closed / np.float32(255) - 0.5, cell_um, (-2 * radius, -2 * radius))
    fragments = [Polygon(part.exterior) for part in polygons_in(outline)]
    smallest_um2 = _SMALLEST_FRAGMENT * max(shapely.area(fragments), default=0)
    return union(fragment for fragment in fragments if fragment.area >= smallest_um2)
