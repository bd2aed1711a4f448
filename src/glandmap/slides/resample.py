"""Drawing a level's pixels on another grid, so that a pixel's value depends on its position alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.slides.levels import Level, Span, TileCache
from glandmap.slides.pixels import WHITE, Pixels

# OpenCV finds positions in 32-bit floats. Within runs of 256 pixels, fixed on the slide, multiples of 2⁻¹⁴
# are exact in them: so nothing drifts, and two reads that overlap agree to the last bit.
_RUN_PX = 256
_QUANTUM = 2.0**-14
# Up to this step, linear interpolation is already as wide as the area that a new pixel covers.
_LARGEST_UNSMOOTHED_STEP = 1.15


@dataclass(frozen=True)
class Sampling:
    """Wanted pixels along one axis. Pixel i covers the level's pixels from (i + phase) × step onwards."""

    pixels: Span
    phase: float
    step: float

    @property
    def is_copy(self) -> bool:
        return self.phase == 0 and self.step == 1

    def centre(self, index: int) -> float:
        return (index + self.phase + 0.5) * self.step - 0.5

    def support(self) -> Span:
        """Return the level's pixels that interpolation and smoothing reach."""
        first, last = self.centre(self.pixels.start), self.centre(self.pixels.stop - 1)
        return Span(math.floor(first) - 2, math.floor(last) + 4)

    def runs(self, support: Span) -> Iterator[tuple[slice, slice, float, float]]:
        """Yield each run's place, the part of `support` it needs, its first position there, and the step."""
        step = _quantised(self.step)
        for anchor in range(self.pixels.start // _RUN_PX * _RUN_PX, self.pixels.stop, _RUN_PX):
            start, stop = max(anchor, self.pixels.start), min(anchor + _RUN_PX, self.pixels.stop)
            first = _quantised(self.centre(anchor)) + (start - anchor) * step - support.start
            skipped = math.floor(first)
            part = slice(skipped, skipped + math.ceil((stop - start) * step) + 3)
            yield slice(start - self.pixels.start, stop - self.pixels.start), part, first - skipped, step

    def smoothing(self) -> NDArray[np.float32]:
        """Return the kernel that widens a level's pixel to the variance of a wanted one."""
        side = min(self.step**2 - 1, 8) / 24 if self.step > _LARGEST_UNSMOOTHED_STEP else 0
        # With an odd denominator no sum ends in a half, which OpenCV rounds up or down by position.
        side = round(side * 45) / 45
        return np.array([side, 1 - 2 * side, side], np.float32)


def _quantised(position: float) -> float:
    return round(position / _QUANTUM) * _QUANTUM


def resample(level: Level, y: Sampling, x: Sampling, cache: TileCache) -> Pixels:
    """Return the wanted pixels. Past its edges, the level's last pixels are repeated."""
    if y.is_copy and x.is_copy and y.pixels.stop <= level.y.size and x.pixels.stop <= level.x.size:
        return level.read(y.pixels, x.pixels, cache)
    rows, columns = y.support(), x.support()
    source = _read_extended(level, rows, columns, cache)
    rgb: NDArray[Any] = source.rgb
    if max(y.step, x.step) > _LARGEST_UNSMOOTHED_STEP:
        rgb = cv2.sepFilter2D(rgb, -1, x.smoothing(), y.smoothing(), borderType=cv2.BORDER_REPLICATE)
    rgb = _interpolate(rgb, y, x, rows, columns)
    if source.unreadable is None:
        return Pixels(rgb)
    unreadable = _interpolate(source.unreadable * np.uint8(WHITE), y, x, rows, columns) > 0
    rgb[unreadable] = WHITE
    return Pixels(rgb, unreadable if unreadable.any() else None)


def _interpolate(source: NDArray[Any], y: Sampling, x: Sampling, rows: Span, columns: Span) -> NDArray[Any]:
    result = np.empty((y.pixels.size, x.pixels.size, *source.shape[2:]), np.uint8)
    across = list(x.runs(columns))
    for place_y, part_y, first_y, step_y in y.runs(rows):
        for place_x, part_x, first_x, step_x in across:
            target = result[place_y, place_x]
            cv2.warpAffine(
                source[part_y, part_x],
                np.array([[step_x, 0, first_x], [0, step_y, first_y]]),
                (target.shape[1], target.shape[0]),
                dst=target,
                flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
                borderMode=cv2.BORDER_REPLICATE,
            )
    return result


def _read_extended(level: Level, rows: Span, columns: Span, cache: TileCache) -> Pixels:
    """Read a box that may overhang the level. OpenCV's own borders are rounded differently from the rest."""
    (inner_rows, pad_y), (inner_columns, pad_x) = (
        _clipped(rows, level.y.size),
        _clipped(columns, level.x.size),
    )
    pixels = level.read(inner_rows, inner_columns, cache)
    if not any(pad_y + pad_x):
        return pixels
    rgb = np.asarray(cv2.copyMakeBorder(pixels.rgb, *pad_y, *pad_x, cv2.BORDER_REPLICATE), np.uint8)
    return Pixels(
        rgb, None if pixels.unreadable is None else np.pad(pixels.unreadable, (pad_y, pad_x), "edge")
    )


def _clipped(span: Span, size: int) -> tuple[Span, tuple[int, int]]:
    inner = Span(min(max(span.start, 0), size - 1), min(span.stop, size))
    before = max(-span.start, 0)
    return inner, (before, span.size - inner.size - before)
