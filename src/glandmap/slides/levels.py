"""Pyramid levels as grids of tiles. A format supplies the tiles; joining and halving them happens here."""

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from glandmap.slides.pixels import WHITE, Mask, Pixels, halved, white

# Enough for the tiles along one row of blocks of a whole mount.
_CACHE_BYTES = 64_000_000
# Smaller tiles would cost more in Python than they save in decoding.
_SMALLEST_TILE_PX = 64


class Span(NamedTuple):
    """A run of pixels along one axis."""

    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def doubled(self) -> "Span":
        return Span(2 * self.start, 2 * self.stop)


@dataclass(frozen=True)
class Axis:
    """One direction of a level: its pixels, those of one tile, and the level-0 pixels in each of its own."""

    size: int
    tile: int
    downsample: float = 1

    def halved(self, *, tile: int | None = None) -> "Axis":
        if tile is None:
            tile = self.tile // 2 if self.tile % 2 == 0 and self.tile >= 2 * _SMALLEST_TILE_PX else self.tile
        return replace(self, size=self.size // 2, tile=tile, downsample=self.downsample * 2)

    def tile_size(self, index: int) -> int:
        return min(self.tile, self.size - index * self.tile)

    def tile_span(self, index: int) -> Span:
        return Span(index * self.tile, index * self.tile + self.tile_size(index))

    def pieces(self, span: Span) -> Iterator[tuple[int, slice, slice, float]]:
        """Yield each tile under `span`: its index, and its part with that part's place and share."""
        for index in range(span.start // self.tile, (span.stop - 1) // self.tile + 1):
            tile = self.tile_span(index)
            start, stop = max(span.start, tile.start), min(span.stop, tile.stop)
            part = slice(start - tile.start, stop - tile.start)
            yield index, part, slice(start - span.start, stop - span.start), (stop - start) / tile.size


class TileCache:
    """Tiles that a read used only in part, kept by position until its neighbours have used the rest."""

    def __init__(self) -> None:
        self._tiles: OrderedDict[tuple[Level, int, int], tuple[Pixels, float]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, level: "Level", row: int, column: int, share: float) -> Pixels:
        """Return a tile, of which the caller will use `share`."""
        key = (level, row, column)
        kept = self._tiles.get(key)
        tile = kept[0] if kept else level.tile(row, column, self)
        if kept or share < 1:
            with self._lock:
                self._use(key, tile, share)
        return tile

    def clear(self) -> None:
        with self._lock:
            self._tiles.clear()
            self._bytes = 0

    def _use(self, key: tuple["Level", int, int], tile: Pixels, share: float) -> None:
        level = key[0]
        if key in self._tiles:
            share += self._tiles.pop(key)[1]
            self._bytes -= tile.rgb.nbytes
        # Reads that overlap seem to use up a strip before the last of them has come.
        if share < 1 - 1e-9 or level.x.tile >= level.x.size:
            self._tiles[key] = tile, share
            self._bytes += tile.rgb.nbytes
        while self._bytes > level.cache_bytes and len(self._tiles) > 1:
            _, (oldest, _) = self._tiles.popitem(last=False)
            self._bytes -= oldest.rgb.nbytes


class Level(ABC):
    """A slide's picture at one scale."""

    cache_bytes = _CACHE_BYTES
    # Whether it stores one colour for each two or four pixels, as most JPEG does.
    has_coarse_colour = False

    def __init__(self, y: Axis, x: Axis) -> None:
        self.y = y
        self.x = x

    @abstractmethod
    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        """Decode one tile. Those along the far edges may come with padding."""

    def halved(self) -> "Level":
        """Return this level at half the scale, made in the cheapest way that the format allows."""
        return _Halved(self)

    def halved_to(self, downsample_y: float, downsample_x: float) -> "Level":
        """Return this level, halved for as long as it stays as fine as that."""
        level = self
        while 2 * level.y.downsample <= downsample_y and 2 * level.x.downsample <= downsample_x:
            if min(level.y.size, level.x.size) < 2:
                break
            level = level.halved()
        return level

    def blank_tile(self, row: int, column: int, *, unreadable: bool) -> Pixels:
        shape = self.y.tile_size(row), self.x.tile_size(column)
        return Pixels(white(*shape), np.ones(shape, bool) if unreadable else None)

    def read(self, rows: Span, columns: Span, cache: TileCache) -> Pixels:
        """Join the tiles under a box that lies inside the level into a new array."""
        rgb = np.empty((rows.size, columns.size, 3), np.uint8)
        unreadable: Mask | None = None
        across = list(self.x.pieces(columns))
        for row, part_y, place_y, share_y in self.y.pieces(rows):
            for column, part_x, place_x, share_x in across:
                tile = cache.get(self, row, column, share_y * share_x)
                rgb[place_y, place_x] = tile.rgb[part_y, part_x]
                if tile.unreadable is not None:
                    unreadable = np.zeros(rgb.shape[:2], bool) if unreadable is None else unreadable
                    unreadable[place_y, place_x] = tile.unreadable[part_y, part_x]
        return Pixels(rgb, unreadable if unreadable is not None and unreadable.any() else None)


class _Halved(Level):
    """The mean of each 2 × 2 pixels of another level. Working tile by tile keeps memory bounded."""

    def __init__(self, parent: Level) -> None:
        super().__init__(parent.y.halved(), parent.x.halved())
        self._parent = parent
        self._has_same_grid = (parent.y.tile, parent.x.tile) == (2 * self.y.tile, 2 * self.x.tile)
        self.cache_bytes = max(_CACHE_BYTES, parent.cache_bytes // 2)

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        rows, columns = self.y.tile_size(row), self.x.tile_size(column)
        if self._has_same_grid:
            fine = self._parent.tile(row, column, cache)
        else:
            fine = self._parent.read(
                self.y.tile_span(row).doubled(), self.x.tile_span(column).doubled(), cache
            )
        used = np.s_[: 2 * rows, : 2 * columns]
        rgb = halved(fine.rgb[used])
        if fine.unreadable is None:
            return Pixels(rgb)
        unreadable = np.asarray(fine.unreadable[used].reshape(rows, 2, columns, 2).any(axis=(1, 3)))
        rgb[unreadable] = WHITE
        return Pixels(rgb, unreadable)
