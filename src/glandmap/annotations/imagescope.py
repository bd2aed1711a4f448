"""Aperio ImageScope XML, and HALO's dialect of it: layers of regions, where a negative region is a hole."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, hex_colour, stated
from glandmap.annotations.polygons import ellipse, enclosed, union
from glandmap.annotations.xml import number, vertices

_KIND_OF_TWO_CORNERS = {"1": "rectangle", "2": "ellipse"}
_NO_AREA = frozenset({"pin", "ruler", "arrow", "line", "point", "points"})


def read_imagescope(root: Element) -> Drawing:
    marks, left_out = [], 0
    for layer in root.iterfind("Annotation"):
        packed = int(layer.get("LineColor") or 0)
        colour = hex_colour(packed, packed >> 8, packed >> 16)
        layer_names = stated(layer.get("Name"), *_attributes(layer))
        areas: list[Mark] = []
        holes: list[Mark] = []
        for region in layer.iter("Region"):
            own_names = stated(region.get("Text"), *_attributes(region))
            names = own_names + layer_names or (colour,)
            mark = Mark(_area(region), names, own_names[0] if own_names else "", (colour,))
            if mark.geometry.is_empty:
                left_out += 1
            else:
                (holes if region.get("NegativeROA", "").lower() in ("1", "true") else areas).append(mark)
        marks += _cut(areas, holes)
    name = "ImageScope XML" if root.find(".//V") is None else "HALO annotations"
    mpp = number(root.get("MicronsPerPixel") or "0")
    return Drawing(name, marks, left_out=left_out, mpp=mpp if 0 < mpp < np.inf else None)


def _attributes(element: Element) -> list[str | None]:
    """ImageScope's users type a class into an attribute's value, or over its name, "Description"."""
    texts = (
        entry.get(key) for entry in element.iterfind("Attributes/Attribute") for key in ("Value", "Name")
    )
    # A region's attributes are named by the number of their column.
    return [text for text in texts if text != "Description" and not (text or "").isdigit()]


def _area(region: Element) -> BaseGeometry:
    """Scripts write any `Type`, so it decides only what the vertices leave open."""
    corners = vertices(region.iterfind("Vertices/*"))
    kind = (region.get("GeoShape") or region.get("Type", "")).lower()
    if len(corners) == 2:
        kind = _KIND_OF_TWO_CORNERS.get(kind, kind)
    if kind == "ellipse" and len(corners) in (2, 4):
        low, high = corners.min(axis=0), corners.max(axis=0)
        centre = (low + high) / 2
        if np.isclose(np.abs(corners - centre), high - centre).all():  # corners of the bounding box
            return ellipse(centre, *np.diag(high - centre))
        return ellipse(centre, *(corners[:2] - centre))  # ends of the axes
    if kind == "rectangle" and len(corners) == 2:
        (left, top), (right, bottom) = corners
        corners = np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return enclosed(corners[:0] if kind in _NO_AREA else corners)


def _cut(areas: list[Mark], holes: list[Mark]) -> list[Mark]:
    """Cut each hole from the areas that it meets, or from those of its own title if it shares one.

    An area wholly inside a hole is an island, and stays.
    """
    tree = shapely.STRtree([hole.geometry for hole in holes])
    titles = {area.title for area in areas} - {""}
    cut = []
    for area in areas:
        met = (holes[index] for index in tree.query(area.geometry, predicate="intersects"))
        own = [hole.geometry for hole in met if hole.title == area.title or hole.title not in titles]
        if own := [hole for hole in own if not hole.covers(area.geometry)]:
            area = replace(area, geometry=area.geometry.difference(union(own)))
        cut.append(area)
    return [area for area in cut if not area.geometry.is_empty]
