"""From a probability map to outlines like those that a pathologist draws."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.annotations.shapes import unions
from glandmap.geometry import UM2_PER_MM2, RegionUm
from glandmap.labels import Label
from glandmap.models import ProbabilityMap
from glandmap.pathology.calling import Calls, call_foci, smoothed, window_around
from glandmap.pathology.layout import Layout
from glandmap.pathology.lesions import group_lesions, locate
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import multipolygon, outline_positive

_PATTERN_LABELS = (Label.G3, Label.G4, Label.G5)
# A pattern is a matter of architecture, so it is judged over a wider field than cancer is.
_PATTERN_SMOOTHING_FACTOR = 1.5
# A patch of a lower pattern than its focus upgrades nothing, and dropping it would.
_LOWER_PATCH_SHARE = 0.25


def trace_tissue(probabilities: ProbabilityMap) -> MultiPolygon:
    """Return the outline of the tissue in µm."""
    return outline_positive(probabilities.tissue - 0.5, probabilities.cell_um)


class Traced(NamedTuple):
    """Disjoint outlines in µm: by pattern, or as `Label.CANCER` if the map has no patterns."""

    cancer: dict[Label, MultiPolygon]
    doubtful: dict[Label, MultiPolygon]


def trace_foci(probabilities: ProbabilityMap, bounds: RegionUm, rules: Rules, layout: Layout) -> Traced:
    calls = call_foci(probabilities, rules)
    cancer = _trace(calls, calls.is_lesion, probabilities, bounds, rules)
    doubtful = _trace(calls, calls.is_suspicious, probabilities, bounds, rules)
    return Traced(_without_slight_upgrades(cancer, rules, layout), doubtful)


def trace_cancer(probabilities: ProbabilityMap, bounds: RegionUm, rules: Rules) -> dict[Label, MultiPolygon]:
    """Return the outlines of the lesions alone, each focus with its own patterns."""
    calls = call_foci(probabilities, rules)
    return _trace(calls, calls.is_lesion, probabilities, bounds, rules)


def _trace(
    calls: Calls, chosen: NDArray[np.bool_], probabilities: ProbabilityMap, bounds: RegionUm, rules: Rules
) -> dict[Label, MultiPolygon]:
    cell_um = probabilities.cell_um
    slide = shapely.box(0, 0, bounds.width, bounds.height)
    pieces: defaultdict[Label, list[shapely.Polygon]] = defaultdict(list)
    for number in np.flatnonzero(chosen):
        window = window_around(calls.boxes[number], 1)
        corner = (window[0].start, window[1].start)
        cells, excess = calls.numbers[window] == number, calls.excess[window]
        focus = multipolygon(
            outline_positive(np.where(~cells & (excess > 0), -1, excess), cell_um, corner) & slide
        )
        if probabilities.patterns is None:
            pieces[Label.CANCER] += polygons_in(focus)
            continue
        pattern = _pattern_of_cells(probabilities.patterns[:, *window], cells, probabilities, rules)
        for label, part in _divide(focus, pattern, cell_um, corner):
            pieces[label] += polygons_in(part)
    return {label: MultiPolygon(parts) for label, parts in sorted(pieces.items()) if parts}


def _without_slight_upgrades(
    cancer: dict[Label, MultiPolygon], rules: Rules, layout: Layout
) -> dict[Label, MultiPolygon]:
    """Lower a focus that is smaller than a patch to the highest pattern that its lesion shows in earnest."""
    patch_um2 = rules.patch_mm2 * UM2_PER_MM2
    higher = (polygon for label in sorted(cancer)[1:] for polygon in cancer[label].geoms)
    if all(polygon.area >= patch_um2 for polygon in higher):
        return cancer
    capped = []
    for group in group_lesions(locate(cancer, layout), rules, layout):
        areas: defaultdict[Label, float] = defaultdict(float)
        for piece in group:
            areas[piece.label] += piece.polygon.area
        commonest = max(areas, key=lambda label: areas[label])
        highest = max([commonest, *(piece.label for piece in group if piece.polygon.area >= patch_um2)])
        capped += [(min(piece.label, highest), piece.polygon) for piece in group]
    return unions(capped)


def _pattern_of_cells(
    patterns: NDArray[np.float32], cells: NDArray[np.bool_], probabilities: ProbabilityMap, rules: Rules
) -> NDArray[np.intp]:
    """Return each cell's likeliest pattern (0, 1, 2). Specks and cells outside take their neighbour's."""
    sigma = _PATTERN_SMOOTHING_FACTOR * rules.smoothing_um / probabilities.cell_um
    pattern = np.argmax(
        [smoothed(np.where(cells, layer, np.float32(0)), sigma) for layer in patterns], axis=0
    )
    commonest = np.bincount(pattern[cells]).argmax()
    trusted = np.zeros_like(cells)
    for index in range(len(patterns)):
        _, patches, boxes, _ = cv2.connectedComponentsWithStats((cells & (pattern == index)).view(np.uint8))
        least_mm2 = rules.patch_mm2 * (_LOWER_PATCH_SHARE if index < commonest else 1)
        large = boxes[:, cv2.CC_STAT_AREA] * probabilities.cell_mm2 >= least_mm2
        trusted |= large[patches] & (patches > 0)
    if not (trusted & (pattern >= commonest)).any():
        return np.full_like(pattern, patterns[:, cells].sum(axis=1).argmax())
    _, nearest = cv2.distanceTransformWithLabels(
        (~trusted).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    seed = np.asarray(nearest, np.int32)
    pattern_of_seed = np.zeros(seed.max() + 1, np.intp)
    pattern_of_seed[seed[trusted]] = pattern[trusted]
    return pattern_of_seed[seed]


def _divide(
    focus: BaseGeometry, pattern: NDArray[np.intp], cell_um: float, corner: tuple[int, int]
) -> Iterator[tuple[Label, BaseGeometry]]:
    """Cut the higher patterns out of a focus. What remains is the lowest."""
    lowest, *higher = np.flatnonzero(np.bincount(pattern.ravel()))
    for index in reversed(higher):
        # The rim keeps the cutter's rounded corners clear of a focus that fills its window.
        field = np.pad(np.where(pattern >= index, 1.0, -1.0), 1, "edge")
        cutter = outline_positive(field, cell_um, (corner[0] - 1, corner[1] - 1))
        yield _PATTERN_LABELS[index], focus & cutter
        focus = multipolygon(focus - cutter)
    yield _PATTERN_LABELS[lowest], focus
