"""The tiles or strips of one TIFF level, read straight from the file."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION

from glandmap.errors import UnusableError
from glandmap.slides.formats.copies import has_the_same_colours
from glandmap.slides.formats.source import refuse_large_picture
from glandmap.slides.formats.tiff_codecs import DECODING_ERRORS, Codec
from glandmap.slides.formats.tiff_coding import has_coarse_colour, holds_ycbcr, sample_bits
from glandmap.slides.formats.tiff_gaps import Gaps, LostIfStained, RebuiltFromFiner
from glandmap.slides.formats.tiff_pieces import Pages, Pieces, TiffBytes
from glandmap.slides.levels import Axis, Level, TileCache
from glandmap.slides.pixels import Pixels, Rgb, halved

# A strip serves a whole row of reads, so all the strips under one are worth keeping.
_STRIP_CACHE_BYTES = 400_000_000
_RAW_TILE_ROWS, _RAW_TILE_COLUMNS = 256, 1024
_RAW_TILES_A_READ = 8


class _CodedLevel(Level):
    """Tiles or strips that are decoded one at a time, at 1/`shrink` of their stored size."""

    def __init__(
        self, pieces: Pieces, codec: Codec, y: Axis, x: Axis, gaps: Gaps | None, shrink: int = 1
    ) -> None:
        super().__init__(y, x)
        self._pieces = pieces
        self._codec = codec
        self._gaps = gaps
        self._shrink = shrink
        self.has_coarse_colour = shrink == 1 and has_coarse_colour(pieces)
        if not codec.page.is_tiled:
            self.cache_bytes = _STRIP_CACHE_BYTES

    def halved(self) -> Level:
        if not self._codec.can_shrink(2 * self._shrink):
            return super().halved()
        y, x = (axis.halved(tile=axis.tile // 2) for axis in (self.y, self.x))
        return _CodedLevel(self._pieces, self._codec, y, x, self._gaps, 2 * self._shrink)

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        is_present = bool(self._pieces.is_present[row, column])
        if is_present and (rgb := self._decoded(row, column)) is not None:
            return Pixels(rgb)
        stand_in = self._gaps.fill(self, row, column, cache) if self._gaps else None
        return stand_in or self.blank_tile(row, column, unreadable=is_present)

    def _decoded(self, row: int, column: int) -> Rgb | None:
        index = row * self._pieces.across + column
        try:
            stored = self._pieces.read(index)
            if not all(stored):
                return None
            rgb = self._codec.decode(stored, index, self._shrink)
        except DECODING_ERRORS:
            return None
        rows, columns = self.y.tile_size(row), self.x.tile_size(column)
        return rgb if rgb[:rows, :columns].shape == (rows, columns, 3) else None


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

    def __init__(self, pieces: Pieces, codec: Codec, y: Axis, x: Axis) -> None:
        super().__init__(
            Axis(y.size, _RAW_TILE_ROWS, y.downsample), Axis(x.size, _RAW_TILE_COLUMNS, x.downsample)
        )
        self._pieces = pieces
        self._codec = codec
        self._strip_rows = y.tile
        self._dtype = np.dtype(codec.page.dtype).newbyteorder(codec.page.parent.byteorder)
        self._pixel_bytes = self._dtype.itemsize * codec.page.shaped[-1]
        stored_rows = np.minimum(y.tile, y.size - np.arange(0, y.size, y.tile))
        needed = stored_rows * x.size * self._pixel_bytes
        if ((pieces.sizes > 0) & (pieces.sizes < needed)).any():
            raise UnusableError("is damaged: it holds fewer pixels than its size needs")

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        try:
            planes = range(len(self._pieces.sizes))
            return Pixels(self._codec.to_rgb([self._samples(plane, row, column) for plane in planes]))
        except DECODING_ERRORS:
            return self.blank_tile(row, column, unreadable=True)

    def _samples(self, plane: int, row: int, column: int) -> NDArray[Any]:
        rows, columns = self.y.tile_span(row), self.x.tile_span(column)
        strips, within = np.divmod(np.arange(*rows), self._strip_rows)
        starts = (
            self._pieces.offsets[plane, strips] + (within * self.x.size + columns.start) * self._pixel_bytes
        )
        count = columns.size * self._pixel_bytes
        absent = b"\xff" * count
        stored = zip(starts.tolist(), self._pieces.sizes[plane, strips].tolist(), strict=True)
        data = b"".join([self._pieces.file.read(start, count) if size else absent for start, size in stored])
        return np.frombuffer(data, self._dtype).reshape(rows.size, columns.size, self._codec.page.shaped[-1])


def tiff_levels(file: TiffBytes, pyramid: Sequence[Pages]) -> list[Level]:
    """Return a pyramid's levels, from fine to coarse."""
    base, *reduced = (Pieces(file, pages) for pages in pyramid)
    tiff, bits = base.page.parent, sample_bits(base)

    def level_of(pieces: Pieces, gaps: Gaps | None) -> Level:
        codec = Codec(pieces.page, bits, is_ycbcr=holds_ycbcr(pieces, bits, tiff.pages.first.software))
        return _level(pieces, codec, base, gaps)

    # Other writers leave out tiles of glass on purpose. Aperio's scanners drop tiles by mistake.
    may_have_lost_tiles = tiff.is_svs and reduced and not base.is_present.all()
    levels = [level_of(base, LostIfStained(level_of(reduced[0], None)) if may_have_lost_tiles else None)]
    for pieces in reduced:
        level = level_of(pieces, RebuiltFromFiner(levels[-1], base))
        # libvips 8.14 converts each JPEG 2000 level to YCbCr once more than the level before it.
        is_suspect = pieces.page.compression == COMPRESSION.JPEG_2000_LOSSY
        if is_suspect and not has_the_same_colours(level, levels[-1], pieces.likely_tissue_px()):
            break
        levels.append(level)
    return levels


def _level(pieces: Pieces, codec: Codec, base: Pieces, gaps: Gaps | None) -> Level:
    page = pieces.page
    down_y, down_x = _downsamples(page, base.page)
    y, x = Axis(page.imagelength, pieces.rows_px, down_y), Axis(page.imagewidth, pieces.columns_px, down_x)
    if codec.is_raw and not page.is_tiled:
        return _RawStripLevel(pieces, codec, y, x)
    refuse_large_picture(y.tile, x.tile)
    offsets, sizes, tile_bytes = pieces.offsets[0], pieces.sizes[0], y.tile * x.tile * 3
    if codec.is_raw_rgb and (sizes == tile_bytes).all() and (np.diff(offsets) == tile_bytes).all():
        return _RawTileLevel(pieces.file, int(offsets[0]), page, y, x)
    return _CodedLevel(pieces, codec, y, x, gaps)


def _downsamples(page: Any, base: Any) -> tuple[float, float]:
    """Return the level-0 pixels in one of this level's: 4, and not 4.0002, where a side was only rounded."""
    sides = (base.imagelength, page.imagelength), (base.imagewidth, page.imagewidth)
    ratio = max(sides)[0] / max(sides)[1]
    for whole in (2 ** round(math.log2(ratio)), round(ratio)):
        if all(abs(full / whole - reduced) < 1 for full, reduced in sides):
            return whole, whole
    return sides[0][0] / sides[0][1], sides[1][0] / sides[1][1]
