"""The size of a pixel, as files state it. Nothing is guessed from magnification."""

import math
from dataclasses import dataclass

from glandmap.errors import UsageError
from glandmap.geometry import UM_PER_INCH

NO_PIXEL_SIZE = "does not state its pixel size; give it in µm with --mpp, as in --mpp 0.5"
# Programs write 72 to 1,200 dots an inch into pictures whose scale they do not know.
_FINEST_PRINT_MPP = UM_PER_INCH / 1250
# No light microscope has smaller pixels, and no picture of a section has larger ones.
_FINEST_MPP, _COARSEST_MPP = 0.01, 1000.0


@dataclass(frozen=True)
class PixelSize:
    """µm a pixel at level 0, and where that was found."""

    x: float
    y: float
    source: str


def given_pixel_size(mpp: float | None) -> PixelSize | None:
    if mpp is None:
        return None
    if not _FINEST_MPP <= mpp <= _COARSEST_MPP:
        raise UsageError(f"mpp must be between {_FINEST_MPP:g} and {_COARSEST_MPP:g} µm a pixel, not {mpp}")
    return PixelSize(float(mpp), float(mpp), "given")


def stated_pixel_size(x: object, y: object, source: str) -> PixelSize | None:
    """Return the size from a file's metadata, or None if it is absent or impossible."""
    sides = _number(x), _number(x if y is None else y)
    return PixelSize(*sides, source) if all(_FINEST_MPP <= side <= _COARSEST_MPP for side in sides) else None


def resolution_pixel_size(per_unit_x: float, per_unit_y: float, unit_um: float) -> PixelSize | None:
    """Return the size from pixels per inch or centimetre, or None for a screen's or printer's default."""
    if min(per_unit_x, per_unit_y) * _FINEST_PRINT_MPP <= unit_um:
        return None
    return stated_pixel_size(unit_um / per_unit_x, unit_um / per_unit_y, "resolution tags")


def _number(text: object) -> float:
    try:
        # Scanners set to a European language write a decimal comma.
        return float(str(text).replace(",", "."))
    except ValueError:
        return math.nan
