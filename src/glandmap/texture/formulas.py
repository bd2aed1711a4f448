"""The features' formulas, on stacks of count tables with any number of levels.

They are those of the Image Biomarker Standardisation Initiative (Zwanenburg et al., Radiology 2020).
Levels count from 1 and logarithms are to base 2. What is undefined on a flat map is 0, but correlation is 1.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Features = dict[str, Floats]

_PERCENTS = np.array([0, 1, 10, 50, 90, 99, 100])


def first_order(counts: Floats) -> Features:
    """Return the statistics of (..., level) histograms."""
    levels = np.arange(1.0, counts.shape[-1] + 1)
    shares = _shares(counts)
    mean, variance, skewness, kurtosis = _moments(shares, levels)
    minimum, p1, p10, median, p90, p99, maximum = _percentiles(counts)
    return {
        "mean": mean,
        "median": median,
        "range": maximum - minimum,
        "minimum": minimum,
        "maximum": maximum,
        "variance": variance,
        "standard_deviation": np.sqrt(variance),
        "mean_absolute_deviation": np.vecdot(shares, abs(levels - mean[..., None])),
        "median_absolute_deviation": np.vecdot(shares, abs(levels - median[..., None])),
        "uniformity": np.vecdot(shares, shares),
        "energy": np.vecdot(counts, levels**2),
        "entropy": _entropy(shares),
        "skewness": skewness,
        "kurtosis": kurtosis,
        "percentile_1": p1,
        "percentile_10": p10,
        "percentile_90": p90,
        "percentile_99": p99,
        "root_mean_square": np.sqrt(variance + mean**2),
        "bimodality_coefficient": (skewness**2 + 1) / (kurtosis + 3),
    }


def gradient(counts: Floats, magnitudes: Floats) -> Features:
    """Return the statistics of (..., magnitude) histograms."""
    mean, variance, skewness, kurtosis = _moments(_shares(counts), magnitudes)
    return {"mean": mean, "standard_deviation": np.sqrt(variance), "skewness": skewness, "kurtosis": kurtosis}


def cooccurrence(pairs: Floats) -> Features:
    """Return the features of symmetric (..., level, level) co-occurrence matrices."""
    size = pairs.shape[-1]
    joint = _shares(pairs.reshape(*pairs.shape[:-2], size**2))
    i, j, by_level, by_gap, by_sum = _cells(size)
    marginal, gap_shares, sum_shares = joint @ by_level, joint @ by_gap, joint @ by_sum
    gaps = np.arange(size, dtype=np.float64)
    gap_average, contrast = np.vecdot(gap_shares, gaps), np.vecdot(gap_shares, gaps**2)
    sum_average, tendency, shade, prominence = _central_moments(sum_shares, np.arange(2.0, 2 * size + 1))
    # With i and j alike in distribution, var(i + j) + var(i - j) = 4 var(i).
    variance = (tendency + contrast) / 4
    entropy, marginal_entropy = _entropy(joint), _entropy(marginal)
    information = np.maximum(2 * marginal_entropy - entropy, 0)
    return {
        "contrast": contrast,
        "difference_average": gap_average,
        "energy": np.vecdot(joint, joint),
        "entropy": entropy,
        "autocorrelation": np.vecdot(joint, i * j),
        "inverse_difference": np.vecdot(gap_shares, 1 / (1 + gaps)),
        "inverse_difference_moment": np.vecdot(gap_shares, 1 / (1 + gaps**2)),
        "correlation": 1 - _ratio(contrast, 2 * variance),
        "cluster_prominence": prominence,
        "cluster_shade": shade,
        "cluster_tendency": tendency,
        "joint_variance": variance,
        "maximum_probability": joint.max(axis=-1),
        "inverse_variance": np.vecdot(gap_shares[..., 1:], gaps[1:] ** -2),
        "sum_average": sum_average,
        "sum_entropy": _entropy(sum_shares),
        "difference_entropy": _entropy(gap_shares),
        "information_correlation_1": 0 - _ratio(information, marginal_entropy),
        "information_correlation_2": np.sqrt(1 - np.exp(-2 * information)),
        "diagonal_moment": np.vecdot(np.sqrt(joint), np.sqrt(abs(i - j) / 2)),
        "difference_variance": contrast - gap_average**2,
        "normalised_inverse_difference_moment": np.vecdot(gap_shares, 1 / (1 + (gaps / size) ** 2)),
    }


def run_length(runs: Floats) -> Features:
    """Return the features of (..., level, length - 1) run-length matrices."""
    high = np.arange(1.0, runs.shape[-2] + 1) ** 2
    low = 1 / high
    lengths = np.arange(1.0, runs.shape[-1] + 1)
    by_level, by_length = runs.sum(axis=-1), runs.sum(axis=-2)
    total = by_level.sum(axis=-1)
    short, long = np.vecdot(runs, 1 / lengths**2), np.vecdot(runs, lengths**2)
    sums = {
        "short_run_emphasis": short.sum(axis=-1),
        "long_run_emphasis": long.sum(axis=-1),
        "grey_level_non_uniformity": np.vecdot(by_level, by_level),
        "run_length_non_uniformity": np.vecdot(by_length, by_length),
        "low_grey_level_emphasis": np.vecdot(by_level, low),
        "high_grey_level_emphasis": np.vecdot(by_level, high),
        "short_run_low_grey_level_emphasis": np.vecdot(short, low),
        "short_run_high_grey_level_emphasis": np.vecdot(short, high),
        "long_run_low_grey_level_emphasis": np.vecdot(long, low),
        "long_run_high_grey_level_emphasis": np.vecdot(long, high),
    }
    divisor = np.maximum(total, 1)
    per_run = {name: value / divisor for name, value in sums.items()}
    return per_run | {"run_percentage": _ratio(total, np.vecdot(by_length, lengths))}


@cache
def _cells(size: int) -> tuple[NDArray[Any], ...]:
    """Return the levels i and j of a flattened matrix, and matrices that sum it by i, |i - j| and i + j."""
    i, j = np.indices((size, size)).reshape(2, -1)
    return i + 1.0, j + 1.0, np.eye(size)[i], np.eye(size)[abs(i - j)], np.eye(2 * size - 1)[i + j]


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """Divide, where a denominator of 0 has a numerator of 0 and gives 0."""
    return numerator / np.maximum(denominator, 1e-300)


def _shares(counts: Floats) -> Floats:
    return _ratio(counts, counts.sum(axis=-1, keepdims=True))


def _entropy(shares: Floats) -> Floats:
    return 0 - np.vecdot(shares, np.log2(np.maximum(shares, 1e-300)))


def _central_moments(shares: Floats, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the mean and the second, third and fourth moments about it."""
    mean = np.vecdot(shares, values)
    deviations = values - mean[..., None]
    squares = deviations * deviations
    weighted = shares * squares
    return mean, np.vecdot(shares, squares), np.vecdot(weighted, deviations), np.vecdot(weighted, squares)


def _moments(shares: Floats, values: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the mean, variance, skewness and excess kurtosis."""
    mean, variance, third, fourth = _central_moments(shares, values)
    return mean, variance, _ratio(third, variance**1.5), _ratio(fourth, variance**2) - 3 * (variance > 0)


def _percentiles(counts: Floats) -> Floats:
    """Return (percent, ...) levels, interpolated as `numpy.percentile` does."""
    cumulative = counts.cumsum(axis=-1)
    ranks = np.multiply.outer(_PERCENTS, cumulative[..., -1] - 1) / 100
    # The sorted pixels rise by one level between ranks c - 1 and c, for each cumulative count c.
    rises = ranks[..., None] - (cumulative[..., :-1] - 1)
    return 1 + np.minimum(np.maximum(rises, 0), 1).sum(axis=-1)
