"""Red blood cells, which take up enough haematoxylin to pass for nuclei."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.components.levels import Component, ComponentMap

RED_CELL_RADIUS_UM = 4.0
PAPER_SATURATION_PERCENT = 72
# A value of 0.6, and the most green that the paper's saturation allows.
_LEAST_RED = 153
_MOST_GREEN = 255 * (100 - PAPER_SATURATION_PERCENT) // 100

# Stretches of red pixels along a row, as (n, 3): row, first column, last column.
Runs = NDArray[np.int32]


@kernel
def _is_red(red: np.int16, green: np.int16, blue: np.int16, saturation_percent: np.int16) -> np.bool_:
    """The paper's hue ≥ 0.95, value ≥ 0.6 and least saturation, in whole numbers."""
    chroma, lean = np.int16(red - green), np.int16(blue - green)
    hue = (lean > 0) & (np.int16(10 * lean) <= np.int16(3 * chroma))
    return hue & (red >= _LEAST_RED) & (np.int16(100 * chroma) >= np.int16(saturation_percent * red))


@kernel
def count_saturations(colours: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Count the (n, 3) colours of a red cell's hue and value by their saturation, in whole percent."""
    counts = np.zeros(101, np.int64)
    for at in range(len(colours)):
        red, green, blue = np.int16(colours[at, 0]), np.int16(colours[at, 1]), np.int16(colours[at, 2])
        if _is_red(red, green, blue, np.int16(0)):
            counts[100 * (red - green) // red] += 1
    return counts


@kernel
def _has_reddish(line: NDArray[np.uint8], is_red_byte: NDArray[np.uint8]) -> bool:
    """Rule out most rows of RGB bytes. This sees all of a slide, so it is kept simple enough to vectorise."""
    greens, blues, found = line[1:], line[2:], np.uint8(0)
    for at in range(len(blues)):
        red = np.uint8(line[at] & is_red_byte[at])
        # At the paper's hue and saturation, blue is at most 0.496 of red.
        reddish = (
            (red >= np.uint8(_LEAST_RED))
            & (blues[at] <= np.uint8(red >> 1))
            & (greens[at] <= np.uint8(_MOST_GREEN))
        )
        found = np.uint8(found | np.uint8(reddish))
    return bool(found)


@kernel
def find_red_runs(rgb: NDArray[np.uint8], saturation_percent: int) -> Runs:
    """Find the red cells' pixels in a contiguous picture. The saturation must be the paper's or higher."""
    height, width = rgb.shape[:2]
    lines, least = rgb.reshape(height, 3 * width), np.int16(saturation_percent)
    is_red_byte = np.zeros(3 * width, np.uint8)
    is_red_byte[::3] = 255
    rows = [row for row in range(height) if _has_reddish(lines[row], is_red_byte)]
    runs, count = np.empty((len(rows) * ((width + 1) // 2), 3), np.int32), 0
    reds = np.zeros(width + 1, np.bool_)
    for row in rows:
        line = lines[row]
        for at in range(width):
            reds[at] = _is_red(
                np.int16(line[3 * at]), np.int16(line[3 * at + 1]), np.int16(line[3 * at + 2]), least
            )
        at = 0
        while at < width:
            if reds[at]:
                runs[count, 0], runs[count, 1] = row, at
                while reds[at + 1]:
                    at += 1
                runs[count, 2] = at
                count += 1
            at += 1
    return runs[:count]


@kernel
def clear_nuclei_near(
    levels: ComponentMap, rows: NDArray[Any], columns: NDArray[Any], runs: Runs, radius_px: float
) -> None:
    """Turn nuclei near the runs into stroma. `levels` holds the pixels at these `rows` and `columns`."""
    for run in range(len(runs)):
        row, first, last = runs[run, 0], runs[run, 1], runs[run, 2]
        left, right = (
            np.searchsorted(columns, first - radius_px),
            np.searchsorted(columns, last + radius_px + 1),
        )
        for i in range(np.searchsorted(rows, row - radius_px), np.searchsorted(rows, row + radius_px + 1)):
            for j in range(left, right):
                across = max(first - columns[j], columns[j] - last, 0)
                if across**2 + (rows[i] - row) ** 2 <= radius_px**2 and levels[i, j] == Component.NUCLEUS:
                    levels[i, j] = Component.STROMA.value
