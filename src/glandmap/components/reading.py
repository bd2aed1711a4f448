"""The regions of a file, which may be an H&E slide or a ready-made component map."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import product

import numpy as np
import tifffile
from numpy.typing import NDArray

from glandmap.components.levels import COLOURS, Component, ComponentMap
from glandmap.components.regions import ComponentRegion, component_regions
from glandmap.components.settings import DEFAULT_SETTINGS, MapSettings
from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.geometry import RegionUm
from glandmap.slides import Slide, find_tissue, open_slide

_PROBE_PX = 512
_LARGEST_UNSCALED_MAP_PX = 10_000
_FORMS = "8-bit values of 1 (nucleus), 2 (stroma) and 3 (lumen), or pure red, green and blue"


def read_regions(
    path: StrPath,
    settings: MapSettings = DEFAULT_SETTINGS,
    *,
    mpp: float | None = None,
    workers: int | None = None,
) -> Iterator[ComponentRegion]:
    """Yield the regions of a slide or a map. A map of unknown scale is one region, of NaN µm a side."""
    try:
        slide = open_slide(path, mpp=mpp)
    except FileError:
        with open_slide(path, mpp=1) as picture:
            if not _is_map(picture):
                raise
            yield _unscaled_region(picture)
        return
    with slide:
        if _is_map(slide):
            yield from _map_regions(slide, settings.region_um)
        else:
            tissue = find_tissue(slide, workers=workers)
            yield from component_regions(slide, tissue, settings, workers=workers)


def _is_map(picture: Slide) -> bool:
    """Judge by the first part that is not plain black, which is a map's blank and some scanners' border."""
    _refuse_other_arrays(picture.path)
    for *_, rgb in _blocks(picture, _PROBE_PX):
        # JPEG can lift black by one.
        if rgb.max() > 1:
            return _from_colours(rgb) is not None or (rgb.max() <= Component.LUMEN and _is_grey(rgb))
    raise FileError(picture.path, f"is all black: a component map holds {_FORMS}")


def _refuse_other_arrays(path: StrPath) -> None:
    """Stop on a grey TIFF that would be misread as a picture: by its first image alone, or rescaled."""
    with suppress(tifffile.TiffFileError, OSError), tifffile.TiffFile(path) as tiff:
        if tiff.pages.first.samplesperpixel > 1 or "C" in (series := tiff.series[0]).axes:
            return
        if series.ndim > 2:
            raise FileError(path, "holds a stack of images; save each map as a file of its own")
        if series.dtype.itemsize > 2:
            raise FileError(path, f"holds {series.dtype} values: a component map holds {_FORMS}")


def _map_regions(picture: Slide, region_um: float) -> Iterator[ComponentRegion]:
    if picture.frame.mpp_x != picture.frame.mpp_y:
        raise FileError(picture.path, "is a component map whose pixels are not square")
    for row, column, bounds, rgb in _blocks(picture, max(1, round(region_um / picture.mpp))):
        if rgb.any():
            yield ComponentRegion(row, column, bounds, math.nan, _decode(picture, rgb))


def _unscaled_region(picture: Slide) -> ComponentRegion:
    if max(picture.frame.width_px, picture.frame.height_px) > _LARGEST_UNSCALED_MAP_PX:
        raise FileError(picture.path, "is too large for one region; give its pixel size in µm with --mpp")
    *_, rgb = next(_blocks(picture, _LARGEST_UNSCALED_MAP_PX))
    return ComponentRegion(0, 0, RegionUm(0, 0, math.nan, math.nan), math.nan, _decode(picture, rgb))


def _blocks(picture: Slide, side_px: int) -> Iterator[tuple[int, int, RegionUm, NDArray[np.uint8]]]:
    """Yield the row, column, bounds and stored pixels of each square."""
    width, height, mpp = picture.frame.width_px, picture.frame.height_px, picture.mpp
    for top, left in product(range(0, height, side_px), range(0, width, side_px)):
        sides = min(side_px, width - left), min(side_px, height - top)
        bounds = RegionUm(*(pixels * mpp for pixels in (left, top, *sides)))
        pixels = picture.read(bounds, mpp)
        rgb = (
            pixels.rgb if pixels.unreadable is None else np.where(pixels.unreadable[..., None], 0, pixels.rgb)
        )
        yield top // side_px, left // side_px, bounds, rgb


def _decode(picture: Slide, rgb: NDArray[np.uint8]) -> ComponentMap:
    if (levels := _from_colours(rgb)) is not None:
        return levels
    # 0 is refused among numbers, where it more likely means that the levels count from 0.
    if rgb.min() >= Component.NUCLEUS and rgb.max() <= Component.LUMEN and _is_grey(rgb):
        return rgb[..., 0].copy()
    raise FileError(picture.path, f"looks like a component map, but holds other pixels than {_FORMS}")


def _is_grey(rgb: NDArray[np.uint8]) -> bool:
    return bool((rgb == rgb[..., :1]).all())


def _from_colours(rgb: NDArray[np.uint8]) -> ComponentMap | None:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    levels = (red & 1) | (green & 2) | (blue & 3)
    return levels if np.array_equal(COLOURS.take(levels, axis=0), rgb) else None
