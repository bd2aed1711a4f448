"""Lesions: foci joined, measured and graded, whether a model or a pathologist outlined them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in, union
from glandmap.geometry import UM2_PER_MM2, UM_PER_MM
from glandmap.labels import PATTERNS, Label, Specimen
from glandmap.pathology.gleason import GleasonScore, gleason_score
from glandmap.pathology.headline import Extent, find_specks, is_mostly_graded
from glandmap.pathology.layout import Layout, Place
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import fused, group_nearby, longest_diameter_um
from glandmap.records import GeometryUm, Record

Outlines = Mapping[Label, BaseGeometry]
Piece = tuple[Label, shapely.Polygon]

# Cutting one outline by another leaves slivers of rounding error, which must not count as a pattern.
_SLIVER_UM2 = 1.0


class Grading(Record):
    """The patterns of some cancer and the score that follows. All are None unless most of it is graded."""

    pattern_percent: dict[str, float] | None = None
    score: GleasonScore | None = None
    grade_group: int | None = None


class Marked(Record):
    """Something outlined on a slide. `parts` divides `outline` by label, and `centre_mm` is (x, y).

    Where it shows on several levels, it is measured on the one where it is largest. `repeats` has the others.
    """

    number: int
    area_mm2: float
    diameter_mm: float
    centre_mm: tuple[float, float]
    core: int | None = None
    outline: GeometryUm
    parts: dict[Label, GeometryUm]
    repeats: dict[Label, GeometryUm] = {}

    @property
    def all_parts(self) -> dict[Label, MultiPolygon]:
        """The area under each label on every level."""
        both = [*self.parts.items(), *self.repeats.items()]
        return _by_label((label, polygon) for label, part in both for polygon in part.geoms)

    @property
    def whole_outline(self) -> MultiPolygon:
        """The outline on every level."""
        return union([self.outline, *self.repeats.values()]) if self.repeats else self.outline


class Lesion(Marked, Grading):
    """One lesion of one slide. It is `confirmed` if a person drew, accepted or regraded any of it.

    A `speck` counts for area, and has a grade of its own, but does not set the slide's.
    """

    confirmed: bool = False
    speck: bool = False

    @property
    def amounts_um2(self) -> list[tuple[Label, float]]:
        """The lesion's area, divided among the labels as all its levels together show them."""
        areas = [(label, part.area) for parts in (self.parts, self.repeats) for label, part in parts.items()]
        once = sum(part.area for part in self.parts.values()) / sum(area for _, area in areas)
        return [(label, area * once) for label, area in areas]


class Located(NamedTuple):
    label: Label
    polygon: shapely.Polygon
    place: Place


def grade(amounts: Iterable[tuple[Label, float]], rules: Rules) -> dict[str, Any]:
    """Return the fields of a `Grading` from the area or volume under each label."""
    amounts = list(amounts)
    if not is_mostly_graded(amounts):
        return {}
    totals: defaultdict[int, float] = defaultdict(float)
    for label, amount in amounts:
        for pattern, share in label.nominal_shares.items():
            totals[pattern] += amount * share
    whole = sum(totals.values())
    specimen = Specimen.BIOPSY if rules.specimen is Specimen.BIOPSY else Specimen.PROSTATECTOMY
    score = gleason_score(totals, specimen, convention=rules.convention)
    percent = {str(pattern): 100 * (totals[pattern] / whole) for pattern in PATTERNS}
    return {"pattern_percent": percent, "score": score, "grade_group": score.grade_group}


def find_lesions(
    outlines: Outlines, rules: Rules, layout: Layout | None = None, *, confirmed: BaseGeometry | bool = False
) -> list[Lesion]:
    """Join outlines in µm into lesions, largest first. In a biopsy, the cancer of each core is one lesion.

    `confirmed` is the cancer that a person decided, or True if a person drew it all.
    """
    layout = layout or Layout()
    groups = group_lesions(locate(outlines, layout), rules, layout)
    decided = shapely.STRtree([] if isinstance(confirmed, bool) else _inner_points(confirmed))
    lesions: list[dict[str, Any]] = []
    for group in groups:
        polygons = [piece.polygon for piece in group]
        lesions.append(
            measure(group, layout)
            | grade(((piece.label, piece.polygon.area) for piece in group), rules)
            | {"confirmed": confirmed is True or bool(decided.query(polygons, "intersects").size)}
        )
    lesions.sort(key=lambda lesion: -lesion["area_mm2"])
    specks = find_specks([Extent(each["area_mm2"], each["area_mm2"], each["confirmed"]) for each in lesions])
    return [
        Lesion(number=number, speck=speck and rules.specimen is not Specimen.BIOPSY, **lesion)
        for number, (lesion, speck) in enumerate(zip(lesions, specks, strict=True), 1)
    ]


