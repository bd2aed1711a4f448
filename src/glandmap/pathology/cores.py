"""Needle cores of a biopsy, and the length of cancer along each."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.geometry import UM_PER_MM
from glandmap.pathology.fragments import CRACK_UM
from glandmap.pathology.layout import Layout
from glandmap.pathology.lesions import Grading, Lesion

_STEP_UM = 25.0
_STRETCH_UM = 600.0
_MIN_STRETCHES = 3
_MAX_STEPS = 1000
_MAX_POINTS = 100_000
# A knight's moves keep the lines of equal distance nearly round.
_MOVES = np.array([(0, 1), (1, -2), (1, -1), (1, 0), (1, 1), (1, 2), (2, -1), (2, 1)])


class Core(Grading):
    """One core, numbered from the top or the left of the slide. `cancer_length_mm` leaves out benign gaps."""

    number: int
    length_mm: float
    cancer_length_mm: float
    centre_mm: tuple[float, float]
    levels: int = 1


def measure_cores(layout: Layout, lesions: Sequence[Lesion]) -> list[Core]:
    """A core that shows on several levels has the greatest of their lengths."""
    lesion_of_core = {lesion.core: lesion for lesion in lesions}
    cores = []
    for number, levels in enumerate(layout.units if layout.has_cores else [], 1):
        lesion = lesion_of_core.get(number)
        cancer = lesion.whole_outline if lesion else MultiPolygon()
        lengths_mm, cancer_mm = zip(*(_lengths_mm(level.tissue, cancer) for level in levels), strict=True)
        centre = levels[0].tissue.centroid
        cores.append(
            Core(
                number=number,
                length_mm=max(lengths_mm),
                cancer_length_mm=max(cancer_mm),
                centre_mm=(centre.x / UM_PER_MM, centre.y / UM_PER_MM),
                levels=len(levels),
                **{name: getattr(lesion, name, None) for name in Grading.model_fields},
            )
        )
    return cores


def points_along(core: MultiPolygon) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """Return a grid of points in a core, how far along its centre line each lies, and the grid's step."""
    left, top, right, bottom = core.bounds
    step_um = max(_STEP_UM, max(right - left, bottom - top) / _MAX_STEPS, (core.area / _MAX_POINTS) ** 0.5)
    y, x = np.mgrid[top:bottom:step_um, left:right:step_um] + step_um / 2
    passable = shapely.contains_xy(_unbroken(core, CRACK_UM / 2 + step_um), x, y)
    inside = shapely.contains_xy(core, x, y)
    points = np.column_stack([x[inside], y[inside]])
    centreline = _centreline(points, _steps_from_one_end(inside, passable)[inside] * step_um)
    return points, shapely.line_locate_point(centreline, shapely.points(points)), step_um


def _unbroken(core: MultiPolygon, margin_um: float) -> BaseGeometry:
    """Widen a core, and bridge its breaks where they are narrowest."""
    whole, *rest = polygons_in(core.buffer(margin_um, quad_segs=4))
    joined: BaseGeometry = whole
    while rest:
        piece = rest.pop(int(shapely.distance(joined, rest).argmin()))
        joined = shapely.union_all(
            [joined, piece, shapely.shortest_line(joined, piece).buffer(2 * margin_um)]
        )
    return joined


def _lengths_mm(core: MultiPolygon, cancer: MultiPolygon) -> tuple[float, float]:
    points, along_um, step_um = points_along(core)

    def length_mm(part: BaseGeometry) -> float:
        stops_um = np.sort(along_um[shapely.contains_xy(part, *points.T)])
        gaps_um = np.diff(stops_um, prepend=-np.inf)
        # Each point stands for one step, and a longer gap is not part of the length.
        return float(np.where(gaps_um > 2 * step_um, step_um, gaps_um).sum()) / UM_PER_MM

    return length_mm(core), length_mm(cancer)


def _centreline(points: NDArray[np.float64], from_end_um: NDArray[np.float64]) -> shapely.LineString:
    """Return a line through the middle of a core's points, which runs on well past both ends."""
    # The first and last stretches are lopsided, since distances start at a corner.
    stretch = from_end_um // _STRETCH_UM
    line = np.array([points[stretch == number].mean(0) for number in np.unique(stretch)[1:-1]])
    if len(line) < _MIN_STRETCHES:
        long_axis = np.linalg.eigh(np.cov(points.T))[1][:, -1]
        line = points.mean(0) + np.outer([0, _STRETCH_UM], long_axis)
    before, after = (end + 10 * (end - inner) for end, inner in (line[:2], line[:-3:-1]))
    return shapely.LineString([before, *line, after])


def _steps_from_one_end(inside: NDArray[np.bool_], passable: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Return each point's distance from one end, in steps, along a path that follows a bent core."""
    from scipy.sparse import coo_array, csgraph

    count = np.count_nonzero(passable)
    node = np.full(np.add(passable.shape, 4), -1)
    rows, columns = np.add(np.nonzero(passable), 2)
    node[rows, columns] = np.arange(count)
    neighbours = node[rows + _MOVES[:, :1], columns + _MOVES[:, 1:]]
    move, origin = np.nonzero(neighbours >= 0)
    graph = coo_array((np.hypot(*_MOVES.T)[move], (origin, neighbours[move, origin])), (count, count)).tocsr()
    along = inside[passable].astype(float)
    # The point farthest from any other is an end.
    for _ in range(2):
        start = np.where(inside[passable] & np.isfinite(along), along, -1).argmax()
        along = csgraph.dijkstra(graph, directed=False, indices=start)
    steps = np.full(passable.shape, np.inf)
    steps[passable] = along
    return steps
