"""Telling needle cores from sections, and levels of the same tissue from different tissue."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon

from glandmap.annotations.polygons import polygons_in
from glandmap.labels import Specimen
from glandmap.pathology.fragments import SHORTEST_CORE_UM, Fragments
from glandmap.pathology.layout import Layout, Level
from glandmap.pathology.matching import Matcher, size_ratio
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import longest_diameter_um, outline_positive

Grid = NDArray[np.float32]

# The thickest needles cut 1.4 mm.
_WIDEST_CORE_UM = 1500.0
_LEAST_ELONGATION = 2.5
# Telling a section needs no finer cells.
_COARSE_UM = 128.0
# A piece of a section with less of the largest one's area is a crumb, and goes with whatever lies nearest.
_LEAST_PIECE_SHARE = 0.1
# Comparing every pair of pieces must not take longer than the mapping.
_MOST_COMPARED = 48


def find_layout(
    tissue: Grid, cell_um: float, overview: NDArray[np.uint8], overview_mpp: float, rules: Rules
) -> Layout:
    """Recognise what `rules` leave open, from a grid of tissue shares and a picture of the whole slide."""
    step = max(1, round(_COARSE_UM / cell_um))
    coarse = _coarse_outline(tissue, cell_um, step)
    told_biopsy = rules.specimen is Specimen.BIOPSY or (rules.specimen is Specimen.AUTO and bool(rules.cores))
    looks_like_cores = False
    if told_biopsy or _is_narrow(coarse):
        matcher = Matcher.of_cores(overview, overview_mpp)
        fragments = Fragments.of(
            outline_positive(tissue - 0.5, cell_um),
            lambda first, second: rules.levels != 1 and matcher.are_levels(first, second),
        )
        slide = shapely.box(0, 0, *np.multiply(tissue.shape[::-1], cell_um)).buffer(-2 * cell_um)
        looks_like_cores = any(_is_needle_shaped(core, slide) for core in fragments.cores)
        if told_biopsy or (looks_like_cores and rules.specimen is Specimen.AUTO):
            units = _core_units(fragments, matcher, rules)
            return Layout(specimen=Specimen.BIOPSY, looks_like_cores=looks_like_cores, units=units)
    units = _section_units(coarse, overview, overview_mpp, rules.levels)
    return Layout(looks_like_cores=looks_like_cores, units=units)


def _coarse_outline(tissue: Grid, cell_um: float, step: int) -> list[Polygon]:
    """Return the pieces of tissue with their lumina and tears filled, but not the loop of a curled core."""
    rows, columns = tissue.shape
    padded = cv2.copyMakeBorder(tissue, 0, -rows % step, 0, -columns % step, cv2.BORDER_CONSTANT)
    shares = np.asarray(cv2.resize(padded, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA))
    return [
        Polygon(piece.exterior, [hole for hole in piece.interiors if Polygon(hole).area > piece.area / 2])
        for piece in polygons_in(outline_positive(shares.astype(np.float32) - 0.5, cell_um * step))
    ]


def _is_narrow(pieces: Sequence[Polygon]) -> bool:
    """Tell whether most of the tissue is nowhere wider than a core. Cores may cross here and there."""
    radius_um = _WIDEST_CORE_UM / 2
    plain = shapely.simplify(np.array(pieces, object), _COARSE_UM / 2)
    wide = shapely.buffer(shapely.buffer(plain, -radius_um, quad_segs=2), radius_um, quad_segs=2)
    return bool(shapely.area(wide).sum() < shapely.area(plain).sum() / 2)


def _is_needle_shaped(core: MultiPolygon, slide: Polygon) -> bool:
    """A strip that was cropped from a section is long too, but has no glass beside it."""
    length_um = min(sum(map(longest_diameter_um, core.geoms)), longest_diameter_um(core))
    is_long = length_um >= SHORTEST_CORE_UM and length_um**2 >= _LEAST_ELONGATION * core.area
    edge = shapely.multilinestrings([piece.exterior for piece in core.geoms])
    return bool(is_long and (edge & slide).length > edge.length / 3)


def _core_units(fragments: Fragments, matcher: Matcher, rules: Rules) -> list[list[Level]]:
    levels = rules.levels
    if rules.cores and not levels:
        found = _matched(fragments.cores, matcher)
        if len(found) == rules.cores:
            return _in_reading_order([_unit(group, matcher) for group in found])
        levels = max(1, min(max(map(len, found), default=1), len(fragments.cores) // rules.cores))
    if levels and (rules.cores or len(fragments.cores) < levels):
        fragments = fragments.counted_as(levels * (rules.cores or 1))
    cores = fragments.cores
    groups = _dealt(cores, matcher, levels) if levels else _matched(cores, matcher)
    return _in_reading_order([_unit(group, matcher) for group in groups])


def _section_units(
    outline: Sequence[Polygon], overview: NDArray[np.uint8], overview_mpp: float, levels: int | None
) -> list[list[Level]]:
    largest_um2 = max((piece.area for piece in outline), default=0)
    pieces = [MultiPolygon([piece]) for piece in outline if piece.area >= _LEAST_PIECE_SHARE * largest_um2]
    if len(pieces) < 2 or levels == 1:
        return []
    matcher = Matcher.of_sections(overview, overview_mpp, largest_um2)
    groups = _dealt(pieces, matcher, levels) if levels else _matched(pieces, matcher)
    if len(groups) == len(pieces):
        return []
    # The pieces of a torn section that count must be those of one level.
    main = groups[0][0]
    return [_unit(sorted(group, key=main.distance), matcher) for group in groups]


def _matched(pieces: Sequence[MultiPolygon], matcher: Matcher) -> list[list[MultiPolygon]]:
    """Group the pieces that look the same. Groups, and the pieces in each, come largest first."""
    groups: list[list[MultiPolygon]] = []
    for rank, piece in enumerate(_largest_first(pieces)):
        compared = groups if rank < _MOST_COMPARED else []
        # The first level may be unlike the last, but each is like its neighbour.
        same = [group for group in compared if any(matcher.are_levels(other, piece) for other in group)]
        if not same:
            groups.append([piece])
            continue
        same[0][:] = _largest_first([piece, *(other for group in same for other in group)])
        groups = [group for group in groups if group not in same[1:]]
    return groups


def _dealt(pieces: Sequence[MultiPolygon], matcher: Matcher, levels: int) -> list[list[MultiPolygon]]:
    """Give each piece, the largest first, as many of the most similar others as the user says it has."""
    left, groups = _largest_first(pieces), []
    while left:
        first = left.pop(0)
        if 1 < levels <= len(left):
            left.sort(key=lambda other: -matcher.match(first, other).similarity - size_ratio(first, other))
        groups.append([first, *left[: levels - 1]])
        left = _largest_first(left[levels - 1 :])
    return groups


def _unit(levels: Sequence[MultiPolygon], matcher: Matcher) -> list[Level]:
    first, *others = levels
    repeats = (Level(tissue=other, onto_first=matcher.match(first, other).onto_first) for other in others)
    return [Level(tissue=first), *repeats]


def _largest_first(pieces: Sequence[MultiPolygon]) -> list[MultiPolygon]:
    return sorted(pieces, key=lambda piece: -piece.area)


def _in_reading_order(units: list[list[Level]]) -> list[list[Level]]:
    """Number cores that lie across the slide from the top down, and those that stand from the left."""
    sides_um = [np.ptp(np.reshape(unit[0].tissue.bounds, (2, 2)), axis=0) for unit in units]
    axis = int(sum(width - height for width, height in sides_um) >= 0)
    return sorted(units, key=lambda unit: min(level.tissue.centroid.coords[0][axis] for level in unit))
