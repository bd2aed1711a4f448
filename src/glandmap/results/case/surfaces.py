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
_RIM_PX = 4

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
    """Pixels from `corner_px` (x, y) on. `drop_px` is the camera's drop of the plane that each one shows.

    `plane` is the region of every plane that was drawn, and `plane_shape` its foreshortened size.
    """

    corner_px: tuple[int, int]
    seen: NDArray[np.bool_]
    drop_px: Floats
    nearness_px: Floats
    plane: RegionUm
    plane_shape: tuple[int, int]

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
    fields = [_distance_inside(outline, plane, mpp, rows) for _, outline in ordered]
    knots = [camera.drop_px(slab.position_mm) for slab, _ in ordered]
    ends = sorted(camera.drop_px(end) for end in (outlines[0][0].start_mm, outlines[-1][0].end_mm))
    drops = range(math.floor(ends[0]), math.ceil(ends[1]) + 1)
    drop_px = np.full((rows + len(drops), columns), np.nan, np.float32)
    # The nearest planes are painted last.
    for drop in drops if camera.from_below else reversed(drops):
        first = drop - drops[0]
        np.copyto(drop_px[first : first + rows], drop, where=_inside(fields, knots, ends, drop))
    seen, drop_px = ~np.isnan(drop_px), np.nan_to_num(drop_px)
    page_rows = np.arange(len(drop_px), dtype=np.float32)[:, None] + top + drops[0]
    nearness_px = (page_rows * COS - drop_px / COS) / SIN * (-1 if camera.from_below else 1)
    return Surface((left, top + drops[0]), seen, drop_px, nearness_px, plane, (rows, columns))


def _distance_inside(outline: BaseGeometry, plane: RegionUm, mpp: float, rows: int) -> Floats:
    """Return the distance to an outline in pixels, which is negative outside it, foreshortened to `rows`."""
    mask = Picture(np.zeros(plane.shape_at(mpp), np.uint8), plane).filled([(outline, (1, 1, 1))], 1).rgb
    within, without = (cv2.distanceTransform(each, cv2.DIST_L2, 5) for each in (mask, 1 - mask))
    smooth = cv2.GaussianBlur(within - without, (0, 0), 1.5)
    return np.asarray(cv2.resize(smooth, (mask.shape[1], rows), interpolation=cv2.INTER_AREA))


def _inside(fields: list[Floats], knots: list[float], ends: list[float], drop: int) -> NDArray[np.bool_]:
    after = int(np.searchsorted(knots, drop))
    if 0 < after < len(knots):
        share = (drop - knots[after - 1]) / (knots[after] - knots[after - 1])
        return np.asarray(cv2.addWeighted(fields[after - 1], 1 - share, fields[after], share, 0)) > 0
    end = -1 if after else 0
    reach = min(1.0, (drop - knots[end]) / (ends[end] - knots[end]))
    return fields[end] > fields[end].max() * (1 - math.sqrt(1 - reach**2))
