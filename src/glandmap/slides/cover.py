"""Telling tissue, ink and glass apart in an overview."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Cover
from glandmap.slides.colour import (
    Colour,
    Plane,
    above,
    exceeds,
    optical_density,
    painted,
    square,
    without_black_filling,
)
from glandmap.slides.glass import glass_colour
from glandmap.slides.ink import find_ink
from glandmap.slides.marks import CloseUp
from glandmap.slides.pixels import WHITE, Rgb

# Both stains take more green than red and blue. Dust, shadows and coverslip edges take all three alike.
_FAINTEST_PINKNESS = 4
_CLEAR_PINKNESS = 8
_PINKNESS_PER_SHADE = 0.25
_FAINTEST_SHADE = 8
_WIDEST_CLEFT_UM = 20
_LARGEST_LUMEN_UM2 = 1_000_000
# A gap that runs off the picture may be glass, so it counts as a lumen only if it is small.
_LARGEST_CUT_LUMEN_UM2 = 30_000
_SMALLEST_FRAGMENT_UM2 = 1_500
_SMALLEST_FRAGMENT_SHARE = 0.01


def classify_cover(
    rgb: Rgb,
    mpp: float,
    *,
    glass: Colour | None = None,
    saffron: bool = False,
    close_up: CloseUp | None = None,
) -> NDArray[np.uint8]:
    """Return the `Cover` of each pixel of an H&E picture: glass, tissue with its lumina, or ink.

    `mpp` is best between 2 and 32 µm a pixel. The colour of the glass is found if it is not given. With
    `saffron`, yellow is a stain too. `close_up` gives a second look at what may be a pen mark.
    """
    glass = glass or glass_colour(rgb, mpp)
    planes = tuple(cv2.split(without_black_filling(rgb)))
    stained, clearly_stained = _stained(planes, glass, saffron)
    ink = find_ink(optical_density(planes, glass), stained, mpp, saffron=saffron, close_up=close_up)
    tissue: Plane = cv2.morphologyEx(stained & ~ink, cv2.MORPH_CLOSE, square(_WIDEST_CLEFT_UM, mpp))
    tissue = _with_lumina(_without_specks(tissue, clearly_stained, mpp), ink, mpp)
    return cv2.max(tissue & np.uint8(Cover.TISSUE), ink & np.uint8(Cover.INK)).astype(np.uint8, copy=False)


def _stained(planes: tuple[Plane, ...], glass: Colour, saffron: bool) -> tuple[Plane, Plane]:
    """Return what may be stained, and what clearly is."""
    red, green, blue = (
        cv2.convertScaleAbs(plane, alpha=WHITE / level) for plane, level in zip(planes, glass, strict=True)
    )
    pinkness = cv2.subtract(cv2.addWeighted(red, 0.5, blue, 0.5, 0), green)
    if saffron:
        pinkness = cv2.max(pinkness, cv2.subtract(red, blue) // 2)
    shade = cv2.bitwise_not(green)
    clearly = above(pinkness, _CLEAR_PINKNESS)
    faintly = above(pinkness, _FAINTEST_PINKNESS) & above(shade, _FAINTEST_SHADE)
    return clearly | (faintly & exceeds(pinkness, _PINKNESS_PER_SHADE, shade)), clearly


def _without_specks(mask: Plane, clearly_stained: Plane, mpp: float) -> Plane:
    """Keep the pieces that have enough clear stain in them. The rest is dust or mounting medium."""
    smallest_px = min(_SMALLEST_FRAGMENT_UM2 / mpp**2, _SMALLEST_FRAGMENT_SHARE * mask.size)
    count, pieces = cv2.connectedComponents(mask, connectivity=8)
    stained_px = 4 * np.bincount(pieces[::2, ::2][clearly_stained[::2, ::2] > 0], minlength=count)
    return mask & painted(pieces, stained_px >= smallest_px)


def _with_lumina(mask: Plane, ink: Plane, mpp: float) -> Plane:
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(~(mask | ink), connectivity=4)
    left, top, width, height, area_px = stats.T
    rows, columns = mask.shape
    is_cut = (left == 0) | (top == 0) | (left + width == columns) | (top + height == rows)
    is_small = area_px * mpp**2 <= np.where(is_cut, _LARGEST_CUT_LUMEN_UM2, _LARGEST_LUMEN_UM2)
    if cv2.countNonZero(ink):
        # Ink may close a lumen, but the glass within a ring of it is none.
        rim = cv2.dilate(ink, np.ones((3, 3), np.uint8)) > ink
        is_small &= np.bincount(gaps[rim], minlength=len(stats)) < 0.75 * (width + height)
    return mask | painted(gaps, is_small & (width < columns) & (height < rows))
