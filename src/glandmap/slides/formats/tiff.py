"""TIFF, BigTIFF, OME-TIFF and SVS: finding the pyramid among a file's pictures."""

import operator
import struct
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import tifffile

from glandmap.errors import UnusableError
from glandmap.slides.formats.source import Source
from glandmap.slides.formats.tiff_levels import TiffBytes, tiff_levels
from glandmap.slides.formats.tiff_scale import tiff_pixel_size

_DESCRIPTION_TAG = 270
# The pages of one level: one with all the colours, or three with one each.
Pages = Sequence[Any]


def open_tiff(path: Path) -> Source:
    with tifffile.TiffFile(path) as tiff:
        if not (tiff.is_svs or tiff.is_ome):
            from glandmap.slides.formats.vendor import open_vendor, vendor_of

            if vendor_of(path) not in (None, "generic-tiff", "aperio"):
                return open_vendor(path)
        _refuse_cut_off(tiff)
        pyramid = _pyramid(tiff)
        base = pyramid[0][0].keyframe
        name = "OME-TIFF" if tiff.is_ome else "Aperio SVS" if tiff.is_svs else "TIFF"
        pixel_size = tiff_pixel_size(tiff, base)
        file = TiffBytes(path)
        try:
            levels = tiff_levels(file, pyramid)
        except BaseException:
            file.close()
            raise
        return Source(name, levels, pixel_size, file.close)


def _refuse_cut_off(tiff: tifffile.TiffFile) -> None:
    size = tiff.filehandle.size
    pages = [page.aspage() for page in tiff.pages]
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    (following,) = struct.unpack(tiff.tiff.offsetformat, tiff.filehandle.read(tiff.tiff.offsetsize))
    starts = [following, *(offset for page in pages for offset in page.subifds or ())]
    children = (child for page in pages for child in page.pages or ())
    if not pages or max(starts) >= size or any(_end(page) > size for page in chain(pages, children)):
        raise UnusableError("is cut off: part of it lies past the end of the file; copy it again")


def _end(page: Any) -> int:
    """Return where a page's pixels and description end. tifffile drops a description that is cut off."""
    end = max(map(operator.add, page.dataoffsets, page.databytecounts))
    file, layout = page.parent.filehandle, page.parent.tiff
    file.seek(page.offset)
    (count,) = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    for code, _, length, value in struct.iter_unpack(
        layout.tagheaderformat, file.read(count * layout.tagsize)
    ):
        if code == _DESCRIPTION_TAG and length > layout.tagoffsetthreshold:
            end = max(end, struct.unpack(layout.offsetformat, value)[0] + length)
    return end


def _pyramid(tiff: tifffile.TiffFile) -> list[Pages]:
    """Return the largest picture and its reduced copies, without thumbnails, labels or photographs."""
    main = max(tiff.series, key=lambda series: series.keyframe.imagewidth * series.keyframe.imagelength)
    pyramid = [_colour_pages(level) for level in main.levels]
    base = main.keyframe
    if not tiff.is_ome:
        others = [*(base.pages or ()), *(page.aspage() for page in tiff.pages)]
        pyramid += [[page] for page in others if len(pyramid[0]) == 1]
    by_width = {base.imagewidth: pyramid[0]}
    for pages in pyramid[1:]:
        if _is_reduced_copy(pages[0].keyframe, base):
            by_width.setdefault(pages[0].keyframe.imagewidth, pages)
    return [by_width[width] for width in sorted(by_width, reverse=True)]


def _colour_pages(series: tifffile.TiffPageSeries) -> Pages:
    """Return the pages of the first focal plane and time."""
    pages = list(series.pages)
    if any(page is None or page.parent is not series.parent for page in pages):
        raise UnusableError("is one part of an image that is spread over several files; save it as one file")
    if series.keyframe.samplesperpixel > 1 or len(pages) == 1:
        return pages[:1]
    outer = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"]
    stride = 1
    for axis, size in reversed(outer):
        if axis == "C" and size == 3:
            return pages[: 3 * stride : stride]
        if axis == "C" and size > 1:
            raise UnusableError(f"is not H&E: it has {size} channels, as fluorescence does, and not RGB")
        stride *= size
    return pages[:1]


def _is_reduced_copy(page: Any, base: Any) -> bool:
    if not 0 < page.imagewidth < base.imagewidth or page.samplesperpixel != base.samplesperpixel:
        return False
    if page.is_mask or page.is_tiled != base.is_tiled:
        return False
    if not (page.is_tiled or page.is_reduced or page.is_subifd):
        return False
    if page.description.lower().rpartition("\n")[2].startswith(("label", "macro")):
        return False
    # Each side may have been rounded by a pixel.
    slack = 1 + base.imagelength / base.imagewidth
    return abs(page.imagewidth * base.imagelength / base.imagewidth - page.imagelength) <= slack
