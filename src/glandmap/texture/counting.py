"""Everything that the features need from a map's pixels, as small tables of counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.components import ComponentMap
from glandmap.errors import UsageError

LEVELS = 3
# The (row, column) offsets of the paper's directions 1 to 4.
DIRECTIONS = ((0, 1), (-1, 1), (-1, 0), (-1, -1))

# Twice a slope is 0, 1 or 2 between two neighbours, and 0, 2 or 4 beside an edge: few magnitudes can occur.
_DOUBLED_GRADIENTS_SQUARED = np.array([0, 1, 2, 4, 5, 8, 16, 17, 20, 32], np.uint8)
GRADIENTS = np.sqrt(_DOUBLED_GRADIENTS_SQUARED.astype(np.float64)) / 2

# Unmapped pixels around a map end every run, so that no loop needs a case for edges.
_BORDER = 2
# Multiplying eight bytes of 0 or 1 by this gathers them as the eight highest bits.
_BYTES_TO_BITS = np.uint64(0x0102040810204080)


class Counts(NamedTuple):
    """The tables of n maps. Unmapped pixels are in none of them."""

    levels: NDArray[np.float64]  # (n, level)
    gradients: NDArray[np.float64]  # (n, index into GRADIENTS)
    pairs: NDArray[np.float64]  # (n, direction, level, level), symmetric
    runs: NDArray[np.float64]  # (n, direction, level, length - 1)

    @classmethod
    def zeros(cls, count: int, longest_run: int) -> "Counts":
        return cls(
            np.zeros((count, LEVELS)),
            np.zeros((count, len(GRADIENTS))),
            np.zeros((count, len(DIRECTIONS), LEVELS, LEVELS)),
            np.zeros((count, len(DIRECTIONS), LEVELS, longest_run)),
        )


def count_patterns(maps: Sequence[ComponentMap] | ComponentMap) -> Counts:
    """Count the levels, gradients, neighbouring pairs and runs of each map."""
    longest_run = max((max(levels.shape) for levels in maps), default=1)
    counts = Counts.zeros(len(maps), longest_run)
    for index, levels in enumerate(maps):
        # The kernel uses levels as indices.
        if levels.dtype != np.uint8 or levels.ndim != 2 or levels.max() > LEVELS:
            raise UsageError(f"a component map must be a two-dimensional uint8 array of 0 to {LEVELS}")
        padded = np.zeros([side + 2 * _BORDER for side in levels.shape], np.uint8)
        padded[_BORDER:-_BORDER, _BORDER:-_BORDER] = levels
        _count_map(
            padded, cv2.transpose(padded), counts.gradients[index], counts.pairs[index], counts.runs[index]
        )
    counts.levels[:] = np.vecdot(counts.runs[:, 0], np.arange(1.0, longest_run + 1))
    return counts


@kernel
def _count_map(
    padded: ComponentMap,
    transposed: NDArray[Any],
    gradients: NDArray[Any],
    pairs: NDArray[Any],
    runs: NDArray[Any],
) -> None:
    _count_gradients(padded.ravel(), padded.shape[1], gradients)
    for direction, (row_offset, column_offset) in enumerate(DIRECTIONS):
        # Runs are followed from row to row, so those along a row are found in the transposed map.
        lines, slant = (padded, column_offset) if row_offset else (transposed, 0)
        _count_runs(lines, slant, pairs[direction], runs[direction])


@kernel
def _count_runs(padded: ComponentMap, slant: int, pairs: NDArray[Any], runs: NDArray[Any]) -> None:
    """Fill one direction's tables. Neighbours either lie inside a run or end one, so runs give the pairs."""
    ends = _run_ends(padded, slant)
    for length in range(1, len(padded) - 2 * _BORDER + 1):
        for level in range(LEVELS):
            for following in range(-1, LEVELS):
                count = ends[length, level + 1, following + 1]
                runs[level, length - 1] += count
                pairs[level, level] += 2 * (length - 1) * count
                if following >= 0:
                    pairs[level, following] += count
                    pairs[following, level] += count


@kernel
def _run_ends(padded: ComponentMap, slant: int) -> NDArray[np.uint32]:
    """Count runs by length, level and next level. They go from (row - 1, column + slant) to (row, column)."""
    height, width = padded.shape
    ends = np.zeros((height, LEVELS + 1, LEVELS + 1), np.uint32)
    start_rows = np.zeros(width + 2 * height, np.uint32)  # where the current run of each line began
    changed = np.zeros((width + 63) // 64 * 64, np.uint8)
    words = changed.view(np.uint64)
    for row in range(1, height):
        before, here = padded[row - 1, 1 + slant :], padded[row, 1:]
        starts = start_rows[height + slant * row :]
        for column in range(width - 2):
            changed[column] = before[column] != here[column]
        # Changes are few and too irregular for the processor to predict: walk them as the bits of a word.
        for first in range(0, width, 64):
            bits = np.uint64(0)
            for word in range(8):
                eight = words[np.uint64(first // 8 + word)] * _BYTES_TO_BITS >> np.uint64(56)
                bits |= eight << np.uint64(8 * word)
            while bits:
                at = np.uint64(first) + trailing_zeros(bits)
                ends[np.uint64(row - starts[at]), before[at], here[at]] += 1
                starts[at] = row
                bits &= bits - np.uint64(1)
    return ends


@kernel
def _doubled_slope(before: np.uint8, here: np.uint8, after: np.uint8) -> np.int8:
    """A central difference or, beside an unmapped pixel, a one-sided one, as in `numpy.gradient`."""
    difference = np.int8((after or here) - (before or here))
    return difference if (before != 0) & (after != 0) else np.int8(2 * difference)


@kernel
def _count_gradients(flat: ComponentMap, width: int, gradients: NDArray[Any]) -> None:
    above, below = flat, flat[2 * width :]
    left, here, right = flat[width - 1 :], flat[width:], flat[width + 1 :]
    squares = np.empty(len(below), np.uint8)
    for at in range(len(squares)):
        across = _doubled_slope(left[at], here[at], right[at])
        down = _doubled_slope(above[at], here[at], below[at])
        squares[at] = across * across + down * down if here[at] else 255
    # A vectorised pass for each magnitude is faster than one histogram, whose increments wait on each other.
    for index, square in enumerate(_DOUBLED_GRADIENTS_SQUARED):
        for start in range(0, len(squares), 1 << 15):
            part = squares[start : start + (1 << 15)]
            count = np.uint16(0)
            for at in range(len(part)):
                count = np.uint16(count + np.uint16(part[at] == square))
            gradients[index] += count
