"""Telling by their pixels whether two pictures of a file show the same thing."""

import statistics
from collections.abc import Iterator, Sequence
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.slides.levels import Axis, Level, Span, TileCache
from glandmap.slides.pixels import Rgb

_WINDOWS = 3
_WINDOW_PX, _SMALLEST_WINDOW_PX, _LARGEST_READ_PX = 256, 24, 1024
_BLANK_SPREAD = 3
# Clipping keeps one strong edge from outweighing all the texture.
_DETAIL_CLIP = 2
_SAME_CORRELATION = 0.45
_SAME_COLOUR_LEVELS = 12

# Rows and columns of the smaller picture at which tissue is likely.
Places = Sequence[tuple[int, int]]


def shows_the_same(small: Level, large: Level, places: Places) -> bool:
    """Tell a reduced copy, or another focal plane, from other tissue."""
    pairs = list(_windows(small, large, places, _BLANK_SPREAD))
    if not pairs:
        return small.x.size < large.x.size
    return statistics.median(_correlation(*map(_detail, pair)) for pair in pairs) > _SAME_CORRELATION


def has_the_same_colours(small: Level, large: Level, places: Places) -> bool:
    return all(
        np.abs(np.subtract(cv2.mean(one), cv2.mean(other))).max() <= _SAME_COLOUR_LEVELS
        for one, other in _windows(small, large, places, 0)
    )


def _windows(small: Level, large: Level, places: Places, least_spread: float) -> Iterator[tuple[Rgb, Rgb]]:
    """Yield a few parts of `small` that vary this much, each with that part of `large` at the same size."""
    cache = TileCache()
    side = min(max(_LARGEST_READ_PX * small.x.size // large.x.size, _SMALLEST_WINDOW_PX), _WINDOW_PX)
    boxes = (
        (_around(small.y, top, side), _around(small.x, column, side))
        for top, left in places
        # A strip is as wide as the picture, and its tissue can lie anywhere along it.
        for column in range(left, min(left + small.x.tile, small.x.size), side)
    )
    pictures = ((box, small.read(*box, cache)) for box in boxes)
    filled = (
        (box, pixels.rgb)
        for box, pixels in pictures
        if pixels.unreadable is None and pixels.rgb[..., 1].std() >= least_spread
    )
    for (rows, columns), rgb in islice(filled, _WINDOWS):
        other = large.read(_scaled(rows, small.y, large.y), _scaled(columns, small.x, large.x), cache).rgb
        yield rgb, np.asarray(cv2.resize(other, (columns.size, rows.size), interpolation=cv2.INTER_AREA))


def _around(axis: Axis, start: int, side: int) -> Span:
    stop = min(start + side, axis.size)
    return Span(max(stop - side, 0), stop)


def _scaled(span: Span, small: Axis, large: Axis) -> Span:
    start = span.start * large.size // small.size
    return Span(start, max(span.stop * large.size // small.size, start + 1))


def _detail(rgb: Rgb) -> NDArray[np.float32]:
    """Keep what survives reduction, compression and a slight change of focus."""
    green = rgb[..., 1].astype(np.float32)
    detail = np.asarray(cv2.GaussianBlur(green, (0, 0), 2) - cv2.GaussianBlur(green, (0, 0), 5), np.float32)
    return detail.clip(-_DETAIL_CLIP, _DETAIL_CLIP)


def _correlation(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    return float((one * other).sum() / (np.sqrt((one**2).sum() * (other**2).sum()) + 1e-9))
