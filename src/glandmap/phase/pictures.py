"""Pictures of a phase image with what was found on it."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.geometry import RegionUm
from glandmap.glands import WORKING_MPP, GlandMap, Image, Part
from glandmap.phase.image import PhaseImage, resized_labels
from glandmap.results.drawing import Picture

MAX_SIDE_PX = 1600
# Blue and orange, which colour-blind readers can tell apart, and a pale lumen.
COLOURS = {Part.STROMA: (86, 180, 233), Part.GLAND: (230, 159, 0), Part.LUMEN: (250, 245, 190)}
PALETTE = np.array([COLOURS.get(part, (0, 0, 0)) for part in Part], np.uint8)
TINT = 0.4

Rgb = NDArray[np.uint8]


def phase_picture(image: PhaseImage) -> Rgb:
    """Return the phase in grey, from the background up to that of the densest tissue."""
    phase = _reduced(image.phase)
    grey = _levels(phase, 0, float(np.percentile(phase[resized_labels(image.tissue, phase.shape)], 99)))
    return np.dstack([grey] * 3)


def gland_picture(image: PhaseImage, gland_map: GlandMap, outlines: Iterable[BaseGeometry] = ()) -> Rgb:
    """Return the phase tinted by part, with the outlines of regions in white."""
    grey = phase_picture(image)
    parts = resized_labels(gland_map.parts, grey.shape[:2])
    picture = np.asarray(cv2.addWeighted(grey, 1 - TINT, PALETTE.take(parts, 0), TINT, 0), np.uint8)
    picture[parts == Part.LUMEN] = COLOURS[Part.LUMEN]
    height_um, width_um = (side * WORKING_MPP for side in image.phase.shape)
    drawn, outlines = Picture(picture, RegionUm(0, 0, width_um, height_um)), list(outlines)
    for colour, width_px in (((0, 0, 0), 7), ((255, 255, 255), 3)):
        drawn = drawn.stroked([(outline, colour) for outline in outlines], width_px)
    return drawn.rgb


def anisotropy_picture(g: Image) -> tuple[Rgb, Rgb, tuple[float, float]]:
    """Return g in colour (black where it is NaN), a colour bar, and the values at the bar's ends."""
    g = _reduced(g)
    known = np.isfinite(g)
    low, high = np.percentile(g[known], [1, 99]).tolist() if known.any() else (0.0, 1.0)
    bar = np.asarray(cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS), np.uint8)
    bar = bar.reshape(256, 3)[:, ::-1]
    picture = bar.take(_levels(np.nan_to_num(g), low, high), 0) * known[..., np.newaxis]
    return picture, np.ascontiguousarray(bar[np.newaxis]), (low, high)


def _reduced(image: Image) -> Image:
    factor = min(1, MAX_SIDE_PX / max(image.shape))
    return np.asarray(cv2.resize(image, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA))


def _levels(values: Image, low: float, high: float) -> NDArray[np.uint8]:
    return np.clip((values - low) * (255 / max(high - low, 1e-6)), 0, 255).astype(np.uint8)
