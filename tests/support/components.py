"""Component maps written plainly, synthetic tissue to map, and simulated changes of stain."""

import numpy as np
import tifffile
from scipy import ndimage

from glandmap.components import MapSettings, Rule, choose_thresholds, survey_stain
from glandmap.slides import find_tissue, open_slide

H = np.array([0.644211, 0.716556, 0.266844])
E = np.array([0.092789, 0.954111, 0.283111])
VECTORS = np.array([vector / np.linalg.norm(vector) for vector in (H, E, np.cross(H, E))])
BLOOD = (225, 40, 60)

# Factors for haematoxylin and eosin, and the light that reaches the camera.
STAIN_CHANGES = {
    "faded": (0.5, 0.5, 1),
    "dark": (1.6, 1.6, 1),
    "weak haematoxylin": (0.5, 1.3, 1),
    "strong haematoxylin": (1.8, 0.7, 1),
    "grey glass": (1, 1, 0.82),
}


def separate(rgb, white=255):
    return -np.log((rgb + 1.0) / white) @ np.linalg.inv(VECTORS)


def combine(amounts, white=255):
    return np.rint(white * np.exp(-amounts @ VECTORS) - 1).clip(0, 255).astype(np.uint8)


def restain(rgb, haematoxylin, eosin, light, *, glass=243):
    return combine(separate(rgb, glass) * (haematoxylin, eosin, 1), glass * light)


def plain_map(rgb, thresholds, *, mpp=0.5, reduction=0.25):
    """Classify every pixel of a whole picture, then reduce."""
    red, green, blue = np.moveaxis(rgb.astype(float), -1, 0)
    value, chroma = rgb.max(axis=-1), np.ptp(rgb, axis=-1)
    with np.errstate(invalid="ignore", divide="ignore"):
        hue = np.where(red == value, (green - blue) / chroma / 6 % 1, 0).round(9)
        saturation = (chroma / value).round(9)
    is_red = (hue >= 0.95) & (saturation >= thresholds.red_saturation_percent / 100) & (value / 255 >= 0.6)
    near_red = ndimage.distance_transform_edt(~is_red) <= 4 / mpp if is_red.any() else is_red
    levels = np.full(rgb.shape[:2], 2, np.uint8)
    levels[(separate(rgb)[..., 0] >= thresholds.nucleus) & ~near_red] = 1
    levels[(rgb >= thresholds.lumen_rgb).all(axis=-1)] = 3
    rows, columns = (
        ((np.arange(max(1, round(side * reduction))) + 0.5) / reduction + 1e-9).astype(int).clip(0, side - 1)
        for side in levels.shape
    )
    return levels[np.ix_(rows, columns)]


def synthetic_tissue(height=480, width=480, *, nuclei_per_mm2=3000, seed=0):
    """Return mottled stroma with nuclei and round lumina at 0.5 µm/px, and its true components."""
    random = np.random.default_rng(seed)

    def discs(per_mm2, radius_px):
        return ndimage.distance_transform_edt(random.random((height, width)) > per_mm2 / 4e6) <= radius_px

    def mottle():
        noise = ndimage.gaussian_filter(random.normal(size=(height, width)), 1)
        return 1 + 0.2 * noise / noise.std()

    truth = np.where(discs(60, 36), 3, np.where(discs(nuclei_per_mm2, 6.5), 1, 2))
    haematoxylin = np.array([0, 1.3, 0.25, 0])[truth] * mottle()
    eosin = np.array([0, 0.4, 0.55, 0])[truth] * mottle()
    return combine(np.dstack([haematoxylin, eosin, 0 * eosin]), 243), truth


def write_slide(path, rgb, mpp=0.5):
    tifffile.imwrite(path, rgb, photometric="rgb", resolution=(1e4 / mpp,) * 2, resolutionunit="CENTIMETER")
    return path


def thresholds_of(rgb, folder, rule=Rule.ADAPTIVE):
    with open_slide(write_slide(folder / "surveyed.tif", rgb)) as slide:
        return choose_thresholds(survey_stain(slide, find_tissue(slide), MapSettings(rule=rule)), rule)
