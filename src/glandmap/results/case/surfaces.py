"""The visible surface of a solid that is known by its outlines on a few planes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.pathology.case import Slab
from glandmap.results.drawing import Picture

_TILT = math.radians(32)
SIN, COS = math.sin(_TILT), math.cos(_TILT)
_RIM_PX = 6
_ROUNDING_PX = 2.5

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Camera:
    """A tilted view in which x and y run as in the sections' pictures.

    `down` is 1 if later sections lie lower on the page, and -1 if higher. The stack is seen from its top,
    or `from_below`.
    """

    mpp: float
    down: int
    from_below: bool

    def drop_px(self, position_mm: float) -> float:
        return self.down * position_mm * UM_PER_MM * COS / self.mpp

    def project(self, xy_um: Floats, position_mm: float) -> Floats:
        return xy_um * (1, SIN) / self.mpp + (0, self.drop_px(position_mm))


@dataclass(frozen=True, eq=False)
class Surface:
    """Pixels from `corner_px` (x, y) on, with how near the viewer each one's point is."""

    corner_px: tuple[int, int]
    seen: NDArray[np.bool_]
    nearness_px: Floats

    def normals(self, smoothing_px: float) -> Floats:
        """Return unit vectors of x, y and towards the viewer."""
        weight = self.seen.astype(np.float32)
        sums, weights = (
            cv2.GaussianBlur(each, (0, 0), smoothing_px) for each in (self.nearness_px * weight, weight)
        )
        down, across = np.gradient(sums / (weights + 1e-6))
        normals = np.dstack([-across, -down, np.ones_like(down)])
        return normals / np.linalg.norm(normals, axis=2, keepdims=True)


def surface(outlines: Sequence[tuple[Slab, BaseGeometry]], camera: Camera) -> Surface:
    """Blend the distances to neighbouring outlines, and round off the two ends within their slabs."""
    mpp, row_um = camera.mpp, camera.mpp / SIN
    bounds = shapely.total_bounds([outline for _, outline in outlines]) / (mpp, row_um, mpp, row_um)
    left, top, right, bottom = (np.round(bounds) + _RIM_PX * np.array([-1, -1, 1, 1])).astype(int).tolist()
    rows, columns = bottom - top, right - left
    plane = RegionUm(left * mpp, top * row_um, columns * mpp, rows * row_um)
    ordered = outlines[:: camera.down]
    fields = np.stack([_distance_inside(outline, plane, mpp, rows) for _, outline in ordered])
    bends = np.zeros_like(fields)
    bends[1:-1] = -np.diff(fields, 2, axis=0)
    knots = [camera.drop_px(slab.position_mm) for slab, _ in ordered]
    ends = sorted(camera.drop_px(end) for end in (outlines[0][0].start_mm, outlines[-1][0].end_mm))
    drops = range(math.floor(ends[0]), math.ceil(ends[1]) + 1)
    drop_px = np.full((rows + len(drops), columns), np.nan, np.float32)
    # The nearest planes are painted last.
    for drop in drops if camera.from_below else reversed(drops):
        first = drop - drops[0]
        np.copyto(drop_px[first : first + rows], drop, where=_inside(fields, bends, knots, ends, drop))
    seen, drop_px = ~np.isnan(drop_px), np.nan_to_num(drop_px)
    page_rows = np.arange(len(drop_px), dtype=np.float32)[:, None] + top + drops[0]
    nearness_px = (page_rows * COS - drop_px / COS) / SIN * (-1 if camera.from_below else 1)
    return Surface((left, top + drops[0]), seen, nearness_px)


def _distance_inside(outline: BaseGeometry, plane: RegionUm, mpp: float, rows: int) -> Floats:
    """Return the distance to an outline in pixels, which is negative outside it, foreshortened to `rows`."""
    mask = Picture(np.zeros(plane.shape_at(mpp), np.uint8), plane).filled([(outline, (1, 1, 1))], 1).rgb
    within, without = (cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in (mask, 1 - mask))
    smooth = cv2.GaussianBlur(within - without, (0, 0), _ROUNDING_PX)
    return np.asarray(cv2.resize(smooth, (mask.shape[1], rows), interpolation=cv2.INTER_AREA))


def _inside(
    fields: Floats, bends: Floats, knots: list[float], ends: list[float], drop: int
) -> NDArray[np.bool_]:
    after = int(np.searchsorted(knots, drop))
    if 0 < after < len(knots):
        share = (drop - knots[after - 1]) / (knots[after] - knots[after - 1])
        # A Catmull-Rom spline, which passes through every outline without a crease.
        bend_first, bend_second = share * (1 - share) ** 2 / 2, share**2 * (1 - share) / 2
        blend = cv2.addWeighted(fields[after - 1], 1 - share, fields[after], share, 0)
        return cv2.scaleAdd(bends[after], bend_second, cv2.scaleAdd(bends[after - 1], bend_first, blend)) > 0
    end = -1 if after else 0
    reach = min(1.0, (drop - knots[end]) / (ends[end] - knots[end]))
    return fields[end] > fields[end].max() * (1 - math.sqrt(1 - reach**2))
