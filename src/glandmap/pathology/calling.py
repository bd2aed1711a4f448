"""Deciding which cells of a probability map count as cancer."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Specimen
from glandmap.models import ProbabilityMap
from glandmap.pathology.rules import Rules

Cells = NDArray[np.float32]

# The more tissue is searched, the more doubtful foci turn up by chance. In a fragment, any may matter.
_MOST_EVIDENCE_SHARE = 0.01


def cancer_excess(probabilities: ProbabilityMap, rules: Rules) -> Cells:
    """Return a field that is positive in the assessed tissue that counts as cancer."""
    weight, cancer = probabilities.assessed, np.nan_to_num(probabilities.cancer)
    sigma = rules.smoothing_um / probabilities.cell_um
    # Dividing by the smoothed weight keeps glass from diluting cancer at the tissue's edge.
    margin = smoothed(cancer * weight, sigma) / (smoothed(weight, sigma) + 1e-9) - np.float32(rules.threshold)
    inside = weight - np.float32(0.5)
    if rules.specimen is Specimen.PROSTATECTOMY and rules.evidence_mm2:
        needed_mm2 = min(rules.evidence_mm2, _MOST_EVIDENCE_SHARE * probabilities.tissue_mm2)
        evidence_mm2 = (cancer - np.float32(rules.threshold)) * weight * np.float32(probabilities.cell_mm2)
        # A cell counts whole at a probability of 1, or in a hole of 0, and not at all at the threshold.
        foci = (margin > 0) & (inside > 0)
        margin[_weak(foci, evidence_mm2, needed_mm2 * (1 - rules.threshold))] = -1
        rest = (margin <= 0) | (inside <= 0)
        margin[_weak(rest, -evidence_mm2, needed_mm2 * rules.threshold, enclosed_only=True)] = 1
    return np.minimum(margin, inside)


def smoothed(values: Cells, sigma_cells: float) -> Cells:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma_cells)) if sigma_cells else values


def _weak(
    cells: NDArray[np.bool_], evidence: Cells, needed: float, *, enclosed_only: bool = False
) -> NDArray[np.bool_]:
    """Return the connected pieces of `cells` whose evidence adds up to less than is needed."""
    count, numbers = cv2.connectedComponents(cells.view(np.uint8))
    pieces = np.asarray(numbers, np.int32)
    is_weak = np.bincount(pieces[cells], evidence[cells], count) < needed
    if enclosed_only:
        is_weak[pieces[[0, -1]]] = is_weak[pieces[:, [0, -1]]] = False
    return is_weak[pieces] & cells
