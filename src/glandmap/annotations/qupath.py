"""QuPath GeoJSON, from version 0.2 on: one feature, a list of them, a collection, or bare geometry."""

import json
from typing import Any

import shapely
from shapely import MultiLineString, MultiPoint, Polygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, Space, areas_and_open_marks, hex_colour, stated
from glandmap.annotations.polygons import enclosed, lined, outlined, points, union
from glandmap.errors import UnusableError

_DETECTIONS = frozenset(
    {"detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject"}
)


def read_qupath(content: bytes) -> Drawing:
    try:
        document = json.loads(content)
        features = document if isinstance(document, list) else document.get("features", [document])
        # Cells and tiles lie inside what the pathologist drew. They count only in a file of nothing else.
        drawn = [feature for feature in features if not _is_detection(feature)] or features
        by_feature = [areas_and_open_marks(_marks(feature)) for feature in drawn]
    except json.JSONDecodeError as error:
        raise UnusableError(f"is broken or cut-off JSON (line {error.lineno}: {error.msg})") from error
    except RecursionError as error:
        raise UnusableError("is nested too deeply to be GeoJSON") from error
    except (AttributeError, LookupError, TypeError, OverflowError) as error:
        raise UnusableError("is JSON, but not GeoJSON outlines as QuPath exports them") from error
    marks = [mark for areas, _ in by_feature for mark in areas]
    open_marks = [mark for _, others in by_feature for mark in others]
    return Drawing("QuPath GeoJSON", marks, Space.QUPATH, len(features) - len(marks), open_marks=open_marks)


def _is_detection(feature: Any) -> bool:
    properties = feature.get("properties") or {}
    return (properties.get("objectType") or properties.get("object_type") or feature.get("id")) in _DETECTIONS


def _marks(feature: Any) -> list[Mark]:
    """Return a feature's area as one mark, and each of its open lines as another."""
    properties = feature.get("properties") or {}
    classification = properties.get("classification") or {}
    if isinstance(classification, str):
        classification = {"name": classification}
    name = classification.get("name") or ": ".join(classification.get("names", ()))
    title = str(properties.get("name") or "")
    parts = _parts(feature["geometry"] if feature["type"] == "Feature" else feature)
    names = stated(name) or stated(title) or ("unclassified",)
    areas = [part for part in parts if part.area]
    drawn = [*(areas if len(areas) < 2 else [union(areas)]), *(part for part in parts if not part.area)]
    return [Mark(part, names, title, _colour(classification) or _colour(properties)) for part in drawn]


def _colour(owner: Any) -> tuple[str, ...]:
    match owner.get("color", owner.get("colorRGB")):
        case int(packed):
            return (hex_colour(packed >> 16, packed >> 8, packed),)
        case [int(red), int(green), int(blue), *_]:
            return (hex_colour(red, green, blue),)
    return ()


def _parts(geometry: Any) -> list[BaseGeometry]:
    match None if geometry is None else geometry["type"]:
        case None:
            return []
        case "GeometryCollection":
            return [part for member in geometry["geometries"] for part in _parts(member)]
        case "Polygon":
            return [_polygon(geometry["coordinates"])]
        case "MultiPolygon":
            return list(map(_polygon, geometry["coordinates"]))
        case "LineString":
            return [lined(points(geometry["coordinates"]))]
        case "MultiLineString":  # an outline may be drawn in several strokes
            strokes = MultiLineString([points(line) for line in geometry["coordinates"] if len(line) > 1])
            return [lined(points(line.coords)) for line in shapely.get_parts(shapely.line_merge(strokes))]
        case "Point":
            return [MultiPoint(points([geometry["coordinates"]]))]
        case "MultiPoint":
            return [MultiPoint(points(geometry["coordinates"]))]
    raise UnusableError(f"has a geometry of the unknown type {str(geometry['type'])[:40]!r}")


def _polygon(rings: Any) -> BaseGeometry:
    if not rings:
        return Polygon()
    shell, holes = outlined(points(rings[0])), [enclosed(points(ring)) for ring in rings[1:]]
    return shell.difference(union(holes)) if holes else shell
