"""Statistical tests between methods. No p-value is corrected for the number of tests."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from glandmap.learning.evaluation.scores import Json, defined, interval_95
from glandmap.learning.evaluation.summary import Summary
from glandmap.learning.intervals import unless_flat
from glandmap.learning.options import PAPER_CLASSIFIERS

# The paper tests the first two. The error rate also exists for a patient with one class.
_TESTED = ("auc", "auprc", "error_rate")
_FEWEST_PATIENTS = 3


def compare(summaries: Mapping[str, Summary]) -> list[Json]:
    """Return one record a test."""
    return [*_pooled_differences(summaries), *(test for name in _TESTED for test in _tests(summaries, name))]


def _pooled_differences(summaries: Mapping[str, Summary]) -> Iterator[Json]:
    for (first, one), (second, other) in combinations(summaries.items(), 2):
        if one.metrics["auc"] is None:
            continue
        difference = one.metrics["auc"] - other.metrics["auc"]
        record = _record("pooled_auc", "Paired bootstrap of the difference", [first, second], difference)
        # If neither AUC has an interval, the reason holds for their difference too.
        if one.metrics["auc_interval_95"] or other.metrics["auc_interval_95"]:
            ends = unless_flat(interval_95(one.draws["auc"] - other.draws["auc"])).ends
            record["low_95"], record["high_95"] = ends or (None, None)
        yield record


def _tests(summaries: Mapping[str, Summary], measure: str) -> Iterator[Json]:
    """Every method was tested on the same patients, so their values pair up."""
    values = {
        name: [patient[measure] for patient in summary.patients if patient[measure] is not None]
        for name, summary in summaries.items()
    }
    if min(map(len, values.values())) < _FEWEST_PATIENTS:
        return

    def run(title: str, test: Callable[..., Any], groups: Mapping[str, list[float]]) -> Json:
        # Identical values leave a test undefined, which SciPy says with a warning, an error or NaN.
        with warnings.catch_warnings(action="ignore"):
            constant = np.ptp(np.concatenate(list(groups.values()))) == 0
            statistic, p_value = (np.nan, np.nan) if constant else test(*groups.values())
        return _record(measure, title, list(groups), statistic, p_value)

    for name, own in values.items():
        yield run("Shapiro-Wilk", stats.shapiro, {name: own})
    pooled = _pooling_classifiers(values)
    for groups in (values, pooled) if len(pooled) < len(values) else (values,):
        if len(groups) > 2:
            yield run("Kruskal-Wallis", stats.kruskal, groups)
    pairs = [*combinations(values.items(), 2)]
    for pair in pairs + [pair for pair in combinations(pooled.items(), 2) if pair[0][0] not in values]:
        yield run("Wilcoxon rank-sum", stats.ranksums, dict(pair))
    for pair in pairs:
        yield run("Wilcoxon signed-rank", stats.wilcoxon, dict(pair))


def _pooling_classifiers(values: dict[str, list[float]]) -> dict[str, list[float]]:
    """The paper tests its texture classifiers as one group, which comes first here."""
    members = [name for name in values if name in PAPER_CLASSIFIERS]
    if len(members) < 2:
        return values
    others = {name: own for name, own in values.items() if name not in members}
    return {"+".join(members): [value for name in members for value in values[name]]} | others


def _record(measure: str, test: str, methods: list[str], statistic: float, p_value: float = np.nan) -> Json:
    return {
        "measure": measure,
        "test": test,
        "methods": " against ".join(methods),
        "statistic": defined(statistic),
        "p_value": defined(p_value),
        "low_95": None,
        "high_95": None,
    }
