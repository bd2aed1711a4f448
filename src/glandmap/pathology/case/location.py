"""Where a lesion lies in the gland, in words."""

from collections.abc import Sequence

import numpy as np
import shapely

from glandmap.pathology.case.likeness import Floats
from glandmap.pathology.case.orientation import End, Orientation
from glandmap.pathology.case.stack import Focus

# A lesion is said to lie wherever at least this much of its volume does.
LEAST_PERCENT = 10.0
UNCERTAIN = "uncertain"
_SIDES = ("left", "right", "bilateral")
_FRONT_BACK = ("anterior", "posterior", "anterior and posterior")
_THIRDS = ("apex", "mid", "base")
# A smaller change that happens to cross the limit is no doubt about the side.
_LEAST_CHANGE_PERCENT = 5.0
_BEYOND_ANY_GLAND_UM = 1e6


def locate(
    foci: Sequence[Focus], orientation: Orientation, extent_mm: tuple[float, float], *, adrift: bool
) -> dict[str, object]:
    """Return the fields of a `CaseLesion` that say where it is, in a stack of this extent."""
    fields: dict[str, object] = {
        "level": orientation.first_section and _level(foci, orientation.first_section, extent_mm)
    }
    # A piece of a level does not show where the gland's centre is.
    if not foci[0].placed.slab.whole:
        return fields
    left, back = orientation.to_lps[:2, :2]
    for name, share, edge, direction, words in (
        ("side", "left_percent", orientation.patient_left, left, _SIDES),
        ("front_back", "anterior_percent", orientation.anterior, -back, _FRONT_BACK),
    ):
        percent = _percent_towards([direction] * len(foci), foci)
        if in_doubt := _would_change(percent, direction, foci):
            fields["place_in_doubt"] = True
        if edge:
            fields |= {share: percent, name: UNCERTAIN if in_doubt or adrift else words[_half(percent)]}
    return fields


def _would_change(percent: float, direction: Floats, foci: Sequence[Focus]) -> bool:
    """Tell whether a lesion would be in another half if its doubtful sections lay the other way."""
    if not any(focus.placed.doubt for focus in foci):
        return False
    doubts = (focus.placed.doubt for focus in foci)
    other = _percent_towards([direction @ doubt.matrix if doubt else direction for doubt in doubts], foci)
    return _half(other) != _half(percent) and abs(other - percent) > _LEAST_CHANGE_PERCENT


def _percent_towards(directions: Sequence[Floats], foci: Sequence[Focus]) -> float:
    """Halve each focus's section through its gland's centre."""
    ahead = _BEYOND_ANY_GLAND_UM * np.array(directions)
    aside = ahead[:, ::-1] * (1, -1)
    centres_um = np.array([focus.placed.centre_um for focus in foci])
    halves = shapely.polygons(centres_um[:, None] + np.stack([aside, ahead, -aside], axis=1))
    outlines = [focus.lesion.outline for focus in foci]
    shares = shapely.area(shapely.intersection(outlines, halves)) / shapely.area(outlines)
    return 100 * float(np.average(shares, weights=[focus.volume_cc for focus in foci]))


def _half(percent: float) -> int:
    """Return 0 for the near half, 1 for the far one, and 2 for both."""
    return 1 if percent < LEAST_PERCENT else 0 if percent > 100 - LEAST_PERCENT else 2


def _level(foci: Sequence[Focus], first: End, extent_mm: tuple[float, float]) -> str:
    borders_mm = np.linspace(*extent_mm, len(_THIRDS) + 1)
    volumes = np.zeros(len(_THIRDS))
    for focus in foci:
        slab = focus.placed.slab
        volumes += np.diff(np.interp(borders_mm, (slab.start_mm, slab.end_mm), (0, focus.volume_cc)))
    from_apex = volumes if first is End.APEX else volumes[::-1]
    reached = np.flatnonzero(100 * from_apex >= LEAST_PERCENT * volumes.sum())
    return " to ".join(dict.fromkeys((_THIRDS[reached[0]], _THIRDS[reached[-1]])))
