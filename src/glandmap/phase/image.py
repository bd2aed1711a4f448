"""A phase image, checked and brought to the working grid."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap import glands
from glandmap.errors import UnusableError, UsageError, naming
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame
from glandmap.glands import WORKING_MPP, Image, Mask
from glandmap.phase.tiff import Plane, read_plane, required_pixel_size
from glandmap.slides import given_pixel_size

COARSEST_MPP = 1.0
MIN_SIDE_UM = 30.0
MAX_AREA_UM2 = 2500.0**2
# A section retards light by a few radians. A wider span is in nanometres, degrees or grey levels.
MAX_SPAN_RAD = 30.0


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What a file may not say: µm a pixel, radians a stored unit, and the phase of bare glass in radians."""

    mpp: float | None = None
    scale: float | None = None
    background: float | None = None

    def __post_init__(self) -> None:
        given_pixel_size(self.mpp)
        if self.scale == 0 or not all(math.isfinite(value or 0) for value in (self.scale, self.background)):
            raise UsageError("the scale and the background must be finite, and the scale cannot be 0")


@dataclass(frozen=True, eq=False)
class PhaseImage:
    """`phase` is in radians above the background, on the working grid. `frame` is the file's own grid."""

    path: Path
    frame: PixelFrame
    phase: Image = field(repr=False)
    tissue: Mask = field(repr=False)
    background_rad: float


def read_phase(path: StrPath, calibration: Calibration | None = None) -> PhaseImage:
    """Read a phase TIFF and find its tissue."""
    path, calibration = Path(path), calibration or Calibration()
    stored, stated = read_plane(path)
    size = required_pixel_size(path, stated, calibration.mpp)
    frame = PixelFrame(stored.shape[1], stored.shape[0], size.x, size.y)
    with naming(path):
        _refuse_wrong_size(frame)
        phase = _radians(stored, frame, calibration.scale)
        background = (
            glands.background_phase(phase) if calibration.background is None else calibration.background
        )
        phase -= background
        return PhaseImage(path, frame, phase, glands.tissue_mask(phase), background)


def image_name(path: Path) -> str:
    return path.stem.removesuffix(".ome")


def resized_labels(labels: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Resample by the nearest pixel centre."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int) for old, new in zip(labels.shape, shape, strict=True)
    )
    return labels if labels.shape == shape else labels.take(rows, 0).take(columns, 1)


def _refuse_wrong_size(frame: PixelFrame) -> None:
    width, height = frame.bounds.width, frame.bounds.height
    if frame.mpp > COARSEST_MPP:
        raise UnusableError(
            f"is too coarse: {frame.mpp:.3g} µm a pixel, where {COARSEST_MPP:g} or less is needed"
        )
    if min(width, height) < MIN_SIDE_UM or width * height > MAX_AREA_UM2:
        raise UnusableError(
            f"is {width:,.0f} × {height:,.0f} µm; an image must be at least {MIN_SIDE_UM:g} µm a side and at "
            f"most {MAX_AREA_UM2 / 1e6:g} mm². Check its pixel size, or cut it into cores"
        )


def _radians(stored: Plane, frame: PixelFrame, scale: float | None) -> Image:
    if stored.dtype.kind not in "uif":
        raise UnusableError(f"holds {stored.dtype} values, not phase")
    if stored.dtype.kind != "f" and scale is None:
        raise UnusableError("holds whole numbers and no scale; give the radians in one unit with --scale")
    stored = stored.astype(np.float32, copy=False)
    if not np.isfinite([stored.min(), stored.max()]).all():
        raise UnusableError(f"holds {np.count_nonzero(~np.isfinite(stored)):,} NaN or infinite values")
    method = cv2.INTER_AREA if frame.mpp < WORKING_MPP else cv2.INTER_CUBIC
    phase = np.asarray(
        cv2.resize(stored, frame.bounds.shape_at(WORKING_MPP)[::-1], interpolation=method), np.float32
    )
    phase *= scale or 1
    low, high = np.percentile(phase[::8, ::8], [1, 99])
    if high - low > MAX_SPAN_RAD:
        raise UnusableError(
            f"spans {high - low:,.0f}, too much for radians; give the radians in one unit with --scale"
        )
    return phase
