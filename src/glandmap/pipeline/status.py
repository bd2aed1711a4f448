"""Whether a slide was assessed in full, so that what could not be seen never passes for benign."""

import cv2
import numpy as np

from glandmap.labels import Cover
from glandmap.models import ProbabilityMap
from glandmap.results.pages import format_amount, format_percent
from glandmap.results.result import NotAssessed, Status

# Sharp slides have less than this called blurred, in folds and pools of secretion.
_USUAL_BLURRED_SHARE = 0.05


def slide_status(probabilities: ProbabilityMap, skipped: NotAssessed) -> tuple[Status, str]:
    """Return the status, and the message that gives its causes."""
    tissue_mm2, ink = probabilities.tissue_mm2, f"{format_amount(skipped.ink_mm2)} mm² of ink"
    causes = []
    if skipped.unreadable_mm2:
        causes.append(f"{format_amount(skipped.unreadable_mm2)} mm² of the file cannot be read")
    if skipped.blurred_mm2 > _USUAL_BLURRED_SHARE * tissue_mm2:
        percent = min(100, 100 * skipped.blurred_mm2 / tissue_mm2)
        causes.append(f"{format_percent(percent)}% of the tissue is out of focus")
    if 0 < tissue_mm2 < skipped.ink_mm2 and _lies_within_ink(probabilities):
        causes.append(f"{ink} may hide most of the tissue")
    if causes:
        return Status.PARTIAL, ", and ".join(causes)
    if not tissue_mm2:
        return Status.NO_TISSUE, "no tissue was found" + (f", only {ink}" if skipped.ink_mm2 else "")
    return Status.OK, ""


def _lies_within_ink(probabilities: ProbabilityMap) -> bool:
    """Tell tissue that shows through gaps in ink from tissue with pen marks on the glass beside it."""
    tissue = probabilities.tissue > 0
    rim = (cv2.dilate(tissue.view(np.uint8), np.ones((3, 3), np.uint8)) > 0) & ~tissue
    return bool(2 * np.count_nonzero(probabilities.cover[rim] == Cover.INK) > np.count_nonzero(rim))
