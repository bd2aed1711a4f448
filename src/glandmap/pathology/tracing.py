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
from glandmap.geometry import RegionUm
from glandmap.labels import Label
from glandmap.models import ProbabilityMap
from glandmap.pathology.calling import Calls, call_foci, smoothed, window_around
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import multipolygon, outline_positive

_PATTERN_LABELS = (Label.G3, Label.G4, Label.G5)
# A pattern is a matter of architecture, so it is judged over a wider field than cancer is.
_PATTERN_SMOOTHING_FACTOR = 1.5


def trace_tissue(probabilities: ProbabilityMap) -> MultiPolygon:
    """Return the outline of the tissue in µm."""
    return outline_positive(probabilities.tissue - 0.5, probabilities.cell_um)


class Traced(NamedTuple):
    """Disjoint outlines in µm: by pattern, or as `Label.CANCER` if the map has no patterns."""

    cancer: dict[Label, MultiPolygon]
    doubtful: dict[Label, MultiPolygon]


def trace_foci(probabilities: ProbabilityMap, bounds: RegionUm, rules: Rules) -> Traced:
    calls = call_foci(probabilities, rules)
    return Traced(
        _trace(calls, calls.is_lesion, probabilities, bounds, rules),
        _trace(calls, calls.is_suspicious, probabilities, bounds, rules),
    )


def trace_cancer(probabilities: ProbabilityMap, bounds: RegionUm, rules: Rules) -> dict[Label, MultiPolygon]:
    """Return `Traced.cancer` alone."""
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


def _pattern_of_cells(
    patterns: NDArray[np.float32], cells: NDArray[np.bool_], probabilities: ProbabilityMap, rules: Rules
) -> NDArray[np.intp]:
    """Return each cell's likeliest pattern (0, 1, 2). Specks and cells outside take their neighbour's."""
    sigma = _PATTERN_SMOOTHING_FACTOR * rules.smoothing_um / probabilities.cell_um
    pattern = np.argmax(
        [smoothed(np.where(cells, layer, np.float32(0)), sigma) for layer in patterns], axis=0
    )
    trusted = np.zeros_like(cells)
    for index in range(len(patterns)):
        _, patches, boxes, _ = cv2.connectedComponentsWithStats((cells & (pattern == index)).view(np.uint8))
        large = boxes[:, cv2.CC_STAT_AREA] * probabilities.cell_mm2 >= rules.patch_mm2
        trusted |= large[patches] & (patches > 0)
    if not trusted.any():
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
