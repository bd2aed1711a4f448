"""The 3-D picture: solid lesions inside a glass gland, with a ring for each section."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import union
from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.labels import Label
from glandmap.pathology.case import End, Orientation, Placed, Tumour
from glandmap.results.case.assembly import Case
from glandmap.results.case.plates import MOST_PINNED, Pin, region_around
from glandmap.results.case.surfaces import COS, SIN, Camera, Floats, Surface, surface
from glandmap.results.drawing import Picture
from glandmap.results.palette import label_colour

SOLID_PX = 640
_MARGIN_PX = (44, 20)
_LIGHT = np.array([-0.42, -0.55, 0.72], np.float32)
_GLASS = np.array([176, 128, 160], np.float32)
_CORE_OPACITY = 0.88
_PIN_PERCENT = 5.0
# Of the gland's size.
_TAG_SHARE = 0.08
_RING = (122, 96, 128)


@dataclass(frozen=True)
class Solid:
    """`pins` places the numbers of lesions, and `ticks` those of sections. `ends` names top and bottom."""

    picture: Picture
    pins: list[Pin]
    ticks: list[Pin]
    ends: tuple[str, str] | None


def draw_solid(case: Case, tumours: Sequence[Tumour]) -> Solid | None:
    if not (stack := case.whole_sections):
        return None
    orientation = case.result.settings.orientation
    camera = _camera(stack, orientation)
    outlines = {placed: _without_tags(placed.gland) for placed in stack}
    gland = surface([(placed.slab, outlines[placed]) for placed in stack], camera)
    canvas = _Canvas(stack, camera)
    canvas.glaze(gland, 0.09, 0.4)
    for placed in stack:
        canvas.ring(placed, outlines[placed], near=False)
    tops = {tumour.lesion.number: canvas.paint(tumour) for tumour in tumours if tumour.lesion.centre_mm}
    pinned = [tumour.lesion.number for tumour in case.foremost(MOST_PINNED)]
    pins = [(number, tops[number]) for number in pinned if number in tops]
    canvas.glaze(gland, 0.0, 0.2)
    for placed in stack:
        canvas.ring(placed, outlines[placed], near=True)
    return Solid(
        canvas.picture(),
        _apart(pins),
        [(placed.number, canvas.beside(placed)) for placed in stack],
        ("Base", "Apex") if orientation.first_section else None,
    )


def _camera(stack: Sequence[Placed], orientation: Orientation) -> Camera:
    """Put the base on top, and look from the end that shows the gland and not its mirror image."""
    region = region_around(stack)
    length_um = (stack[-1].slab.end_mm - stack[0].slab.start_mm) * UM_PER_MM
    return Camera(
        mpp=max(region.width, region.height * SIN + length_um * COS) / SOLID_PX,
        down=-1 if orientation.first_section is End.APEX else 1,
        from_below=orientation.is_stated and np.linalg.det(orientation.to_lps[:2, :2]) > 0,
    )


class _Canvas:
    def __init__(self, stack: Sequence[Placed], camera: Camera) -> None:
        self._camera = camera
        region = region_around(stack)
        box_um = np.array(
            [(region.left, region.top), (region.left + region.width, region.top + region.height)]
        )
        ends_mm = stack[0].slab.start_mm, stack[-1].slab.end_mm
        corners_px = np.concatenate([camera.project(box_um, end) for end in ends_mm])
        self._corner_px = np.floor(corners_px.min(axis=0)).astype(int) - _MARGIN_PX
        columns, rows = np.ceil(corners_px.max(axis=0)).astype(int) + _MARGIN_PX - self._corner_px
        self._rgb = np.full((rows, columns, 3), 255, np.uint8)
        self._nearness_px = np.full((rows, columns), -np.inf, np.float32)

    def picture(self) -> Picture:
        rows, columns = self._nearness_px.shape
        return Picture(self._rgb, RegionUm(0, 0, columns * self._camera.mpp, rows * self._camera.mpp))

    def glaze(self, shell: Surface, face_on: float, edge_on: float) -> None:
        """Tint what a shell covers, with an opacity that grows as its wall turns away."""
        facing = shell.normals(11)[..., 2]
        self._blend(shell, _GLASS, shell.seen * (face_on + edge_on * (1 - facing) ** 1.5))

    def ring(self, placed: Placed, gland: BaseGeometry, *, near: bool) -> None:
        """Draw a section's whole outline faintly, or the half that is nearer the viewer in full."""
        outline = gland.boundary
        if near:
            left, top, right, bottom = gland.envelope.buffer(1).bounds
            middle = gland.centroid.y
            outline &= shapely.box(left, middle, right, top if self._camera.from_below else bottom)
        lines = [
            np.rint(16 * self._place_px(shapely.get_coordinates(line), placed)).astype(np.int32)
            for line in shapely.get_parts(outline)
        ]
        drawn = cv2.polylines(self._rgb.copy(), lines, False, _RING, 1, cv2.LINE_AA, 4)
        opacity = 0.6 if near else 0.3
        self._rgb = np.asarray(cv2.addWeighted(drawn, opacity, self._rgb, 1 - opacity, 0))

    def paint(self, tumour: Tumour) -> tuple[float, float]:
        """Paint a lesion where nothing is nearer, with higher patterns showing through. Return its top."""
        labels = sorted({label for focus in tumour.foci for label in focus.lesion.parts}, key=_severity)
        (body,) = self._bodies(tumour, labels)
        window, before = self._window(body), self._nearness_px.copy()
        np.copyto(self._nearness_px[window], np.maximum(before[window], body.nearness_px), where=body.seen)
        in_front = self._nearness_px > before
        self._shade(body, labels[0], in_front, 1.0)
        for index, label in enumerate(labels[1:], 1):
            for core in self._bodies(tumour, labels[index:]):
                self._shade(core, label, in_front, _CORE_OPACITY)
        row, column = np.unravel_index(body.seen.argmax(), body.seen.shape)
        return self._percent(np.add(body.corner_px, (column, row)) - self._corner_px)

    def beside(self, placed: Placed) -> tuple[float, float]:
        """Return the place at the left of the picture that is level with a section's middle."""
        return self._percent(np.array([_MARGIN_PX[0], self._place_px(np.zeros(2), placed)[1]]))

    def _bodies(self, tumour: Tumour, labels: list[Label]) -> Iterator[Surface]:
        """Yield a solid for each unbroken run of sections on which a lesion has these labels."""
        parts: defaultdict[Placed, list[BaseGeometry]] = defaultdict(list)
        for focus in tumour.foci:
            parts[focus.placed] += [part for label, part in focus.lesion.parts.items() if label in labels]
        for present, run in groupby(parts.items(), lambda item: bool(item[1])):
            if present:
                yield surface([(placed.slab, union(own)) for placed, own in run], self._camera)

    def _shade(self, body: Surface, label: Label, allowed: NDArray[np.bool_], opacity: float) -> None:
        light = np.clip(body.normals(4) @ _LIGHT, 0, 1)[..., None]
        rgb = np.minimum(
            np.array(label_colour(label), np.float32) * (0.66 + 0.4 * light) + 50 * light**20, 255
        )
        self._blend(body, rgb, np.float32(opacity) * (body.seen & allowed[self._window(body)]))

    def _blend(self, shape: Surface, rgb: Floats, opacity: Floats) -> None:
        below = self._rgb[self._window(shape)]
        below[:] = below + cv2.GaussianBlur(opacity, (0, 0), 0.6)[..., None] * (rgb - below)

    def _window(self, shape: Surface) -> tuple[slice, slice]:
        (left, top), (rows, columns) = shape.corner_px - self._corner_px, shape.seen.shape
        return np.s_[top : top + rows, left : left + columns]

    def _place_px(self, xy_um: Floats, placed: Placed) -> Floats:
        return self._camera.project(xy_um, placed.slab.position_mm) - self._corner_px - 0.5

    def _percent(self, place_px: Floats) -> tuple[float, float]:
        return tuple(100 * place_px / self._nearness_px.shape[::-1])


def _without_tags(gland: BaseGeometry) -> BaseGeometry:
    """Smooth away the tags and notches of a real section, which would clutter the picture."""
    radius_um = _TAG_SHARE * math.sqrt(gland.area)
    smooth = gland.simplify(radius_um / 20).buffer(-radius_um).buffer(2 * radius_um).buffer(-radius_um)
    return gland if smooth.is_empty else smooth


def _severity(label: Label) -> float:
    return sum(pattern * share for pattern, share in label.nominal_shares.items())


def _apart(pins: list[Pin]) -> list[Pin]:
    """Move a number sideways until it hides none before it."""
    placed: list[Pin] = []
    for number, (x, y) in pins:
        while x < 100 - _PIN_PERCENT and any(math.dist((x, y), other) < _PIN_PERCENT for _, other in placed):
            x += 1
        placed.append((number, (x, y)))
    return placed
