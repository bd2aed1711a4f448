"""The pictures of one slide: its overview, its tiles, and tiles of its component map."""

import math
import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import simplejpeg

from glandmap.errors import FileError, UsageError
from glandmap.geometry import RegionUm
from glandmap.results import SlideResult
from glandmap.results.pages import encode_image
from glandmap.slides import Slide, Tissue, find_tissue

if TYPE_CHECKING:
    from glandmap.components import Thresholds

TILE_PX = 512
JPEG_QUALITY = 88


@dataclass(frozen=True)
class TileLevel:
    mpp: float
    side_um: float


# The component map in full, and reduced as the texture features see it.
COMPONENT_LEVELS = (TileLevel(0.5, 480), TileLevel(2, 480))


class Pictures:
    """Thread-safe. Only the slide's pyramid is ever read, never its label or macro photograph."""

    def __init__(self, result: SlideResult, *, tile_px: int = TILE_PX) -> None:
        self._result = result
        self._tile_px = tile_px
        self._lock = threading.Lock()
        self._slide: Slide | None = None
        self.problem: FileError | None = None
        try:
            self._slide = result.source.open()
            # Another thread may be reading a tile when this object is dropped, so the last user closes it.
            weakref.finalize(self, self._slide.close)
        except FileError as error:
            self.problem = error

    @cached_property
    def levels(self) -> list[TileLevel]:
        """The scales that show more than the overview does, finest first."""
        count = math.ceil(math.log2(self._result.overview_mpp / self._result.mpp) - 0.5)
        scales = (self._result.mpp * 2**level for level in range(max(count, 1) if self._slide else 0))
        return [TileLevel(mpp, mpp * self._tile_px) for mpp in scales]

    def overview(self) -> bytes:
        return simplejpeg.encode_jpeg(self._result.overview, JPEG_QUALITY, colorsubsampling="420")

    def tile(self, level: int, row: int, column: int) -> bytes:
        """Return a JPEG, which is cut short at the slide's edges."""
        slide = self._open_slide()
        region = self._region(self.levels, level, row, column)
        rgb = slide.read(region, self.levels[level].mpp).rgb
        return simplejpeg.encode_jpeg(rgb, JPEG_QUALITY, colorsubsampling="444")

    def component_tile(self, level: int, row: int, column: int) -> bytes:
        """Return a PNG in the paper's colours."""
        # These load numba, which the first picture must not wait for.
        from glandmap.components import COLOURS, DEFAULT_SETTINGS
        from glandmap.components.classify import classify
        from glandmap.components.squares import read_square

        self._region(COMPONENT_LEVELS, level, row, column)
        wanted = COMPONENT_LEVELS[level]
        settings = replace(DEFAULT_SETTINGS, reduction=DEFAULT_SETTINGS.mpp / wanted.mpp)
        with self._lock:
            tissue, thresholds = self._stain
        square = read_square(self._open_slide(), tissue, (row, column), wanted.side_um, settings.mpp)
        levels = classify(square.rgb, thresholds, settings, hidden=square.hidden).levels
        return encode_image(COLOURS.take(levels, axis=0), "png")

    @cached_property
    def _stain(self) -> tuple[Tissue, "Thresholds"]:
        from glandmap.components import choose_thresholds, survey_stain

        slide = self._open_slide()
        tissue = find_tissue(slide)
        return tissue, choose_thresholds(survey_stain(slide, tissue))

    def _open_slide(self) -> Slide:
        if self._slide is None:
            raise FileError(self._result.source.path, "is not available")
        return self._slide

    def _region(self, levels: Sequence[TileLevel], level: int, row: int, column: int) -> RegionUm:
        frame = self._result.frame
        if 0 <= level < len(levels):
            side_um = levels[level].side_um
            rows, columns = frame.grid_shape(side_um)
            if 0 <= row < rows and 0 <= column < columns:
                left, top = column * side_um, row * side_um
                return RegionUm(
                    left,
                    top,
                    min(side_um, frame.bounds.width - left),
                    min(side_um, frame.bounds.height - top),
                )
        raise UsageError("There is no such tile.")
