"""How much of the specimen's length each section stands for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from glandmap.records import Record

# Levels further apart than this many spacings have lost one between them.
_WIDEST_STEP = 1.5


@dataclass(frozen=True)
class Slab:
    """The stretch from `start_mm` to `end_mm` along the stack.

    Areas are multiplied by `thickness_mm`, of which `assumed_share` stands in for missing sections. A slab is
    `whole` unless its level was cut into pieces.
    """

    position_mm: float
    start_mm: float
    end_mm: float
    thickness_mm: float
    assumed_share: float
    whole: bool


class Gap(Record):
    """A stretch along the stack with no usable section."""

    start_mm: float
    end_mm: float


def cut_slabs(positions_mm: Sequence[float], usable: Sequence[bool], spacing_mm: float) -> list[Slab | None]:
    """Give each usable section its slab. Sections at one position are the pieces of one level.

    A slab reaches halfway to the next usable level, so a missing level counts as the mean of its neighbours,
    and a missing piece as the mean of its level's other pieces.
    """
    listed = Counter(positions_mm)
    found = Counter(position for position, ok in zip(positions_mm, usable, strict=True) if ok)
    own, levels = _own_stretches(sorted(listed), spacing_mm), sorted(found)
    middles = [(before + after) / 2 for before, after in pairwise(levels)]
    borders = [own[min(listed)][0], *middles, own[max(listed)][1]]
    slabs = {}
    for position, (start, end) in zip(levels, pairwise(borders), strict=False):
        thickness = (end - start) * listed[position] / found[position]
        assumed = round(1 - (own[position][1] - own[position][0]) / thickness, 9)
        slabs[position] = Slab(position, start, end, thickness, assumed, whole=listed[position] == 1)
    return [slabs[position] if ok else None for position, ok in zip(positions_mm, usable, strict=True)]


def find_gaps(positions_mm: Sequence[float], usable: Sequence[bool], spacing_mm: float) -> list[Gap]:
    own = _own_stretches(sorted(set(positions_mm)), spacing_mm)
    seen = sorted({own[position] for position, ok in zip(positions_mm, usable, strict=True) if ok})
    ends = [own[min(own)][0], *(end for _, end in seen)]
    starts = [*(start for start, _ in seen), own[max(own)][1]]
    return [Gap(start_mm=end, end_mm=start) for end, start in zip(ends, starts, strict=True) if start > end]


def _own_stretches(levels_mm: list[float], spacing_mm: float) -> dict[float, tuple[float, float]]:
    """Return the stretch from which each level was cut."""
    starts, ends = ([level + sign * spacing_mm / 2 for level in levels_mm] for sign in (-1, 1))
    for index, (before, after) in enumerate(pairwise(levels_mm)):
        if after - before <= _WIDEST_STEP * spacing_mm:
            ends[index] = starts[index + 1] = (before + after) / 2
    return dict(zip(levels_mm, zip(starts, ends, strict=True), strict=True))
