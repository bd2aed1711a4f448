"""Labelled outlines on a slide, and which label wins where they overlap."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import union
from glandmap.labels import Label

Key = TypeVar("Key")


@dataclass(frozen=True)
class Shape:
    """One outline, in µm on its slide. `label` is None when its `name` is not understood."""

    name: str
    label: Label | None
    geometry: BaseGeometry
    title: str = ""


def unions(keyed: Iterable[tuple[Key, BaseGeometry]]) -> dict[Key, MultiPolygon]:
    groups = defaultdict(list)
    for key, geometry in keyed:
        groups[key].append(geometry)
    return {key: union(geometries) for key, geometries in groups.items()}


def without_overlaps(shapes: Sequence[Shape]) -> dict[Label, MultiPolygon]:
    """Return the area of each label, giving a grade, or else the smaller outline, what two of them share.

    A shape without a label is thus a hole in the larger ones.
    """
    outlines = unions((shape.label, shape.geometry) for shape in _smaller_on_top(shapes) if shape.label)
    if Label.CANCER in outlines:
        graded = union(area for label, area in outlines.items() if label.patterns)
        outlines[Label.CANCER] = union([outlines[Label.CANCER] - graded])
    return {label: area for label, area in outlines.items() if not area.is_empty}


def _smaller_on_top(shapes: Sequence[Shape]) -> Iterable[Shape]:
    """Cut from each shape the smaller ones of other labels. Between equals, the earlier label wins."""
    order = {label: index for index, label in enumerate([*Label, None])}
    shapes = sorted(shapes, key=lambda shape: (shape.geometry.area, order[shape.label]))
    tree = shapely.STRtree([shape.geometry for shape in shapes])
    for index, shape in enumerate(shapes):
        smaller = (shapes[other] for other in tree.query(shape.geometry) if other < index)
        cuts = [other.geometry for other in smaller if _displaces(other.label, shape.label)]
        yield replace(shape, geometry=shape.geometry - union(cuts)) if cuts else shape


def _displaces(top: Label | None, below: Label | None) -> bool:
    if top is None or below is None:
        return below is not None
    if top is Label.CANCER and below.patterns:
        return False
    return top is not below and Label.EPE not in (top, below)
