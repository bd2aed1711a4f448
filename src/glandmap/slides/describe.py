"""The facts about a slide that are safe to show."""

from pathlib import Path
from typing import Any

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.geometry import UM_PER_MM
from glandmap.labels import Cover
from glandmap.slides.formats import Source, open_source
from glandmap.slides.scale import NO_PIXEL_SIZE, given_pixel_size
from glandmap.slides.slide import Slide
from glandmap.slides.tissue import find_tissue

_AREAS = {"tissue_mm2": Cover.TISSUE, "ink_mm2": Cover.INK, "unreadable_mm2": Cover.UNREADABLE}


def describe_slide(path: StrPath, mpp: float | None = None) -> dict[str, Any]:
    """Return a slide's format, size, levels, scale and areas, ready for JSON.

    Size, levels and scale are those of the largest scene, and areas those of all scenes together.
    What cannot be known is None, and `problem` says why: the scale is not stated, or the stain is not H&E.
    """
    given = given_pixel_size(mpp)
    source = open_source(Path(path))
    facts: dict[str, Any] = _layout(source) | dict.fromkeys(
        ("mpp", "mpp_x", "mpp_y", "mpp_source", "width_mm", "height_mm", *_AREAS, "problem")
    )
    pixel_size = given or source.pixel_size
    if pixel_size is None:
        source.close()
        return facts | {"problem": NO_PIXEL_SIZE}
    with Slide(Path(path), source, pixel_size) as slide:
        facts |= {
            "mpp": slide.mpp,
            "mpp_x": pixel_size.x,
            "mpp_y": pixel_size.y,
            "mpp_source": pixel_size.source,
        }
        scenes = slide.frame.scenes or [slide.frame.as_scene()]
        for described, scene in zip(facts["scenes"], scenes, strict=True):
            described["mpp"] = scene.frame.mpp
        bounds = scenes[0].bounds
        facts |= {"width_mm": bounds.width / UM_PER_MM, "height_mm": bounds.height / UM_PER_MM}
        try:
            tissue = find_tissue(slide)
        except FileError as error:
            return facts | {"problem": error.cause}
    return facts | {name: tissue.area_mm2(cover) for name, cover in _AREAS.items()}


def _layout(source: Source) -> dict[str, Any]:
    scenes = [
        {"number": scan.number, "width_px": scan.levels[0].x.size, "height_px": scan.levels[0].y.size}
        for scan in source.scans
    ]
    levels = [
        {"width_px": level.x.size, "height_px": level.y.size, "downsample": level.x.downsample}
        for level in source.scans[0].levels
    ]
    return {
        "format": source.format,
        "width_px": scenes[0]["width_px"],
        "height_px": scenes[0]["height_px"],
        "levels": levels,
        "scenes": [scene | {"mpp": None} for scene in scenes],
        "notices": [notice.model_dump() for notice in source.notices],
    }
