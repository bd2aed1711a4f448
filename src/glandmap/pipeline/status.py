"""Whether a slide was assessed in full, so that what could not be seen never passes for benign."""

from glandmap.results.numbers import format_amount, format_percent
from glandmap.results.result import NotAssessed, Status

# Good slides lose less than this to folds, pools of secretion and a few dots of pen.
_USUAL_LOST_SHARE = 0.05


def slide_status(tissue_mm2: float, skipped: NotAssessed, hidden_mm2: float) -> tuple[Status, str]:
    """Return the status and its causes in words. `tissue_mm2` was scored, `hidden_mm2` is under ink."""
    whole_mm2 = tissue_mm2 + hidden_mm2
    causes = []
    if skipped.unreadable_mm2:
        causes.append(f"{format_amount(skipped.unreadable_mm2)} mm² of the file cannot be read")
    if skipped.blurred_mm2 + hidden_mm2 > _USUAL_LOST_SHARE * whole_mm2:
        lost = {"out of focus": skipped.blurred_mm2, "under ink": hidden_mm2}
        causes += [
            f"{format_percent(min(100, 100 * mm2 / whole_mm2))}% of the tissue is {how}"
            for how, mm2 in lost.items()
            if mm2 > _USUAL_LOST_SHARE / 5 * whole_mm2
        ]
    if causes:
        return Status.PARTIAL, ", and ".join(causes)
    if not tissue_mm2:
        only_ink = f", only {format_amount(skipped.ink_mm2)} mm² of ink" if skipped.ink_mm2 else ""
        return Status.NO_TISSUE, f"no tissue was found{only_ink}"
    return Status.OK, ""
