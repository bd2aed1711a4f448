"""Turning colours into components. Only the pixels that survive the reduction are classified."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.components.levels import Component, ComponentMap
from glandmap.components.red_cells import RED_CELL_RADIUS_UM, Runs, clear_nuclei_near, find_red_runs
from glandmap.components.settings import DEFAULT_SETTINGS, MapSettings
from glandmap.components.stain import HAEMATOXYLIN_TABLES
from glandmap.components.thresholds import Thresholds
from glandmap.errors import UsageError


@dataclass(frozen=True)
class Piece:
    """The map of one picture, which red cells in the pictures around it may still change."""

    levels: ComponentMap
    rows: NDArray[np.intp]  # the rows and columns of the picture that the map keeps
    columns: NDArray[np.intp]
    rim: Runs  # the red pixels that are within reach of another picture
    radius_px: float

    def clear_near(self, runs: Runs, corner_px: tuple[int, int] = (0, 0)) -> None:
        """Clear the nuclei near the red pixels of a picture whose corner is at this row and column."""
        if len(runs):
            top, left = corner_px
            clear_nuclei_near(self.levels, self.rows - top, self.columns - left, runs, self.radius_px)


def component_map(
    rgb: NDArray[np.uint8], thresholds: Thresholds, settings: MapSettings = DEFAULT_SETTINGS
) -> ComponentMap:
    """Return the reduced map of a picture of any size, whose pixels are `settings.mpp` µm."""
    if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
        raise UsageError(
            f"a picture must be uint8 of shape (height, width, 3), not {rgb.dtype} of {rgb.shape}"
        )
    return classify(rgb, thresholds, settings).levels


def classify(
    rgb: NDArray[np.uint8],
    thresholds: Thresholds,
    settings: MapSettings,
    *,
    hidden: NDArray[np.bool_] | None = None,
) -> Piece:
    rgb = np.ascontiguousarray(rgb)
    height, width = rgb.shape[:2]
    rows, columns = (_nearest(side, settings.region_px / settings.map_px) for side in (height, width))
    levels = _levels(rgb, rows, columns, HAEMATOXYLIN_TABLES, float(thresholds.nucleus), thresholds.lumen_rgb)
    if hidden is not None:
        levels[hidden[rows][:, columns]] = Component.UNMAPPED
    runs = find_red_runs(rgb, thresholds.red_saturation_percent)
    radius = RED_CELL_RADIUS_UM / settings.mpp
    row, first, last = runs.T
    inside = (row >= radius) & (first >= radius) & (row < height - radius) & (last < width - radius)
    piece = Piece(levels, rows, columns, runs[~inside], radius)
    piece.clear_near(runs)
    return piece


def _nearest(side: int, step: float) -> NDArray[np.intp]:
    """Return the pixel under the centre of each reduced pixel."""
    centres = np.arange(0.5, max(1, round(side / step))) * step
    return np.minimum(centres.astype(np.intp), side - 1)


@kernel
def _levels(
    rgb: NDArray[np.uint8],
    rows: NDArray[Any],
    columns: NDArray[Any],
    tables: NDArray[np.float64],
    nucleus: float,
    lumen_rgb: tuple[int, int, int],
) -> ComponentMap:
    levels = np.empty((len(rows), len(columns)), np.uint8)
    for i in range(len(rows)):
        line = rgb[rows[i]]
        for j in range(len(columns)):
            at = np.uint64(columns[j])
            red, green, blue = line[at, 0], line[at, 1], line[at, 2]
            is_nucleus = tables[0, red] + tables[1, green] + tables[2, blue] >= nucleus
            is_lumen = (red >= lumen_rgb[0]) & (green >= lumen_rgb[1]) & (blue >= lumen_rgb[2])
            # Arithmetic, since a branch here cannot be predicted.
            levels[i, j] = Component.STROMA.value + is_lumen - (is_nucleus > is_lumen)
    return levels
