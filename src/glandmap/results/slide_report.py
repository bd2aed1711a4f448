"""The report of one slide."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.labels import Cover
from glandmap.pathology import Marked
from glandmap.results.close_ups import MOST_CLOSE_UPS, close_ups, framing, leading_lesions
from glandmap.results.drawing import HEAT_COLOURS, Picture
from glandmap.results.pages import render_page
from glandmap.results.result import SlideResult

SECTION_PX = 1600
# Enlarging a patch further would add bytes and no detail.
_FINEST_MPP = 2.0
# The files list them all.
MOST_LISTED = 50


class Pin(NamedTuple):
    """`place` is in percent of a picture's sides. A pin `is_above` what it would otherwise hide."""

    text: str
    place: tuple[float, float]
    target: str = ""
    is_above: bool = False


def draw_overlay(result: SlideResult, longest_px: int = SECTION_PX) -> Picture:
    """Return the whole slide, edge to edge, with its lesions coloured by pattern."""
    return _overlaid(_section(result, result.frame.bounds, longest_px), result)


def render_report(result: SlideResult) -> str:
    bounds = result.frame.bounds
    shown = (result.probabilities.cover != Cover.GLASS) | (result.probabilities.tissue > 0)
    region = framing(_box_around(shown, result.probabilities.cell_um), bounds) if shown.any() else bounds
    section = _section(result, region, SECTION_PX)
    plain = _section(result, region, SECTION_PX // 2)
    lesion_close_ups, suspicious_close_ups = close_ups(result)
    return render_page(
        "results/templates/slide.html",
        result=result,
        overlay=_overlaid(section, result),
        plain=plain,
        heat_map=plain.as_heat_map(result.probabilities).with_hatching(result.probabilities),
        heat_colours=HEAT_COLOURS,
        close_ups=lesion_close_ups,
        suspicious_close_ups=suspicious_close_ups,
        **listing(result, section),
    )


def listing(result: SlideResult, picture: Picture) -> dict[str, object]:
    """Return the lesions and foci that a page lists, its legend's labels, and the pins on its picture."""
    lesions, foci = leading_lesions(result, MOST_LISTED), result.suspicious[:MOST_LISTED]
    if result.cores:
        pins = [Pin(text, picture.percent(*place)) for text, place in _core_places(result)]
    else:
        pins = [
            Pin(str(each.number), picture.percent(*pin_um(each)), f"lesion-{each.number}") for each in lesions
        ]
    pins += [
        Pin(f"S{focus.number}", picture.percent(*pin_um(focus)), f"suspicious-{focus.number}", is_above=True)
        for focus in foci[:MOST_CLOSE_UPS]
    ]
    labels = sorted({label for lesion in result.lesions for label in (*lesion.parts, *lesion.repeats)})
    return {"lesions": lesions, "foci": foci, "labels": labels, "pins": pins}


def _core_places(result: SlideResult) -> Iterator[tuple[str, tuple[float, float]]]:
    for core in result.cores:
        yield f"Core {core.number}", (core.centre_mm[0] * UM_PER_MM, core.centre_mm[1] * UM_PER_MM)
    for place, tissue in result.layout.tissues.items() if result.layout else ():
        if place.level:
            yield f"Core {place.unit + 1} again", tissue.centroid.coords[0]


def _section(result: SlideResult, region: RegionUm, longest_px: int) -> Picture:
    longest_px = min(longest_px, math.ceil(max(region.width, region.height) / _FINEST_MPP))
    return Picture.from_raster(result.overview, result.overview_mpp, region, longest_px)


def _overlaid(section: Picture, result: SlideResult) -> Picture:
    marked = section.muted().with_lesions(result.lesions).with_suspicious(result.suspicious)
    return marked.with_hatching(result.probabilities)


def _box_around(cells: NDArray[np.bool_], cell_um: float) -> shapely.Polygon:
    left, top, width, height = np.multiply(cv2.boundingRect(cells.view(np.uint8)), cell_um)
    return shapely.box(left, top, left + width, top + height)


def pin_um(mark: Marked) -> tuple[float, float]:
    """Return the top of the largest focus, where a number hides the least."""
    edge = shapely.get_coordinates(max(mark.outline.geoms, key=lambda focus: focus.area))
    return tuple(edge[edge[:, 1].argmin()])
