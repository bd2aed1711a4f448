"""Making sound polygons out of what people draw."""

from collections.abc import Iterable

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely import LineString, MultiPoint, MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from glandmap.errors import UnusableError

MAX_COORDINATE = 1e9
MAX_CROSSINGS = 20_000
ELLIPSE_VERTICES = 360
# A line is an outline if no more than this share of its length is missing, or runs on past a crossing.
MAX_GAP_SHARE = 0.1
MAX_TAILS_SHARE = 0.25

Points = NDArray[np.float64]


def points(coordinates: ArrayLike) -> Points:
    """Return x and y as an (n, 2) array, from numbers or from their text."""
    array = np.asarray(coordinates, dtype=np.float64)
    if array.size == 0:
        return np.empty((0, 2))
    if array.ndim != 2 or array.shape[1] < 2 or not (np.abs(array[:, :2]) < MAX_COORDINATE).all():
        raise UnusableError("has a vertex whose x or y is missing, or far beyond any slide")
    return array[:, :2]


def enclosed(ring: Points) -> BaseGeometry:
    """Return the valid area inside a pen stroke, which may cross itself or stop short of its start."""
    if len(ring) < 3:
        return Polygon()
    polygon = Polygon(ring)
    if polygon.is_valid:
        return polygon
    if _crossings(ring) > MAX_CROSSINGS:
        raise UnusableError(f"has an outline that crosses itself more than {MAX_CROSSINGS:,} times")
    return repaired(polygon)


def outlined(ring: Points) -> BaseGeometry:
    """Return the area that an outlining tool drew, or else the line or point that it left."""
    return _bare(ring) if (area := enclosed(ring)).is_empty else area


def lined(line: Points) -> BaseGeometry:
    """Return the area inside a line that comes back to its start, or else the line."""
    drawn = _bare(line)
    if not drawn.length or np.linalg.norm(line[0] - line[-1]) <= MAX_GAP_SHARE * drawn.length:
        return outlined(line)
    if not drawn.is_simple and not enclosed(line).is_empty:  # which also limits the crossings
        loops = union([shapely.polygonize(shapely.get_parts(shapely.node(drawn)))])
        if loops.length >= (1 - MAX_TAILS_SHARE) * drawn.length:
            return loops
    return drawn


def _bare(vertices: Points) -> BaseGeometry:
    return LineString(vertices) if len(vertices) > 1 else MultiPoint(vertices)


def _crossings(ring: Points) -> float:
    """Estimate from a sample of edges how often a ring crosses itself, which sets the cost of repair."""
    ring = ring[np.any(ring != np.roll(ring, 1, axis=0), axis=1)]
    if len(ring) ** 2 < 2 * MAX_CROSSINGS:
        return 0
    edges = np.asarray(shapely.linestrings(np.stack([ring, np.roll(ring, 1, axis=0)], axis=1)))
    tree = shapely.STRtree(edges)
    met = [len(tree.query(edge, predicate="crosses")) for edge in edges[:: len(edges) // 64]]
    return float(np.mean(met)) * len(edges) / 2


def ellipse(centre: Points, first_axis: ArrayLike, second_axis: ArrayLike) -> BaseGeometry:
    """Return the ellipse with these half axes, as a polygon of exactly its area."""
    step = 2 * np.pi / ELLIPSE_VERTICES
    angles = np.arange(ELLIPSE_VERTICES) * step
    circle = np.column_stack([np.cos(angles), np.sin(angles)]) * np.sqrt(step / np.sin(step))
    return enclosed(centre + circle @ np.array([first_axis, second_axis]))


def polygons_in(geometry: BaseGeometry) -> list[Polygon]:
    """Return the parts that have an area, leaving out points and lines."""
    if isinstance(geometry, Polygon):
        return [] if geometry.is_empty else [geometry]
    return [polygon for part in getattr(geometry, "geoms", ()) for polygon in polygons_in(part)]


def repaired(geometry: BaseGeometry) -> BaseGeometry:
    """Return a valid geometry that keeps both halves of a bow tie, and the inside of a double loop."""
    if geometry.is_valid:
        return geometry
    return shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def union(geometries: Iterable[BaseGeometry]) -> MultiPolygon:
    parts = [polygon for geometry in geometries for polygon in polygons_in(geometry)]
    together = MultiPolygon(parts)
    # Most outlines do not overlap, and finding that out costs far less than a union.
    return (
        together if together.is_valid else MultiPolygon(polygons_in(shapely.disjoint_subset_union_all(parts)))
    )
