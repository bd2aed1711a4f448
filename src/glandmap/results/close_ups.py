"""Close-ups of suspicious foci, and of lesions: the whole, and a typical field of each pattern."""

from contextlib import suppress
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.errors import FileError
from glandmap.geometry import RegionUm
from glandmap.labels import Label
from glandmap.pathology import Lesion, Marked, Suspicious
from glandmap.results.drawing import Picture
from glandmap.results.result import SlideResult
from glandmap.slides import Slide

WHOLE_PX = 600
FIELD_PX = 480
FIELD_UM = 480.0
# Pictures are most of a report's size.
MOST_CLOSE_UPS = 12


@dataclass(frozen=True)
class CloseUp:
    lesion: Lesion
    whole: Picture
    fields: dict[Label, Picture]


def close_ups(result: SlideResult) -> tuple[list[CloseUp], list[tuple[Suspicious, Picture]]]:
    """Return those of the lesions that matter most, and those of the likeliest suspicious foci.

    If the slide has moved or changed, they show what the stored overview can.
    """
    lesions = leading_lesions(result, MOST_CLOSE_UPS)
    foci = result.suspicious[:MOST_CLOSE_UPS]

    def taken(slide: Slide | None) -> tuple[list[CloseUp], list[tuple[Suspicious, Picture]]]:
        return (
            [_close_up(lesion, result, slide) for lesion in lesions],
            [(focus, _around(focus, result, slide, FIELD_PX).with_suspicious([focus])) for focus in foci],
        )

    if lesions or foci:
        with suppress(FileError), result.source.open() as slide:
            return taken(slide)
    return taken(None)


def leading_lesions(result: SlideResult, count: int) -> list[Lesion]:
    """Return so many of the largest lesions, and any other that the headline speaks of."""
    named = {lesion.number for lesion in (result.index_lesion, result.higher_speck) if lesion}
    return [lesion for lesion in result.lesions if lesion.number <= count or lesion.number in named]


def framing(geometry: BaseGeometry, bounds: RegionUm) -> RegionUm:
    """Return the part of a slide that shows a geometry with some of its surroundings."""
    left, top, right, bottom = geometry.bounds
    margin_um = max(150.0, 0.06 * max(right - left, bottom - top))
    return RegionUm(left, top, right - left, bottom - top).grown(margin_um).moved_into(bounds)


def square_around(mark: Marked, bounds: RegionUm) -> RegionUm:
    centre, (left, top, right, bottom) = mark.outline.envelope.centroid, mark.outline.bounds
    return framing(centre.buffer(max(right - left, bottom - top) / 2, cap_style="square"), bounds)


def _around(mark: Marked, result: SlideResult, slide: Slide | None, longest_px: int) -> Picture:
    region = square_around(mark, result.frame.bounds)
    overview_will_do = max(region.width, region.height) / result.overview_mpp >= longest_px
    if slide is None or overview_will_do:
        return Picture.from_raster(result.overview, result.overview_mpp, region, longest_px)
    return _read(slide, region, longest_px)


def _close_up(lesion: Lesion, result: SlideResult, slide: Slide | None) -> CloseUp:
    bounds, whole = result.frame.bounds, _around(lesion, result, slide, WHOLE_PX)
    fields = {
        label: _read(slide, _typical_field(part).moved_into(bounds), FIELD_PX)
        for label, part in lesion.all_parts.items()
        if slide is not None
    }
    return CloseUp(lesion, whole.with_lesions([lesion], fill=False), fields)


def _typical_field(part: BaseGeometry) -> RegionUm:
    """Return the field that lies deepest inside the largest patch."""
    largest = max(polygons_in(part), key=lambda polygon: polygon.area)
    x_um, y_um = shapely.maximum_inscribed_circle(largest, FIELD_UM / 10).coords[0]
    return RegionUm(round(x_um), round(y_um), 0, 0).grown(FIELD_UM / 2)


def _read(slide: Slide, region: RegionUm, longest_px: int) -> Picture:
    return Picture(slide.read(region, max(region.width, region.height) / longest_px).rgb, region)
