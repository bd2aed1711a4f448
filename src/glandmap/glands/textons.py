"""Texture as textons: typical responses to a Leung–Malik filter bank, and their local histograms.

Leung and Malik, Int. J. Comput. Vis. 43(1), 2001.
"""

from functools import cache
from itertools import product

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from threadpoolctl import threadpool_limits

from glandmap.glands.vocabulary import Image, Mask
from glandmap.parallel import map_threads

FILTER_PX = 75
FILTER_COUNT = 90
HISTOGRAM_SIGMA_PX = 45
# Histograms are smooth enough to be kept at every ninth pixel. An odd step puts them on pixel centres.
CELL_PX = 9

_TILE_PX = 384
_TILE_CELLS = (_TILE_PX - FILTER_PX) // CELL_PX
# With this many filters, 99.9% of pixels get the texton that all 90 would give.
_RANK = 32

Points = tuple[NDArray[np.intp], NDArray[np.intp]]


@cache
def filter_bank() -> Image:
    """Return the 90 filters, each of zero mean and unit L1 norm: 40 edges, 40 bars and 10 spots."""
    y, x = np.mgrid[:FILTER_PX, :FILTER_PX] - FILTER_PX // 2
    scales = 2 ** (np.arange(1, 6) / 2)
    edges, bars, spots = [], [], []
    for sigma, angle in product(1.5 * scales, np.arange(8) * np.pi / 8):
        along = (x * np.cos(angle) - y * np.sin(angle)) / (3 * sigma)
        across = (x * np.sin(angle) + y * np.cos(angle)) / sigma
        gaussian = np.exp(-(along**2 + across**2) / 2)
        edges.append(-across * gaussian)
        bars.append((across**2 - 1) * gaussian)
    for sigma in scales:
        radius2 = (x**2 + y**2) / sigma**2
        spots += [np.exp(-radius2 / 2), (radius2 - 2) * np.exp(-radius2 / 2)]
    bank = np.array(edges + bars + spots)
    bank -= bank.mean(axis=(1, 2), keepdims=True)
    return (bank / np.abs(bank).sum(axis=(1, 2), keepdims=True)).astype(np.float32)


def responses_at(phase: Image, points: Points) -> Image:
    """Return the 90 filter responses at each of the (rows, columns)."""
    windows = sliding_window_view(np.pad(phase, FILTER_PX // 2, "symmetric"), (FILTER_PX, FILTER_PX))
    flipped = filter_bank()[:, ::-1, ::-1].reshape(FILTER_COUNT, -1).T
    batches = zip(*(np.array_split(axis, len(axis) // 512 + 1) for axis in points), strict=True)
    return np.concatenate([windows[batch].reshape(-1, FILTER_PX**2) @ flipped for batch in batches])


def texton_histograms(phase: Image, textons: Image, *, workers: int | None = None) -> Image:
    """Return the Gaussian-weighted share of each texton around each cell, as (rows, columns, textons).

    Texton c is nearest to responses r where |c|²/2 − c·r is least, and c·r is the response to one mixture of
    the filters. The mixtures are of low rank, so only their principal filters are convolved, tile by tile.
    """
    mixtures = (textons.mean(axis=0) - textons) @ filter_bank().reshape(FILTER_COUNT, -1)
    weights, strengths, principal = np.linalg.svd(mixtures, full_matrices=False)
    weights = np.ascontiguousarray((weights * strengths).T[:_RANK])
    spectra = fft.rfft2(principal[:_RANK].reshape(-1, FILTER_PX, FILTER_PX), (_TILE_PX, _TILE_PX))
    half_norms = (textons**2).sum(axis=1) / 2
    step, before = _TILE_CELLS * CELL_PX, FILTER_PX // 2
    valid = slice(FILTER_PX - 1, FILTER_PX - 1 + step)
    padded = np.pad(
        phase, [(before, -side % step + _TILE_PX - step - before) for side in phase.shape], "symmetric"
    )
    tiles = sliding_window_view(padded, (_TILE_PX, _TILE_PX))[::step, ::step]
    first_bins = np.arange(step) // CELL_PX * len(textons)
    counts = np.empty((*np.multiply(tiles.shape[:2], _TILE_CELLS), len(textons)), np.float32)

    def count(index: tuple[int, ...]) -> None:
        top, left = np.multiply(index, _TILE_CELLS)
        half_inverted = fft.ifft(spectra * fft.rfft2(tiles[index]), axis=1, overwrite_x=True)[:, valid]
        for row, band in enumerate(np.split(half_inverted, _TILE_CELLS, axis=1), top):
            distances = fft.irfft(band)[..., valid].transpose(1, 2, 0) @ weights
            distances += half_norms
            found = np.bincount(
                (first_bins + distances.argmin(axis=2)).ravel(), minlength=_TILE_CELLS * len(textons)
            )
            counts[row, left : left + _TILE_CELLS] = found.reshape(_TILE_CELLS, -1)

    # The threads are ours: BLAS's own would fight them for the cores.
    with threadpool_limits(1, "blas"):
        list(map_threads(count, np.ndindex(tiles.shape[:2]), workers))
    rows, columns = (-(-side // CELL_PX) for side in phase.shape)
    counts /= CELL_PX**2
    return blurred(counts[:rows, :columns], HISTOGRAM_SIGMA_PX)


def blurred(cells: Image, sigma_px: float) -> Image:
    """Smooth values on the grid of cells with a Gaussian whose σ is in pixels."""
    return np.asarray(cv2.GaussianBlur(cells, (0, 0), sigma_px / CELL_PX, borderType=cv2.BORDER_REFLECT))


def pixels_to_cells(mask: Mask) -> Mask:
    """Return the pixel at the centre of each cell."""
    whole_cells = np.pad(mask, [(0, -side % CELL_PX) for side in mask.shape], "edge")
    return whole_cells[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX].copy()


def cells_to_pixels(cells: Image, shape: tuple[int, ...]) -> Image:
    """Interpolate values at the centres of cells to every pixel of an image of `shape`."""
    return np.asarray(cv2.resize(cells, None, fx=CELL_PX, fy=CELL_PX)[: shape[0], : shape[1]], np.float32)
