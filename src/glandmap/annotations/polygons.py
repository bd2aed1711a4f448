"""Making sound polygons out of what people draw."""

from collections.abc import Iterable

import shapely
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry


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
    return MultiPolygon(polygons_in(shapely.disjoint_subset_union_all(list(geometries))))
