"""Joining a grid of phase fields into one image."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from glandmap.errors import UnusableError, UsageError
from glandmap.glands.vocabulary import Image

# Overlaps are compared after this much averaging, which forgives noise and a stage's small errors.
COMPARED_PX = 8
STRUCTURE_RAD = 0.02
MIN_CORRELATION = 0.5

Grid = Sequence[Sequence[Image]]


def stitch(fields: Grid, overlap: float) -> Image:
    """Blend rows of fields that share `overlap` of their side with each neighbour.

    Each field's phase is relative to its own mean field, so the fields are first brought to one level.
    """
    height, width = fields[0][0].shape
    if any(field.shape != (height, width) for row in fields for field in row):
        raise UnusableError("the fields differ in size")
    if not (0 < overlap <= 0.5 and round(overlap * min(height, width)) >= 1):
        raise UsageError(f"the overlap must be between one pixel and half a field, not {overlap:.0%}")
    shared_rows, shared_columns = round(overlap * height), round(overlap * width)
    levels = iter(_levels(fields, shared_rows, shared_columns))
    down, across = height - shared_rows, width - shared_columns
    core = np.zeros((down * len(fields) + shared_rows, across * len(fields[0]) + shared_columns), np.float32)
    for i, row in enumerate(fields):
        for j, field in enumerate(row):
            weight = np.outer(
                _ramps(height, shared_rows, i, len(fields)), _ramps(width, shared_columns, j, len(row))
            )
            core[i * down :, j * across :][:height, :width] += weight * (field - next(levels))
    return core


def _ramps(length: int, shared: int, index: int, count: int) -> Image:
    """Return weights along one axis which, with the neighbours', add up to 1."""
    weight = np.ones(length, np.float32)
    rising = (np.arange(shared) + 0.5) / shared
    if index > 0:
        weight[:shared] *= rising
    if index < count - 1:
        weight[-shared:] *= rising[::-1]
    return weight


def _overlaps(fields: Grid, rows: int, columns: int) -> Iterator[tuple[int, int, Image, Image]]:
    """Yield the numbers of two neighbours, and each one's view of the strip that they share."""
    width = len(fields[0])
    for number in range(len(fields) * width):
        i, j = divmod(number, width)
        if j > 0:
            yield number - 1, number, fields[i][j - 1][:, -columns:], fields[i][j][:, :columns]
        if i > 0:
            yield number - width, number, fields[i - 1][j][-rows:], fields[i][j][:rows]


def _levels(fields: Grid, shared_rows: int, shared_columns: int) -> list[float]:
    """Return the offsets, of mean zero, that best explain the differences in all overlaps."""
    count = len(fields) * len(fields[0])
    normal, steps = np.ones((count, count)), np.zeros(count)
    agreements = []
    for one, other, strip, same_strip in _overlaps(fields, shared_rows, shared_columns):
        pair = [one, other]
        normal[np.ix_(pair, pair)] += [[1, -1], [-1, 1]]
        steps[pair] += np.median(strip - same_strip) * np.array([1, -1])
        views = [cv2.blur(view, (COMPARED_PX, COMPARED_PX)).ravel() for view in (strip, same_strip)]
        if max(view.std() for view in views) > STRUCTURE_RAD:
            agreements.append(
                min(view.std() for view in views) > 0 and np.min(np.corrcoef(views)) > MIN_CORRELATION
            )
    if agreements and np.mean(agreements) < 0.75:
        raise UnusableError(
            f"{agreements.count(False)} of {len(agreements)} neighbouring fields show different things where "
            "they should overlap; check the grid, the overlap and the order of the fields"
        )
    return np.linalg.solve(normal, steps).tolist()
