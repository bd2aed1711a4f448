"""Foci that the model doubts. They are shown and counted, but have no part in area or grade."""

from typing import Any

import numpy as np
from shapely.geometry.base import BaseGeometry

from glandmap.models import ProbabilityMap
from glandmap.pathology.layout import Layout
from glandmap.pathology.lesions import Marked, Outlines, by_core, joined, locate, measure

# Doubtful spots this close are seen in one field of view, and judged as one.
_ONE_FOCUS_UM = 400.0


class Suspicious(Marked):
    """A doubtful focus. Its `parts` are the patterns that it would have if a reviewer accepted it."""

    peak_probability: float


def find_suspicious(outlines: Outlines, probabilities: ProbabilityMap, layout: Layout) -> list[Suspicious]:
    """Join doubtful outlines in µm into foci, the likeliest first."""
    groups = joined(locate(outlines, layout), _ONE_FOCUS_UM, layout)
    if layout.has_cores:
        groups = [share for group in groups for share in by_core(group)]
    foci: list[dict[str, Any]] = [
        measure(group, layout)
        | {"peak_probability": max(_peak(probabilities, piece.polygon) for piece in group)}
        for group in groups
    ]
    foci.sort(key=lambda focus: -focus["area_mm2"] * focus["peak_probability"])
    return [Suspicious(number=number, **focus) for number, focus in enumerate(foci, 1)]


def _peak(probabilities: ProbabilityMap, geometry: BaseGeometry) -> float:
    left, top, right, bottom = (max(0, int(side // probabilities.cell_um)) for side in geometry.bounds)
    return float(np.nan_to_num(probabilities.cancer[top : bottom + 1, left : right + 1]).max(initial=0))
