"""One slide: tissue, then probabilities, then lesions."""

from dataclasses import replace
from typing import Any

from glandmap.files import StrPath
from glandmap.labels import PATTERNS, Cover
from glandmap.models import Model, ProbabilityMap, load_model, make_scorer, without_second_look
from glandmap.parallel import worker_count
from glandmap.pathology import Rules
from glandmap.pipeline.assessment import assess
from glandmap.results import SlideResult, Source
from glandmap.slides import Slide, open_slide


class Mapper:
    """Maps any number of slides with one loaded model and one set of rules, from any thread."""

    def __init__(
        self, model: StrPath | Model = "default", rules: Rules | None = None, *, device: str = "auto"
    ) -> None:
        self.model = load_model(model)
        self.rules = rules or Rules()
        self._scorer = make_scorer(self.model, device=device)

    def map(self, path: StrPath, *, mpp: float | None = None, workers: int | None = None) -> SlideResult:
        workers = worker_count(workers)
        with open_slide(path, mpp=mpp) as slide:
            return self.map_open(slide, Source.of(path, mpp), workers)

    def map_open(self, slide: Slide, source: Source, workers: int) -> SlideResult:
        """Map a slide that the caller has opened and described."""
        slide.refuse_coarser_than(self.model.manifest.mpp)
        found = assess(slide, self._scorer, workers)
        tissue, probabilities = found.tissue, found.probabilities
        if found.not_prostate:
            probabilities = replace(probabilities, patterns=None)
        result = SlideResult(
            name=source.path.name,
            status=found.status,
            message=found.message,
            not_prostate=found.not_prostate,
            notices=list(found.notices),
            mpp=slide.mpp,
            tissue_mm2=probabilities.tissue_mm2,
            mean_cancer_probability=probabilities.mean(probabilities.cancer),
            mean_pattern_probability=_mean_patterns(probabilities),
            not_assessed=found.not_assessed,
            unfamiliar_mm2=probabilities.area_mm2(Cover.UNFAMILIAR),
            source=source,
            frame=slide.frame,
            rules=self.rules,
            model=self.model.manifest,
            model_digest=self.model.digest,
            probabilities=probabilities,
            overview=tissue.overview,
            overview_mpp=tissue.mpp,
        )
        return result.with_rules(self.rules)


def map_slide(
    path: StrPath,
    *,
    model: StrPath | Model = "default",
    fast: bool = False,
    mpp: float | None = None,
    workers: int | None = None,
    device: str = "auto",
    **rules: Any,
) -> SlideResult:
    """Map and grade the cancer on one H&E slide. Nothing is written until you call `save` on the result.

    `model` is "default", "open" or a model file, and `fast` skips its second look. `mpp` overrides the pixel
    size that the file states. Other options, such as `threshold=0.6`, are the fields of `pathology.Rules`.
    """
    model = without_second_look(load_model(model)) if fast else model
    return Mapper(model, Rules.checked(**rules), device=device).map(path, mpp=mpp, workers=workers)


def _mean_patterns(probabilities: ProbabilityMap) -> dict[str, Any] | None:
    if probabilities.patterns is None or not probabilities.tissue_mm2:
        return None
    return dict(zip(map(str, PATTERNS), map(probabilities.mean, probabilities.patterns), strict=True))
