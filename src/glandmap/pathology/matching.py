"""Whether two pieces of tissue are levels of the same, judged by their anatomy.

Cores all have one shape, and so nearly have neighbouring sections. So each piece is laid out in a standard
way, and small blocks of one are looked for at about the same spot of the other.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from glandmap.annotations import rasterise
from glandmap.pathology.cores import points_along
from glandmap.pathology.layout import Affine

Plane = NDArray[np.float32]
Points = NDArray[np.float64]

# Similarity is the median correlation of blocks, less what luck adds when there are few. Different cores,
# and sections that lay millimetres apart, reach about 0.3.
SAME_TISSUE = 0.4
_LUCK_OF_ONE_BLOCK = 0.36
# Deeper levels are smaller, but not by more than this.
_LEAST_SIZE_RATIO = 0.6
_FINEST_UM = 32.0
_SECTION_SIDE_PX = 140
_BLOCK_PX = 24
_SEARCH_PX = 10
# So many blocks have to fit together, each within this square of where the others put it.
_NEIGHBOURS, _PLAY_PX = 3, 5
_CORE_HALF_WIDTH_UM = 1000.0
# The pieces of a core drift apart by different amounts on each level.
_CORE_DRIFT_UM = 800.0
_UM_PER_BEND = 4000.0
_DETAIL_SIGMAS_PX = (0.8, 4.0)
# In grey levels. A plainer block has nothing to be recognised by.
_LEAST_CONTRAST = 0.5
_TURNS = 360


class Match(NamedTuple):
    """`similarity` is at most 1, and `onto_first` lays the second piece over the first."""

    similarity: float
    onto_first: Affine


class _View(NamedTuple):
    """A piece laid out: its detail, the share of tissue, and where on the slide each pixel lies."""

    detail: Plane
    tissue: Plane
    xy_um: Points

    def flipped(self, *axes: int) -> "_View":
        return _View(*(np.ascontiguousarray(np.flip(plane, axes)) for plane in self))  # type: ignore[arg-type]


@dataclass
class Matcher:
    """Compares pieces of one slide, of which `overview` shows all from its corner."""

    overview: NDArray[np.uint8]
    overview_mpp: float
    px_um: float
    are_cores: bool
    _planes: dict[MultiPolygon, tuple[Plane, Points]] = field(default_factory=dict)
    _strips: dict[MultiPolygon, _View] = field(default_factory=dict)

    @classmethod
    def of_cores(cls, overview: NDArray[np.uint8], overview_mpp: float) -> "Matcher":
        return cls(overview, overview_mpp, _FINEST_UM, are_cores=True)

    @classmethod
    def of_sections(cls, overview: NDArray[np.uint8], overview_mpp: float, largest_um2: float) -> "Matcher":
        px_um = max(_FINEST_UM, math.sqrt(largest_um2) / _SECTION_SIDE_PX)
        return cls(overview, overview_mpp, px_um, are_cores=False)

    def are_levels(self, first: MultiPolygon, second: MultiPolygon) -> bool:
        if size_ratio(first, second) < _LEAST_SIZE_RATIO or second.area < (_BLOCK_PX * self.px_um) ** 2 / 3:
            return False
        return self.match(first, second).similarity >= SAME_TISSUE

    def match(self, first: MultiPolygon, second: MultiPolygon) -> Match:
        """Return the best way to lay the second over the first, turned or face down, however poor it is."""
        if self.are_cores:
            fixed, strip = self._strip(first), self._strip(second)
            poses = [strip.flipped(*axes) for axes in ((), (0,), (1,), (0, 1))]
            slack_px = abs(fixed.detail.shape[1] - strip.detail.shape[1]) // 2 + _CORE_DRIFT_UM / self.px_um
        else:
            radius_px = math.ceil(max(map(_radius_um, (first, second))) / self.px_um)
            fixed = self._turned(first, radius_px, 0)
            poses, slack_px = list(self._likely_turns(fixed, second, radius_px)), _SEARCH_PX
        matches = (_compare(fixed, pose, round(slack_px)) for pose in poses)
        return max(matches, key=lambda match: match.similarity)

    def _strip(self, core: MultiPolygon) -> _View:
        """Straighten a core, since each level bends in its own way."""
        if core not in self._strips:
            points, along_um, _ = points_along(core)
            degree = min(6, 1 + int(np.ptp(along_um) / _UM_PER_BEND))
            curve = [np.polynomial.Polynomial.fit(along_um, values, degree) for values in points.T]
            stops_um = np.arange(along_um.min(), along_um.max() + self.px_um, self.px_um)
            middle = np.column_stack([axis(stops_um) for axis in curve])
            forward = np.column_stack([axis.deriv()(stops_um) for axis in curve])
            sideways = forward[:, ::-1] * (-1, 1) / np.hypot(*forward.T)[:, None]
            half_px = round(_CORE_HALF_WIDTH_UM / self.px_um)
            offsets_um = np.arange(-half_px, half_px + 1) * self.px_um
            self._strips[core] = self._view(core, middle + offsets_um[:, None, None] * sideways)
        return self._strips[core]

    def _turned(self, section: MultiPolygon, radius_px: int, angle: float) -> _View:
        y, x = np.mgrid[-radius_px : radius_px + 1, -radius_px : radius_px + 1] * self.px_um
        xy = (x + 1j * y) * np.exp(1j * angle) + complex(*section.centroid.coords[0])
        return self._view(section, np.dstack([xy.real, xy.imag]))

    def _likely_turns(self, fixed: _View, section: MultiPolygon, radius_px: int) -> Iterator[_View]:
        """Yield the best turn of each face, and its opposite, which an oval outline fits as well."""
        upright, wanted = self._turned(section, radius_px, 0), _ring_spectra(fixed)
        for face in ((), (0,)):
            fits = np.fft.irfft((wanted.conj() * _ring_spectra(upright.flipped(*face))).sum(1), _TURNS)
            angle = (-1 if face else 1) * 2 * np.pi * fits.argmax() / _TURNS
            turned = self._turned(section, radius_px, angle).flipped(*face)
            yield from (turned, turned.flipped(0, 1))

    def _view(self, piece: MultiPolygon, xy_um: Points) -> _View:
        if piece not in self._planes:
            self._planes[piece] = self._cut_out(piece)
        planes, corner_um = self._planes[piece]
        where = ((xy_um - corner_um) / self.px_um - 0.5).astype(np.float32)
        detail, tissue = cv2.split(cv2.remap(planes, where, np.empty(0), cv2.INTER_LINEAR))
        return _View(np.asarray(detail, np.float32), np.asarray(tissue, np.float32), xy_um)

    def _cut_out(self, piece: MultiPolygon) -> tuple[Plane, Points]:
        """Return a piece's detail and share of tissue as two channels, and their corner on the slide."""
        left, top, right, bottom = (max(0, round(side / self.overview_mpp)) for side in piece.bounds)
        grey = cv2.cvtColor(self.overview[top : bottom + 1, left : right + 1], cv2.COLOR_RGB2GRAY)
        scale = self.overview_mpp / self.px_um
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
        corner_um = np.array([left, top]) * self.overview_mpp
        solid = MultiPolygon([shapely.Polygon(part.exterior) for part in piece.geoms]).buffer(0)
        tissue = rasterise(shapely.transform(solid, lambda xy: xy - corner_um), small.shape, self.px_um)
        # Without the edge, which all pieces have alike.
        inner = cv2.erode((tissue > 0.99).view(np.uint8), np.ones((3, 3), np.uint8)).astype(np.float32)
        fine, coarse = (
            cv2.GaussianBlur(small * inner, (0, 0), sigma) / (cv2.GaussianBlur(inner, (0, 0), sigma) + 1e-6)
            for sigma in _DETAIL_SIGMAS_PX
        )
        return np.dstack([(fine - coarse) * inner, tissue]).astype(np.float32), corner_um


