"""Validation of segmentation and grading, with every core tested by a model that never saw it."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.metrics import roc_curve

from glandmap.annotations import LabelSource
from glandmap.errors import UnusableError, naming
from glandmap.files import StrPath, refuse_overwriting, write_file
from glandmap.glands import FEATURE_NAMES, Mask
from glandmap.learning.folds import assign_folds
from glandmap.learning.intervals import auc_interval
from glandmap.learning.metrics import auc
from glandmap.phase.cohort import Core, read_cores
from glandmap.phase.fitting import draw_samples, fit_segmenters
from glandmap.phase.graded import GradedRegions, read_graded_regions
from glandmap.phase.image import Calibration
from glandmap.phase.logistic import NO_PENALTY
from glandmap.phase.segmenter import Segmenter
from glandmap.phase.training import auc_with_interval, holds_features, measure_cores
from glandmap.progress import track
from glandmap.results.file_names import REPORT
from glandmap.results.pages import render_page

SEGMENTATION_FOLDS = 10
# Nested selection leaves out one core at a time up to this many cores, and groups of them beyond it.
MAX_NESTED_FOLDS = 150

Metrics = dict[str, Any]
Curves = dict[str, tuple[Mask, NDArray[Any]]]  # name: truth and score


def evaluate(
    table: StrPath,
    folder: StrPath,
    *,
    calibration: Calibration | None = None,
    labels: LabelSource = None,
    workers: int | None = None,
) -> Metrics:
    """Write `metrics.json` and `report.html`, and return the metrics.

    A table of features validates grading. A cohort table validates segmentation, and grading too if it has
    enough graded regions.
    """
    metrics_file, report = Path(folder, "metrics.json"), Path(folder, REPORT)
    for output in (metrics_file, report):
        refuse_overwriting(output, [table])
    if holds_features(table):
        metrics, curves = validate_grading(read_graded_regions(table))
    else:
        with naming(table):
            metrics, curves = _validate_cohort(
                read_cores(table, calibration=calibration, labels=labels), workers
            )
    metrics = {"format_version": 1} | metrics
    page = render_page(
        "phase/templates/validation.html", name=Path(table).name, metrics=metrics, roc=_roc(curves)
    )
    write_file(report, page)
    write_file(metrics_file, json.dumps(metrics, indent=2, allow_nan=False) + "\n")
    return metrics


def validate_grading(regions: GradedRegions) -> tuple[Metrics, Curves]:
    """`auc` is the paper's recipe: all 11 features, no penalty, and each region left out in turn."""
    truth, each_region = regions.is_pattern_4, np.arange(len(regions.cores))
    unpenalised = partial(regions.fit, penalty=NO_PENALTY)
    paper = regions.held_out(unpenalised, each_region)
    nested = regions.held_out(
        regions.fit_selected, assign_folds(regions.cores, MAX_NESTED_FOLDS, strata=truth)
    )
    scores = {
        "auc": paper,
        "auc_by_core": regions.held_out(unpenalised, assign_folds(regions.cores)),
        "auc_nested": nested,
    }
    metrics: Metrics = {"why_no_interval": {}}
    for key, probability in scores.items():
        metrics[key], (metrics[f"{key}_interval_95"], why) = auc_with_interval(regions, probability)
        metrics["why_no_interval"] |= {key: why} if why else {}
    metrics["auc_by_feature"] = {
        name: auc(truth, regions.held_out(partial(unpenalised, names=[name]), each_region))
        for name in FEATURE_NAMES
    }
    metrics |= {
        "regions": len(truth),
        "pattern_4_regions": int(truth.sum()),
        "regions_left_out": regions.left_out,
        "cores": len(set(regions.cores)),
    }
    return metrics, {
        "Grading: the paper's recipe": (truth, paper),
        "Grading: nested selection": (truth, nested),
    }


def _validate_cohort(cores: Sequence[Core], workers: int | None) -> tuple[Metrics, Curves]:
    segmentation, curves, segmenters = validate_segmentation(cores, workers=workers)
    metrics: Metrics = {"segmentation": segmentation}
    if not any(core.regions for core in cores):
        return metrics, curves
    # No segmenter has seen a group without annotations, so any of them serves.
    jobs = [(core, segmenters.get(core.group) or next(iter(segmenters.values()))) for core in cores]
    try:
        grading, grading_curves = validate_grading(measure_cores(jobs, workers))
    except UnusableError as error:
        return metrics | {"grading_skipped": str(error)}, curves
    return grading | metrics, curves | grading_curves


def validate_segmentation(
    cores: Sequence[Core], *, workers: int | None = None
) -> tuple[Metrics, Curves, dict[str, Segmenter]]:
    """Score gland against stroma on marked tissue, and return the segmenter that never saw each group."""
    samples = draw_samples(cores)
    groups = np.array([sample.core.group for sample in samples])
    diagnoses = np.array([sample.core.diagnosis or "not stated" for sample in samples])
    if len(set(groups)) < 2:
        raise UnusableError("validation needs annotations on at least 2 cores")
    folds = assign_folds(groups, SEGMENTATION_FOLDS, strata=diagnoses)
    fitted = fit_segmenters(samples, [folds != fold for fold in range(folds.max() + 1)], workers=workers)
    segmenters = {str(group): fitted[fold] for group, fold in zip(groups, folds, strict=True)}
    scores = []
    for sample in track(samples, "Testing", len(samples)):
        probability = segmenters[sample.core.group].stroma_probability(sample.core.read(), workers=workers)
        scores.append(probability.ravel()[sample.cells])
    score = np.concatenate(scores)
    truth = np.concatenate([sample.is_stroma for sample in samples])
    groups, diagnoses = (names.repeat(list(map(len, scores))) for names in (groups, diagnoses))

    def auc_by(names: NDArray[np.str_]) -> dict[str, float | None]:
        return {str(name): auc(truth[names == name], score[names == name]) for name in np.unique(names)}

    ends, why = auc_interval(truth, score, groups, ("marked glands", "marked stroma"), draws=200)
    metrics = {
        "auc": auc(truth, score),
        "auc_interval_95": ends,
        "why_no_interval": {"auc": why} if why else {},
        "auc_by_diagnosis": auc_by(diagnoses),
        "auc_by_core": auc_by(groups),
        "folds": len(fitted),
    }
    curves = {
        f"Stroma against gland: {name}": (truth[diagnoses == name], score[diagnoses == name])
        for name in np.unique(diagnoses)
    }
    return metrics, curves, segmenters


def _roc(curves: Curves) -> Figure:
    figure = Figure(figsize=(4.6, 4.6))
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for name, (truth, score) in curves.items():
        if truth.any() and not truth.all():
            axes.plot(*roc_curve(truth, score)[:2], label=name.replace("$", r"\$"))
    axes.set(xlabel="False-positive rate", ylabel="True-positive rate", aspect="equal")
    axes.legend(loc="lower right", fontsize="small")
    return figure
