"""The 3-D picture: solid lesions inside a glass gland, with a ring for each section."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.annotations.polygons import union
from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.pathology import Lesion
from glandmap.pathology.case import End, Orientation, Placed, Tumour
from glandmap.results.case.assembly import Case
from glandmap.results.case.plates import Pin, region_around
from glandmap.results.case.surfaces import COS, SIN, Camera, Floats, Surface, surface
from glandmap.results.drawing import Picture
from glandmap.results.palette import label_colour

SOLID_PX = 640
_MARGIN_PX = (56, 12)
_LIGHT = np.array([-0.42, -0.55, 0.72], np.float32)
_GLASS = np.array([176, 128, 160], np.float32)
_RING = (122, 96, 128)


@dataclass(frozen=True)
class Solid:
    """`pins` places the numbers of lesions, and `ticks` those of sections. `ends` names the top and bottom."""

    picture: Picture
    pins: list[Pin]
    ticks: list[Pin]
    ends: tuple[str, str] | None


def draw_solid(case: Case) -> Solid | None:
    if not (stack := case.whole_sections):
        return None
    orientation = case.result.settings.orientation
    camera = _camera(stack, orientation)
    gland = surface([(placed.slab, placed.gland) for placed in stack], camera)
    canvas = _Canvas(stack, camera)
    canvas.glaze(gland, 0.09, 0.4)
    for placed in stack:
        canvas.ring(placed, near=False)
    whole = [tumour for tumour in case.tumours if tumour.lesion.centre_mm]
    pins = [(tumour.lesion.number, canvas.paint(tumour)) for tumour in whole]
    canvas.glaze(gland, 0.0, 0.2)
    for placed in stack:
        canvas.ring(placed, near=True)
    return Solid(
        canvas.picture(),
        pins,
        [(placed.number, canvas.beside(placed)) for placed in stack],
        ("Base", "Apex") if orientation.first_section else None,
    )


def _camera(stack: Sequence[Placed], orientation: Orientation) -> Camera:
    """Put the base on top, and look from the end that makes the picture the gland and not its mirror image."""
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
        facing = shell.normals(7)[..., 2]
        self._blend(shell, _GLASS, shell.seen * (face_on + edge_on * (1 - facing) ** 1.5))

    def ring(self, placed: Placed, *, near: bool) -> None:
        """Draw a section's whole outline faintly, or the half that is nearer the viewer in full."""
        outline = placed.gland.boundary
        if near:
            left, top, right, bottom = placed.gland.buffer(1).bounds
            middle = placed.gland.centroid.y
            outline &= shapely.box(left, middle, right, top if self._camera.from_below else bottom)
        lines = [
            np.rint(16 * self._place_px(shapely.get_coordinates(line), placed)).astype(np.int32)
            for line in shapely.get_parts(outline)
        ]
        drawn = cv2.polylines(self._rgb.copy(), lines, False, _RING, 1, cv2.LINE_AA, 4)
        opacity = 0.6 if near else 0.3
        self._rgb = np.asarray(cv2.addWeighted(drawn, opacity, self._rgb, 1 - opacity, 0))

    def paint(self, tumour: Tumour) -> tuple[float, float]:
        """Paint a lesion where nothing nearer is, and return the place of its top."""
        sections = defaultdict(list)
        for focus in tumour.foci:
            sections[focus.placed].append(focus.lesion)
        outlines = [(placed.slab, union(each.outline for each in own)) for placed, own in sections.items()]
        body = surface(outlines, self._camera)
        normals = body.normals(3)
        light = np.clip(normals @ _LIGHT, 0, 1)[..., None]
        rgb = self._colours(body, sections) * (0.58 + 0.5 * light) + 60 * light**24
        nearness_px = self._nearness_px[self._window(body)]
        in_front = body.seen & (body.nearness_px > nearness_px)
        np.copyto(nearness_px, body.nearness_px, where=in_front)
        self._blend(body, np.minimum(rgb, 255), in_front.astype(np.float32))
        row, column = np.unravel_index(body.seen.argmax(), body.seen.shape)
        return self._percent(np.add(body.corner_px, (column, row)) - self._corner_px)

    def beside(self, placed: Placed) -> tuple[float, float]:
        edge = shapely.get_coordinates(placed.gland)
        return self._percent(self._place_px(edge[edge[:, 0].argmin()], placed))

    def _colours(self, body: Surface, sections: dict[Placed, list[Lesion]]) -> Floats:
        """Give each pixel the pattern at its place on the nearest section."""
        planes = np.stack([_pattern_plane(own, body) for own in sections.values()])
        knots = [self._camera.drop_px(placed.slab.position_mm) for placed in sections]
        rows, columns = np.nonzero(body.seen)
        drop_px = body.drop_px[rows, columns]
        plane_rows = rows + body.corner_px[1] - round(body.plane.top * SIN / self._camera.mpp) - drop_px
        rgb = np.zeros((*body.seen.shape, 4), np.float32)
        nearest = np.abs(drop_px[:, None] - knots).argmin(axis=1)
        rgb[rows, columns, :3], rgb[rows, columns, 3] = planes[nearest, plane_rows.astype(int), columns], 1
        soft = cv2.GaussianBlur(rgb, (0, 0), 1.5)
        return soft[..., :3] / (soft[..., 3:] + 1e-6)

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


def _pattern_plane(lesions: list[Lesion], body: Surface) -> NDArray[np.uint8]:
    """Colours reach past the outlines, because the solid does too between sections."""
    parts = [(part, label_colour(label)) for lesion in lesions for label, part in lesion.parts.items()]
    _, commonest = max(parts, key=lambda part: part[0].area)
    blank = Picture(np.full((*body.plane_shape, 3), commonest, np.uint8), body.plane)
    return blank.stroked(parts, 15).filled(parts, 1).rgb