def size_ratio(first: MultiPolygon, second: MultiPolygon) -> float:
    return float(min(first.area, second.area) / max(first.area, second.area))


def _radius_um(section: MultiPolygon) -> float:
    return float(np.hypot(*(shapely.get_coordinates(section) - section.centroid.coords[0]).T).max())


def _ring_spectra(view: _View) -> NDArray[np.complex128]:
    """Return the outline and coarse anatomy on rings about the centre, as frequencies of the angle."""
    coarse = cv2.GaussianBlur(view.detail, (0, 0), 2)
    picture = view.tissue + 0.25 * coarse / (coarse.std() + _LEAST_CONTRAST)
    radius = len(picture) // 2
    flags = cv2.INTER_LINEAR | cv2.WARP_FILL_OUTLIERS
    rings = cv2.warpPolar(picture, (radius, _TURNS), (radius, radius), radius, flags)
    return np.fft.rfft(rings * np.sqrt(np.arange(radius)), axis=0)


def _compare(fixed: _View, moving: _View, slack_px: int) -> Match:
    """Look for each block of `fixed` in `moving`, whose middles are taken to correspond."""
    corners = np.array(list(_blocks(fixed.tissue)))
    if not len(corners):
        return Match(0.0, _rigid(moving, fixed, []))
    reach = np.array([_SEARCH_PX, slack_px])
    starts = corners + np.subtract(moving.detail.shape, fixed.detail.shape) // 2 - reach
    margin = _BLOCK_PX + 2 * int(reach.max()) + int(np.abs(starts - corners).max())
    padded = np.pad(moving.detail, margin)
    fits = [
        _fits(_crop(fixed.detail, corner, _BLOCK_PX), _crop(padded, start + margin, _BLOCK_PX + 2 * reach))
        for corner, start in zip(corners, starts, strict=True)
    ]
    # Any block fits somewhere by chance, but then its neighbours do not fit beside it.
    loose = np.array([cv2.dilate(fit, np.ones((_PLAY_PX,) * 2, np.uint8)) for fit in fits])
    neighbours = np.abs(corners[:, None] - corners).sum(2).argsort(1, kind="stable")[:, 1:_NEIGHBOURS]
    together = (fits + loose[neighbours].sum(1)).reshape(len(fits), -1) / min(_NEIGHBOURS, len(fits))
    scores, found = together.max(1), np.transpose(np.unravel_index(together.argmax(1), fits[0].shape))
    similarity = float(np.median(scores))
    pairs = [
        (_middle_um(moving, *(starts[at] + found[at])), _middle_um(fixed, *corners[at]))
        for at in np.flatnonzero(scores >= similarity)
    ]
    return Match(similarity - _LUCK_OF_ONE_BLOCK / len(fits), _rigid(moving, fixed, pairs))


