"""Scoring a slide, with the quality checks that every kind of model gets."""

from dataclasses import dataclass

from glandmap.labels import Cover
from glandmap.models import ProbabilityMap, Scorer
from glandmap.models.probability_map import CELL_UM
from glandmap.notices import Notice
from glandmap.pipeline.status import slide_status
from glandmap.results.result import NotAssessed, Status
from glandmap.slides import FocusCheck, Slide, Tissue, find_tissue

_SAFFRON = Notice(
    code="unusual_stain",
    message="The stain has a yellow dye, such as the saffron of HES. The model learned from H&E, "
    "so check its calls and grades by eye.",
)


@dataclass(frozen=True)
class Assessment:
    """A slide's map, and how far it can be trusted. `notices` tell of its pixels and its stain."""

    tissue: Tissue
    probabilities: ProbabilityMap
    not_assessed: NotAssessed
    status: Status
    message: str
    not_prostate: bool
    notices: tuple[Notice, ...] = ()


def assess(slide: Slide, scorer: Scorer, workers: int) -> Assessment:
    tissue = find_tissue(slide, workers=workers)
    focus = FocusCheck(slide, tissue, CELL_UM)
    scores = scorer.score(focus, tissue, workers=workers)
    probabilities = ProbabilityMap.from_scores(scores, tissue)
    probabilities.cover[focus.blurred_cells(probabilities.tissue > 0, workers=workers)] = Cover.BLURRED
    not_assessed = NotAssessed(
        unreadable_mm2=probabilities.area_mm2(Cover.UNREADABLE),
        blurred_mm2=probabilities.area_mm2(Cover.BLURRED),
        # With no tissue in view, any of the ink may hide some.
        ink_mm2=tissue.hidden_mm2 if probabilities.specimen.any() else tissue.area_mm2(Cover.INK),
    )
    status, message = slide_status(probabilities.tissue_mm2, not_assessed, tissue.hidden_mm2)
    notices = (*slide.notices, *([_SAFFRON] if tissue.has_saffron else []))
    return Assessment(tissue, probabilities, not_assessed, status, message, scores.not_prostate, notices)
