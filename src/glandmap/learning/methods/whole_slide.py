"""Models that are tested through their scorers, as `map` runs them: dense models, and any model file."""

import importlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import needing_extra
from glandmap.labels import PATTERNS
from glandmap.learning.adapt import adapt_model
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense import train_dense
from glandmap.learning.folds import members_of
from glandmap.learning.methods.learner import PREDICTION
from glandmap.learning.options import Method
from glandmap.learning.regions import Images, Marked, Measure, Regions
from glandmap.learning.regions.measures import damage_error
from glandmap.learning.regions.truth import UNKNOWN
from glandmap.models import Model, ProbabilityMap, make_scorer
from glandmap.models.trunk import load_dense_model
from glandmap.pipeline import run_all
from glandmap.slides import find_tissue, open_slide


@dataclass(frozen=True)
class FittedModel:
    regions: Regions
    fitted: Model

    def predict(self, images: Images, threshold: float) -> NDArray[Any]:
        regions = self.regions
        members = members_of(regions.table["image"][regions.of(images)])
        scored = run_all(
            partial(_predict, self.fitted, regions.options.device, regions.settings.region_um, threshold),
            [regions.cohort[image] for image in members],
            workers=regions.options.workers,
            description="Scoring images",
        )
        predictions = np.zeros(sum(map(len, members.values())), PREDICTION)
        for places, values in zip(members.values(), scored, strict=True):
            predictions[places] = values
        return predictions

    def model(self, name: str) -> Model:
        return replace(self.fitted, manifest=self.fitted.manifest.model_copy(update={"name": name}))


def _predict(
    model: Model, device: str, region_um: float, threshold: float, row: CohortRow, workers: int
) -> NDArray[Any]:
    """A region's probability is the mean over its tissue. Areas keep the map's own finer grid."""
    scorer = make_scorer(model, device=device)
    with open_slide(row.path, mpp=row.mpp) as slide:
        slide.refuse_coarser_than(model.manifest.mpp)
        tissue = find_tissue(slide, workers=workers)
        found = ProbabilityMap.from_scores(scorer.score(slide, tissue, workers=workers), tissue)
    marked = Marked(row, tissue, region_um)
    known = marked.truth()["label"] != UNKNOWN

    def area_mm2(shares: NDArray[Any]) -> NDArray[np.float64]:
        return marked.area_mm2(np.nan_to_num(shares))[known]

    scored_mm2, called = area_mm2(found.tissue), found.cancer >= threshold
    if not scored_mm2.all():
        raise damage_error(row)
    predictions = np.zeros(len(scored_mm2), PREDICTION)
    predictions["cancer"] = area_mm2(found.cancer * found.tissue) / scored_mm2
    predictions["called_mm2"] = area_mm2(called * found.tissue)
    predictions["found_mm2"] = area_mm2(called * marked.cancer)
    if found.patterns is not None:
        areas = [area_mm2(pattern * found.tissue) for pattern in found.patterns]
        predictions["pattern"] = np.take(PATTERNS, np.argmax(areas, axis=0))
    return predictions


class FixedLearner:
    """A finished model, which learns nothing more."""

    measures: tuple[Measure, ...] = ()
    concurrent = False

    def __init__(self, model: Model, regions: Regions) -> None:
        make_scorer(model, device=regions.options.device)
        self.start: Model | None = model
        self.description = f"The finished {model.manifest.kind} model {model.manifest.name}"
        self._fitted = FittedModel(regions, model)

    def fit(self, images: Images) -> FittedModel:
        return self._fitted


class DenseLearner:
    """Training a dense network, or refitting its head."""

    measures: tuple[Measure, ...] = ()
    concurrent = False

    def __init__(self, method: Method, regions: Regions) -> None:
        self._method, self._regions = method, regions
        start = str(regions.options.start)
        from_nothing = method is Method.DENSE and (
            start in ("imagenet", "scratch") or start.startswith("timm:")
        )
        self.start = None if from_nothing else load_dense_model(start)
        origin = self.start.manifest.name if self.start else start
        if method is Method.DENSE:
            with needing_extra("train", "the method dense"):
                importlib.import_module("glandmap.learning.dense.training")
            self.description = f"Dense network trained from {origin}"
        else:
            self.description = f"The model {origin} with its head refitted"

    def fit(self, images: Images) -> FittedModel:
        options = self._regions.options
        rows = [self._regions.cohort[image] for image in np.flatnonzero(images)]
        if self._method is Method.ADAPT:
            model = adapt_model(rows, name=self._method.value, start=options.start, workers=options.workers)
        else:
            model = train_dense(
                rows,
                name=self._method.value,
                start=options.start,
                steps=options.steps,
                device=options.device,
                checkpoints=options.cache_folder / "checkpoints",
                workers=options.workers,
            )
        return FittedModel(self._regions, model)
