"""Where a lesion lies in the gland, in words."""

from collections.abc import Sequence

import numpy as np
import shapely

from glandmap.pathology.case.orientation import Edge, End, Orientation
from glandmap.pathology.case.stack import Focus

# A lesion is said to lie wherever at least this much of its volume does.
LEAST_PERCENT = 10.0
_THIRDS = ("apex", "mid", "base")


def locate(
    foci: Sequence[Focus], orientation: Orientation, extent_mm: tuple[float, float]
) -> dict[str, object]:
    """Return the fields of a `CaseLesion` that say where it is, in a stack of this extent."""
    left, front = (_percent_towards(edge, foci) for edge in (orientation.patient_left, orientation.anterior))
    return {
        "left_percent": left,
        "anterior_percent": front,
        "side": _half(left, "left", "right", "bilateral"),
        "front_back": _half(front, "anterior", "posterior", "anterior and posterior"),
        "level": orientation.first_section and _level(foci, orientation.first_section, extent_mm),
    }


def _percent_towards(edge: Edge | None, foci: Sequence[Focus]) -> float | None:
    """Halve each section through its gland's centre. A piece of a level does not show where that is."""
    if edge is None or not all(focus.placed.slab.whole for focus in foci):
        return None
    shares = []
    for focus in foci:
        centre, reach = focus.placed.gland.centroid.coords[0], 1e6
        x, y = np.add(centre, np.multiply(edge.direction, reach))
        half = shapely.box(x - reach, y - reach, x + reach, y + reach)
        shares.append((focus.lesion.outline & half).area / focus.lesion.outline.area)
    return 100 * float(np.average(shares, weights=[focus.volume_cc for focus in foci]))


def _half(percent: float | None, near: str, far: str, both: str) -> str | None:
    if percent is None:
        return None
    return far if percent < LEAST_PERCENT else near if percent > 100 - LEAST_PERCENT else both


def _level(foci: Sequence[Focus], first: End, extent_mm: tuple[float, float]) -> str:
    borders_mm = np.linspace(*extent_mm, len(_THIRDS) + 1)
    volumes = np.zeros(len(_THIRDS))
    for focus in foci:
        slab = focus.placed.slab
        volumes += np.diff(np.interp(borders_mm, (slab.start_mm, slab.end_mm), (0, focus.volume_cc)))
    from_apex = volumes if first is End.APEX else volumes[::-1]
    reached = np.flatnonzero(100 * from_apex >= LEAST_PERCENT * volumes.sum())
    return " to ".join(dict.fromkeys((_THIRDS[reached[0]], _THIRDS[reached[-1]])))
