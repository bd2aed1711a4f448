"""Close-ups of each lesion: the whole of it, and a typical field of each of its patterns."""

from contextlib import suppress
from dataclasses import dataclass

import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.errors import FileError
from glandmap.geometry import RegionUm
from glandmap.labels import Label
from glandmap.pathology import Lesion
from glandmap.results.drawing import Picture
from glandmap.results.result import SlideResult
from glandmap.slides import Slide

WHOLE_PX = 600
FIELD_PX = 480
FIELD_UM = 480.0


@dataclass(frozen=True)
class CloseUp:
    lesion: Lesion
    whole: Picture
    fields: dict[Label, Picture]


def close_ups(result: SlideResult) -> list[CloseUp]:
    """If the slide has moved or changed, show what the stored overview can."""
    if result.lesions:
        with suppress(FileError), result.source.open() as slide:
            return [_close_up(lesion, result, slide) for lesion in result.lesions]
    return [_close_up(lesion, result, None) for lesion in result.lesions]


def framing(geometry: BaseGeometry, bounds: RegionUm) -> RegionUm:
    """Return the part of a slide that shows a geometry with some of its surroundings."""
    left, top, right, bottom = geometry.bounds
    margin_um = max(150.0, 0.06 * max(right - left, bottom - top))
    return RegionUm(left, top, right - left, bottom - top).grown(margin_um).moved_into(bounds)


def _close_up(lesion: Lesion, result: SlideResult, slide: Slide | None) -> CloseUp:
    bounds = result.frame.bounds
    centre, (left, top, right, bottom) = lesion.outline.envelope.centroid, lesion.outline.bounds
    half_um = max(right - left, bottom - top) / 2
    region = framing(centre.buffer(half_um, cap_style="square"), bounds)
    overview_will_do = max(region.width, region.height) / result.overview_mpp >= WHOLE_PX
    if slide is None or overview_will_do:
        whole = Picture.from_raster(result.overview, result.overview_mpp, region, WHOLE_PX)
    else:
        whole = _read(slide, region, WHOLE_PX)
    fields = {
        label: _read(slide, _typical_field(part).moved_into(bounds), FIELD_PX)
        for label, part in lesion.parts.items()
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
