"""What stands in for a tile that is absent from a level, or damaged. The other levels tell."""

import math
from typing import Protocol

import numpy as np

from glandmap.slides.formats.tiff_pieces import Pieces
from glandmap.slides.levels import Axis, Level, Span, TileCache
from glandmap.slides.pixels import Pixels
from glandmap.slides.resample import Sampling, resample

# Glass and filling are grey. Stain sets the channels this far apart.
_STAIN_LEVELS, _STAINED_SHARE = 30, 0.05


class Gaps(Protocol):
    def fill(self, level: Level, row: int, column: int, cache: TileCache) -> Pixels | None:
        """Return a stand-in for a tile, or None if nothing more is known of it."""


class RebuiltFromFiner:
    """Makes a reduced level's tiles from the next finer level, wherever level 0 has pixels."""

    def __init__(self, finer: Level, base: Pieces) -> None:
        self._finer = finer
        self._base = base
        self._halved: dict[float, Level] = {}

    def fill(self, level: Level, row: int, column: int, cache: TileCache) -> Pixels | None:
        y, x = level.y, level.x
        rows, columns = y.tile_span(row), x.tile_span(column)
        under = _covering(rows, y, self._base.rows_px), _covering(columns, x, self._base.columns_px)
        if not self._base.is_present[*(slice(*span) for span in under)].any():
            return None
        finer = self._halved.setdefault(x.downsample, self._finer.halved_to(y.downsample, x.downsample))
        down = Sampling(rows, 0, y.downsample / finer.y.downsample)
        return resample(finer, down, Sampling(columns, 0, x.downsample / finer.x.downsample), cache)


class LostIfStained:
    """Makes a tile of level 0 unreadable, and not glass, where the next coarser level shows tissue."""

    def __init__(self, coarser: Level) -> None:
        self._coarser = coarser

    def fill(self, level: Level, row: int, column: int, cache: TileCache) -> Pixels | None:
        y, x = self._coarser.y, self._coarser.x
        rows = _covering(level.y.tile_span(row), level.y, y.downsample)
        columns = _covering(level.x.tile_span(column), level.x, x.downsample)
        down, across = (Sampling(span, 0, 1) for span in (rows, columns))
        stained = np.ptp(resample(self._coarser, down, across, cache).rgb, axis=2) > _STAIN_LEVELS
        return level.blank_tile(row, column, unreadable=True) if stained.mean() > _STAINED_SHARE else None


def _covering(span: Span, axis: Axis, unit_px: float) -> Span:
    """Return the units, each of `unit_px` level-0 pixels, under a span of a level."""
    scale = axis.downsample / unit_px
    return Span(math.floor(span.start * scale), math.ceil(span.stop * scale))
