"""The 11 features that tell Gleason pattern 4 from 3 in a region of segmented glands."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from glandmap.errors import UnusableError
from glandmap.geometry import UM2_PER_MM2
from glandmap.glands import morphology
from glandmap.glands.separation import Box, GlandMap
from glandmap.glands.vocabulary import FEATURE_NAMES, WORKING_MPP, Image, Mask, Part

MIN_GLANDS = 3
MIN_TISSUE_MM2 = 0.027
MAX_MEAN_DISTORTION = 4.0
WAVELENGTH_UM = 0.552
G_WINDOW_UM = 9.3
G_BAND_UM = 4.65
# Where the phase varies less than this, g is a ratio of rounding errors.
MIN_VARIANCE_RAD2 = 1e-6


class GlandShape(NamedTuple):
    """Area is without lumina. Distortion is the outer perimeter over that of a disc of this area."""

    area_um2: float
    distortion: float
    lumina: int
    dimension: float


def gland_shape(gland: Mask, lumen: Mask) -> GlandShape:
    """Measure one gland from its mask, lumina included, cropped to its bounding box."""
    lumen = lumen & gland
    area_px = max(1, int(np.count_nonzero(gland & ~lumen)))
    distortion = _perimeter_px(gland) / (2 * math.sqrt(math.pi * area_px))
    lumina = int(morphology.pieces(lumen).max())
    return GlandShape(
        area_px * WORKING_MPP**2, distortion, lumina, box_dimension(morphology.holes_filled(gland))
    )


def _perimeter_px(mask: Mask) -> float:
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    # Straightening removes the pixels' staircase. Moving out from their centres by half a pixel adds π.
    return sum(cv2.arcLength(cv2.approxPolyDP(contour, 1.0, True), True) + math.pi for contour in contours)


def box_dimension(mask: Mask) -> float:
    """Return the box-counting dimension, with boxes of 1, 2, 4, ... px in a power-of-two square."""
    side = max(2, 2 ** math.ceil(math.log2(max(mask.shape))))
    boxes = np.pad(mask, [(0, side - length) for length in mask.shape])
    counts = [np.count_nonzero(boxes)]
    while len(boxes) > 1:
        boxes = boxes[::2, ::2] | boxes[::2, 1::2] | boxes[1::2, ::2] | boxes[1::2, 1::2]
        counts.append(np.count_nonzero(boxes))
    return -float(np.polyfit(np.arange(len(counts)), np.log2(counts), 1)[0])


def anisotropy(phase: Image) -> Image:
    """Return the scattering anisotropy g = 1 − ⟨|∇φ|²⟩ / (2k² var φ) around each pixel; NaN where flat.

    This is the scattering-phase theorem (Wang, Ding and Popescu, 2011) with the variance to the first power.
    """

    def local_mean(values: Image) -> Image:
        side = round(G_WINDOW_UM / WORKING_MPP)
        return np.asarray(cv2.blur(values, (side, side), borderType=cv2.BORDER_REFLECT), np.float32)

    phase = phase - phase.mean()
    variance = local_mean(phase**2) - local_mean(phase) ** 2
    variance[variance < MIN_VARIANCE_RAD2] = np.nan
    # Differences of neighbours damp fine detail less than central differences do.
    steps2 = (
        np.diff(phase, axis=0, append=phase[-2:-1]) ** 2 + np.diff(phase, axis=1, append=phase[:, -2:-1]) ** 2
    )
    radians_a_pixel = math.tau / WAVELENGTH_UM * WORKING_MPP
    return np.asarray(1 - local_mean(steps2) / (2 * radians_a_pixel**2 * variance), np.float32)


def region_features(
    gland_map: GlandMap, g: Image, region: Mask, window: Box = np.s_[:, :]
) -> tuple[dict[str, float], int]:
    """Return a region's features and its number of glands: those that lie at least half in it.

    `region` is a mask of the `window`, so that a small region of a large image costs little.
    """
    tissue_mm2 = np.count_nonzero(gland_map.parts[window][region]) * WORKING_MPP**2 / UM2_PER_MM2
    if tissue_mm2 < MIN_TISSUE_MM2:
        raise UnusableError(f"too little tissue: {tissue_mm2:.4f} mm², where {MIN_TISSUE_MM2} mm² is needed")
    inside_px = np.bincount(gland_map.glands[window][region], minlength=len(gland_map.areas_px))
    members = 2 * inside_px >= gland_map.areas_px
    boxes = {number: box for number, box in gland_map.boxes.items() if members[number]}
    if len(boxes) < MIN_GLANDS:
        raise UnusableError(f"too few glands: {len(boxes)}, where {MIN_GLANDS} are needed")
    stromal_g = _stromal_g(gland_map, g, members, boxes.values())
    shapes = [
        gland_shape(gland_map.glands[box] == number, gland_map.parts[box] == Part.LUMEN)
        for number, box in boxes.items()
    ]
    area, distortion, lumina, dimension = np.array(shapes).T
    values = (
        min(distortion.mean(), MAX_MEAN_DISTORTION),
        (distortion**2).mean(),
        lumina.mean(),
        lumina.max(),
        area[lumina >= 2].sum() / area.sum(),
        np.median(distortion),
        area.std(ddof=1) / area.mean(),
        stromal_g.mean(dtype=float),
        np.median(stromal_g),
        dimension.mean(),
        dimension.std(ddof=1),
    )
    return dict(zip(FEATURE_NAMES, map(float, values), strict=True)), len(shapes)


def _stromal_g(gland_map: GlandMap, g: Image, members: Mask, boxes: Iterable[Box]) -> Image:
    """Return the values of g in the band of stroma around the member glands."""
    band_px = round(G_BAND_UM / WORKING_MPP)
    around = tuple(
        slice(max(0, min(span.start for span in spans) - band_px), max(span.stop for span in spans) + band_px)
        for spans in zip(*boxes, strict=True)
    )
    band = morphology.dilated(morphology.chosen(gland_map.glands[around], members), band_px)
    values = g[around][band & (gland_map.parts[around] == Part.STROMA) & np.isfinite(g[around])]
    if not values.size:
        raise UnusableError("no stroma surrounds the glands")
    return values
