"""The report's charts. A method has one colour and one dash in all of them."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from glandmap.learning.evaluation.scores import Json, rank_counts
from glandmap.learning.evaluation.summary import Summary

# Okabe and Ito's colours, which survive colour blindness.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("-", "--", "-.", ":")
_GUIDE: dict[str, Any] = {"color": "#9aa3af", "linewidth": 0.8, "zorder": 0}
_MOST_CURVE_POINTS = 2000
_CURVE_MEASURES = {
    "auc": "AUC",
    "false_negative_rate": "False-negative rate",
    "false_positive_rate": "False-positive rate",
}


def detection_figure(summaries: Mapping[str, Summary]) -> Figure:
    """Draw the ROC curves, the precision-recall curves and the calibration of all regions, pooled."""
    figure, (roc, precision, calibration) = _panels(
        ("False-positive rate", "True-positive rate", "ROC"),
        ("Recall", "Precision", "Precision and recall"),
        ("Predicted probability", "Share that is cancer", "Calibration"),
    )
    for summary, style in zip(summaries.values(), _styles(), strict=False):
        bins = summary.metrics["calibration"]["bins"]
        calibration.plot(
            _column(bins, "mean_probability"), _column(bins, "cancer_share"), marker=".", **style
        )
        if summary.metrics["auc"] is None:
            continue
        totals = rank_counts(summary.predictions.is_cancer, summary.predictions.cancer).cumsum(0)
        # Points are spaced evenly along the ROC curve, so that rare cancer is drawn as finely as the rest.
        progress = (totals / totals[-1]).sum(1)
        kept = np.unique(np.searchsorted(progress, np.linspace(0, 2, _MOST_CURVE_POINTS)))
        benign, cancer = totals[kept].T
        roc.plot(np.r_[0, benign / benign[-1]], np.r_[0, cancer / cancer[-1]], **style)
        precision.step(cancer / cancer[-1], cancer / (benign + cancer), **style)
        precision.axhline(summary.metrics["auprc_baseline"], **_GUIDE)
    for axes in (roc, calibration):
        axes.plot([0, 1], [0, 1], **_GUIDE)
    for axes in figure.axes:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    return _with_legend(figure, calibration, summaries)


def curve_figure(metrics: Mapping[str, Json]) -> Figure | None:
    """Draw the pooled measures against the number of training patients."""
    curves = {name: own.get("training_curve", []) for name, own in metrics.items()}
    if not any(curves.values()):
        return None
    figure, panels = _panels(*(("Training patients", title, "") for title in _CURVE_MEASURES.values()))
    for axes, measure in zip(panels, _CURVE_MEASURES, strict=True):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        for points, style in zip(filter(None, curves.values()), _styles(), strict=False):
            axes.plot(_column(points, "training_patients"), _column(points, measure), marker=".", **style)
    return _with_legend(figure, panels[0], [name for name, points in curves.items() if points])


def _panels(*titles: tuple[str, str, str]) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3.5 * len(titles), 3.9), layout="constrained")
    for place, (across, up, title) in enumerate(titles, 1):
        axes = figure.add_subplot(1, len(titles), place, xlabel=across, ylabel=up, title=title)
        axes.spines[["top", "right"]].set_visible(False)
    return figure, figure.axes


def _with_legend(figure: Figure, axes: Axes, names: Iterable[str]) -> Figure:
    labels = list(names)
    legend = figure.legend(
        axes.lines[: len(labels)], labels, loc="outside lower center", ncols=5, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _styles() -> Iterable[dict[str, Any]]:
    return ({"color": colour, "linestyle": dash} for colour, dash in zip(cycle(_COLOURS), cycle(_DASHES)))


def _column(records: Sequence[Json], name: str) -> list[float]:
    return [np.nan if record[name] is None else record[name] for record in records]
