"""The features of a stream of regions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from glandmap.components import ComponentMap, ComponentRegion
from glandmap.geometry import RegionUm
from glandmap.parallel import map_threads
from glandmap.texture.features import BATCH_SIZE, FEATURE_NAMES, feature_matrix
from glandmap.texture.formulas import Floats

_NO_MAP = np.zeros((0, 0), np.uint8)


@dataclass(frozen=True)
class RegionFeatures:
    """One entry a region, in the order of the stream. `grid[rows, columns] = scores` fills a grid."""

    rows: NDArray[np.intp]
    columns: NDArray[np.intp]
    bounds: list[RegionUm]
    tissue_shares: Floats
    damaged: NDArray[np.bool_]
    values: Floats  # (n, 156), in the order of FEATURE_NAMES


def region_features(regions: Iterable[ComponentRegion], *, workers: int | None = None) -> RegionFeatures:
    """Measure the regions of `component_regions` as they come, keeping none of their maps."""
    stream = iter(regions)
    places: list[ComponentRegion] = []

    def next_maps() -> list[ComponentMap]:
        batch = list(islice(stream, BATCH_SIZE))
        places.extend(replace(region, levels=_NO_MAP) for region in batch)
        return [region.levels for region in batch]

    batches = list(map_threads(feature_matrix, iter(next_maps, []), workers))
    return RegionFeatures(
        rows=np.array([place.row for place in places], np.intp),
        columns=np.array([place.column for place in places], np.intp),
        bounds=[place.bounds for place in places],
        tissue_shares=np.array([place.tissue_share for place in places]),
        damaged=np.array([place.damaged for place in places], bool),
        values=np.concatenate([np.empty((0, len(FEATURE_NAMES))), *batches]),
    )
