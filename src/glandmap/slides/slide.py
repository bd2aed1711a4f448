"""One interface to the pixels of every format."""

import math
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame, RegionUm
from glandmap.slides.formats import Source, open_source
from glandmap.slides.levels import Level, Span, TileCache
from glandmap.slides.pixels import Pixels, white
from glandmap.slides.resample import Sampling, resample
from glandmap.slides.scale import NO_PIXEL_SIZE, PixelSize, given_pixel_size

# A level this much coarser than wanted still serves: 2.1 µm/px for 2 saves decoding four times the pixels.
LEVEL_TOLERANCE = 1.06
_LARGEST_READ_PX = 1_000_000_000


class Slide:
    """An open slide. Get one from `open_slide`, and close it, or use it in a `with` block."""

    def __init__(self, path: Path, source: Source, pixel_size: PixelSize) -> None:
        base = source.levels[0]
        self.path = path
        self.frame = PixelFrame(base.x.size, base.y.size, pixel_size.x, pixel_size.y, source.origin_px)
        self._source = source
        self._tiles = TileCache()
        self._level_for = cache(self._choose_level)

    @property
    def mpp(self) -> float:
        """µm a pixel at level 0."""
        return self.frame.mpp

    def read(self, region: RegionUm, mpp: float) -> Pixels:
        """Return `region` at `mpp` µm a pixel, white where the slide has no pixels. Thread-safe."""
        if not 0 < mpp < math.inf:
            raise UsageError(f"mpp must be a positive number, not {mpp}")
        rows, columns = region.shape_at(mpp)
        if rows * columns > _LARGEST_READ_PX:
            raise UsageError(f"{columns:,} × {rows:,} pixels are too many for one read; read them in parts")
        level, bounds = self._level_for(mpp), self.frame.bounds
        level_mpp_y, level_mpp_x = self._level_mpp(level)
        place_y, y = _inside(region.top / mpp, rows, bounds.height / mpp, mpp / level_mpp_y)
        place_x, x = _inside(region.left / mpp, columns, bounds.width / mpp, mpp / level_mpp_x)
        if y.pixels.size <= 0 or x.pixels.size <= 0:
            return Pixels(white(rows, columns))
        inside = resample(level, y, x, self._tiles)
        if inside.rgb.shape[:2] == (rows, columns):
            return inside
        rgb = white(rows, columns)
        rgb[place_y, place_x] = inside.rgb
        if inside.unreadable is None:
            return Pixels(rgb)
        unreadable = np.zeros((rows, columns), bool)
        unreadable[place_y, place_x] = inside.unreadable
        return Pixels(rgb, unreadable)

    def refuse_coarser_than(self, mpp: float) -> None:
        """Stop if the slide lacks the detail that work at `mpp` µm a pixel needs."""
        coarsest = max(self.frame.mpp_x, self.frame.mpp_y)
        if coarsest > mpp * LEVEL_TOLERANCE:
            raise FileError(
                self.path, f"is too coarse: {coarsest:.3g} µm/px, where {mpp:g} or finer is needed"
            )

    def close(self) -> None:
        self._tiles.clear()
        self._level_for.cache_clear()
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _level_mpp(self, level: Level) -> tuple[float, float]:
        return self.frame.mpp_y * level.y.downsample, self.frame.mpp_x * level.x.downsample

    def _choose_level(self, mpp: float) -> Level:
        """Return the coarsest stored level that is fine enough, halved for as long as it stays so."""
        limit = mpp * LEVEL_TOLERANCE
        stored = self._source.levels
        level = next((level for level in stored[::-1] if max(self._level_mpp(level)) <= limit), stored[0])
        while 2 * max(self._level_mpp(level)) <= limit and min(level.y.size, level.x.size) > 1:
            level = level.halved()
        return level


def _inside(start_px: float, count: int, slide_px: float, step: float) -> tuple[slice, Sampling]:
    """Return where the wanted pixels that have their centre on the slide go, and how to sample them."""
    # Rounding keeps the last bits of a division from turning a plain copy into an interpolation.
    first = math.floor(round(start_px, 6))
    phase = abs(round(start_px - first, 6))
    start = max(first, math.ceil(-0.5 - phase))
    stop = min(first + count, max(1, math.ceil(slide_px - 0.5 - phase)))
    return slice(start - first, stop - first), Sampling(Span(start, stop), phase, round(step, 12))


def open_slide(path: StrPath, *, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image. `mpp` gives the µm a pixel at level 0, in place of the file's own."""
    path = Path(path)
    given = given_pixel_size(mpp)
    source = open_source(path)
    pixel_size = given or source.pixel_size
    if pixel_size is None:
        source.close()
        raise FileError(path, NO_PIXEL_SIZE)
    return Slide(path, source, pixel_size)
