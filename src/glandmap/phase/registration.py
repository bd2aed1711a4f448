"""Carrying outlines from a stained image over to the phase image of the same section."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.tables import read_table

COLUMNS = ("stained_x", "stained_y", "phase_x", "phase_y")
MIN_PAIRS = 3
MAX_MISFIT_UM = 10.0
# Points along a line fit a mirrored section equally well.
MIN_SPREAD_RATIO = 0.1


def read_registration(path: Path, frame: PixelFrame) -> NDArray[np.float64]:
    """Return the 2 × 3 matrix from stained pixels to µm on the phase image that best fits the point pairs.

    It turns, scales, shifts and perhaps mirrors. That leaves even three pairs a check on each other.
    """
    table = read_table(path, required=COLUMNS)
    table.warn_unused()
    for row in table:
        row.require(*COLUMNS)
    pairs = np.array([[row.number(column) for column in COLUMNS] for row in table], float)
    stained, phase_um = pairs[:, :2], pairs[:, 2:] * (frame.mpp_x, frame.mpp_y)
    if len(pairs) < MIN_PAIRS or not (_is_spread(stained) and _is_spread(phase_um)):
        raise FileError(path, f"needs at least {MIN_PAIRS} point pairs that do not lie along one line")
    source, target = stained - stained.mean(axis=0), phase_um - phase_um.mean(axis=0)
    left, stretches, right = np.linalg.svd(target.T @ source)
    linear = left @ right * stretches.sum() / (source**2).sum()
    misfits_um = np.linalg.norm(source @ linear.T - target, axis=1)
    if misfits_um.max() > MAX_MISFIT_UM:
        raise FileError(
            path,
            f"the pairs disagree: line {table[misfits_um.argmax()].line} is {misfits_um.max():.0f} µm from "
            f"where the best fit puts it, and {MAX_MISFIT_UM:g} µm is allowed",
        )
    return np.column_stack([linear, phase_um.mean(axis=0) - linear @ stained.mean(axis=0)])


def _is_spread(points: NDArray[np.float64]) -> bool:
    along, across = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(across > MIN_SPREAD_RATIO * along)
