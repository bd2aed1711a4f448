"""TIFF, BigTIFF, OME-TIFF, QPTIFF and SVS."""

import operator
import struct
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import tifffile

from glandmap.errors import UnusableError
from glandmap.slides.formats.source import Source
from glandmap.slides.formats.tiff_pieces import TiffBytes
from glandmap.slides.formats.tiff_scenes import tiff_scans

_DESCRIPTION_TAG = 270
_OWN_VENDORS = (None, "generic-tiff", "aperio")


def open_tiff(path: Path) -> Source:
    # tifffile goes by the name to tell NDPI, whose offsets no other TIFF has.
    if path.suffix.lower() == ".ndpi" and _is_for_openslide(path):
        return _open_with_openslide(path)
    with tifffile.TiffFile(path, is_ndpi=False) as tiff, ExitStack() as on_failure:
        name = _format_name(tiff)
        if name == "TIFF" and _is_for_openslide(path):
            return _open_with_openslide(path)
        _refuse_cut_off(tiff)
        file = TiffBytes(path)
        on_failure.callback(file.close)
        scans, notices = tiff_scans(tiff, file)
        corner = _qupath_corner(path, tiff.pages.first) if name == "TIFF" else (0, 0)
        on_failure.pop_all()
        return Source(name, scans, file.close, qupath_corner_px=corner, notices=notices)


def _format_name(tiff: tifffile.TiffFile) -> str:
    kinds = {"OME-TIFF": tiff.is_ome, "Aperio SVS": tiff.is_svs, "QPTIFF": tiff.is_qpi}
    return next((name for name, is_kind in kinds.items() if is_kind), "TIFF")


def _is_for_openslide(path: Path) -> bool:
    from glandmap.slides.formats.vendor import vendor_of

    return vendor_of(path) not in _OWN_VENDORS


def _open_with_openslide(path: Path) -> Source:
    from glandmap.slides.formats.vendor import open_vendor

    try:
        return open_vendor(path)
    except UnusableError:
        with tifffile.TiffFile(path) as tiff:
            _refuse_cut_off(tiff)
        raise


def _qupath_corner(path: Path, first: Any) -> tuple[int, int]:
    """OpenSlide bounds a plain TIFF by the tiles that it has, and QuPath shows only what is in bounds."""
    from glandmap.slides.formats.vendor import bounds_corner

    return bounds_corner(path) if first.is_tiled and not all(first.databytecounts) else (0, 0)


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
