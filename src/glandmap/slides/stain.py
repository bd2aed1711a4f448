"""Deciding whether a picture shows H&E at all."""

import cv2
import numpy as np

from glandmap.slides.colour import (
    BLACKEST_INK,
    DENSITY_UNIT,
    Colour,
    Density,
    Plane,
    exceeds,
    optical_density,
    shrunk,
)
from glandmap.slides.pixels import WHITE, Rgb

_SAMPLE_PX = 400_000
# Less than this is dust on a blank slide.
_SMALLEST_STAINED_SHARE = 0.0005
_SMALLEST_STAINED_UM2 = 50_000
_DARK_LEVEL, _LIT_LEVEL, _LIGHT_LEVEL = 70, 50, 110
_FLAT_LEVELS, _GREY_LEVELS = 8, 3
# H&E, however faded, has eosin in over 80% of its stained pixels, and immunostains in under 15%.
_LEAST_EOSIN_SHARE = 0.2
_LEAST_BROWN_SHARE = 0.02
_LEAST_COLOUR_RATIO = 1.5
_FAINTEST_TEXTURE = 0.04 * DENSITY_UNIT
_FIELD_UM = 256
_LEAST_SHARE_OF_FIELD = 0.06
_LEAST_MIXED_SHARE = 0.25


def why_not_he(rgb: Rgb, mpp: float, glass: Colour) -> str | None:
    """Return why an overview is not of H&E, or None if it is H&E or blank."""
    step = _step_px(rgb)
    red, green, blue = planes = tuple(cv2.split(np.ascontiguousarray(rgb[::step, ::step])))
    fewest = max(16, min(_SMALLEST_STAINED_SHARE * red.size, _SMALLEST_STAINED_UM2 / (mpp * step) ** 2))
    darkest, brightest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    if _is_fluorescent(planes, darkest, brightest, fewest):
        return "it shows bright signal on a dark ground, as fluorescence does"
    shown = brightest > BLACKEST_INK
    if np.count_nonzero(shown) < fewest <= np.count_nonzero(brightest > brightest.min()):
        return "it is almost black, as a mask of labels is"
    density = optical_density(planes, glass)
    stained = shown & (cv2.add(cv2.add(density.red, density.green), density.blue) > 0.3 * DENSITY_UNIT)
    if np.count_nonzero(stained) < fewest or np.ptp(green[shown]) < _FLAT_LEVELS:
        return None
    if (brightest - darkest).max() <= _GREY_LEVELS:
        # The soft edge of a black border is grey too, but thin.
        solid = cv2.erode(stained.view(np.uint8), np.ones((3, 3), np.uint8))
        return "it is grey" if cv2.countNonZero(solid) >= fewest else None
    # Bubbles and dirt are nearly grey, and pen marks are smooth.
    peaks = cv2.morphologyEx(density.green, cv2.MORPH_TOPHAT, np.ones((1, 5), np.uint8))
    stained &= cv2.dilate(peaks, np.ones((5, 5), np.uint8)) > _FAINTEST_TEXTURE
    most, least = cv2.max(cv2.max(*density[:2]), density.blue), cv2.min(cv2.min(*density[:2]), density.blue)
    coloured = stained & (exceeds(most, _LEAST_COLOUR_RATIO, least) > 0)
    return _why_no_eosin(
        Density(*(plane[coloured].astype(np.float32) for plane in density)), fewest, red.size
    )


def has_saffron(rgb: Rgb, mpp: float, glass: Colour) -> bool:
    """Tell whether yellow runs all through pink tissue, as in HES. Ink keeps to strokes and margins."""
    step = _step_px(rgb)
    red, green, blue = optical_density(tuple(cv2.split(np.ascontiguousarray(rgb[::step, ::step]))), glass)
    yellow = exceeds(blue, 1, green, 0.05) & exceeds(blue, 2, red, 0.1)
    pink = exceeds(green, 1.2, blue, 0.05)
    field_px = min(max(4, round(_FIELD_UM / (mpp * step))), *red.shape)
    yellow, pink = (shrunk(mask, field_px) / WHITE for mask in (yellow, pink))
    mixed = np.count_nonzero(np.minimum(yellow, pink) >= _LEAST_SHARE_OF_FIELD)
    return bool(mixed > _LEAST_MIXED_SHARE * np.count_nonzero(yellow + pink >= 2 * _LEAST_SHARE_OF_FIELD))


def _step_px(rgb: Rgb) -> int:
    return int(np.sqrt(rgb[..., 0].size / _SAMPLE_PX)) + 1


def _is_fluorescent(planes: tuple[Plane, ...], darkest: Plane, brightest: Plane, fewest: float) -> bool:
    lit = brightest > _LIT_LEVEL
    if np.count_nonzero(lit) < fewest or np.mean(darkest < _DARK_LEVEL) < 0.8:
        return False
    red, green, blue = (plane[lit].astype(np.float32) for plane in planes)
    # A section on a black backdrop has glass or pale stroma in it, or else is purple all over.
    purple = (np.minimum(red, blue) > green) & (np.minimum(red, blue) > 0.2 * np.maximum(red, blue))
    return bool(np.mean(darkest[lit] > _LIGHT_LEVEL) < 0.2 and purple.mean() < 0.6)


def _why_no_eosin(density: Density, fewest: float, picture_px: int) -> str | None:
    """Judge the densities of the stained pixels."""
    red, green, blue = density
    total = red + green + blue
    # Mixtures of haematoxylin and brown DAB lie on a line, where this is 0. Eosin raises it.
    eosin = 0.75 - (1.3 * red + blue) / total
    has_eosin = np.count_nonzero(eosin > 0.05)
    brown = np.count_nonzero((blue > 1.15 * green) & (green > red))
    counterstain = np.count_nonzero((abs(eosin) <= 0.05) & (green > 1.15 * blue) & (red < 1.3 * green))
    judged = has_eosin + brown + counterstain
    if judged >= fewest and has_eosin < _LEAST_EOSIN_SHARE * judged:
        if brown >= _LEAST_BROWN_SHARE * judged:
            return "it is brown and has no eosin, as an immunostain"
        if np.median(total) < 3 * DENSITY_UNIT:
            return "it has haematoxylin but no eosin"
    if has_eosin < fewest and total.size > picture_px / 2:
        return "its colours are not those of haematoxylin and eosin"
    return None
