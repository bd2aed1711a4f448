"""Aperio ImageScope XML, and HALO's dialect of it: layers of regions, where a negative region is a hole."""

from collections import defaultdict
from collections.abc import Iterator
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


def _attributes(element: Element) -> Iterator[str]:
    """ImageScope's users type a class into an attribute's value, over its name, or across both."""
    for attribute in element.iterfind("Attributes/Attribute"):
        name, value = attribute.get("Name", ""), attribute.get("Value", "")
        # "Description" is the default name, and a region's attributes are named by their column's number.
        if name != "Description" and not name.isdigit():
            yield f"{name} {value}"
        yield value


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
    """Cut each hole from the areas that it meets, or from those among them that share its title.

    An area wholly inside a hole is an island, and stays.
    """
    tree = shapely.STRtree([area.geometry for area in areas])
    cuts = defaultdict(list)
    for hole in holes:
        touched = tree.query(hole.geometry, predicate="intersects")
        met = [index for index in touched if not hole.geometry.covers(areas[index].geometry)]
        namesakes = [index for index in met if hole.title and areas[index].title == hole.title]
        for index in namesakes or met:
            cuts[index].append(hole.geometry)
    cut = (
        replace(area, geometry=area.geometry - union(cuts[index])) if index in cuts else area
        for index, area in enumerate(areas)
    )
    return [area for area in cut if not area.geometry.is_empty]
