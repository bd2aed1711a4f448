"""The 156 features of component maps, by name."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from glandmap.components import Component, ComponentMap
from glandmap.errors import UsageError
from glandmap.parallel import map_threads
from glandmap.texture import formulas
from glandmap.texture.counting import DIRECTIONS, GRADIENTS, Counts, count_patterns
from glandmap.texture.formulas import Features, Floats

if TYPE_CHECKING:
    import pandas as pd

# Enough maps to spread the fixed cost of the formulas, and few enough to keep their tables in the cache.
BATCH_SIZE = 32

PAPER_FEATURES = (
    "gradient_mean",
    "glrlm_short_run_low_grey_level_emphasis_d1",
    "glrlm_short_run_low_grey_level_emphasis_d3",
    "glrlm_short_run_low_grey_level_emphasis_d4",
    "glcm_energy_d1",
    "glcm_energy_d2",
    "glcm_information_correlation_1_d1",
    "glcm_information_correlation_1_d2",
    "glcm_inverse_difference_moment_d2",
    "glcm_inverse_difference_moment_d3",
    "glcm_cluster_shade_d3",
    "glcm_correlation_d1",
    "glcm_entropy_d2",
    "glrlm_short_run_emphasis_d3",
)


def _describe(counts: Counts) -> tuple[Features, Features]:
    """Return the features of whole maps, each (n,), and those with a direction, each (n, 4)."""

    def prefixed(prefix: str, features: Features) -> Features:
        return {f"{prefix}_{name}": values for name, values in features.items()}

    gradient = prefixed("gradient", formulas.gradient(counts.gradients, GRADIENTS))
    glcm = prefixed("glcm", formulas.cooccurrence(counts.pairs))
    glrlm = prefixed("glrlm", formulas.run_length(counts.runs))
    return formulas.first_order(counts.levels) | gradient, glcm | glrlm


def _feature_names() -> tuple[str, ...]:
    whole, directed = _describe(Counts.zeros(0, 1))
    return (*whole, *(f"{name}_d{number + 1}" for name in directed for number in range(len(DIRECTIONS))))


FEATURE_NAMES = _feature_names()


def texture_features(maps: ArrayLike, *, workers: int | None = None) -> "pd.DataFrame":
    """Return a table with one row a map and the 156 columns of `FEATURE_NAMES`.

    `maps` is (n, h, w), or one (h, w) map, of 1 nucleus, 2 stroma and 3 lumen.
    `table[list(PAPER_FEATURES)]` gives the 14 features that the paper selected.
    """
    import pandas as pd

    matrix = feature_matrix(check_maps(maps), workers=workers)
    return pd.DataFrame(matrix, columns=_columns().copy(), copy=False)


@cache
def _columns() -> "pd.Index[str]":
    """Building the index takes longer than measuring a map."""
    import pandas as pd

    return pd.Index(FEATURE_NAMES)


def check_maps(maps: ArrayLike) -> ComponentMap:
    """Return a user's maps as (n, h, w) bytes, or say why they are not component maps."""
    try:
        stack = np.asarray(maps)
    except ValueError as error:
        raise UsageError("maps must all have the same size; measure other sizes in separate calls") from error
    if stack.ndim not in (2, 3) or 0 in stack.shape[-2:]:
        raise UsageError(f"maps must have the shape (n, height, width), not {stack.shape}")
    if stack.dtype.kind not in "iuf":
        raise UsageError(f"maps must hold numbers, not {stack.dtype}")
    whole = stack.dtype.kind != "f" or (stack == np.trunc(stack)).all()
    if stack.size and not (whole and stack.min() >= Component.NUCLEUS and stack.max() <= Component.LUMEN):
        strays = ", ".join(f"{value:g}" for value in np.setdiff1d(stack, (1, 2, 3))[:5])
        raise UsageError(f"maps may hold only 1 (nucleus), 2 (stroma) and 3 (lumen), not {strays}")
    return stack.astype(np.uint8, copy=False).reshape(-1, *stack.shape[-2:])


def feature_matrix(maps: Sequence[ComponentMap] | ComponentMap, *, workers: int | None = None) -> Floats:
    """Return (n, 156) features of n uint8 maps, which may differ in size and have unmapped pixels."""
    batches = [maps[start : start + BATCH_SIZE] for start in range(0, len(maps), BATCH_SIZE)]
    if len(batches) <= 1:
        return _measure(maps)
    return np.concatenate(list(map_threads(_measure, batches, workers)))


def _measure(maps: Sequence[ComponentMap] | ComponentMap) -> Floats:
    whole, directed = _describe(count_patterns(maps))
    return np.concatenate([np.array(list(whole.values())).T, *directed.values()], axis=1)
