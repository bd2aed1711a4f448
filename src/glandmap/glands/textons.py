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

from glandmap.glands.vocabulary import Image, Mask
from glandmap.parallel import map_threads

FILTER_PX = 75
FILTER_COUNT = 90
HISTOGRAM_SIGMA_PX = 45
# A histogram pools some 25,000 px, so it barely changes if textons are found at every third pixel, and it is
# smooth enough to be kept at every ninth. Both steps are odd, so that samples lie at the centres of cells.
STRIDE_PX = 3
CELL_PX = 9

_TILE_PX = 384
_MARGIN_PX = 39  # Half a filter, rounded up to whole strides.
_TILES_A_JOB = 6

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


def nearest_textons(phase: Image, textons: Image, *, workers: int | None = None) -> NDArray[np.uint8]:
    """Return the index of the nearest texton at the centre of each 3 × 3 block, for whole cells.

    Texton c is nearest to responses r where |c|²/2 − c·r is least, and c·r is the response to one mixture of
    the filters. So the 90 responses are never formed: each tile is convolved with one filter a texton.
    Folding a spectrum onto a third of its side samples that convolution exactly, at a ninth of the cost.
    """
    step = _TILE_PX - 2 * _MARGIN_PX
    down, across = (-(-side // step) for side in phase.shape)
    before = _MARGIN_PX - STRIDE_PX // 2
    padding = [(before, -side % step + 2 * _MARGIN_PX - before) for side in phase.shape]
    tiles = sliding_window_view(np.pad(phase, padding, "symmetric"), (_TILE_PX, _TILE_PX))[::step, ::step]
    spectra = _mixture_spectra(textons, workers)
    half_norms = (textons**2).sum(axis=1) / 2
    side, valid = _TILE_PX // STRIDE_PX, slice(_MARGIN_PX // STRIDE_PX, -_MARGIN_PX // STRIDE_PX)

    def assign(numbers: NDArray[np.intp]) -> NDArray[np.uint8]:
        distances = _aliases(fft.fft2(tiles[np.divmod(numbers, across)])) @ spectra
        distances[0, 0] += half_norms * side**2
        distances = fft.irfft(fft.ifft(distances, axis=0, overwrite_x=True)[valid], axis=1)[:, valid]
        return distances.argmin(axis=-1).astype(np.uint8).transpose(2, 0, 1)

    jobs = np.array_split(np.arange(down * across), -(-down * across // _TILES_A_JOB))
    nearest = np.concatenate(list(map_threads(assign, jobs, workers)))
    nearest = np.block([list(row) for row in np.split(nearest, down)])
    rows, columns = (-(-side // CELL_PX) * (CELL_PX // STRIDE_PX) for side in phase.shape)
    return nearest[:rows, :columns]


def _mixture_spectra(textons: Image, workers: int | None) -> NDArray[np.complex64]:
    """Return the spectra of the filters that give −c·r, as (rows, columns, aliases, textons)."""
    mixtures = np.zeros((len(textons), _TILE_PX, _TILE_PX), np.float32)
    mixtures[:, :FILTER_PX, :FILTER_PX] = np.tensordot(-textons / STRIDE_PX**2, filter_bank(), 1)
    centred = np.roll(mixtures, -(FILTER_PX // 2), axis=(1, 2))
    return np.ascontiguousarray(_aliases(fft.fft2(centred, workers=workers or -1)).swapaxes(2, 3))


def _aliases(spectra: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """Gather the frequencies that sampling makes equal: (n, tile, tile) to (rows, columns, n, aliases)."""
    side = _TILE_PX // STRIDE_PX
    split = spectra.reshape(-1, STRIDE_PX, side, STRIDE_PX, side)[..., : side // 2 + 1]
    return split.transpose(2, 4, 0, 1, 3).reshape(side, side // 2 + 1, -1, STRIDE_PX**2)


def texton_histograms(nearest: NDArray[np.uint8], count: int) -> Image:
    """Return the Gaussian-weighted share of each texton around each cell, as (rows, columns, textons)."""
    per_side = CELL_PX // STRIDE_PX
    rows, columns = (side // per_side for side in nearest.shape)
    shares = np.zeros((rows, columns, count), np.float32)
    first_bins = np.arange(rows * columns).reshape(rows, columns) * count
    for i, j in np.ndindex(per_side, per_side):
        shares.ravel()[first_bins + nearest[i::per_side, j::per_side]] += 1 / per_side**2
    return blurred(shares, HISTOGRAM_SIGMA_PX)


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
