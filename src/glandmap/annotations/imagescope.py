"""Aperio ImageScope XML, and HALO's dialect of it: layers of regions, where a negative region is a hole."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, hex_colour, stated
from glandmap.annotations.polygons import ellipse, lined, outlined, union
from glandmap.annotations.xml import number, vertices

_KIND_OF_TWO_CORNERS = {"1": "rectangle", "2": "ellipse", "3": "arrow", "4": "ruler"}
_POINTS = frozenset({"pin", "point", "points"})
_POINTERS = frozenset({"ruler", "arrow"})


def read_imagescope(root: Element) -> Drawing:
    marks: list[Mark] = []
    open_marks: list[Mark] = []
    stray_holes: list[Mark] = []
    left_out = 0
    for layer in root.iterfind("Annotation"):
        packed = int(layer.get("LineColor") or 0)
        colour = hex_colour(packed, packed >> 8, packed >> 16)
        layer_names = stated(layer.get("Name"), *_attributes(layer))
        areas: list[Mark] = []
        holes: list[Mark] = []
        for region in layer.iter("Region"):
            own_names = stated(region.get("Text"), *_attributes(region))
            names = own_names + layer_names or (colour,)
            mark = Mark(_drawn(region), names, own_names[0] if own_names else "", (colour,))
            if not mark.geometry.area:
                left_out += 1
                open_marks += [] if mark.geometry.is_empty else [mark]
            else:
                (holes if region.get("NegativeROA", "").lower() in ("1", "true") else areas).append(mark)
        cut, stray = _cut(areas, holes)
        marks += cut
        stray_holes += stray
    name = "ImageScope XML" if root.find(".//V") is None else "HALO annotations"
    mpp = number(root.get("MicronsPerPixel") or "0")
    usable_mpp = mpp if 0 < mpp < np.inf else None
    return Drawing(
        name, marks, left_out=left_out, mpp=usable_mpp, open_marks=open_marks, stray_holes=stray_holes
    )


def _attributes(element: Element) -> Iterator[str]:
    """ImageScope's users type a class into an attribute's value, over its name, or across both."""
    for attribute in element.iterfind("Attributes/Attribute"):
        name, value = attribute.get("Name", ""), attribute.get("Value", "")
        # "Description" is the default name, and a region's attributes are named by their column's number.
        if name != "Description" and not name.isdigit():
            yield f"{name} {value}"
        yield value


def _drawn(region: Element) -> BaseGeometry:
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
    if kind in _POINTS | _POINTERS:
        return shapely.MultiPoint(corners if kind in _POINTS else None)
    return lined(corners) if kind == "line" else outlined(corners)


def _cut(areas: list[Mark], holes: list[Mark]) -> tuple[list[Mark], list[Mark]]:
    """Cut each hole from the areas that it meets, or from those among them that share its title.

    An area wholly inside a hole is an island, and stays. Also returns the holes that cut nothing.
    """
    tree = shapely.STRtree([area.geometry for area in areas])
    shapely.prepare(tree.geometries)  # or each hole would walk all of its area's vertices
    cuts, stray = defaultdict(list), []
    for hole in holes:
        near = tree.query(hole.geometry)
        touched = near[shapely.intersects(tree.geometries[near], hole.geometry)]
        met = [index for index in touched if not hole.geometry.covers(areas[index].geometry)]
        if not met:
            stray.append(hole)
        namesakes = [index for index in met if hole.title and areas[index].title == hole.title]
        for index in namesakes or met:
            cuts[index].append(hole.geometry)
    cut = (
        replace(area, geometry=area.geometry - union(cuts[index])) if index in cuts else area
        for index, area in enumerate(areas)
    )
    return [area for area in cut if not area.geometry.is_empty], stray
