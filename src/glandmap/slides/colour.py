"""How much light each pixel takes from that of the glass, and arithmetic on such planes."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from glandmap.slides.pixels import Rgb, halved

Colour = tuple[int, int, int]
# One channel of a picture. Masks here are 0 or 255 and densities are bytes, which OpenCV handles several
# times faster than floats. Its type hints cannot follow that.
Plane = Any
DENSITY_UNIT = 80
# Scanners and converters fill what was not scanned with black, which JPEG lifts a little.
BLACKEST_INK = 12

_FILLING_EDGE = 100
_FINE_CELL_UM, _MOST_FINE_CELLS = 32, 256**2


class Density(NamedTuple):
    """Optical density, -ln(light / light through glass), in `DENSITY_UNIT`ths. Stains add up in it."""

    red: Plane
    green: Plane
    blue: Plane


def without_black_filling(rgb: Rgb) -> Rgb:
    """Return the picture with black borders and black tiles made white, or itself if it has none."""
    if not _darker_than(np.ascontiguousarray(rgb[::8, ::8]), BLACKEST_INK).any():
        return rgb
    # The darkest nuclei are too small to survive the erosion. The dilation takes in the filling's soft edge.
    cores = cv2.erode(_darker_than(rgb, BLACKEST_INK), np.ones((7, 7), np.uint8))
    if not cv2.countNonZero(cores):
        return rgb
    filling: Plane = cv2.dilate(cores, np.ones((11, 11), np.uint8)) & _darker_than(rgb, _FILLING_EDGE)
    return rgb | filling[..., np.newaxis]


def _darker_than(rgb: Rgb, level: int) -> Plane:
    return cv2.inRange(rgb, (0, 0, 0), (level, level, level))


def optical_density(planes: tuple[Plane, ...], glass: Colour) -> Density:
    """Return the density of the red, green and blue `planes`."""
    light = np.arange(256).clip(1)
    tables = [np.rint(DENSITY_UNIT * np.log(level / light)).clip(0, 255).astype(np.uint8) for level in glass]
    return Density(*(cv2.LUT(plane, table) for plane, table in zip(planes, tables, strict=True)))


def above(plane: Plane, level: float) -> Plane:
    return cv2.threshold(plane, level, 255, cv2.THRESH_BINARY)[1]


def exceeds(plane: Plane, factor: float, other: Plane, margin: float = 0) -> Plane:
    """Return where `plane` > `factor` × `other` + `margin`, with the margin in optical density."""
    return above(cv2.addWeighted(plane, 1, other, -factor, -margin * DENSITY_UNIT), 0)


def square(side_um: float, mpp: float, *, smallest_px: int = 1) -> Plane:
    """Return a structuring element of an odd number of pixels, as near to `side_um` as can be."""
    return np.ones((max(smallest_px, 2 * int(side_um / mpp / 2) + 1),) * 2, np.uint8)


def cell_side_px(shape: tuple[int, ...], mpp: float) -> int:
    """Return the side of the cells in which ink is judged: 32 µm, or 64 on a large slide, to save time."""
    is_small = shape[0] * shape[1] * (mpp / _FINE_CELL_UM) ** 2 <= _MOST_FINE_CELLS
    return max(1, round(_FINE_CELL_UM * (1 if is_small else 2) / mpp))


def shrunk(plane: Plane, side_px: int) -> Plane:
    """Return the mean of each whole square of `side_px`."""
    rows, columns = (count // side_px for count in plane.shape[:2])
    plane = plane[: rows * side_px, : columns * side_px]
    if side_px.bit_count() == 1:
        return halved(plane, side_px)
    return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA)


def enlarged(cells: Plane, side_px: int, shape: tuple[int, ...]) -> Plane:
    """Undo `shrunk`: repeat each cell over its square, and the last ones up to the edges of `shape`."""
    whole = cv2.resize(cells, None, fx=side_px, fy=side_px, interpolation=cv2.INTER_NEAREST)
    return cv2.copyMakeBorder(whole, 0, shape[0] % side_px, 0, shape[1] % side_px, cv2.BORDER_REPLICATE)


def closed(mask: Plane, element: Plane) -> Plane:
    """Fill the gaps narrower than `element`, but not those between the mask and the picture's edge."""
    return mask | cv2.morphologyEx(
        mask, cv2.MORPH_CLOSE, element, borderType=cv2.BORDER_CONSTANT, borderValue=0
    )


def painted(labels: Plane, chosen: Plane) -> Plane:
    """Return the mask of the labels that are `chosen`."""
    return (chosen * np.uint8(255)).take(labels, mode="wrap")
