"""The training tiles of a cohort, and how often each is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.plan import MPP, STRIDE_PX
from glandmap.learning.targets import TARGET_LAYERS, TILE_CELLS, cell_targets, choose_tiles
from glandmap.models.trunk import read_mirrored
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import find_tissue, open_slide

# Tiles are kept twice as fine as the network reads, so that turning and scaling them does not blur them.
_OVERSAMPLING = 2
_CELL_PX = STRIDE_PX * _OVERSAMPLING
# 2.4 GB, however large the cohort.
MAX_TILES = 12_000
_MIN_TILES_AN_IMAGE = 16


@dataclass(frozen=True)
class Tiles:
    """`rgb` is (tiles, 256, 256, 3), `targets` (tiles, 5, 8, 8), and `row` the cohort row of each."""

    rgb: NDArray[np.uint8]
    targets: NDArray[np.float32]
    row: NDArray[np.intp]


def read_tiles(rows: Sequence[CohortRow], *, workers: int | None = None) -> Tiles:
    allowance = max(_MIN_TILES_AN_IMAGE, MAX_TILES // len(rows))
    images = map_threads(lambda row: _tiles_of(row, allowance), rows, workers)
    # Untouched memory costs nothing, and filling it in place avoids a second copy.
    rgb = np.empty((MAX_TILES, TILE_CELLS * _CELL_PX, TILE_CELLS * _CELL_PX, 3), np.uint8)
    targets = np.empty((MAX_TILES, TARGET_LAYERS, TILE_CELLS, TILE_CELLS), np.float32)
    row_of_tile = np.empty(MAX_TILES, np.intp)
    random, seen = np.random.default_rng(0), 0
    for row, tiles in enumerate(track(images, "Reading training tiles", len(rows))):
        for tile in tiles:
            # Reservoir sampling keeps a fair sample of a cohort that is too large.
            place = seen if seen < MAX_TILES else random.integers(seen + 1)
            if place < MAX_TILES:
                (rgb[place], targets[place]), row_of_tile[place] = tile, row
            seen += 1
    return Tiles(rgb[:seen], targets[:seen], row_of_tile[:seen])


def _tiles_of(row: CohortRow, allowance: int) -> list[tuple[NDArray[np.uint8], NDArray[np.float32]]]:
    with open_slide(row.path, mpp=row.mpp) as slide:
        slide.refuse_coarser_than(MPP)
        tissue = find_tissue(slide, workers=1)
        targets = cell_targets(row, tissue, MPP * STRIDE_PX)
        missing = [(0, max(0, TILE_CELLS - side)) for side in targets.shape[1:]]
        targets = np.pad(targets, [(0, 0), *missing], "symmetric")
        tiles = []
        for block in choose_tiles(targets, allowance):
            rows, columns = (range(part.start * _CELL_PX, part.stop * _CELL_PX) for part in block)
            rgb = read_mirrored(slide, rows, columns, MPP / _OVERSAMPLING, tissue.glass_rgb).rgb
            tiles.append((rgb, targets[:, *block].copy()))
    return tiles
