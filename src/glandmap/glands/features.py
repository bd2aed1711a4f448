"""The 11 features that tell Gleason pattern 4 from 3 in a region of segmented glands."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage

from glandmap.geometry import UM2_PER_MM2
from glandmap.glands import morphology
from glandmap.glands.separation import GlandMap
from glandmap.glands.vocabulary import FEATURE_NAMES, WORKING_MPP, Image, Mask, Part, UnusableError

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


def region_features(gland_map: GlandMap, g: Image, region: Mask) -> tuple[dict[str, float], int]:
    """Return the features of a region, and its number of glands: those that lie at least half in it."""
    tissue_mm2 = np.count_nonzero(gland_map.parts[region]) * WORKING_MPP**2 / UM2_PER_MM2
    if tissue_mm2 < MIN_TISSUE_MM2:
        raise UnusableError(f"too little tissue: {tissue_mm2:.4f} mm², where {MIN_TISSUE_MM2} mm² is needed")
    glands = gland_map.glands
    members = morphology.areas_px(glands) <= 2 * np.bincount(glands[region], minlength=glands.max() + 1)
    shapes = [
        gland_shape(glands[box] == number, gland_map.parts[box] == Part.LUMEN)
        for number, box in enumerate(ndimage.find_objects(glands), 1)
        if box and members[number]
    ]
    if len(shapes) < MIN_GLANDS:
        raise UnusableError(f"too few glands: {len(shapes)}, where {MIN_GLANDS} are needed")
    band = morphology.dilated(morphology.chosen(glands, members), round(G_BAND_UM / WORKING_MPP))
    stromal_g = g[band & (gland_map.parts == Part.STROMA) & np.isfinite(g)]
    if not stromal_g.size:
        raise UnusableError("no stroma surrounds the glands")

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
