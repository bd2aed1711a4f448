"""Lesions: foci joined, measured and graded, whether a model or a pathologist outlined them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.geometry import UM2_PER_MM2, UM_PER_MM
from glandmap.labels import PATTERNS, Label, Specimen
from glandmap.pathology.gleason import GleasonScore, gleason_score
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import group_nearby, longest_diameter_um, multipolygon
from glandmap.records import GeometryUm, Record

Outlines = Mapping[Label, BaseGeometry]
Piece = tuple[Label, shapely.Polygon]

# Cutting one outline by another leaves slivers of rounding error, which must not count as a pattern.
_SLIVER_UM2 = 1.0


class Grading(Record):
    """The patterns of some cancer and the score that follows. All are None when none of it is graded."""

    pattern_percent: dict[str, float] | None = None
    score: GleasonScore | None = None
    grade_group: int | None = None


class Lesion(Grading):
    """One lesion of one slide. `parts` divides `outline` by label, and `centre_mm` is (x, y)."""

    number: int
    area_mm2: float
    diameter_mm: float
    centre_mm: tuple[float, float]
    core: int | None = None
    outline: GeometryUm
    parts: dict[Label, GeometryUm]


def grade(amounts: Iterable[tuple[Label, float]], rules: Rules) -> dict[str, Any]:
    """Return the fields of a `Grading` from the area or volume under each label."""
    totals: defaultdict[int, float] = defaultdict(float)
    for label, amount in amounts:
        for pattern, share in label.nominal_shares.items():
            totals[pattern] += amount * share
    whole = sum(totals.values())
    if not whole:
        return {}
    score = gleason_score(totals, rules.specimen, convention=rules.convention)
    percent = {str(pattern): 100 * (totals[pattern] / whole) for pattern in PATTERNS}
    return {"pattern_percent": percent, "score": score, "grade_group": score.grade_group}


def find_lesions(outlines: Outlines, rules: Rules, cores: Sequence[BaseGeometry] = ()) -> list[Lesion]:
    """Join outlines in µm into lesions, largest first. In a biopsy, the cancer of each core is one lesion."""
    pieces = _disjoint_pieces(outlines)
    groups: dict[int, list[Piece]] = defaultdict(list)
    by_core = rules.specimen is Specimen.BIOPSY and len(cores) > 0
    if by_core:
        for label, polygon in pieces:
            for core, share in _shares_of_cores(polygon, cores):
                groups[core] += [(label, part) for part in polygons_in(share)]
    else:
        nearby = group_nearby([polygon for _, polygon in pieces], rules.join_mm * UM_PER_MM)
        groups = dict(enumerate([pieces[index] for index in group] for group in nearby))
    largest_first = sorted(groups, key=lambda key: -sum(polygon.area for _, polygon in groups[key]))
    return [
        _measure(number, groups[key], key + 1 if by_core else None, rules)
        for number, key in enumerate(largest_first, 1)
    ]


def _disjoint_pieces(outlines: Outlines) -> list[Piece]:
    """Return the cancer alone. Where labels overlap, the higher grade keeps the area."""
    worst_first = sorted(
        (label for label in outlines if label.is_cancer),
        key=lambda label: (np.mean(label.patterns or 0), label.patterns, label is Label.EPE),
        reverse=True,
    )
    pieces: list[Piece] = []
    for index, label in enumerate(worst_first):
        free = outlines[label]
        for worse in worst_first[:index]:
            free = multipolygon(free - outlines[worse])
        pieces += [(label, polygon) for polygon in polygons_in(free) if polygon.area >= _SLIVER_UM2]
    return pieces


def _shares_of_cores(
    polygon: shapely.Polygon, cores: Sequence[BaseGeometry]
) -> list[tuple[int, BaseGeometry]]:
    """Give an outline to its core. One drawn across several is cut to each, without the glass between."""
    distances = shapely.distance(polygon, cores)
    overlaps = {core: polygon & cores[core] for core in map(int, np.flatnonzero(distances == 0))}
    shares = [(core, overlap) for core, overlap in overlaps.items() if overlap.area >= _SLIVER_UM2]
    return shares if len(shares) > 1 else [(int(distances.argmin()), polygon)]


def _measure(number: int, pieces: list[Piece], core: int | None, rules: Rules) -> Lesion:
    labels = sorted({label for label, _ in pieces})
    parts = {label: MultiPolygon([polygon for own, polygon in pieces if own is label]) for label in labels}
    # Snapping to a nanometre closes the hairline cracks between parts.
    outline = multipolygon(shapely.union_all(list(parts.values()), grid_size=1e-3))
    centre = outline.centroid
    return Lesion(
        number=number,
        area_mm2=outline.area / UM2_PER_MM2,
        diameter_mm=longest_diameter_um(outline) / UM_PER_MM,
        centre_mm=(centre.x / UM_PER_MM, centre.y / UM_PER_MM),
        core=core,
        outline=outline,
        parts=parts,
        **grade(((label, part.area) for label, part in parts.items()), rules),
    )
