"""Putting the pieces of broken needle cores together again."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import NamedTuple, Self

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon

from glandmap.annotations.polygons import polygons_in
from glandmap.geometry import UM2_PER_MM2
from glandmap.pathology.shapes import connected_groups, longest_diameter_um

# Cores crack during processing, and their pieces drift apart on the water bath.
CRACK_UM = 150.0
BREAK_UM = 2000.0
# A shorter piece is no core of its own if any other lies within reach.
SHORTEST_CORE_UM = 1500.0
_REACH_UM = 3000.0
# No needle takes more.
_LONGEST_CORE_UM = 22_000.0
_MIN_CORE_MM2 = 0.05
_MIN_PIECE_MM2 = 0.01
# A piece's direction at a break is judged over this length, if that much of it is this elongated.
_END_UM = 2000.0
_ELONGATED = 1.5
_MOST_KINK = math.radians(35)


class _Gap(NamedTuple):
    width_um: float
    first: int
    second: int


@dataclass(frozen=True)
class Fragments:
    """Pieces of tissue, and the gaps across which they are one core. The gaps form no loop."""

    pieces: Sequence[Polygon]
    mended: Sequence[_Gap] = ()

    @classmethod
    def of(cls, tissue: MultiPolygon, are_levels: Callable[[MultiPolygon, MultiPolygon], bool]) -> Self:
        """Mend cracks, then breaks in line, and give the remaining crumbs to the nearest core."""
        pieces = [piece for piece in polygons_in(tissue) if piece.area >= _MIN_PIECE_MM2 * UM2_PER_MM2]
        mender, gaps = _Mender(pieces), _gaps(pieces)

        def is_crack(first: MultiPolygon, second: MultiPolygon) -> bool:
            return _is_short(first) or _is_short(second) or _in_line(first, second)

        def is_break(first: MultiPolygon, second: MultiPolygon) -> bool:
            fits = longest_diameter_um(first) + longest_diameter_um(second) <= _LONGEST_CORE_UM
            return fits and _in_line(first, second) and not are_levels(first, second)

        def is_crumb(first: MultiPolygon, second: MultiPolygon) -> bool:
            return (_is_short(first) or _is_short(second)) and not are_levels(first, second)

        mender.mend([gap for gap in gaps if gap.width_um < CRACK_UM], is_crack)
        # Round pieces show a direction only once they have joined others.
        breaks = [gap for gap in gaps if gap.width_um < BREAK_UM]
        while mender.mend(breaks, is_break) or mender.mend(gaps, is_crumb):
            pass
        # What belongs to no core is graded together.
        strays = [group[0] for group, core in mender.groups() if _is_short(core) and _is_sizeable(core)]
        mender.mend(
            [_Gap(_REACH_UM, *pair) for pair in pairwise(strays)], lambda *pair: not are_levels(*pair)
        )
        return cls(pieces, mender.mended)

    @property
    def cores(self) -> list[MultiPolygon]:
        return [core for _, core in self._cores()]

    def counted_as(self, count: int) -> "Fragments":
        """Mend the narrowest gaps, or part the widest between large pieces, until there are `count` cores."""
        mended = list(self.mended)
        while len(cores := Fragments(self.pieces, mended)._cores()) > count:
            pairs = combinations(cores, 2)
            mended.append(min(_Gap(a.distance(b), in_a[0], in_b[0]) for (in_a, a), (in_b, b) in pairs))
        for _ in range(min(count - len(cores), len(mended))):
            mended.remove(max(mended, key=lambda gap: self._doubt(gap, mended)))
        return Fragments(self.pieces, mended)

    def _cores(self) -> list[tuple[list[int], MultiPolygon]]:
        groups = connected_groups(len(self.pieces), (gap[1:] for gap in self.mended))
        cores = ((group, MultiPolygon([self.pieces[index] for index in group])) for group in groups)
        return [(group, core) for group, core in cores if _is_sizeable(core)]

    def _doubt(self, gap: _Gap, mended: Sequence[_Gap]) -> float:
        groups = connected_groups(len(self.pieces), (other[1:] for other in mended if other != gap))
        sides = (group for group in groups if gap.first in group or gap.second in group)
        return (CRACK_UM + gap.width_um) * min(sum(self.pieces[at].area for at in side) for side in sides)


class _Mender:
    def __init__(self, pieces: Sequence[Polygon]) -> None:
        self.mended: list[_Gap] = []
        self._pieces = pieces
        self._group_of = [([index], MultiPolygon([piece])) for index, piece in enumerate(pieces)]

    def groups(self) -> list[tuple[list[int], MultiPolygon]]:
        return [group for index, group in enumerate(self._group_of) if group[0][0] == index]

    def mend(self, gaps: Sequence[_Gap], belong: Callable[[MultiPolygon, MultiPolygon], bool]) -> bool:
        """Close each gap between groups that belong together, and tell whether there was any."""
        before, refused = len(self.mended), set()
        for gap in gaps:
            (first, one), (second, other) = self._group_of[gap.first], self._group_of[gap.second]
            pair = frozenset(first + second)
            if first is second or pair in refused:
                continue
            if not belong(one, other):
                refused.add(pair)
                continue
            joined = first + second, MultiPolygon([self._pieces[index] for index in first + second])
            for index in pair:
                self._group_of[index] = joined
            self.mended.append(gap)
        return len(self.mended) > before


def _gaps(pieces: Sequence[Polygon]) -> list[_Gap]:
    """Return the gaps between pieces within reach of each other, the narrowest first."""
    shapes = shapely.simplify(np.array(pieces, object), CRACK_UM / 10)
    pairs = shapely.STRtree(shapes).query(shapes, "dwithin", _REACH_UM)
    first, second = pairs[:, pairs[0] < pairs[1]]
    widths_um = shapely.distance(shapes[first], shapes[second])
    return sorted(map(_Gap, widths_um.tolist(), first.tolist(), second.tolist()))


def _is_sizeable(core: MultiPolygon) -> bool:
    return core.area >= _MIN_CORE_MM2 * UM2_PER_MM2


def _is_short(core: MultiPolygon) -> bool:
    return longest_diameter_um(core) < SHORTEST_CORE_UM


def _in_line(first: MultiPolygon, second: MultiPolygon) -> bool:
    """Tell whether two pieces meet end to end, and do not lie side by side."""
    nearest = shapely.get_coordinates(shapely.shortest_line(first, second))
    ends = [_edge_near(piece, point) for piece, point in zip((first, second), nearest, strict=True)]
    across_gap = ends[1].mean(0) - ends[0].mean(0)
    in_line = []
    for end in ends:
        spreads, axes = np.linalg.eigh(np.cov(end.T))
        if spreads[1] > _ELONGATED**2 * spreads[0]:
            in_line.append(abs(axes[:, 1] @ across_gap) >= math.cos(_MOST_KINK) * np.hypot(*across_gap))
    return bool(in_line) and all(in_line)


def _edge_near(piece: MultiPolygon, point: NDArray[np.float64]) -> NDArray[np.float64]:
    edge = shapely.get_coordinates(piece.segmentize(CRACK_UM / 3))
    near: NDArray[np.float64] = edge[np.hypot(*(edge - point).T) < _END_UM]
    return near
