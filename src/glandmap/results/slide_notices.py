"""The notices that follow from a result's own numbers. They are made again whenever its lesions change."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from glandmap.labels import Specimen
from glandmap.notices import Notice, NoticeCode
from glandmap.pathology.headline import is_mostly_graded
from glandmap.results.numbers import counted, format_amount, format_percent

if TYPE_CHECKING:
    from glandmap.results.result import SlideResult

# Prostate from a new laboratory has less than this called unfamiliar.
_USUAL_UNFAMILIAR_PERCENT = 5.0
# Tissue under this can hardly hold a lesion, whatever it is.
_SMALL_TISSUE_MM2 = 0.1


class Code(NoticeCode):
    NOT_PROSTATE = "not_prostate"
    NO_TISSUE = "no_tissue"
    INCONCLUSIVE = "inconclusive"
    PARTIAL = "partial"
    UNFAMILIAR = "unfamiliar"
    SMALL_TISSUE = "small_tissue"
    LOOKS_LIKE_BIOPSY = "looks_like_biopsy"
    COUNT_NOT_FOUND = "count_not_found"
    MOSTLY_UNGRADED = "mostly_ungraded"
    HIGHER_SPECK = "higher_speck"


def slide_notices(result: "SlideResult") -> list[Notice]:
    """Return the result's whole list, the gravest first. Those that tell of the slide's pixels are kept."""
    trust = trust_notices(
        status=result.status,
        message=result.message,
        inconclusive=result.inconclusive,
        tissue_mm2=result.probabilities.tissue_mm2,
        unfamiliar_mm2=0 if result.not_prostate else result.unfamiliar_mm2,
    )
    organ = Code.NOT_PROSTATE.says(
        "This does not look like prostate, so the model gives it no Gleason grade."
    )
    kept = (notice for notice in result.notices if notice.code not in list(Code))
    return [
        *([organ] if result.not_prostate else []),
        *trust,
        *kept,
        *_layout_notices(result),
        *_finding_notices(result),
    ]


def trust_notices(
    *, status: str, message: str, inconclusive: bool, tissue_mm2: float, unfamiliar_mm2: float
) -> Iterator[Notice]:
    """Yield what limits how much of the slide the numbers speak for."""
    if status == "no_tissue":
        yield Code.NO_TISSUE.says(f"{message[:1].upper()}{message[1:]}, so nothing was assessed.")
    elif inconclusive:
        yield Code.INCONCLUSIVE.says(f"This slide is inconclusive: {message}. Cancer is not ruled out.")
    elif status == "partial":
        yield Code.PARTIAL.says(f"This map is incomplete: {message}. Cancer there is not counted.")
    if tissue_mm2 and (percent := min(100, 100 * unfamiliar_mm2 / tissue_mm2)) > _USUAL_UNFAMILIAR_PERCENT:
        advice = (
            "Do not rely on its lesions or grade." if percent > 50 else "It was scored, but check it by eye."
        )
        share = format_percent(percent)
        yield Code.UNFAMILIAR.says(f"{share}% of the tissue is unlike the model's training data. {advice}")


def _layout_notices(result: "SlideResult") -> Iterator[Notice]:
    """Yield where the slide contradicts what the user said of it."""
    rules, layout = result.rules, result.layout
    if layout is None or not result.tissue_mm2:
        return
    if layout.looks_like_cores and rules.specimen is Specimen.PROSTATECTOMY:
        yield Code.LOOKS_LIKE_BIOPSY.says(
            "This looks like needle cores, but was mapped as a prostatectomy. "
            "So lesions join across cores, and a small higher pattern may be left out of the score. "
            "For a biopsy, give --specimen biopsy."
        )
    for name, given, found in (
        ("core", rules.cores if layout.has_cores else None, len(result.cores)),
        ("level", rules.levels, result.levels),
    ):
        if given not in (None, found):
            yield Code.COUNT_NOT_FOUND.says(
                f"The slide was said to hold {counted(given or 0, name)}, but the numbers are for {found}: "
                "no more lie apart."
            )


def _finding_notices(result: "SlideResult") -> Iterator[Notice]:
    is_small = 0 < result.tissue_mm2 < max(_SMALL_TISSUE_MM2, result.rules.speck_mm2)
    if is_small and not (result.lesions or result.inconclusive):
        yield Code.SMALL_TISSUE.says(
            "This tissue is too small to rule out a lesion. Read its mean probability of cancer instead."
        )
    amounts = [amount for lesion in result.lesions for amount in lesion.amounts_um2]
    if any(label.patterns for label, _ in amounts) and not is_mostly_graded(amounts):
        highest = max(pattern for label, _ in amounts for pattern in label.patterns)
        yield Code.MOSTLY_UNGRADED.says(
            f"Most of the cancer is not graded, so the slide is not. The rest reaches pattern {highest}."
        )
    if result.grade_group and (speck := result.higher_speck):
        yield Code.HIGHER_SPECK.says(
            f"Lesion {speck.number}, a speck of {format_amount(speck.area_mm2)} mm², is {speck.score} "
            f"(grade group {speck.grade_group}). It sets the grade only once a reviewer accepts it."
        )
