"""The tiles or strips of one TIFF level, read straight from the file."""

import math
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import UnusableError
from glandmap.slides.formats.source import refuse_large_picture
from glandmap.slides.formats.tiff_codecs import DECODING_ERRORS, Codec
from glandmap.slides.levels import Axis, Level, TileCache
from glandmap.slides.pixels import Pixels, Rgb, halved

# A strip serves a whole row of reads, so all the strips under one are worth keeping.
_STRIP_CACHE_BYTES = 400_000_000
_RAW_TILE_ROWS, _RAW_TILE_COLUMNS = 256, 1024
_RAW_TILES_A_READ = 8
_PROBED_PIECES, _PROBED_BYTES = 7, 2**22


class TiffBytes:
    """A file that threads read at any offset."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()

    def read(self, offset: int, count: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), count, offset)
        with self._lock:  # Windows has no pread.
            self._file.seek(offset)
            return self._file.read(count)

    def close(self) -> None:
        self._file.close()


class _Plane:
    """The stored pieces, row by row, of all colours or of one."""

    def __init__(self, page: Any, index: int) -> None:
        count = math.prod(page.keyframe.chunked) // page.keyframe.shaped[0]
        pieces = slice(index * count, (index + 1) * count)
        self.offsets = np.array(page.dataoffsets[pieces], np.int64)
        self.sizes = np.array(page.databytecounts[pieces], np.int64)
        if not len(self.offsets) == len(self.sizes) == count:
            raise UnusableError("is damaged: it lists fewer tiles than its size needs")


class _CodedLevel(Level):
    """Tiles or strips that are decoded one at a time, at 1/`shrink` of their stored size."""

    def __init__(
        self, file: TiffBytes, planes: Sequence[_Plane], codec: Codec, y: Axis, x: Axis, shrink: int = 1
    ) -> None:
        super().__init__(y, x)
        self._file = file
        self._planes = planes
        self._codec = codec
        self._shrink = shrink
        if not codec.page.is_tiled:
            self.cache_bytes = _STRIP_CACHE_BYTES

    def halved(self) -> Level:
        if not self._codec.can_shrink(2 * self._shrink):
            return super().halved()
        y, x = (axis.halved(tile=axis.tile // 2) for axis in (self.y, self.x))
        return _CodedLevel(self._file, self._planes, self._codec, y, x, 2 * self._shrink)

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        index = row * self._codec.across + column
        try:
            pieces = [self._file.read(plane.offsets[index], plane.sizes[index]) for plane in self._planes]
            if not all(pieces):
                return self.blank_tile(row, column, unreadable=any(p.sizes[index] for p in self._planes))
            rgb = self._codec.decode(pieces, index, self._shrink)
        except DECODING_ERRORS:
            return self.blank_tile(row, column, unreadable=True)
        is_whole = rgb.shape == (self.y.tile, self.x.tile, 3)
        if is_whole or self._covers(rgb, row, column):
            return Pixels(rgb)
        return self.blank_tile(row, column, unreadable=True)

    def _covers(self, rgb: Rgb, row: int, column: int) -> bool:
        rows, columns = self.y.tile_size(row), self.x.tile_size(column)
        return rgb[:rows, :columns].shape == (rows, columns, 3)


class _RawTileLevel(Level):
    """Uncompressed RGB tiles that follow one another in the file, at 1/`shrink` of their size.

    Several are read and halved as one tall picture. One at a time, Python would cost more than the pixels.
    """

    def __init__(self, file: TiffBytes, start: int, page: Any, y: Axis, x: Axis, shrink: int = 1) -> None:
        super().__init__(y, x)
        self._file = file
        self._start = start
        self._page = page
        self._shrink = shrink

    def halved(self) -> Level:
        shrink = 2 * self._shrink
        if shrink > _RAW_TILES_A_READ or self._page.tilelength % shrink or self._page.tilewidth % shrink:
            return super().halved()
        y, x = self.y.halved(tile=self.y.tile // 2), self.x.halved(tile=self.x.tile)
        return _RawTileLevel(self._file, self._start, self._page, y, x, shrink)

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        rows, columns = self._page.tilelength, self._page.tilewidth
        across, tile_bytes = -(-self._page.imagewidth // columns), rows * columns * 3
        first = column * self._shrink
        count = min(self._shrink, across - first)
        try:
            data = self._file.read(self._start + (row * across + first) * tile_bytes, count * tile_bytes)
            tall = halved(np.frombuffer(data, np.uint8).reshape(count * rows, columns, 3), self._shrink)
        except DECODING_ERRORS:
            return self.blank_tile(row, column, unreadable=True)
        return Pixels(tall if count == 1 else np.hstack([*tall.reshape(count, self.y.tile, -1, 3)]))


class _RawStripLevel(Level):
    """Uncompressed strips. Any part of a row can be read alone, even where one strip holds the slide."""

    def __init__(self, file: TiffBytes, planes: Sequence[_Plane], codec: Codec, y: Axis, x: Axis) -> None:
        super().__init__(
            Axis(y.size, _RAW_TILE_ROWS, y.downsample), Axis(x.size, _RAW_TILE_COLUMNS, x.downsample)
        )
        self._file = file
        self._planes = planes
        self._codec = codec
        self._strip_rows = y.tile
        self._dtype = np.dtype(codec.page.dtype).newbyteorder(codec.page.parent.byteorder)
        self._pixel_bytes = self._dtype.itemsize * codec.page.shaped[-1]
        stored_rows = np.minimum(y.tile, y.size - np.arange(0, y.size, y.tile))
        needed = stored_rows * x.size * self._pixel_bytes
        if any(((plane.sizes > 0) & (plane.sizes < needed)).any() for plane in planes):
            raise UnusableError("is damaged: it holds fewer pixels than its size needs")

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        try:
            return Pixels(self._codec.to_rgb([self._samples(plane, row, column) for plane in self._planes]))
        except DECODING_ERRORS:
            return self.blank_tile(row, column, unreadable=True)

    def _samples(self, plane: _Plane, row: int, column: int) -> NDArray[Any]:
        rows, columns = self.y.tile_span(row), self.x.tile_span(column)
        strips, within = np.divmod(np.arange(*rows), self._strip_rows)
        starts = plane.offsets[strips] + (within * self.x.size + columns.start) * self._pixel_bytes
        count = columns.size * self._pixel_bytes
        absent = b"\xff" * count
        stored = zip(starts.tolist(), plane.sizes[strips].tolist(), strict=True)
        data = b"".join([self._file.read(start, count) if size else absent for start, size in stored])
        return np.frombuffer(data, self._dtype).reshape(rows.size, columns.size, self._codec.page.shaped[-1])


def tiff_levels(file: TiffBytes, pyramid: Sequence[Sequence[Any]]) -> list[Level]:
    """Return a pyramid's levels, each of which is held by one page, or by one page a colour."""
    base = pyramid[0][0].keyframe
    bits = _used_bits(file, base)
    return [_level(file, pages, Codec(pages[0].keyframe, bits), base) for pages in pyramid]


