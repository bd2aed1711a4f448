"""The report of one slide."""

import math

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.labels import Cover
from glandmap.models import ProbabilityMap
from glandmap.pathology import Lesion
from glandmap.results.close_ups import close_ups, framing
from glandmap.results.drawing import HEAT_COLOURS, Picture
from glandmap.results.pages import render_page
from glandmap.results.result import SlideResult

SECTION_PX = 1600
# Enlarging a patch further would add bytes and no detail.
_FINEST_MPP = 2.0
_WIDEST_CORE_UM, _SHORTEST_CORE_UM = 1500, 2500


def draw_overlay(result: SlideResult, longest_px: int = SECTION_PX) -> Picture:
    """Return the whole slide, edge to edge, with its lesions coloured by pattern."""
    return _overlaid(_section(result, result.frame.bounds, longest_px), result)


def render_report(result: SlideResult) -> str:
    bounds = result.frame.bounds
    shown = (result.probabilities.cover != Cover.GLASS) | (result.probabilities.tissue > 0)
    region = framing(_box_around(shown, result.probabilities.cell_um), bounds) if shown.any() else bounds
    section = _section(result, region, SECTION_PX)
    plain = _section(result, region, SECTION_PX // 2)
    return render_page(
        "results/templates/slide.html",
        result=result,
        overlay=_overlaid(section, result),
        plain=plain,
        heat_map=plain.as_heat_map(result.probabilities).with_hatching(result.probabilities),
        heat_colours=HEAT_COLOURS,
        pins=[(lesion.number, section.percent(*pin_um(lesion))) for lesion in result.lesions],
        core_pins=[
            (core.number, section.percent(*(UM_PER_MM * mm for mm in core.centre_mm)))
            for core in result.cores
        ],
        labels=sorted({label for lesion in result.lesions for label in lesion.parts}),
        close_ups=close_ups(result),
        looks_like_a_biopsy=_looks_like_a_biopsy(result.probabilities),
    )


def _looks_like_a_biopsy(probabilities: ProbabilityMap) -> bool:
    """Tell whether the tissue is long, and nowhere wider than a needle core."""
    tissue = np.pad(probabilities.tissue > 0.5, 1).view(np.uint8)
    width_um = 2 * cv2.distanceTransform(tissue, cv2.DIST_L2, 3).max() * probabilities.cell_um
    length_um = max(cv2.boundingRect(tissue)[2:]) * probabilities.cell_um
    return bool(width_um <= _WIDEST_CORE_UM and length_um >= _SHORTEST_CORE_UM)


def _section(result: SlideResult, region: RegionUm, longest_px: int) -> Picture:
    longest_px = min(longest_px, math.ceil(max(region.width, region.height) / _FINEST_MPP))
    return Picture.from_raster(result.overview, result.overview_mpp, region, longest_px)


def _overlaid(section: Picture, result: SlideResult) -> Picture:
    return section.muted().with_lesions(result.lesions).with_hatching(result.probabilities)


def _box_around(cells: NDArray[np.bool_], cell_um: float) -> shapely.Polygon:
    left, top, width, height = np.multiply(cv2.boundingRect(cells.view(np.uint8)), cell_um)
    return shapely.box(left, top, left + width, top + height)


def pin_um(lesion: Lesion) -> tuple[float, float]:
    """Return the top of the largest focus, where a number hides the least."""
    edge = shapely.get_coordinates(max(lesion.outline.geoms, key=lambda focus: focus.area))
    return tuple(edge[edge[:, 1].argmin()])
