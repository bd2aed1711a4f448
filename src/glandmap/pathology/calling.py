"""Deciding which cells of a probability map count as cancer, and which are only suspicious."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.models import ProbabilityMap
from glandmap.pathology.rules import Rules

Cells = NDArray[np.float32]

# A cell's certainty runs from 0 at the threshold to 1 at a probability of 1. A focus is confident when,
# before any smoothing, this much of it is this certain.
CONFIDENT_CERTAINTY = 0.8
CONFIDENT_MM2 = 0.007
# Smoothing would shrink a focus under this area, or wipe it out. So it keeps its own outline,
# if at least `GLIMPSED_MM2` of it is that certain.
SMALL_FOCUS_MM2 = 0.2
GLIMPSED_MM2 = 0.004
# A doubtful focus this close to a lesion is its fringe.
FRINGE_UM = 200.0
# A smaller focus is a cell or two that graze the threshold.
LEAST_SUSPICIOUS_MM2 = 0.004
# The more tissue is searched, the more doubtful foci turn up by chance. In a fragment, any may matter.
MOST_EVIDENCE_SHARE = 0.01


class Calls(NamedTuple):
    """`excess` is positive in every focus. `numbers` counts them from 1, and indexes the other arrays."""

    excess: Cells
    numbers: NDArray[np.int32]
    boxes: NDArray[np.int32]
    is_lesion: NDArray[np.bool_]
    is_suspicious: NDArray[np.bool_]


def call_foci(probabilities: ProbabilityMap, rules: Rules) -> Calls:
    weight, cancer = probabilities.assessed, np.nan_to_num(probabilities.cancer)
    threshold, cell_mm2 = np.float32(rules.threshold), probabilities.cell_mm2
    sigma = rules.smoothing_um / probabilities.cell_um
    # Dividing by the smoothed weight keeps glass from diluting cancer at the tissue's edge.
    margin = smoothed(cancer * weight, sigma) / (smoothed(weight, sigma) + 1e-9) - threshold
    inside = weight - np.float32(0.5)
    above = cancer - threshold
    needed_cells = min(rules.evidence_mm2, MOST_EVIDENCE_SHARE * probabilities.tissue_mm2) / cell_mm2
    rest = (margin <= 0) | (inside <= 0)
    margin[_weak_holes(rest, -above * weight, needed_cells * rules.threshold)] = 1
    is_certain = (above >= CONFIDENT_CERTAINTY * (1 - threshold)) & (inside > 0)
    if sigma:
        _restore_small_foci(margin, np.minimum(above, inside), is_certain, cell_mm2)
    excess = np.minimum(margin, inside)

    cells = excess > 0
    count, labels, stats, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    numbers, boxes = np.asarray(labels, np.int32), np.asarray(stats, np.int32)
    own, certainty = numbers[cells], above[cells] / (1 - threshold)
    area_mm2 = np.bincount(own, minlength=count) * cell_mm2
    is_confident = np.bincount(own, is_certain[cells], count) * cell_mm2 >= CONFIDENT_MM2
    has_evidence = np.bincount(own, certainty * weight[cells], count) >= (needed_cells or -np.inf)
    is_large_enough = (area_mm2 >= rules.speck_mm2) & (area_mm2 > 0)
    is_lesion = is_large_enough & (is_confident | has_evidence)
    is_lesion |= is_large_enough & _near(is_lesion, numbers, boxes, round(FRINGE_UM / probabilities.cell_um))
    return Calls(excess, numbers, boxes, is_lesion, ~is_lesion & (area_mm2 >= LEAST_SUSPICIOUS_MM2))


def smoothed(values: Cells, sigma_cells: float) -> Cells:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_cells)) if sigma_cells else values


def window_around(box: NDArray[Any], margin_cells: int) -> tuple[slice, slice]:
    left, top, width, height = box[:4].tolist()
    return np.s_[
        max(top - margin_cells, 0) : top + height + margin_cells,
        max(left - margin_cells, 0) : left + width + margin_cells,
    ]


def _restore_small_foci(
    margin: Cells, unsmoothed: Cells, is_certain: NDArray[np.bool_], cell_mm2: float
) -> None:
    count, labels, stats, _ = cv2.connectedComponentsWithStats((unsmoothed > 0).view(np.uint8))
    numbers, boxes = np.asarray(labels, np.int32), np.asarray(stats, np.int32)
    is_glimpsed = np.bincount(numbers[is_certain], minlength=count) * cell_mm2 >= GLIMPSED_MM2
    for number in np.flatnonzero(is_glimpsed & (boxes[:, cv2.CC_STAT_AREA] * cell_mm2 < SMALL_FOCUS_MM2)):
        window = window_around(boxes[number], 0)
        np.maximum(margin[window], unsmoothed[window], out=margin[window], where=numbers[window] == number)


def _near(
    chosen: NDArray[np.bool_], numbers: NDArray[np.int32], boxes: NDArray[np.int32], reach_cells: int
) -> NDArray[np.bool_]:
    """Tell which other foci come within reach of a chosen one."""
    reach = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach_cells + 1,) * 2)
    near = np.zeros_like(chosen)
    for number in np.flatnonzero(~chosen)[1:]:
        around = numbers[window_around(boxes[number], reach_cells)]
        near[number] = chosen[around[cv2.dilate((around == number).view(np.uint8), reach) > 0]].any()
    return near


def _weak_holes(cells: NDArray[np.bool_], evidence: Cells, needed: float) -> NDArray[np.bool_]:
    """Return the enclosed pieces of `cells` whose evidence adds up to less than is needed."""
    count, numbers = cv2.connectedComponents(cells.view(np.uint8))
    pieces = np.asarray(numbers, np.int32)
    is_weak = np.bincount(pieces[cells], evidence[cells], count) < (needed or -np.inf)
    is_weak[pieces[[0, -1]]] = is_weak[pieces[:, [0, -1]]] = False
    return is_weak[pieces] & cells