def _crop(plane: Plane, corner: NDArray[np.intp], size: NDArray[np.intp] | int) -> Plane:
    (top, left), (bottom, right) = corner, corner + size
    return plane[top:bottom, left:right]


def _fits(block: Plane, field: Plane) -> Plane:
    """Return a block's correlation with a field at each offset. Plain tissue or glass fits nothing."""
    products = cv2.matchTemplate(field, block, cv2.TM_CCORR)
    energies = cv2.matchTemplate(field**2, np.ones_like(block), cv2.TM_CCORR)
    floor = block.size * _LEAST_CONTRAST**2
    return np.asarray(products / np.sqrt((energies + floor) * (np.square(block).sum() + floor)), np.float32)


def _blocks(tissue: Plane) -> Iterator[tuple[int, int]]:
    """Yield the corners of blocks that are at least a third tissue. A row of them runs through the middle."""
    rows, columns = tissue.shape
    for top in range((rows - _BLOCK_PX) // 2 % _BLOCK_PX, rows - _BLOCK_PX + 1, _BLOCK_PX):
        for left in range(columns % _BLOCK_PX // 2, columns - _BLOCK_PX + 1, _BLOCK_PX):
            if tissue[top : top + _BLOCK_PX, left : left + _BLOCK_PX].mean() >= 1 / 3:
                yield top, left


def _middle_um(view: _View, top: int, left: int) -> complex:
    row, column = np.clip(np.add((top, left), _BLOCK_PX // 2), 0, np.subtract(view.tissue.shape, 1))
    return complex(*view.xy_um[row, column])


def _rigid(moving: _View, fixed: _View, pairs: list[tuple[complex, complex]]) -> Affine:
    """Fit a turn and a shift to pairs of points, after a mirroring if the views show opposite faces."""
    if len(pairs) < 2:
        pairs = [(_middle_um(moving, *at), _middle_um(fixed, *at)) for at in ((0, 0), (0, 10**6), (10**6, 0))]
    face = _face(moving) * _face(fixed)
    source, target = np.array(pairs).T
    source = source.real + 1j * face * source.imag
    turn = np.exp(1j * np.angle(np.vdot(source - source.mean(), target - target.mean())))
    shift = target.mean() - turn * source.mean()
    a, b, c, d, e, f = map(
        float, (turn.real, -face * turn.imag, turn.imag, face * turn.real, shift.real, shift.imag)
    )
    return a, b, c, d, e, f


def _face(view: _View) -> int:
    row = len(view.xy_um) // 2
    steps = view.xy_um[[row, row + 1], [1, 0]] - view.xy_um[row, 0]
    return 1 if np.linalg.det(steps) > 0 else -1
