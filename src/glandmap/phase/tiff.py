"""Grey TIFF files, as cameras and phase software write them."""

from pathlib import Path
from typing import Any

import tifffile
from numpy.typing import NDArray

from glandmap.errors import FileError, GlandmapError, blaming
from glandmap.slides import PixelSize, given_pixel_size, tiff_pixel_size, unpack_lzw

MAX_PIXELS = 2**30

Plane = NDArray[Any]


def read_planes(path: Path) -> tuple[list[Plane], PixelSize | None]:
    """Return the grey images in a TIFF, and the pixel size that it states."""
    with blaming(path, "read"), path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                # Frames appended one at a time form a series each.
                planes = [plane for series in tiff.series for plane in _planes(path, series)]
                return planes, tiff_pixel_size(tiff, tiff.series[0].keyframe)
        except GlandmapError:
            raise
        except Exception as error:  # each codec has errors of its own
            raise FileError(path, "is not a TIFF image, or is damaged or cut off") from error


def _planes(path: Path, series: tifffile.TiffPageSeries) -> list[Plane]:
    page = series.keyframe
    # Unless told otherwise, tifffile stores a stack of four as the separate samples of one image.
    is_stack = page.samplesperpixel == 4 and page.planarconfig == tifffile.PLANARCONFIG.SEPARATE
    if page.samplesperpixel > 1 and not is_stack:
        raise FileError(path, "is a colour image; phase and its frames have one value a pixel")
    if page.imagewidth * page.imagelength > MAX_PIXELS or series.size > 4 * MAX_PIXELS:
        raise FileError(
            path, f"is too large: the limit is {MAX_PIXELS:,} pixels an image, and four times that a file"
        )
    if page.compression == tifffile.COMPRESSION.LZW:
        _check_lzw(series)
    return list(series.asarray().reshape(-1, page.imagelength, page.imagewidth))


def _check_lzw(series: tifffile.TiffPageSeries) -> None:
    """Raise on damaged LZW data, which can crash the decoder that tifffile uses."""
    for frame in filter(None, series.pages):
        segments: Any = frame.parent.filehandle.read_segments(frame.dataoffsets, frame.databytecounts)
        for segment, index in segments:
            if segment:
                unpack_lzw(series.keyframe, segment, index)


def read_plane(path: Path) -> tuple[Plane, PixelSize | None]:
    planes, pixel_size = read_planes(path)
    if len(planes) != 1:
        raise FileError(
            path, f"holds {len(planes)} images, not one; 'phase reconstruct' turns frames into phase"
        )
    return planes[0], pixel_size


def required_pixel_size(path: Path, stated: PixelSize | None, mpp: float | None) -> PixelSize:
    if size := given_pixel_size(mpp) or stated:
        return size
    raise FileError(path, "states no pixel size; give it in µm with --mpp")
