"""A forest's votes over an image: at each cell, and more finely where a boundary may lie."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from glandmap.glands.forest import Forest
from glandmap.glands.textons import CELL_PX, blurred, pixels_to_cells
from glandmap.glands.vocabulary import Image, Mask
from glandmap.parallel import map_threads

SMOOTHING_PX = 18
DOUBT = 0.2
_CELLS_A_JOB = 512
# Bilinear weights, from a cell and its eight neighbours to the centres of its nine parts.
_THIRDS = np.array([[1, 2, 0], [0, 3, 0], [0, 2, 1]], np.float32) / 3
_NINTHS = np.kron(_THIRDS, _THIRDS)


def smoothed_votes(forest: Forest, descriptors: Image, tissue: Mask, *, workers: int | None = None) -> Image:
    """Return each cell's probability, averaged over the tissue nearby.

    Votes are rougher than descriptors, so cells within `DOUBT` of one half are voted on again at nine points.
    """
    centres = pixels_to_cells(tissue)
    votes, weight = np.zeros(centres.shape, np.float32), centres.astype(np.float32)
    votes[centres] = forest.probability(descriptors[centres], workers=workers)
    doubtful = np.argwhere(np.abs(_weighted_mean(votes, weight) - 0.5) < DOUBT)

    around = sliding_window_view(np.pad(descriptors, [(1, 1), (1, 1), (0, 0)], "edge"), (3, 3), (0, 1))
    third = CELL_PX // 3
    whole_cells = np.pad(tissue, [(0, -side % CELL_PX) for side in tissue.shape], "edge")
    on_tissue = sliding_window_view(whole_cells[third // 2 :: third, third // 2 :: third], (3, 3))[::3, ::3]

    def vote_again(cells: NDArray[np.intp]) -> None:
        at, count = tuple(cells.T), descriptors.shape[2]
        points = _NINTHS @ around[at].reshape(-1, count, 9).swapaxes(1, 2)
        counted = on_tissue[at].reshape(-1, 9)
        probability = forest.probability(points.reshape(-1, count), workers=1).reshape(-1, 9)
        votes[at], weight[at] = (probability * counted).mean(axis=1), counted.mean(axis=1)

    list(map_threads(vote_again, np.array_split(doubtful, len(doubtful) // _CELLS_A_JOB + 1), workers))
    return _weighted_mean(votes, weight)


def _weighted_mean(votes: Image, weight: Image) -> Image:
    total = np.maximum(blurred(weight, SMOOTHING_PX), 1e-6)
    return np.divide(blurred(votes, SMOOTHING_PX), total, dtype=np.float32)
