"""The 156 features written plainly, straight from their definitions."""

from itertools import groupby

import numpy as np
from scipy import stats

OFFSETS = [(0, 1), (-1, 1), (-1, 0), (-1, -1)]


def lines_along(image, offset):
    if offset[0] == 0 or offset[1] == 0:
        return list(image if offset[0] == 0 else image.T)
    turned = image if offset[1] == -1 else np.fliplr(image)
    return [turned.diagonal(k) for k in range(1 - image.shape[0], image.shape[1])]


def pair_matrix(image, offset, levels=3):
    """Level 0 is outside the mask."""
    pairs = np.zeros((levels + 1, levels + 1))
    for line in lines_along(image, offset):
        np.add.at(pairs, (line[:-1], line[1:]), 1)
    return (pairs + pairs.T)[1:, 1:]


def run_matrix(image, offset, levels=3):
    runs = np.zeros((levels + 1, max(image.shape)))
    for line in lines_along(image, offset):
        for level, run in groupby(line.tolist()):
            runs[level, len(list(run)) - 1] += 1
    return runs[1:]


def entropy(shares):
    return stats.entropy(np.ravel(shares), base=2)


def shape_of(values):
    return (stats.skew(values), stats.kurtosis(values)) if np.ptp(values) else (0, 0)


def first_order(image):
    x = image.ravel().astype(float)
    shares = np.bincount(image.ravel()) / x.size
    gradient = np.hypot(*np.gradient(image.astype(float))).ravel()
    skewness, kurtosis = shape_of(x)
    return {
        "mean": x.mean(),
        "median": np.median(x),
        "range": np.ptp(x),
        "minimum": x.min(),
        "maximum": x.max(),
        "variance": x.var(),
        "standard_deviation": x.std(),
        "mean_absolute_deviation": abs(x - x.mean()).mean(),
        "median_absolute_deviation": abs(x - np.median(x)).mean(),
        "uniformity": (shares**2).sum(),
        "energy": (x**2).sum(),
        "entropy": entropy(shares),
        "skewness": skewness,
        "kurtosis": kurtosis,
        **{f"percentile_{percent}": np.percentile(x, percent) for percent in (1, 10, 90, 99)},
        "root_mean_square": np.sqrt((x**2).mean()),
        "bimodality_coefficient": (skewness**2 + 1) / (kurtosis + 3),
        "gradient_mean": gradient.mean(),
        "gradient_standard_deviation": gradient.std(),
        "gradient_skewness": shape_of(gradient)[0],
        "gradient_kurtosis": shape_of(gradient)[1],
    }


def cooccurrence(pairs):
    p = pairs / pairs.sum()
    i, j = np.indices(p.shape) + 1
    gap = abs(i - j)
    mean = (p * i).sum()
    variance = (p * (i - mean) ** 2).sum()
    independent = np.outer(p.sum(1), p.sum(0))
    hxy, hx = entropy(p), entropy(p.sum(1))
    hxy1 = -(p[p > 0] * np.log2(independent[p > 0])).sum()
    return {
        "contrast": (p * gap**2).sum(),
        "difference_average": (p * gap).sum(),
        "energy": (p**2).sum(),
        "entropy": hxy,
        "autocorrelation": (p * i * j).sum(),
        "inverse_difference": (p / (1 + gap)).sum(),
        "inverse_difference_moment": (p / (1 + gap**2)).sum(),
        "correlation": (p * (i - mean) * (j - mean)).sum() / variance if variance else 1,
        "cluster_prominence": (p * (i + j - 2 * mean) ** 4).sum(),
        "cluster_shade": (p * (i + j - 2 * mean) ** 3).sum(),
        "cluster_tendency": (p * (i + j - 2 * mean) ** 2).sum(),
        "joint_variance": variance,
        "maximum_probability": p.max(),
        "inverse_variance": (p[gap > 0] / gap[gap > 0] ** 2).sum(),
        "sum_average": (p * (i + j)).sum(),
        "sum_entropy": entropy(np.bincount((i + j).ravel(), p.ravel())),
        "difference_entropy": entropy(np.bincount(gap.ravel(), p.ravel())),
        "information_correlation_1": (hxy - hxy1) / hx if hx else 0,
        "information_correlation_2": np.sqrt(max(0, 1 - np.exp(-2 * (entropy(independent) - hxy)))),
        "diagonal_moment": np.sqrt(gap * p / 2).sum(),
        "difference_variance": (p * (gap - (p * gap).sum()) ** 2).sum(),
        "normalised_inverse_difference_moment": (p / (1 + gap**2 / len(p) ** 2)).sum(),
    }


def run_length(runs):
    i, j = np.indices(runs.shape) + 1
    p = runs / runs.sum()
    return {
        "short_run_emphasis": (p / j**2).sum(),
        "long_run_emphasis": (p * j**2).sum(),
        "grey_level_non_uniformity": (runs.sum(1) ** 2).sum() / runs.sum(),
        "run_length_non_uniformity": (runs.sum(0) ** 2).sum() / runs.sum(),
        "low_grey_level_emphasis": (p / i**2).sum(),
        "high_grey_level_emphasis": (p * i**2).sum(),
        "short_run_low_grey_level_emphasis": (p / i**2 / j**2).sum(),
        "short_run_high_grey_level_emphasis": (p * i**2 / j**2).sum(),
        "long_run_low_grey_level_emphasis": (p * j**2 / i**2).sum(),
        "long_run_high_grey_level_emphasis": (p * i**2 * j**2).sum(),
        "run_percentage": runs.sum() / (runs * j).sum(),
    }


def plain_features(image):
    features = first_order(image)
    for number, offset in enumerate(OFFSETS, 1):
        glcm, glrlm = cooccurrence(pair_matrix(image, offset)), run_length(run_matrix(image, offset))
        features |= {f"glcm_{name}_d{number}": value for name, value in glcm.items()}
        features |= {f"glrlm_{name}_d{number}": value for name, value in glrlm.items()}
    return features
