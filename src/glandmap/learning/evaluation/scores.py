"""The measures of detection, from counts. Working on counts makes a thousand bootstrap draws cheap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Json = dict[str, Any]

MEASURES = ("auc", "auprc", "auprc_baseline", "error_rate", "false_negative_rate", "false_positive_rate")
# In the order of 2 × truth + call.
OUTCOMES = ("true_negatives", "false_positives", "false_negatives", "true_positives")
DRAWS = 1000

_DRAWS_AT_ONCE = 100
# Merging neighbouring scores into this many ranks moves an AUC by under 0.0003.
_BOOTSTRAP_RANKS = 2048


def detection(is_cancer: NDArray[np.bool_], cancer: Floats, threshold: float) -> Json:
    """Return the measures and the confusion matrix of some regions. A measure that is undefined is None."""
    outcomes = np.bincount(2 * is_cancer + (cancer >= threshold), minlength=4)
    measures = _ranking(rank_counts(is_cancer, cancer)) | _rates(outcomes)
    counts = {"regions": len(cancer), "cancer_regions": int(is_cancer.sum())}
    plain = {name: defined(measures[name]) for name in MEASURES}
    return plain | counts | dict(zip(OUTCOMES, outcomes.tolist(), strict=True))


def rank_counts(is_cancer: NDArray[np.bool_], cancer: Floats) -> NDArray[np.intp]:
    """Return (distinct scores, 2): the benign and cancer regions at each score, from the highest down."""
    distinct, rank = np.unique(-cancer, return_inverse=True)
    return np.bincount(2 * rank + is_cancer, minlength=2 * len(distinct)).reshape(-1, 2)


def detection_draws(
    is_cancer: NDArray[np.bool_], cancer: Floats, threshold: float, patients: NDArray[np.intp]
) -> dict[str, Floats]:
    """Return each measure in each bootstrap draw of the patients."""
    edges = np.unique(np.quantile(-cancer, np.linspace(0, 1, _BOOTSTRAP_RANKS), method="inverted_cdf"))
    by_rank = resampled_counts(patients, 2 * np.searchsorted(edges, -cancer) + is_cancer, 2 * len(edges))
    outcomes = resampled_counts(patients, 2 * is_cancer + (cancer >= threshold), 4)
    return _ranking(by_rank.reshape(len(by_rank), len(edges), 2)) | _rates(outcomes)


def resampled_counts(patients: NDArray[np.intp], categories: NDArray[Any], size: int) -> Floats:
    """Return (draws, size): the regions in each category when whole patients are drawn with replacement.

    The draws depend on the number of patients alone, so those of two methods are paired.
    """
    present, patient = np.unique(patients, return_inverse=True)
    count = len(present)
    if count < 2:
        return np.zeros((0, size))
    own = sparse.csr_array((np.ones(len(patient)), (categories, patient)), shape=(size, count))
    random, chances = np.random.default_rng(0), np.full(count, 1 / count)
    blocks = (random.multinomial(count, chances, _DRAWS_AT_ONCE) for _ in range(DRAWS // _DRAWS_AT_ONCE))
    return np.concatenate([(own @ times.T).T for times in blocks])


def interval_95(draws: Floats) -> list[float] | None:
    values = draws[np.isfinite(draws)]
    return np.percentile(values, [2.5, 97.5]).tolist() if len(values) else None


def quadratic_kappa(confusion: NDArray[Any]) -> Floats:
    """Return Cohen's kappa with quadratic weights for (..., true, called) counts of ordered classes."""
    levels = np.arange(confusion.shape[-1])
    weights = np.subtract.outer(levels, levels) ** 2
    by_chance = np.einsum("...i,ij,...j", confusion.sum(-1), weights, confusion.sum(-2))
    return 1 - ratio((weights * confusion).sum((-2, -1)) * confusion.sum((-2, -1)), by_chance)


def ratio(part: Any, whole: Any) -> Floats:
    """Divide, giving NaN where `whole` is 0."""
    return np.divide(part, np.where(whole == 0, np.nan, whole))


def defined(value: Any) -> float | None:
    return float(value) if np.isfinite(value) else None


def _ranking(counts: NDArray[Any]) -> dict[str, Floats]:
    """The area under the precision-recall curve is the average precision."""
    benign, cancer = counts[..., 0], counts[..., 1]
    benign_total, cancer_total = benign.sum(-1), cancer.sum(-1)
    found, called = cancer.cumsum(-1), counts.sum(-1).cumsum(-1)
    return {
        "auc": ratio((benign * (found - cancer / 2)).sum(-1), benign_total * cancer_total),
        # With no benign region, any scores would have a precision of 1.
        "auprc": ratio((cancer * found / np.maximum(called, 1)).sum(-1), cancer_total * (benign_total > 0)),
        "auprc_baseline": ratio(cancer_total, benign_total + cancer_total),
    }


def _rates(outcomes: NDArray[Any]) -> dict[str, Floats]:
    true_negatives, false_positives, false_negatives, true_positives = outcomes.T
    return {
        "error_rate": ratio(false_positives + false_negatives, outcomes.sum(-1)),
        "false_negative_rate": ratio(false_negatives, false_negatives + true_positives),
        "false_positive_rate": ratio(false_positives, false_positives + true_negatives),
    }
