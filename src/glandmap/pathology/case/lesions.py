"""Lesions in three dimensions: foci joined across sections, measured and graded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from glandmap.geometry import UM_PER_MM
from glandmap.labels import Label
from glandmap.pathology.case.location import locate
from glandmap.pathology.case.orientation import Orientation
from glandmap.pathology.case.stack import Focus, Placed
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
    and whose cut faces look like its edge.
    """

    number: int
    volume_cc: float
    assumed_cc: float
    corrected_volume_cc: float | None
    greatest_dimension_mm: float
    pattern_4_percent: float | None
    sections: list[int]
    centre_mm: tuple[float, float, float] | None
    side: str | None
    front_back: str | None
    level: str | None
    left_percent: float | None
    anterior_percent: float | None
    edge_distance_mm: float | None
    edge_contact_mm: float | None
    extension_outlined: bool
    significant: bool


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
    return [
        Tumour(
            CaseLesion.model_validate(
                {"number": number} | _measure(group, rules, shrinkage) | locate(group, orientation, extent_mm)
            ),
            group,
        )
        for number, group in enumerate(groups, 1)
    ]


def label_volumes_cc(foci: Sequence[Focus]) -> list[tuple[Label, float]]:
    return [
        (label, focus.placed.volume_cc(part.area))
        for focus in foci
        for label, part in focus.lesion.parts.items()
    ]


def _links(stack: Sequence[Placed], foci: Sequence[Focus], rules: Rules) -> Iterator[tuple[int, int]]:
    members = defaultdict(list)
    for index, focus in enumerate(foci):
        members[focus.placed].append(index)
    for before, after in pairwise(stack):
        if before.slab.whole and after.slab.whole:
            both = members[before] + members[after]
            for group in group_nearby(
                [foci[index].lesion.outline for index in both], rules.join_mm * UM_PER_MM
            ):
                yield from pairwise(both[member] for member in group)


def _measure(foci: list[Focus], rules: Rules, shrinkage: float | None) -> dict[str, object]:
    volumes_cc = [focus.volume_cc for focus in foci]
    volume_cc = sum(volumes_cc)
    grading = grade(label_volumes_cc(foci), rules)
    total = grading["score"].total if grading else 0
    whole = foci[0].placed.slab.whole
    outside = any(_reaches_outside(focus) for focus in foci)
    centres_mm = [_points_mm(focus, focus.lesion.outline.centroid)[0] for focus in foci]
    return grading | {
        "volume_cc": volume_cc,
        "assumed_cc": sum(focus.volume_cc * focus.placed.slab.assumed_share for focus in foci),
        "corrected_volume_cc": shrinkage and volume_cc * shrinkage,
        "greatest_dimension_mm": _greatest_dimension_mm(foci),
        "pattern_4_percent": grading["pattern_percent"]["4"] if total == 7 else None,
        "sections": sorted({focus.placed.number for focus in foci}),
        "centre_mm": np.average(centres_mm, axis=0, weights=volumes_cc).tolist() if whole else None,
        "edge_distance_mm": min(map(_edge_distance_mm, foci)) if whole else None,
        "edge_contact_mm": _longest_contact_mm(foci) if whole else None,
        "extension_outlined": outside,
        "significant": total >= 7 or volume_cc * (shrinkage or 1) > SIGNIFICANT_CC or outside,
    }


def _points_mm(focus: Focus, geometry: shapely.Geometry) -> np.ndarray:
    xy_mm = shapely.get_coordinates(geometry) / UM_PER_MM
    return np.column_stack([xy_mm, np.full(len(xy_mm), focus.placed.slab.position_mm)])


def _greatest_dimension_mm(foci: list[Focus]) -> float:
    """Return the distance between the two points, on any of the sections, that lie furthest apart."""
    hulls = [
        _points_mm(focus, focus.lesion.outline.convex_hull.simplify(_HULL_TOLERANCE_UM)) for focus in foci
    ]
    points = np.concatenate(hulls)
    return max(float(np.linalg.norm(points - hull[:, None], axis=2).max()) for hull in hulls)


def _reaches_outside(focus: Focus) -> bool:
    """Whether the focus holds cancer that was outlined as extension outside the gland."""
    return (focus.placed.pose.apply(focus.placed.section.extension) & focus.lesion.outline).area > 1


def _edge_distance_mm(focus: Focus) -> float:
    gland, outline = focus.placed.gland, focus.lesion.outline
    return gland.boundary.distance(outline) / UM_PER_MM if gland.contains(outline) else 0.0


def _longest_contact_mm(foci: list[Focus]) -> float:
    """Return the greatest length of edge that the lesion touches in any one section."""
    lengths_um: defaultdict[Placed, float] = defaultdict(float)
    for focus in foci:
        reach = focus.lesion.outline.simplify(_HULL_TOLERANCE_UM).buffer(CONTACT_UM, quad_segs=4)
        lengths_um[focus.placed] += (focus.placed.gland.boundary & reach).length
    return max(lengths_um.values()) / UM_PER_MM