def _used_bits(file: TiffBytes, page: Any) -> int:
    """Cameras store 8 to 14 bits in 16, seldom saying so. Light through a slide nearly fills their range."""
    if page.dtype != np.uint16:
        return page.bitspersample
    codec, plane, brightest = Codec(page, page.bitspersample), _Plane(page, 0), 0
    for index in set(np.linspace(0, len(plane.sizes) - 1, _PROBED_PIECES, dtype=int).tolist()):
        with suppress(*DECODING_ERRORS):
            if codec.is_raw:
                data = file.read(plane.offsets[index], min(plane.sizes[index], _PROBED_BYTES))
                samples = np.frombuffer(data, f"{page.parent.byteorder}u2")
            else:
                samples = codec.decode_samples(file.read(plane.offsets[index], plane.sizes[index]), index)
            brightest = max(brightest, int(samples.max()))
    if brightest == 0:
        return page.bitspersample
    return next(bits for bits in (8, 10, 12, 14, 16) if brightest < 2**bits)


def _level(file: TiffBytes, pages: Sequence[Any], codec: Codec, base: Any) -> Level:
    page = codec.page
    planes = [_Plane(each, index) for each in pages for index in range(page.shaped[0])]
    down_y, down_x = _downsamples(page, base)
    y = Axis(page.imagelength, page.tilelength or min(page.rowsperstrip, page.imagelength), down_y)
    x = Axis(page.imagewidth, page.tilewidth or page.imagewidth, down_x)
    if codec.is_raw and not page.is_tiled:
        return _RawStripLevel(file, planes, codec, y, x)
    refuse_large_picture(y.tile, x.tile)
    offsets, sizes, tile_bytes = planes[0].offsets, planes[0].sizes, y.tile * x.tile * 3
    if codec.is_raw_rgb and (sizes == tile_bytes).all() and (np.diff(offsets) == tile_bytes).all():
        return _RawTileLevel(file, int(offsets[0]), page, y, x)
    return _CodedLevel(file, planes, codec, y, x)


def _downsamples(page: Any, base: Any) -> tuple[float, float]:
    """Return the level-0 pixels in one of this level's: 4, and not 4.0002, where a side was only rounded."""
    sides = (base.imagelength, page.imagelength), (base.imagewidth, page.imagewidth)
    ratio = max(sides)[0] / max(sides)[1]
    for whole in (2 ** round(math.log2(ratio)), round(ratio)):
        if all(abs(full / whole - reduced) < 1 for full, reduced in sides):
            return whole, whole
    return sides[0][0] / sides[0][1], sides[1][0] / sides[1][1]
