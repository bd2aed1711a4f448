"""What the cells of a marked image teach a dense model."""

import numpy as np
from numpy.typing import NDArray

from glandmap.annotations import rasterise
from glandmap.labels import PATTERNS
from glandmap.learning.cohort import CohortRow, Unmarked
from glandmap.slides import Tissue

# The layers of a target: benign, patterns 3, 4 and 5, and cancer of no stated grade.
BENIGN, UNGRADED = 0, 4
GRADED = slice(1, 4)
TARGET_LAYERS = 5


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
