"""Lesions in three dimensions: foci joined across sections, measured and graded."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap

import numpy as np
import shapely
from shapely import MultiPolygon

from glandmap.annotations.polygons import repaired
from glandmap.geometry import UM2_PER_MM2, UM_PER_MM
from glandmap.labels import Label
from glandmap.pathology.case.alignment import is_adrift
from glandmap.pathology.case.location import locate
from glandmap.pathology.case.orientation import Orientation
from glandmap.pathology.case.stack import Focus, Placed
from glandmap.pathology.headline import Extent, find_specks
from glandmap.pathology.lesions import Grading, grade
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import connected_groups, group_nearby

# The edge is in contact with a lesion that comes this close.
CONTACT_UM = 200.0
SIGNIFICANT_CC = 0.5
_HULL_TOLERANCE_UM = 10.0


class CaseLesion(Grading):
    """One lesion of a case. Its place in words is None until the orientation is stated.

    `assumed_cc` is the part of `volume_cc` that stands in for missing sections. `centre_mm` is x, y and
    position. It and the measures of the edge are None in a piece of a level, which has no place in the stack
    and whose cut faces look like its edge. A `speck` has a grade of its own, but does not set the case's.
    """

    number: int
    volume_cc: float
    assumed_cc: float
    corrected_volume_cc: float | None
    greatest_dimension_mm: float
    pattern_4_percent: float | None
    sections: list[int]
    centre_mm: tuple[float, float, float] | None
    side: str | None = None
    front_back: str | None = None
    level: str | None = None
    left_percent: float | None = None
    anterior_percent: float | None = None
    # A section of it may lie the wrong way round, which would put it in another half of the gland.
    place_in_doubt: bool = False
    edge_distance_mm: float | None
    edge_contact_mm: float | None
    extension_outlined: bool
    significant: bool
    speck: bool = False


@dataclass(frozen=True)
class Tumour:
    """A lesion's numbers, with the foci that make it up."""

    lesion: CaseLesion
    foci: list[Focus]


def find_tumours(
    stack: Sequence[Placed], rules: Rules, orientation: Orientation, shrinkage: float | None = None
) -> list[Tumour]:
    """Join the foci of adjacent whole sections that are near in the plane. The largest comes first."""
    foci = [Focus(placed, lesion) for placed in stack for lesion in placed.lesions]
    groups = [
        [foci[index] for index in group] for group in connected_groups(len(foci), _links(stack, foci, rules))
    ]
    groups.sort(key=lambda group: -sum(focus.volume_cc for focus in group))
    extent_mm = stack[0].slab.start_mm, stack[-1].slab.end_mm
    adrift = is_adrift([placed.pose for placed in stack if placed.slab.whole])
    specks = find_specks([_extent(group) for group in groups])
    return [
        Tumour(
            CaseLesion.model_validate(
                {"number": number, "speck": speck}
                | _measure(group, rules, shrinkage)
                | locate(group, orientation, extent_mm, adrift=adrift)
            ),
            group,
        )
        for number, (group, speck) in enumerate(zip(groups, specks, strict=True), 1)
    ]


def label_volumes_cc(foci: Iterable[Focus]) -> list[tuple[Label, float]]:
    return [
        (label, focus.placed.volume_cc(area_um2))
        for focus in foci
        for label, area_um2 in focus.lesion.amounts_um2
    ]


def _links(stack: Sequence[Placed], foci: Sequence[Focus], rules: Rules) -> Iterator[tuple[int, int]]:
    pieces: defaultdict[Placed, list[tuple[int, shapely.Polygon]]] = defaultdict(list)
    for index, focus in enumerate(foci):
        pieces[focus.placed] += [(index, polygon) for polygon in shapely.get_parts(focus.lesion.outline)]
    for before, after in pairwise(stack):
        if before.slab.whole and after.slab.whole and pieces[before] and pieces[after]:
            owners, polygons = zip(*pieces[before], *pieces[after], strict=True)
            for group in group_nearby(polygons, rules.join_mm * UM_PER_MM):
                yield from pairwise({owners[member] for member in group})


