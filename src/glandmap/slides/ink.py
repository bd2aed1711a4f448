"""Pen marks and margin ink: colours that H&E does not make, over areas larger than any nucleus."""

import cv2
import numpy as np

from glandmap.slides.colour import DENSITY_UNIT, Density, Plane, above, exceeds, square

_NARROWEST_INK_UM = 24
_FADING_EDGE_UM = 320
_STREAKS_UM = 3000
_RIM_UM = 32
# Blood and strong eosin have the colour of a red pen, but not the length or the place of its stroke.
_SHORTEST_STROKE_ON_GLASS_UM = 800
_SHORTEST_STROKE_ON_TISSUE_UM = 4000
_SHARE_BESIDE_GLASS = 0.3


def find_ink(density: Density, stained: Plane, mpp: float) -> Plane:
    """Return the ink, as 0 or 255. `stained` is everything with the pink or purple cast of H&E."""
    ink = _foreign_colours(density, mpp)
    ink |= _red_pen(density, stained & ~ink, mpp)
    return cv2.dilate(ink, square(_RIM_UM, mpp))


def _foreign_colours(density: Density, mpp: float) -> Plane:
    """Haematoxylin and eosin both take green most. Every ink but red takes as much red or blue, or more."""
    red, green, blue = density
    lightest, darkest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    green_or_blue = exceeds(red, 1.25, green, 0.12) | (
        above(red, 1.5 * DENSITY_UNIT) & exceeds(red, 1.12, green)
    )
    yellow_or_brown = exceeds(blue, 1.2, green, 0.15)
    black = above(lightest, 1.2 * DENSITY_UNIT) & exceeds(lightest, 0.85, darkest)
    # Over tissue, black takes on some of the stain's colour.
    black |= above(lightest, 1.9 * DENSITY_UNIT) & exceeds(lightest, 0.72, darkest)
    ink = _solid(green_or_blue | yellow_or_brown | black, mpp)
    if not cv2.countNonZero(ink):
        return ink
    faint = exceeds(red, 0.9, green, 0.08) | exceeds(blue, 1, green, 0.1) | black
    return _with_fading_edge(ink, _solid(faint, mpp), mpp)


def _red_pen(density: Density, stained: Plane, mpp: float) -> Plane:
    """If there is a stroke of pure red, return all that is far warmer than the slide's own eosin."""
    warmth: Plane = cv2.subtract(density.blue, density.red)
    is_red = stained & exceeds(warmth, 0.55, density.green)
    cores = _solid(is_red & above(warmth, 0.5 * DENSITY_UNIT), mpp)
    if not _has_stroke(cores, stained, mpp):
        return np.zeros_like(cores)
    eosin = warmth[::2, ::2][(stained & ~is_red)[::2, ::2] > 0]
    usual = float(np.median(eosin)) if eosin.size else 0
    warm = above(warmth, max(0.3 * DENSITY_UNIT, 3 * usual)) & exceeds(warmth, 0.42, density.green)
    faint = exceeds(warmth, 0.5, density.green) & above(warmth, 1.5 * usual)
    near = cv2.dilate(cores, square(_STREAKS_UM, mpp))
    # A drying pen leaves streaks, which are joined before their width is judged.
    streaks = cv2.morphologyEx(warm & near, cv2.MORPH_CLOSE, square(_NARROWEST_INK_UM, mpp, smallest_px=3))
    return _with_fading_edge(_solid(streaks, mpp), faint, mpp)


def _has_stroke(cores: Plane, stained: Plane, mpp: float) -> bool:
    if not cv2.countNonZero(cores):
        return False
    joined = cv2.dilate(cores, square(_FADING_EDGE_UM / 2, mpp))
    for outline in cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        length_um = max(cv2.boundingRect(outline)[2:]) * mpp - _FADING_EDGE_UM / 2
        if length_um >= _SHORTEST_STROKE_ON_TISSUE_UM:
            return True
        if length_um >= _SHORTEST_STROKE_ON_GLASS_UM:
            columns, rows = outline.reshape(-1, 2).T
            if np.mean(stained[rows, columns] == 0) >= _SHARE_BESIDE_GLASS:
                return True
    return False


def _solid(mask: Plane, mpp: float) -> Plane:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, square(_NARROWEST_INK_UM, mpp, smallest_px=3))


def _with_fading_edge(ink: Plane, faint: Plane, mpp: float) -> Plane:
    return ink | (faint & cv2.dilate(ink, square(_FADING_EDGE_UM, mpp)))
