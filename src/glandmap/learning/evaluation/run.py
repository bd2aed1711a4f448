"""From a cohort to the results of several methods, all tested on the same regions."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.learning.cohort import Cohort, CohortRow
from glandmap.learning.evaluation.experiments import curve_folds, sweep_regions, training_curve
from glandmap.learning.evaluation.predictions import cross_predict
from glandmap.learning.evaluation.saving import Evaluation
from glandmap.learning.evaluation.scores import Json
from glandmap.learning.evaluation.splits import Fold, Scheme, usable_folds
from glandmap.learning.evaluation.summary import Summary
from glandmap.learning.methods import Learner, make_learner
from glandmap.learning.methods.whole_slide import FixedLearner
from glandmap.learning.options import DENSE_MODELS, Method, Options
from glandmap.learning.provenance import training_fingerprints
from glandmap.learning.regions import Images, Regions
from glandmap.learning.training import open_cohort
from glandmap.models import Model, load_model

ModelSource = StrPath | Model


def evaluate(
    cohort: StrPath | Cohort,
    methods: str | Iterable[str] = (),
    *,
    models: ModelSource | Iterable[ModelSource] = (),
    folds: int | None = None,
    leave_out: str | None = None,
    threshold: float = 0.5,
    curve: bool = False,
    sweep: bool = False,
    **options: Any,
) -> Evaluation:
    """Cross-validate methods and test finished models. Nothing is written until you call `save`.

    One patient is left out at a time, unless `folds` asks for grouped k-fold, or `leave_out` names a column
    whose groups are left out in turn. The other options are the fields of `Options`.
    """
    chosen = list(dict.fromkeys(map(Method.named, [methods] if isinstance(methods, str) else methods)))
    finished = [models] if isinstance(models, str | PathLike | Model) else list(models)
    scheme, checked = Scheme(folds, leave_out), Options.checked(chosen, **options)
    _check_request(chosen, finished, threshold, trains=bool(folds or leave_out or curve or sweep))
    if sweep and set(chosen) <= set(DENSE_MODELS):
        raise UsageError(
            "--sweep needs a method that learns from regions; dense and adapt have their own cells"
        )
    regions = Regions(open_cohort(cohort, checked.labels), checked)
    learners = _make_learners(chosen, finished, regions)
    testable = np.array(scheme.groups(regions.cohort)) != "" if chosen else np.ones(len(regions.cohort), bool)
    _refuse_training_images(learners, regions.cohort, testable | curve)

    regions.prepare(measure for learner in learners.values() for measure in learner.measures)
    if not len(regions.table):
        raise FileError(regions.cohort.path, "has no region of tissue whose label is known")
    splits, notes = usable_folds(scheme, regions) if chosen else ([], [])
    tested = np.logical_or.reduce([fold.tested for fold in splits] or [regions.class_counts.sum(1) > 0])
    growing = curve_folds(regions) if curve else []
    summaries, extras = {}, {}
    for name, learner in learners.items():
        trains = name in chosen
        own_folds = splits if trains else [Fold("all", ~tested, tested)]
        summaries[name] = Summary(cross_predict(learner, regions, own_folds, threshold))
        validation = str(scheme) if trains else "a finished model on new images"
        extra: Json = {"description": learner.description, "validation": validation}
        if curve and trains:
            extra["training_curve"] = training_curve(learner, regions, growing, threshold)
        if sweep and trains and name not in DENSE_MODELS:
            extra["region_sweep"] = list(sweep_regions(Method(name), regions, scheme, threshold))
        extras[name] = extra
    return Evaluation(regions, summaries, extras, [*notes, *_notes(regions, tested, testable)])


def _check_request(
    methods: Sequence[Method], models: Sequence[ModelSource], threshold: float, *, trains: bool
) -> None:
    if not (methods or models):
        raise UsageError(f"give --method ({', '.join(Method)}) or --model")
    if trains and not methods:
        raise UsageError(
            "--folds, --leave-out, --curve and --sweep need a --method; a --model is not retrained"
        )
    if not 0 < threshold < 1:
        raise UsageError(f"threshold must lie between 0 and 1, not {threshold}")


def _make_learners(
    methods: Sequence[Method], models: Sequence[ModelSource], regions: Regions
) -> dict[str, Learner]:
    """Name a finished model after its file, without the suffix."""
    learners = {method.value: make_learner(method, regions) for method in methods}
    for source in models:
        name = source.manifest.name if isinstance(source, Model) else Path(source).stem
        while name in learners:
            name += " (model)"
        learners[name] = FixedLearner(load_model(source), regions)
    return learners


def _refuse_training_images(learners: Mapping[str, Learner], cohort: Cohort, testable: Images) -> None:
    rows = list(compress(cohort, testable))
    for name, learner in learners.items():
        if not (learner.start and (seen := _seen_by(learner.start, rows))):
            continue
        if isinstance(learner, FixedLearner):
            remedy = "Test it on other patients"
        else:
            other = "--from MODEL" if _seen_by(load_model("open"), rows) else "--from open"
            remedy = f"{name} starts from it: give {other} to start from a model that has not seen them"
        raise FileError(
            cohort.path,
            f"has {len(seen):,} image(s) that the model {learner.start.manifest.name} was trained on, "
            f"such as {seen[0].path.name}, so its accuracy would be overstated. {remedy}",
        )


def _seen_by(model: Model, rows: Iterable[CohortRow]) -> list[CohortRow]:
    known = training_fingerprints(model)
    return [row for row in rows if row.fingerprint in known]


def _notes(regions: Regions, tested: Images, testable: Images) -> list[str]:
    """Say what the figures leave out."""
    unnamed = np.array([row.patient is None for row in regions.cohort])
    causes = {
        "had no region of tissue with a known label, and took no part": ~regions.class_counts.any(1),
        "belong to no patient or group that was left out, so they only trained": ~testable,
        "have no patient: they are in the pooled figures only, and each counts as a patient in the "
        "intervals, which may make those too narrow": tested & unnamed,
    }
    return [f"{images.sum():,} image(s) {cause}." for cause, images in causes.items() if images.any()]