def _by_section(foci: Iterable[Focus]) -> dict[Placed, MultiPolygon]:
    polygons = defaultdict(list)
    for focus in foci:
        polygons[focus.placed].extend(shapely.get_parts(focus.lesion.outline))
    return {placed: shapely.multipolygons(own) for placed, own in polygons.items()}


def _extent(foci: list[Focus]) -> Extent:
    return Extent(
        amount=sum(focus.volume_cc for focus in foci),
        largest_mm2=max(outline.area for outline in _by_section(foci).values()) / UM2_PER_MM2,
        confirmed=any(focus.lesion.confirmed for focus in foci),
    )


def _measure(foci: list[Focus], rules: Rules, shrinkage: float | None) -> dict[str, object]:
    volumes_cc = [focus.volume_cc for focus in foci]
    volume_cc = sum(volumes_cc)
    grading = grade(label_volumes_cc(foci), rules)
    total = grading["score"].total if grading else 0
    whole = foci[0].placed.slab.whole
    outlines = _by_section(foci)
    outside = any(_reaches_outside(*section) for section in outlines.items())
    centres_mm = [_points_mm(focus.placed, focus.lesion.outline.centroid)[0] for focus in foci]
    return grading | {
        "volume_cc": volume_cc,
        "assumed_cc": sum(focus.volume_cc * focus.placed.slab.assumed_share for focus in foci),
        "corrected_volume_cc": shrinkage and volume_cc * shrinkage,
        "greatest_dimension_mm": _greatest_dimension_mm(outlines),
        "pattern_4_percent": grading["pattern_percent"]["4"] if total == 7 else None,
        "sections": sorted({focus.placed.number for focus in foci}),
        "centre_mm": np.average(centres_mm, axis=0, weights=volumes_cc).tolist() if whole else None,
        "edge_distance_mm": min(starmap(_edge_distance_mm, outlines.items())) if whole else None,
        "edge_contact_mm": max(starmap(_contact_mm, outlines.items())) if whole else None,
        "extension_outlined": outside,
        "significant": total >= 7 or volume_cc * (shrinkage or 1) > SIGNIFICANT_CC or outside,
    }


def _points_mm(placed: Placed, geometry: shapely.Geometry) -> np.ndarray:
    xy_mm = shapely.get_coordinates(geometry) / UM_PER_MM
    return np.column_stack([xy_mm, np.full(len(xy_mm), placed.slab.position_mm)])


def _greatest_dimension_mm(outlines: dict[Placed, MultiPolygon]) -> float:
    """Return the distance between the two points, on any of the sections, that lie furthest apart."""
    hulls = [
        _points_mm(placed, outline.convex_hull.simplify(_HULL_TOLERANCE_UM))
        for placed, outline in outlines.items()
    ]
    points = np.concatenate(hulls)
    return max(float(np.linalg.norm(points - hull[:, None], axis=2).max()) for hull in hulls)


def _reaches_outside(placed: Placed, outline: MultiPolygon) -> bool:
    """Whether this holds cancer that was outlined as extension outside the gland."""
    return not placed.extension.is_empty and (placed.extension & repaired(outline)).area > 1


def _edge_distance_mm(placed: Placed, outline: MultiPolygon) -> float:
    edge, polygons = placed.edge, shapely.get_parts(outline)
    if not shapely.contains(placed.gland, polygons).all():
        return 0.0
    return float(shapely.length(shapely.shortest_line(edge, polygons)).min()) / UM_PER_MM


def _contact_mm(placed: Placed, outline: MultiPolygon) -> float:
    """Return the length of a section's edge that a lesion touches."""
    polygons = shapely.get_parts(outline)
    near = shapely.simplify(polygons[shapely.dwithin(placed.edge, polygons, CONTACT_UM)], _HULL_TOLERANCE_UM)
    reach = shapely.union_all(shapely.buffer(near, CONTACT_UM, quad_segs=4))
    return (placed.edge & reach).length / UM_PER_MM
