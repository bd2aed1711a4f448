"""The colour of the glass, and balancing a picture against it."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.slides.colour import Colour, Plane
from glandmap.slides.pixels import WHITE, Mask, Rgb

USUAL_GLASS = (245, 245, 245)

# Scanners differ by this much, and models are trained to bear it.
_DIMMEST_USUAL_GLASS = 228
_USUAL_TINT = 10
_BALANCED_GLASS = 250
_BRIGHTEST_GLASS = 252
_SAMPLE_ROWS = 200
_GLASS_NOISE = 4
_FLAT_RUN_PX = 9
_SMALLEST_GLASS_SHARE = 0.01
# Secretion is seldom flat for so far.
_OPEN_GLASS_UM = 100
_DIMMEST_OPEN_GLASS = 100
_SHORTEST_TEXTURE_PX = 21
_FEWEST_SHORE_PX = 100
_BRIGHTER_LEVELS = 12
_MOST_BRIGHTER_SHARE = 0.03
_DIMMEST_LUMEN = 150
_LUMEN_PINKNESS = 12
# The weakest channel of a lamp's light against the strongest, and green against the mean of the others.
_LAMP_RATIO, _LAMP_GREEN_RATIO = 0.5, 0.77


def balancing_gains(glass: Colour) -> NDArray[np.float64]:
    """Return the factors for red, green and blue that make glass neutral and bright: 1 if it is."""
    if min(glass) >= _DIMMEST_USUAL_GLASS and max(glass) - min(glass) <= _USUAL_TINT:
        return np.ones(3)
    return max(_BALANCED_GLASS, *glass) / np.array(glass)


def balanced(rgb: Rgb, glass: Colour) -> Rgb:
    """Return a picture as every model sees it: as if a bright, white lamp had lit it."""
    gains = balancing_gains(glass)
    return rgb if (gains == 1).all() else np.asarray(cv2.transform(rgb, np.diag(gains)))


def _is_lamp_colour(colour: Colour) -> bool:
    """Tell the cast of a lamp or a camera from a colour that no light through bare glass has."""
    red, green, blue = colour
    return min(colour) >= _LAMP_RATIO * max(colour) and 2 * green >= _LAMP_GREEN_RATIO * (red + blue)


def glass_colour(rgb: Rgb, mpp: float) -> Colour:
    """Return the colour of the open glass, else of the lumina, or a usual one if neither is in view."""
    sample = _Sample(rgb, mpp)
    background = sample.background()
    # Pure white is usually filling, so real glass comes first.
    is_white = background is None or min(background) > _BRIGHTEST_GLASS
    found = (*sample.lumina(), background) if is_white else (background, *sample.lumina())
    possible = (colour for colour in found if colour and _is_lamp_colour(colour))
    return next((colour for colour in possible if not sample.outshines(colour)), USUAL_GLASS)


def impossible_background(rgb: Rgb, mpp: float) -> Colour | None:
    """Return the colour that surrounds the tissue if glass cannot have it, as after a faulty conversion."""
    border = np.concatenate([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]])[np.newaxis]
    colour = _median(border, np.ones(border.shape[:2], bool))
    is_even = np.median(np.abs(border - np.array(colour)).max(axis=2)) <= _GLASS_NOISE
    if _is_lamp_colour(colour) or not is_even:
        return None
    sample = _Sample(rgb, mpp)
    background = sample.background()
    return colour if background and not _is_lamp_colour(background) and sample.texture.any() else None


class _Sample:
    """Some rows of a picture, and where they are flat or textured."""

    def __init__(self, rgb: Rgb, mpp: float) -> None:
        rows = np.ascontiguousarray(rgb[:: 1 + len(rgb) // _SAMPLE_ROWS])
        self._rows, self._mpp = np.asarray(cv2.blur(rows, (3, 1)), np.uint8), mpp
        spread = cv2.morphologyEx(self._rows, cv2.MORPH_GRADIENT, _run(_FLAT_RUN_PX))
        self._flat = cv2.inRange(spread, (0, 0, 0), (2 * _GLASS_NOISE, _GLASS_NOISE, 2 * _GLASS_NOISE)) > 0
        # The soft edge of a mark or a shadow is not flat either, but it has no peaks.
        peaks = cv2.morphologyEx(cv2.extractChannel(self._rows, 1), cv2.MORPH_TOPHAT, _run(_FLAT_RUN_PX))
        rough = cv2.dilate(peaks, _run(_SHORTEST_TEXTURE_PX)) > _GLASS_NOISE
        self.texture = _runs(rough & ~self._flat, _SHORTEST_TEXTURE_PX)

    def background(self) -> Colour | None:
        lit = ~self._within((_DIMMEST_OPEN_GLASS,) * 3)
        despite_noise = cv2.medianBlur(self._flat.view(np.uint8), 5) > 0
        wide = _runs(despite_noise & lit, _OPEN_GLASS_UM / self._mpp)
        if wide.mean() < _SMALLEST_GLASS_SHARE:
            return None
        # White filling and pen marks are flat too, but it is glass that the tissue lies on.
        shore = wide & (cv2.dilate(self.texture.view(np.uint8), _run(_FLAT_RUN_PX)) > 0)
        return _median(self._rows, shore if np.count_nonzero(shore) >= _FEWEST_SHORE_PX else wide)

    def lumina(self) -> list[Colour]:
        """Small flat areas may hold secretion, so they count only if they are bright and hardly pink."""
        red, green, blue = self._rows.transpose(2, 0, 1).astype(np.int16, order="C")
        darkest = np.minimum(np.minimum(red, green), blue)
        clear = self._flat & (darkest >= _DIMMEST_LUMEN) & (red + blue - 2 * green <= 2 * _LUMEN_PINKNESS)
        kinds = clear & (darkest <= _BRIGHTEST_GLASS), clear
        fewest_px = max(1, _SMALLEST_GLASS_SHARE * np.count_nonzero(darkest <= _BRIGHTEST_GLASS))
        return [_median(self._rows, kind) for kind in kinds if np.count_nonzero(kind) >= fewest_px]

    def outshines(self, colour: Colour) -> bool:
        """Tissue only takes light away. Where it is the brighter, that colour is secretion, blur or pen."""
        inner = cv2.erode(self.texture.view(np.uint8), _run(_SHORTEST_TEXTURE_PX)) > 0
        # Scanners that raise the saturation make eosin redder than their glass.
        dimmer = self._within((WHITE, colour[1] + _BRIGHTER_LEVELS, colour[2] + _BRIGHTER_LEVELS))
        return bool(np.count_nonzero(inner & ~dimmer) > _MOST_BRIGHTER_SHARE * np.count_nonzero(inner))

    def _within(self, brightest: Colour) -> Mask:
        return cv2.inRange(self._rows, (0, 0, 0), brightest) > 0


def _run(length_px: float) -> Plane:
    return np.ones((1, int(length_px) | 1), np.uint8)


def _runs(mask: Mask, shortest_px: float) -> Mask:
    """Keep the stretches of each row that are at least this long."""
    return cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _run(shortest_px), borderValue=0) > 0


def _median(rows: Rgb, chosen: Mask) -> Colour:
    counts = (cv2.calcHist([rows], [channel], chosen.view(np.uint8), [256], [0, 256]) for channel in range(3))
    red, green, blue = (int(np.searchsorted(each.cumsum(), each.sum() / 2)) for each in counts)
    return red, green, blue
