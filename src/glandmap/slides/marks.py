"""Pen marks whose colour could pass for stain, found by their edges.

A mark adds the same density to all that lies under it. So its tint steps up along its whole edge while the
texture runs on, and nothing within it is as clear as glass. Tissue may do one of these, but not all.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np

from glandmap.geometry import UM2_PER_MM2, RegionUm
from glandmap.slides.colour import (
    DENSITY_UNIT,
    Density,
    Plane,
    above,
    cell_side_px,
    closed,
    enlarged,
    square,
)
from glandmap.slides.pixels import Mask
from glandmap.slides.tints import FAINTEST_MARK, FLAT_CONTRAST, Cells, Floats, tints

# In coarser pixels, lumina and texture are lost.
_COARSEST_MPP = 32
_NARROWEST_MARK_UM = 200
_SMALLEST_MARK_MM2 = 0.15
# Smaller holes are glands under the mark, which hold less eosin.
_SMALLEST_HOLE_MM2 = 0.25
# A fold or a nodule can pass every test if it is small, so on a large section a mark must be this large.
_SURE_MARK_MM2, _SURE_MARK_SHARE = 1.0, 0.05
# A smaller area that wipes out the texture may be blood or secretion.
_SMALLEST_OPAQUE_MM2 = 2
# Ink lies on the coverslip, out of focus, so the two sides of its edge are compared this far from it.
_EDGE_REACH_UM = 100
_LEAST_STEPPED_SHARE, _LEAST_SHARE_ON_GLASS, _MOST_ROUGHER_SHARE = 0.72, 0.25, 0.35
_LEAST_TELLING_SHARE = 0.5
_SMOOTHER_RATIO, _ROUGHER_RATIO = 0.6, 1.6
_STRIDE_CELLS, _LEAST_SMOOTHNESS = 8, 0.86
_FIELDS = 12
_WIDEST_BRIDGE_UM = 1500
_FAINTEST_FRINGE = 0.02

# The density of a region, in pixels fine enough to show small lumina and clefts.
CloseUp = Callable[[RegionUm], Density]


def find_marks(density: Density, mpp: float, *, warm: bool, close_up: CloseUp | None) -> Plane | None:
    """Return the marks as 0 or 255, or None. Without `warm`, yellow and brown are taken for stain."""
    shape = density.green.shape
    cell_px = cell_side_px(shape, mpp)
    if mpp > _COARSEST_MPP or min(shape) < max(2 * _NARROWEST_MARK_UM / mpp, 4 * cell_px):
        return None
    cells = Cells(density, cell_px, mpp)
    marks = np.zeros(cells.contrast.shape, np.uint8)
    for tint, step in tints(cells, warm):
        for area in _plateaus(tint, step, cells.um):
            if (area.mask > marks).any() and _is_mark(area, cells, close_up):
                marks |= area.mask
    if not marks.any():
        return None
    return enlarged(_with_fringe(_bridged(marks, cells), cells), cell_px, shape)


class _Area(NamedTuple):
    """`inside` and `outside` index pairs of cells that face each other across the area's edge."""

    mask: Plane
    mm2: float
    inside: Plane
    outside: Plane

    def steps(self, values: Floats) -> Floats:
        return values[self.inside] - values[self.outside]


def _plateaus(tint: Floats, step: float, cell_um: float) -> Iterator[_Area]:
    """Yield each wide area above some level of `tint` that falls off evenly along its edge."""
    tint = np.asarray(cv2.medianBlur(tint, 3), np.float32)
    wide = cv2.morphologyEx(tint, cv2.MORPH_OPEN, square(_NARROWEST_MARK_UM, cell_um, smallest_px=3))
    level, highest = 0.45 * step, wide.max()
    while level < highest:
        for edge, mm2 in _smooth_edges(wide > level, cell_um):
            inside, outside = _facing_cells(edge, max(1, _EDGE_REACH_UM / cell_um), tint.shape)
            steps = np.sort(tint[inside] - tint[outside])
            if steps.size:
                low, middle = steps[int((1 - _LEAST_STEPPED_SHARE) * steps.size)], steps[steps.size // 2]
                if low >= max(step, level / 2, 0.7 * middle):
                    mask = cv2.drawContours(np.zeros(tint.shape, np.uint8), edge, -1, 255, cv2.FILLED)
                    yield _Area(mask, mm2, inside, outside)
        level *= 1.3


def _smooth_edges(mask: Mask, cell_um: float) -> Iterator[tuple[list[Plane], float]]:
    """Yield the outlines, with those of its holes, and the mm² of each area that a pen could have drawn."""
    outlines, links = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    areas_mm2 = np.array([cv2.contourArea(outline) for outline in outlines]) * cell_um**2 / UM2_PER_MM2
    parents = links[0, :, 3]
    for outer in np.flatnonzero((parents < 0) & (areas_mm2 >= _SMALLEST_MARK_MM2)).tolist():
        holes = np.flatnonzero((parents == outer) & (areas_mm2 >= _SMALLEST_HOLE_MM2)).tolist()
        edge = [outlines[index] for index in (outer, *holes)]
        if _is_smooth(edge):
            yield edge, areas_mm2[outer]


def _is_smooth(outlines: list[Plane]) -> bool:
    """A hand draws sweeping lines, which lose little length when they are walked in long strides."""
    short, long = (
        sum(cv2.arcLength(line[::step].copy(), True) for line in outlines) for step in (2, _STRIDE_CELLS)
    )
    return long >= _LEAST_SMOOTHNESS * short


def _facing_cells(outlines: list[Plane], reach: float, shape: tuple[int, ...]) -> tuple[Plane, Plane]:
    """Return the cells `reach` within the outlines, and those as far outside. Points are x + iy."""
    lines = [outline[:, 0] @ (1, 1j) for outline in outlines]
    points, along = np.concatenate(lines), np.concatenate([np.roll(z, -2) - np.roll(z, 2) for z in lines])
    inward = -1j * np.exp(1j * np.angle(along))
    pairs = np.rint([points + (reach - 0.5) * inward, points - (reach + 0.5) * inward])
    rows, columns = pairs.imag.astype(np.intp), pairs.real.astype(np.intp)
    shown = ((rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])).all(axis=0)
    inside, outside = zip(rows[:, shown], columns[:, shown], strict=True)
    return inside, outside


