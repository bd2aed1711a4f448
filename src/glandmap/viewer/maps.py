"""The model's map as the page colours it, and the places where the model was least certain."""

import cv2
import numpy as np

from glandmap.models import ProbabilityMap

UNSCORED = 255
# Doubt is averaged over about one field of view: the edge of every lesion passes through the threshold.
_FIELD_SIGMA_UM = 160.0
_APART_UM = 1000.0
_MOST_PLACES = 50
_LEAST_DOUBT = 0.01


def map_planes(probabilities: ProbabilityMap) -> bytes:
    """Return three planes of a byte a cell: probability in 254ths, likeliest pattern (or 0), and `Cover`."""
    cancer = np.nan_to_num(np.rint(probabilities.cancer * 254), nan=UNSCORED)
    if probabilities.patterns is None:
        pattern = np.zeros_like(probabilities.cover)
    else:
        three, four, five = probabilities.patterns
        pattern = np.where(five > np.maximum(three, four), 5, 3 + (four > three))
    return np.stack([cancer, pattern, probabilities.cover], dtype=np.uint8, casting="unsafe").tobytes()


def uncertain_places(probabilities: ProbabilityMap, threshold: float) -> list[tuple[float, float]]:
    """Return x and y in µm of fields whose probability lies nearest the threshold, the nearest first."""
    cell_um, cancer = probabilities.cell_um, np.nan_to_num(probabilities.cancer)
    doubt = np.minimum(cancer / threshold, (1 - cancer) / (1 - threshold)) * probabilities.assessed
    doubt = cv2.GaussianBlur(doubt, (0, 0), _FIELD_SIGMA_UM / cell_um) * (probabilities.assessed > 0)
    places = []
    for _ in range(_MOST_PLACES):
        _, highest, _, (column, row) = cv2.minMaxLoc(doubt)
        if highest < _LEAST_DOUBT:
            break
        places.append(((column + 0.5) * cell_um, (row + 0.5) * cell_um))
        cv2.circle(doubt, (column, row), round(_APART_UM / cell_um), [0], cv2.FILLED)
    return places
