"""The scanner formats that OpenSlide reads: NDPI, MRXS, SCN, Philips, DICOM and the rest."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import openslide

from glandmap.errors import UnusableError
from glandmap.slides.formats.source import Scan, Source
from glandmap.slides.formats.unsupported import WITH_QUPATH, refuse_if_unsupported
from glandmap.slides.levels import Axis, Level, TileCache
from glandmap.slides.pixels import Pixels, to_rgb
from glandmap.slides.scale import stated_pixel_size

_TILE_PX = 512
_NAMES = {"dicom": "DICOM", "mirax": "MIRAX", "zeiss": "Zeiss CZI"}


class _Handle:
    """An OpenSlide object that outlives errors. After one bad tile, OpenSlide's own fails on all the rest."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.slide = openslide.OpenSlide(path)

    def read_rgba(self, corner: tuple[int, int], level: int, size: tuple[int, int]) -> np.ndarray | None:
        try:
            return np.asarray(self.slide.read_region(corner, level, size))
        except openslide.OpenSlideError:
            pass
        # Another thread's tile may be to blame, so only a failure on a handle of its own counts.
        try:
            self.slide = openslide.OpenSlide(self._path)
            with openslide.OpenSlide(self._path) as private:
                return np.asarray(private.read_region(corner, level, size))
        except openslide.OpenSlideError:
            return None

    def close(self) -> None:
        self.slide.close()


class _VendorLevel(Level):
    """OpenSlide shifts pixels by a fraction that depends on where a read starts, so reads keep to a grid."""

    def __init__(self, handle: _Handle, index: int, origin: tuple[int, int], size: tuple[int, int]) -> None:
        downsample = handle.slide.level_downsamples[index]
        x, y = (Axis(max(1, math.floor(side / downsample + 0.5)), _TILE_PX, downsample) for side in size)
        super().__init__(y, x)
        self._handle = handle
        self._index = index
        self._origin = origin

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        rows, columns = self.y.tile_span(row), self.x.tile_span(column)
        left = self._origin[0] + round(columns.start * self.x.downsample)
        top = self._origin[1] + round(rows.start * self.y.downsample)
        rgba = self._handle.read_rgba((left, top), self._index, (columns.size, rows.size))
        return self.blank_tile(row, column, unreadable=True) if rgba is None else Pixels(to_rgb(rgba))


def vendor_of(path: Path) -> str | None:
    return openslide.OpenSlide.detect_format(path)


def open_vendor(path: Path) -> Source:
    vendor = vendor_of(path)
    if vendor is None and path.suffix.lower() == ".mrxs":
        raise UnusableError(f"needs its folder of data, '{path.stem}', beside it")
    if vendor is None:
        refuse_if_unsupported(path.suffix)
        raise UnusableError("is not a slide or an image in a format that glandmap reads")
    name = _NAMES.get(vendor, vendor.title())
    try:
        handle = _Handle(path)
    except openslide.OpenSlideError:
        # OpenSlide's messages do not tell the two apart, and can quote a patient's details.
        raise UnusableError(
            f"is a kind of {name} file that glandmap does not support, or a part of it is missing; "
            f"to convert it, {WITH_QUPATH}"
        ) from None
    stated = handle.slide.properties
    origin = _corner(stated)
    width, height = handle.slide.dimensions
    size = (
        int(stated.get("openslide.bounds-width", width)),
        int(stated.get("openslide.bounds-height", height)),
    )
    levels = [_VendorLevel(handle, index, origin, size) for index in range(handle.slide.level_count)]
    pixel_size = stated_pixel_size(
        stated.get("openslide.mpp-x"), stated.get("openslide.mpp-y"), "scanner metadata"
    )
    return Source(name, [Scan(levels, pixel_size)], handle.close, origin)


def bounds_corner(path: Path) -> tuple[int, int]:
    """Return where OpenSlide puts the corner of the scanned box, if it can open the file at all."""
    try:
        with openslide.OpenSlide(path) as slide:
            return _corner(slide.properties)
    except openslide.OpenSlideError:
        return 0, 0


def _corner(stated: Mapping[str, str]) -> tuple[int, int]:
    return int(stated.get("openslide.bounds-x", 0)), int(stated.get("openslide.bounds-y", 0))


def open_dicom_folder(folder: Path) -> Source:
    """Open the one DICOM slide whose files lie in `folder`."""
    series: dict[str | None, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.is_file() and vendor_of(path) == "dicom":
            with openslide.OpenSlide(path) as slide:
                series.setdefault(slide.properties.get("dicom.SeriesInstanceUID"), path)
        if len(series) > 1:
            raise UnusableError("holds more than one DICOM slide; name one file of the slide that you want")
    if not series:
        raise UnusableError("is a folder that holds no DICOM slide")
    return open_vendor(*series.values())
