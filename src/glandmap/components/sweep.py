"""Counting connected components at every haematoxylin threshold in one pass.

Pixels are switched on from the darkest to the palest and joined by union-find, so the components of each
threshold grow out of those of the one above it (Najman and Couprie, 2006).
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.components.stain import HAEMATOXYLIN_TABLES

_STEP = 0.025
# Thresholds start below 0, where the palest pixels of an eosin-rich stain lie.
SWEEP = -0.4 + _STEP * np.arange(255)
NUCLEUS_UM2 = (10.0, 100.0)

# The neighbours of a pixel, in reading order.
_RING = np.array([(-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1)])


class Curves(NamedTuple):
    """At each threshold t of `SWEEP`, the number of 8-connected components of haematoxylin > t."""

    components: NDArray[np.int64]
    nucleus_sized: NDArray[np.int64]


def sweep_ranks(rgb: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return how many thresholds of `SWEEP` each pixel's haematoxylin exceeds."""
    return _ranks(np.ascontiguousarray(rgb), HAEMATOXYLIN_TABLES)


def count_components(ranks: NDArray[np.uint8], mpp: float) -> Curves:
    """Return the curves of an image of `sweep_ranks`. Pixels of rank 0 are in no component."""
    padded = np.zeros([side + 2 for side in ranks.shape], np.uint8)
    padded[1:-1, 1:-1] = ranks
    smallest, largest = (round(area / mpp**2) for area in NUCLEUS_UM2)
    return Curves(*_grow(padded.ravel(), _RING @ (padded.shape[1], 1), max(1, smallest), max(1, largest)))


def _group_leaders() -> NDArray[np.uint8]:
    """For each set of neighbours, as bits, keep one from each group that already touches itself."""
    touching = abs(_RING[:, None] - _RING).max(axis=-1) <= 1
    present = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(bool)
    linked = np.linalg.matrix_power(touching & present[:, None] & present[:, :, None], len(_RING))
    return np.packbits(present & ~np.tril(linked, -1).any(axis=-1), axis=1, bitorder="little").ravel()


_LEADERS = _group_leaders()


@kernel
def _ranks(rgb: NDArray[np.uint8], tables: NDArray[np.float64]) -> NDArray[np.uint8]:
    flat = rgb.reshape(-1, 3)
    ranks = np.empty(len(flat), np.uint8)
    for at in range(len(flat)):
        amount = tables[0, flat[at, 0]] + tables[1, flat[at, 1]] + tables[2, flat[at, 2]]
        ranks[at] = min(max(int(np.ceil((amount - SWEEP[0]) * (1 / _STEP))), 0), len(SWEEP))
    return ranks.reshape(rgb.shape[:2])


@kernel
def _sort_by_rank(ranks: NDArray[np.uint8]) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return the pixels by rising rank, and then position, with where each rank starts among them."""
    starts = np.zeros(257, np.uint32)
    for at in range(len(ranks)):
        starts[ranks[at] + 1] += 1
    for rank in range(256):
        starts[rank + 1] += starts[rank]
    free, order = starts.copy(), np.empty(len(ranks), np.uint32)
    for at in range(len(ranks)):
        order[free[ranks[at]]] = at
        free[ranks[at]] += 1
    return order, starts


@kernel
def _earlier_neighbours(ranks: NDArray[np.uint8], steps: NDArray[Any]) -> NDArray[np.uint8]:
    """Return, as bits, the neighbours that are switched on before each pixel."""
    earlier = np.zeros(len(ranks), np.uint8)
    first, stop = steps[-1], len(ranks) - steps[-1]
    own, bits = ranks[first:stop], earlier[first:stop]
    for side, step in enumerate(steps):
        other, bit, wins_ties = ranks[first + step :], np.uint8(1 << side), step < 0
        for at in range(len(own)):
            bits[at] |= bit if (other[at] > own[at]) | ((other[at] == own[at]) & wins_ties) else np.uint8(0)
    return earlier


@kernel
def _grow(ranks: NDArray[np.uint8], steps: NDArray[Any], smallest: int, largest: int) -> NDArray[np.int64]:
    """Return both curves of a flattened image with a border of rank 0."""
    order, starts = _sort_by_rank(ranks)
    earlier = _earlier_neighbours(ranks, steps)
    parents, sizes = np.empty(len(ranks), np.uint32), np.empty(len(ranks), np.uint32)
    curves = np.zeros((2, len(SWEEP)), np.int64)
    components = sized = 0
    for rank in range(len(SWEEP), 0, -1):
        for pixel in order[starts[rank] : starts[rank + 1]]:
            root, size = pixel, 1
            components += 1
            leaders = _LEADERS[earlier[pixel]]
            while leaders:
                other = np.uint32(pixel + steps[trailing_zeros(leaders)])
                leaders = np.uint8(leaders & (leaders - 1))
                other = parents[parents[other]]
                while parents[other] != other:
                    parents[other] = parents[parents[other]]
                    other = parents[other]
                if other != root:
                    components -= 1
                    sized -= (smallest <= sizes[other]) & (sizes[other] <= largest)
                    # The larger tree keeps its root, so that paths stay short.
                    kept, joined = (other, root) if sizes[other] >= size else (root, other)
                    size += sizes[other]
                    parents[joined] = root = kept
            parents[root] = parents[pixel] = root
            sizes[root] = size
            sized += (smallest <= size) & (size <= largest)
        curves[0, rank - 1], curves[1, rank - 1] = components, sized
    return curves
