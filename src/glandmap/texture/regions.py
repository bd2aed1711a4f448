"""The features of a stream of regions."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from glandmap.components import ComponentMap, ComponentRegion
from glandmap.geometry import RegionUm
from glandmap.parallel import map_threads
from glandmap.texture.features import BATCH_SIZE, FEATURE_NAMES, feature_matrix
from glandmap.texture.formulas import Floats


@dataclass(frozen=True)
class RegionFeatures:
    """One entry a region, in the order of the stream. `grid[rows, columns] = scores` fills a grid."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    bounds: list[RegionUm]
    tissue_shares: Floats
    values: Floats  # (n, 156), in the order of FEATURE_NAMES


def region_features(regions: Iterable[ComponentRegion], *, workers: int | None = None) -> RegionFeatures:
    """Measure the regions of `component_regions` as they come, keeping none of their maps."""
    stream = iter(regions)
    rows, columns, bounds, shares = [], [], [], []

    def next_maps() -> list[ComponentMap]:
        batch = list(islice(stream, BATCH_SIZE))
        for region in batch:
            rows.append(region.row)
            columns.append(region.column)
            bounds.append(region.bounds)
            shares.append(region.tissue_share)
        return [region.levels for region in batch]

    values = np.concatenate(
        [np.empty((0, len(FEATURE_NAMES))), *map_threads(feature_matrix, iter(next_maps, []), workers)]
    )
    return RegionFeatures(
        np.array(rows, np.intp), np.array(columns, np.intp), bounds, np.array(shares), values
    )
