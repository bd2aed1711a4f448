"""The pixels of a label mask, a block at a time, so that a mask of any size fits in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.annotations.drawing import hex_colour
from glandmap.errors import UnusableError
from glandmap.slides import unpack_lzw
from glandmap.slides.formats.opening import PNG_SIGNATURE, TIFF_SIGNATURES

SIGNATURES = (PNG_SIGNATURE, *TIFF_SIGNATURES)
LOSSY = "is a JPEG image, whose compression blurs labels; save masks as PNG or lossless TIFF"
MAX_SIDE_PX = 1_000_000
MAX_UNPACKED_BYTES = 2**29  # of what must be unpacked in one piece: a PNG, or a TIFF's tile or strip
BAND_PIXELS = 2**22

_LZW = 5
_JPEG_COMPRESSIONS = (6, 7)


Block = tuple[int, int, NDArray[Any]]  # top, left, and pixels of shape (rows, columns, channels)


@dataclass(frozen=True)
class MaskPixels:
    """`blocks` may repeat one array object, for tiles that are stored alike."""

    width: int
    height: int
    blocks: Iterator[Block]
    palette: Sequence[str] = ()


@contextmanager
def open_mask(path: Path, head: bytes) -> Iterator[MaskPixels]:
    opener = _open_png if head.startswith(PNG_SIGNATURE) else _open_tiff
    try:
        with opener(path) as pixels:
            if max(pixels.width, pixels.height) > MAX_SIDE_PX:
                raise UnusableError(f"has a side of more than {MAX_SIDE_PX:,} pixels")
            yield pixels
    except UnusableError:
        raise
    except Exception as error:  # each codec has errors of its own
        raise UnusableError("is a damaged or cut-off image") from error


def _check_unpacked(size_bytes: int) -> None:
    if size_bytes > MAX_UNPACKED_BYTES:
        limit = MAX_UNPACKED_BYTES // 2**20
        raise UnusableError(f"unpacks to over {limit} MB in one piece; save it as a tiled TIFF, or smaller")


def _bands(width: int, height: int) -> Iterator[tuple[int, int]]:
    rows = max(1, BAND_PIXELS // width)
    return ((top, min(top + rows, height)) for top in range(0, height, rows))


@contextmanager
def _open_png(path: Path) -> Iterator[MaskPixels]:
    from PIL.PngImagePlugin import PngImageFile

    with PngImageFile(path) as image:  # unlike Image.open, this leaves the limit on size to us
        width, height = image.size
        _check_unpacked(width * height * (1 if image.mode in ("1", "L", "P") else 4))
        palette = [hex_colour(*rgb) for rgb in np.reshape(image.getpalette() or [], (-1, 3)).tolist()]
        blocks = (
            (top, 0, np.atleast_3d(np.asarray(image.crop((0, top, width, bottom)))))
            for top, bottom in _bands(width, height)
        )
        yield MaskPixels(width, height, blocks, palette)


@contextmanager
def _open_tiff(path: Path) -> Iterator[MaskPixels]:
    import tifffile

    with tifffile.TiffFile(path, is_ndpi=False) as tiff:
        series = tiff.series[0]
        page = series.keyframe
        if page.compression in _JPEG_COMPRESSIONS:
            raise UnusableError(LOSSY)
        if series.size != page.size or page.imagedepth > 1 or page.samplesperpixel > 4:
            raise UnusableError("holds a stack of images; a mask is one image with a value for each label")
        colours = [] if page.colormap is None else (page.colormap.T >> 8).tolist()
        blocks = _plain_blocks(path, page) if page.is_final else _packed_blocks(tiff.filehandle, page)
        yield MaskPixels(page.imagewidth, page.imagelength, blocks, [hex_colour(*rgb) for rgb in colours])


def _plain_blocks(path: Path, page: Any) -> Iterator[Block]:
    for top, bottom in _bands(page.imagewidth, page.imagelength):
        # A fresh mapping for each band lets the pages of the last one go.
        stored = np.memmap(
            path, page.dtype.newbyteorder(page.parent.byteorder), "r", page.dataoffsets[0], page.shaped
        )
        yield top, 0, np.concatenate(stored[:, 0, top:bottom], axis=-1)


def _packed_blocks(file: Any, page: Any) -> Iterator[Block]:
    """Level 0 is read even in a pyramid, whose other levels may hold averages of labels."""
    planes, _, height, width, channels = page.shaped
    rows, columns = (
        (page.tilelength, page.tilewidth) if page.is_tiled else (min(page.rowsperstrip, height), width)
    )
    _check_unpacked(rows * columns * page.samplesperpixel * page.dtype.itemsize)
    tops, lefts = range(0, height, rows), range(0, width, columns)
    in_plane = len(tops) * len(lefts)
    if len(page.dataoffsets) < planes * in_plane or max(page.databytecounts) > file.size:
        raise ValueError("tiles are missing")

    def stored(index: int) -> bytes:
        file.seek(page.dataoffsets[index])
        return file.read(page.databytecounts[index])

    @lru_cache(maxsize=4)  # most tiles of a mask are alike
    def unpack(segments: tuple[bytes, ...], shape: tuple[int, int]) -> NDArray[Any]:
        index = 0 if shape[0] == min(rows, height) else in_plane - 1
        if page.compression == _LZW:
            for segment in filter(None, segments):
                unpack_lzw(page, segment, index)
        absent = np.zeros((1, *shape, channels), page.dtype)
        unpacked = [page.decode(segment, index)[0] if segment else absent for segment in segments]
        return np.concatenate([plane[0, : shape[0], : shape[1]] for plane in unpacked], axis=-1)

    for index, (top, left) in enumerate(product(tops, lefts)):
        segments = tuple(stored(plane * in_plane + index) for plane in range(planes))
        block = unpack(segments, (min(rows, height - top), min(columns, width - left)))
        if block.size <= BAND_PIXELS:
            yield top, left, block
        else:
            yield from ((top + start, left, block[start:end]) for start, end in _bands(columns, len(block)))
