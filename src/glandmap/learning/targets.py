"""What the cells of a marked image teach a dense model."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from glandmap.annotations import rasterise
from glandmap.labels import PATTERNS
from glandmap.learning.cohort import CohortRow, Unmarked
from glandmap.models.familiarity import SQUARE_CELLS
from glandmap.models.trunk import Block
from glandmap.slides import Tissue

# The layers of a target: benign, patterns 3, 4 and 5, and cancer of no stated grade.
BENIGN, UNGRADED = 0, 4
GRADED = slice(1, 4)
TARGET_LAYERS = 5
# Training crops also teach which squares are familiar.
TILE_CELLS = SQUARE_CELLS


def cell_targets(row: CohortRow, tissue: Tissue, cell_um: float) -> NDArray[np.float32]:
    """Return (5, rows, columns): the share of each cell that is tissue of each kind. The rest is unknown."""
    share = tissue.fraction(cell_um)
    if annotations := row.read_annotations():
        annotations.check_on_tissue(tissue.frame, tissue)
    targets = np.zeros((TARGET_LAYERS, *share.shape), np.float32)
    for label, outline in row.outlines_um(tissue.frame).items():
        covered = rasterise(outline, share.shape, cell_um)
        for pattern, pattern_share in label.nominal_shares.items():
            targets[GRADED][PATTERNS.index(pattern)] += pattern_share * covered
        if not label.patterns:
            targets[UNGRADED if label.is_cancer else BENIGN] += covered
    marked = targets.sum(0)
    if row.annotations and row.unmarked is Unmarked.BENIGN:
        targets[BENIGN] += (1 - marked).clip(0)
    # Extension outside the gland is drawn over a graded outline, so a cell can be marked twice.
    return targets * (share / np.maximum(marked, 1))


def choose_tiles(targets: NDArray[np.float32], allowance: int, side_cells: int = TILE_CELLS) -> list[Block]:
    """Take marked tiles of each kind in turn, so that a small tumour is not lost among benign tissue."""
    rows, columns = (_spans(side, side_cells) for side in targets.shape[1:])
    sums = targets
    for axis, spans in ((1, rows), (2, columns)):
        sums = np.add.reduceat(sums, [span.start for span in spans], axis=axis)
    marked = np.random.default_rng(0).permutation(np.argwhere(sums.sum(0) >= 1))
    seen: Counter[int] = Counter()
    turns = []
    for kind in sums.argmax(0)[*marked.T]:
        seen[kind] += 1
        turns.append(seen[kind])
    return [(rows[i], columns[j]) for i, j in marked[np.argsort(turns, kind="stable")[:allowance]]]


def _spans(cells: int, side_cells: int) -> list[slice]:
    side = min(cells, side_cells)
    return [
        slice(start, start + side) for start in np.linspace(0, cells - side, round(cells / side), dtype=int)
    ]