def _is_mark(area: _Area, cells: Cells, close_up: CloseUp | None) -> bool:
    on_glass = cells.flat[area.inside] & cells.flat[area.outside]
    if on_glass.mean() < _LEAST_SHARE_ON_GLASS and not _texture_runs_on(area, cells):
        return False
    # Bare glass gives the density of the ink itself, and tissue only roughly.
    pairs, share = (on_glass, 0.8) if on_glass.mean() >= _LEAST_SHARE_ON_GLASS / 2 else (..., 0.6)
    added = [float(np.median(area.steps(floor)[pairs])) for floor in cells.floors]
    channel, least = int(np.argmax(added)), max(FAINTEST_MARK, share * max(added))
    floor = cells.floors[channel]
    if max(added) < FAINTEST_MARK or _clearest(floor, area.mask) < least:
        return False
    # Dense tumour can look as opaque as a mark from afar, but has clear spots close up.
    fields = _clearest_fields(floor, area.mask, cells.um)
    floors = [close_up(field)[channel].min() / DENSITY_UNIT for field in fields] if close_up else []
    return not floors or bool(np.quantile(floors, 0.25) >= least)


def _clearest(floor: Floats, mask: Plane) -> float:
    within = floor[cv2.erode(mask, np.ones((3, 3), np.uint8)) > 0]
    return float(np.quantile(within, 0.02)) if within.size else 0


def _clearest_fields(floor: Floats, mask: Plane, cell_um: float) -> list[RegionUm]:
    """Return the clearest cell in each of several parts of an area, away from its edge."""
    inner = np.argwhere(cv2.erode(mask, np.ones((5, 5), np.uint8)))
    parts = np.array_split(inner, _FIELDS) if len(inner) >= _FIELDS else []
    chosen = (part[floor[*part.T].argmin()] for part in parts)
    return [RegionUm(column * cell_um, row * cell_um, cell_um, cell_um) for row, column in chosen]


def _texture_runs_on(area: _Area, cells: Cells) -> bool:
    """Tell whether tissue is alike on both sides of the edge, or else is wiped out over a wide area."""
    # The edge of a small blot may follow that of a core by chance, and tells nothing there.
    telling = cells.flat[area.inside] | ~cells.flat[area.outside] | (area.mm2 > _SURE_MARK_MM2)
    if telling.mean() < _LEAST_TELLING_SHARE:
        return False
    contrast = cv2.blur(cells.contrast, square(_NARROWEST_MARK_UM / 2, cells.um).shape)
    within, beside = (contrast[side][telling] + FLAT_CONTRAST for side in (area.inside, area.outside))
    if np.mean(within > _ROUGHER_RATIO * beside) > _MOST_ROUGHER_SHARE:
        return False
    if np.median(within / beside) >= _SMOOTHER_RATIO:
        return area.mm2 >= min(_SURE_MARK_MM2, _SURE_MARK_SHARE * cells.textured_mm2)
    return bool(cells.flat[area.inside].mean() > 0.5) and area.mm2 >= _SMALLEST_OPAQUE_MM2


def _bridged(marks: Plane, cells: Cells) -> Plane:
    """Add what lies between marks and is nowhere clearer than they are, such as a core under a blot."""
    between = closed(marks, square(_WIDEST_BRIDGE_UM, cells.um))
    floor = np.max(cells.floors, axis=0)
    dim = above(floor, 0.7 * _clearest(floor, marks)).astype(np.uint8)
    return marks | (between & cv2.morphologyEx(dim, cv2.MORPH_OPEN, square(_NARROWEST_MARK_UM, cells.um)))


def _with_fringe(marks: Plane, cells: Cells) -> Plane:
    """Add the soft edge on glass, which would pass for pale tissue."""
    tinted = cells.flat & (cells.mean.green >= _FAINTEST_FRINGE)
    return marks | (cv2.dilate(marks, np.ones((3, 3), np.uint8)) * tinted)
