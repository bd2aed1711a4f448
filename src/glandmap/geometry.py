"""Positions and sizes. Everything is in µm from the slide's top left corner, with y pointing down."""

import math
import re
from dataclasses import dataclass

UM_PER_MM = 1000.0
UM_PER_CM = 10_000.0
UM_PER_INCH = 25_400.0
UM2_PER_MM2 = UM_PER_MM**2


@dataclass(frozen=True)
class RegionUm:
    """A rectangle on a slide."""

    left: float
    top: float
    width: float
    height: float

    def grown(self, margin_um: float) -> "RegionUm":
        return RegionUm(
            self.left - margin_um,
            self.top - margin_um,
            self.width + 2 * margin_um,
            self.height + 2 * margin_um,
        )

    def moved_into(self, bounds: "RegionUm") -> "RegionUm":
        """Return the nearest region inside `bounds`, made smaller only if it does not fit."""
        width, height = min(self.width, bounds.width), min(self.height, bounds.height)
        left = min(max(self.left, bounds.left), bounds.left + bounds.width - width)
        top = min(max(self.top, bounds.top), bounds.top + bounds.height - height)
        return RegionUm(left, top, width, height)

    def shape_at(self, mpp: float) -> tuple[int, int]:
        """Return the rows and columns of this region's picture at `mpp` µm a pixel."""
        return max(1, round(self.height / mpp)), max(1, round(self.width / mpp))


@dataclass(frozen=True)
class Scene:
    """One of several separately scanned pictures in a file: where it lies on the slide, and its own pixels.

    `number` is its place among the file's scenes, from 1.
    """

    number: int
    left_um: float
    top_um: float
    width_px: int
    height_px: int
    mpp_x: float
    mpp_y: float

    @property
    def frame(self) -> "PixelFrame":
        """Its frame as a slide of its own."""
        return PixelFrame(self.width_px, self.height_px, self.mpp_x, self.mpp_y)

    @property
    def bounds(self) -> RegionUm:
        return RegionUm(self.left_um, self.top_um, self.width_px * self.mpp_x, self.height_px * self.mpp_y)

    @property
    def tag(self) -> str:
        """What a file's name holds to say that it belongs to this scene."""
        return f"scene-{self.number}"


@dataclass(frozen=True)
class PixelFrame:
    """How a slide's level-0 pixels lie in µm: all that is needed to import or export outlines.

    `origin_px` is the corner of the scanned box in OpenSlide's whole plane. It is (0, 0) except in formats
    such as MRXS and SCN. Sizes, and positions in µm, are those of the scanned box, as in QuPath.

    A plain TIFF keeps its whole plane. If it lacks its first tiles, QuPath counts from `qupath_corner_px`.
    `scenes` is empty unless the file holds several. The largest comes first, and lies at the corner.
    """

    width_px: int
    height_px: int
    mpp_x: float
    mpp_y: float
    origin_px: tuple[int, int] = (0, 0)
    qupath_corner_px: tuple[int, int] = (0, 0)
    scenes: tuple[Scene, ...] = ()

    @property
    def mpp(self) -> float:
        """The side of a square pixel of the same area."""
        return self.mpp_x if self.mpp_x == self.mpp_y else math.sqrt(self.mpp_x * self.mpp_y)

    @property
    def bounds(self) -> RegionUm:
        return RegionUm(0, 0, self.width_px * self.mpp_x, self.height_px * self.mpp_y)

    def as_scene(self) -> Scene:
        return Scene(1, 0, 0, self.width_px, self.height_px, self.mpp_x, self.mpp_y)

    def scene_for(self, file_name: str) -> Scene:
        """Return the scene that a file of outlines belongs to: the one in its name, or else the largest."""
        named = (scene for scene in self.scenes if re.search(rf"{scene.tag}(?!\d)", file_name.lower()))
        return next(named, self.scenes[0] if self.scenes else self.as_scene())

    def grid_shape(self, cell_um: float) -> tuple[int, int]:
        """Return the rows and columns of square cells that cover the slide, the last ones in part."""
        # Rounding first keeps 250.00000001 cells from becoming 251.
        rows, columns = (round(side / cell_um, 6) for side in (self.bounds.height, self.bounds.width))
        return max(1, math.ceil(rows)), max(1, math.ceil(columns))
