"""The synoptic table, in the order of the CAP protocol for radical prostatectomy."""

from glandmap.pathology.case import CaseLesion
from glandmap.pathology.case.location import UNCERTAIN
from glandmap.results.case.record import CaseResult
from glandmap.results.case.wording import name_lesions
from glandmap.results.numbers import format_amount, format_percent

Item = tuple[str, str | None]


def synoptic_items(result: CaseResult) -> list[Item]:
    """Return each heading with its finding, or with None if that was not assessed."""
    index = result.index_lesion
    size = result.gland_size_mm and " × ".join(f"{side:.0f}" for side in result.gland_size_mm) + " mm, "
    outside = [lesion for lesion in result.lesions if lesion.extension_outlined]
    touching = [lesion for lesion in result.lesions if lesion.edge_contact_mm]
    return [
        ("Prostate size, as sectioned", f"{size or ''}{format_amount(result.gland_cc)} cc"),
        ("Histologic type", None),
        *(_grade_items(result, index) if index else [("Histologic grade", result.headline.capitalize())]),
        ("Intraductal carcinoma, cribriform glands, treatment effect", None),
        (
            "Prostate involved by tumour",
            None if result.inconclusive else f"{format_percent(result.tumour_percent)}%",
        ),
        *(_index_items(index) if index else []),
        ("Extraprostatic extension", f"Outlined in {name_lesions(outside)}" if outside else None),
        ("Bladder neck, seminal vesicle, vascular, perineural invasion", None),
        ("Margins", f"Not assessed. At the edge: {name_lesions(touching)}" if touching else None),
        ("Lymph nodes, pTNM stage", None),
    ]


def place_in_words(lesion: CaseLesion) -> str:
    side = "side uncertain" if lesion.side == UNCERTAIN else lesion.side
    front_back = "front or back uncertain" if lesion.front_back == UNCERTAIN else lesion.front_back
    return ", ".join(filter(None, [side, front_back, lesion.level])).capitalize()


def _grade_items(result: CaseResult, index: CaseLesion) -> list[Item]:
    if not (result.grade_group and (score := index.score) and index.pattern_percent):
        return [("Histologic grade", None)]
    speck = result.higher_speck
    shares = (f"{format_percent(index.pattern_percent[pattern])}%" for pattern in "45")
    return [
        (
            "Histologic grade",
            f"Group {score.grade_group} ({score.primary}+{score.secondary} = {score.total})",
        ),
        *([("Speck, not confirmed", f"Group {speck.grade_group} ({speck.score})")] if speck else []),
        ("Minor higher pattern", f"Pattern {score.minor}" if score.minor else "None found"),
        ("Pattern 4, pattern 5", ", ".join(shares)),
    ]


def _index_items(index: CaseLesion) -> list[Item]:
    return [
        ("Index lesion, greatest dimension", f"{index.greatest_dimension_mm:.1f} mm"),
        ("Index lesion, location", place_in_words(index) or None),
    ]
