"""QuPath GeoJSON, from version 0.2 on: one feature, a list of them, a collection, or bare geometry."""

import json
from typing import Any

from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, hex_colour, stated
from glandmap.annotations.polygons import enclosed, points, union
from glandmap.errors import UnusableError

_NO_AREA = frozenset({"Point", "MultiPoint", "LineString", "MultiLineString"})
_DETECTIONS = frozenset(
    {"detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject"}
)


def read_qupath(content: bytes) -> Drawing:
    try:
        document = json.loads(content)
        features = document if isinstance(document, list) else document.get("features", [document])
        # Cells and tiles lie inside what the pathologist drew. They count only in a file of nothing else.
        drawn = [feature for feature in features if not _is_detection(feature)] or features
        marks = [mark for mark in map(_mark, drawn) if not mark.geometry.is_empty]
    except json.JSONDecodeError as error:
        raise UnusableError(f"is broken or cut-off JSON (line {error.lineno}: {error.msg})") from error
    except RecursionError as error:
        raise UnusableError("is nested too deeply to be GeoJSON") from error
    except (AttributeError, LookupError, TypeError, OverflowError) as error:
        raise UnusableError("is JSON, but not GeoJSON outlines as QuPath exports them") from error
    return Drawing("QuPath GeoJSON", marks, left_out=len(features) - len(marks))


def _is_detection(feature: Any) -> bool:
    properties = feature.get("properties") or {}
    return (properties.get("objectType") or properties.get("object_type") or feature.get("id")) in _DETECTIONS


def _mark(feature: Any) -> Mark:
    properties = feature.get("properties") or {}
    classification = properties.get("classification") or {}
    if isinstance(classification, str):
        classification = {"name": classification}
    name = classification.get("name") or ": ".join(classification.get("names", ()))
    title = str(properties.get("name") or "")
    area = _area(feature["geometry"] if feature["type"] == "Feature" else feature)
    names = stated(name) or stated(title) or ("unclassified",)
    return Mark(area, names, title, _colour(classification) or _colour(properties))


def _colour(owner: Any) -> tuple[str, ...]:
    match owner.get("color", owner.get("colorRGB")):
        case int(packed):
            return (hex_colour(packed >> 16, packed >> 8, packed),)
        case [int(red), int(green), int(blue), *_]:
            return (hex_colour(red, green, blue),)
    return ()


def _area(geometry: Any) -> BaseGeometry:
    if geometry is None or geometry["type"] in _NO_AREA:
        return Polygon()
    if geometry["type"] == "GeometryCollection":
        return union(map(_area, geometry["geometries"]))
    if geometry["type"] == "Polygon":
        return _polygon(geometry["coordinates"])
    if geometry["type"] == "MultiPolygon":
        return union(map(_polygon, geometry["coordinates"]))
    raise UnusableError(f"has a geometry of the unknown type {str(geometry['type'])[:40]!r}")


def _polygon(rings: Any) -> BaseGeometry:
    shell, *holes = [enclosed(points(ring)) for ring in rings] or [Polygon()]
    return shell.difference(union(holes)) if holes else shell
