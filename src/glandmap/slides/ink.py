"""Pen marks and margin ink: colours that H&E does not make, over areas larger than any nucleus."""

import cv2
import numpy as np

from glandmap.slides.colour import DENSITY_UNIT, Density, Plane, above, exceeds, square
from glandmap.slides.marks import CloseUp, find_marks

_NARROWEST_INK_UM = 24
_FADING_EDGE_UM = 320
_STREAKS_UM = 5000
_RIM_UM = 32
# Blood and strong eosin have the colour of a red pen, but not the length or the place of its stroke.
_SHORTEST_STROKE_ON_GLASS_UM = 800
_SHORTEST_STROKE_ON_TISSUE_UM = 4000
_SHARE_BESIDE_GLASS = 0.3


def find_ink(
    density: Density, stained: Plane, mpp: float, *, saffron: bool, close_up: CloseUp | None
) -> Plane:
    """Return the ink, as 0 or 255. `stained` is everything with the pink or purple cast of H&E.

    On a slide with `saffron`, yellow and orange are stain.
    """
    ink = _foreign_colours(density, mpp, saffron)
    if not saffron:
        ink |= _red_pen(density, stained & ~ink, mpp)
    if (marks := find_marks(density, mpp, warm=not saffron, close_up=close_up)) is not None:
        ink |= marks
    return cv2.dilate(ink, square(_RIM_UM, mpp))


def _foreign_colours(density: Density, mpp: float, saffron: bool) -> Plane:
    """Haematoxylin and eosin both take green most. Every ink but red takes as much red or blue, or more."""
    red, green, blue = density
    lightest, darkest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    green_or_blue = exceeds(red, 1.25, green, 0.12) | (
        above(red, 1.5 * DENSITY_UNIT) & exceeds(red, 1.12, green)
    )
    black = above(lightest, 1.2 * DENSITY_UNIT) & exceeds(lightest, 0.85, darkest)
    # Over tissue, black takes on some of the stain's colour.
    black |= above(lightest, 1.9 * DENSITY_UNIT) & exceeds(lightest, 0.72, darkest)
    foreign = green_or_blue | black
    ink = _solid(foreign if saffron else foreign | exceeds(blue, 1.2, green, 0.15), mpp)
    if not cv2.countNonZero(ink):
        return ink
    faint = exceeds(red, 0.9, green, 0.08) | black
    return _with_fading_edge(
        ink, _solid(faint if saffron else faint | exceeds(blue, 1, green, 0.1), mpp), mpp
    )


def _red_pen(density: Density, stained: Plane, mpp: float) -> Plane:
    """If there is a stroke of pure red, return all that is far warmer than the slide's own eosin."""
    warmth: Plane = cv2.subtract(density.blue, density.red)
    is_red = stained & exceeds(warmth, 0.55, density.green)
    cores = _solid(is_red & above(warmth, 0.5 * DENSITY_UNIT), mpp)
    strokes = _strokes(cores, stained, mpp)
    if not strokes:
        return np.zeros_like(cores)
    eosin = warmth[::2, ::2][(stained & ~is_red)[::2, ::2] > 0]
    usual = float(np.median(eosin)) if eosin.size else 0
    warm = above(warmth, max(0.3 * DENSITY_UNIT, 3 * usual)) & exceeds(warmth, 0.42, density.green)
    faint = exceeds(warmth, 0.5, density.green) & above(warmth, 1.5 * usual)
    near = cv2.dilate(
        cv2.drawContours(np.zeros_like(cores), strokes, -1, 255, cv2.FILLED), square(_STREAKS_UM, mpp)
    )
    # A drying pen leaves streaks, which are joined before their width is judged.
    streaks = cv2.morphologyEx(warm & near, cv2.MORPH_CLOSE, square(_NARROWEST_INK_UM, mpp, smallest_px=3))
    return _with_fading_edge(_solid(streaks, mpp), faint, mpp)


def _strokes(cores: Plane, stained: Plane, mpp: float) -> list[Plane]:
    """Return the outlines of the long red strokes and, if there is one, of the other red beside glass."""
    if not cv2.countNonZero(cores):
        return []
    joined = cv2.dilate(cores, square(_FADING_EDGE_UM / 2, mpp))
    strokes, dots = [], []
    for outline in cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        length_um = max(cv2.boundingRect(outline)[2:]) * mpp - _FADING_EDGE_UM / 2
        columns, rows = outline.reshape(-1, 2).T
        beside_glass = np.mean(stained[rows, columns] == 0)
        on_glass = beside_glass >= _SHARE_BESIDE_GLASS
        if length_um >= (_SHORTEST_STROKE_ON_GLASS_UM if on_glass else _SHORTEST_STROKE_ON_TISSUE_UM):
            strokes.append(outline)
        elif beside_glass >= _SHARE_BESIDE_GLASS / 3:
            dots.append(outline)
    return strokes + dots if strokes else []


def _solid(mask: Plane, mpp: float) -> Plane:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, square(_NARROWEST_INK_UM, mpp, smallest_px=3))


def _with_fading_edge(ink: Plane, faint: Plane, mpp: float) -> Plane:
    return ink | (faint & cv2.dilate(ink, square(_FADING_EDGE_UM, mpp)))
