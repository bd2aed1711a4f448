"""Numbers as a reader sees them. Rounding never carries one across the limit of a rule."""

import math

from glandmap.pathology.gleason import SMALL_PERCENT
from glandmap.pathology.headline import SPECK_BELOW_MM2

NOT_AVAILABLE = "–"
# Under or over these, a rule decides otherwise: a small pattern, and which of two is the commoner.
_PERCENT_LIMITS = (SMALL_PERCENT, 50.0, 100 - SMALL_PERCENT)
# A speck, and the volume in cc that is clinically significant.
_AMOUNT_LIMITS = (SPECK_BELOW_MM2, 0.5)


def format_fixed(value: float | None, decimals: int = 2) -> str:
    return NOT_AVAILABLE if value is None else f"{value:,.{decimals}f}"


def format_beside(value: float, decimals: int, *limits: float) -> str:
    """Round a value, but if that would print a limit that it does not equal, keep it on its own side."""
    rounded = round(value, decimals)
    # The rules themselves ignore floating-point error.
    if rounded not in limits or math.isclose(value, rounded, abs_tol=1e-9):
        return format_fixed(value, decimals)
    step = 10.0 ** -(decimals + 1)
    finer = min(value, rounded - step) if value < rounded else max(value, rounded + step)
    return format_fixed(finer, decimals + 1)


def format_percent(value: float | None) -> str:
    """Round to a whole number, but never hide that there is some, or less than all."""
    if value is None:
        return NOT_AVAILABLE
    if 0 < value < 1 or 99 < value < 100:
        return "< 1" if value < 1 else "> 99"
    return format_beside(value, 0, *_PERCENT_LIMITS)


def format_amount(value: float | None) -> str:
    """Write an area, length or volume with about three significant digits."""
    if value is None:
        return NOT_AVAILABLE
    if value < 0.005:
        return "< 0.01" if value else "0"
    return format_beside(value, 0 if value >= 100 else 1 if value >= 10 else 2, *_AMOUNT_LIMITS)


def counted(count: int, one: str, many: str = "") -> str:
    """Write "1 lesion" or "2 lesions"."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"