def on_first_levels(lesions: Iterable[Lesion], layout: Layout) -> list[Lesion]:
    """Return lesions as if all lay on the levels that count, each with its own area and grade."""

    def moved(lesion: Lesion) -> Lesion:
        outline = layout.on_first_levels([lesion.outline])
        parts = {label: layout.on_first_levels([part]) for label, part in lesion.parts.items()}
        return lesion.model_copy(
            update={"outline": outline, "parts": parts, "centre_mm": _centre_mm(outline)}
        )

    return list(lesions if layout.level_count == 1 else map(moved, lesions))


def locate(outlines: Outlines, layout: Layout) -> list[Located]:
    """Return the cancer in pieces that do not overlap, each with the level that it lies on."""
    pieces = _disjoint_pieces(outlines)
    if layout.has_cores:
        pieces = list(_cut_to_cores(pieces, list(layout.tissues.values())))
    places = layout.places([polygon for _, polygon in pieces])
    return [Located(*piece, place) for piece, place in zip(pieces, places, strict=True)]


def group_lesions(pieces: Sequence[Located], rules: Rules, layout: Layout) -> list[list[Located]]:
    return by_core(pieces) if layout.has_cores else joined(pieces, rules.join_mm * UM_PER_MM, layout)


def by_core(pieces: Iterable[Located]) -> list[list[Located]]:
    groups = defaultdict(list)
    for piece in pieces:
        groups[piece.place.unit].append(piece)
    return list(groups.values())


def joined(pieces: Sequence[Located], distance_um: float, layout: Layout) -> list[list[Located]]:
    """Group the pieces that lie near each other once the levels are laid over each other."""
    carried = [layout.carried(piece.polygon, piece.place) for piece in pieces]
    return [[pieces[index] for index in group] for group in group_nearby(carried, distance_um)]


def measure(pieces: Sequence[Located], layout: Layout) -> dict[str, Any]:
    """Return the fields of a `Marked`, but for its number."""
    areas: defaultdict[Place, float] = defaultdict(float)
    for piece in pieces:
        areas[piece.place] += piece.polygon.area
    fullest = {place.unit: place for place in sorted(areas, key=lambda place: areas[place])}.values()
    parts = _by_label(piece[:2] for piece in pieces if piece.place in fullest)
    outline = fused([polygon for part in parts.values() for polygon in part.geoms])
    return {
        "area_mm2": outline.area / UM2_PER_MM2,
        "diameter_mm": longest_diameter_um(outline) / UM_PER_MM,
        "centre_mm": _centre_mm(outline),
        "core": pieces[0].place.unit + 1 if layout.has_cores else None,
        "outline": outline,
        "parts": parts,
        "repeats": _by_label(piece[:2] for piece in pieces if piece.place not in fullest),
    }


def _centre_mm(outline: BaseGeometry) -> tuple[float, float]:
    centre = outline.centroid
    return centre.x / UM_PER_MM, centre.y / UM_PER_MM


def _by_label(pieces: Iterable[Piece]) -> dict[Label, MultiPolygon]:
    polygons = defaultdict(list)
    for label, polygon in pieces:
        polygons[label].append(polygon)
    return {label: MultiPolygon(polygons[label]) for label in sorted(polygons)}


def _inner_points(geometry: BaseGeometry) -> list[shapely.Point]:
    return [polygon.point_on_surface() for polygon in polygons_in(geometry)]


def _disjoint_pieces(outlines: Outlines) -> list[Piece]:
    """Return the cancer alone. Where labels overlap, the higher grade keeps the area."""
    worst_first = sorted(
        (label for label in outlines if label.is_cancer),
        key=lambda label: (np.mean(label.patterns or 0), label.patterns, label is Label.EPE),
        reverse=True,
    )
    pieces: list[Piece] = []
    for label in worst_first:
        worse = shapely.STRtree([polygon for _, polygon in pieces])
        for polygon in polygons_in(outlines[label]):
            met = worse.geometries[worse.query(polygon, "intersects")]
            free = polygon - union(met) if len(met) else polygon
            pieces += [(label, part) for part in polygons_in(free) if part.area >= _SLIVER_UM2]
    return pieces


def _cut_to_cores(pieces: Iterable[Piece], cores: Sequence[BaseGeometry]) -> Iterator[Piece]:
    """An outline that was drawn across several cores is cut to each, without the glass between."""
    tree = shapely.STRtree(cores)
    for label, polygon in pieces:
        met = tree.query(polygon, "intersects")
        shares = [polygon & cores[core] for core in met] if len(met) > 1 else []
        shares = [share for share in shares if share.area >= _SLIVER_UM2]
        for share in shares if len(shares) > 1 else [polygon]:
            yield from ((label, part) for part in polygons_in(share))
