"""One interface to the pixels of every format."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.geometry import RegionUm, Scene
from glandmap.slides.formats import Source, open_source
from glandmap.slides.levels import Level, Span, TileCache
from glandmap.slides.pixels import Pixels, white
from glandmap.slides.resample import Sampling, resample
from glandmap.slides.scale import NO_PIXEL_SIZE, PixelSize, given_pixel_size
from glandmap.slides.scenes import slide_frame

# A level this much coarser than wanted still serves: 2.1 µm/px for 2 saves decoding four times the pixels.
LEVEL_TOLERANCE = 1.06
_LARGEST_READ_PX = 1_000_000_000


class _ScenePixels:
    """One scene's levels, and where it lies on the slide."""

    def __init__(self, levels: Sequence[Level], scene: Scene) -> None:
        self.scene = scene
        self._levels = levels
        self._chosen: dict[float, Level] = {}

    def read(
        self, region: RegionUm, mpp: float, tiles: TileCache
    ) -> tuple[tuple[slice, slice], Pixels] | None:
        """Return the part of `region` that the scene covers, if any, and its pixels."""
        rows, columns = region.shape_at(mpp)
        level, bounds = self._chosen.get(mpp) or self._choose_level(mpp), self.scene.bounds
        step_y, step_x = (
            mpp / (self.scene.mpp_y * level.y.downsample),
            mpp / (self.scene.mpp_x * level.x.downsample),
        )
        place_y, y = _inside((region.top - bounds.top) / mpp, rows, bounds.height / mpp, step_y)
        place_x, x = _inside((region.left - bounds.left) / mpp, columns, bounds.width / mpp, step_x)
        if y.pixels.size <= 0 or x.pixels.size <= 0:
            return None
        return (place_y, place_x), resample(level, y, x, tiles)

    def _choose_level(self, mpp: float) -> Level:
        """Return the coarsest stored level that is fine enough, halved for as long as it stays so."""
        most_y, most_x = (mpp * LEVEL_TOLERANCE / side for side in (self.scene.mpp_y, self.scene.mpp_x))
        fine = [each for each in self._levels if each.y.downsample <= most_y and each.x.downsample <= most_x]
        *finer, best = fine or self._levels[:1]
        level = best.halved_to(most_y, most_x)
        # Read at its own scale, such a level can cost a model a third of the cancer.
        if level.has_coarse_colour and finer and round(best.x.downsample / finer[-1].x.downsample) == 2:
            level = finer[-1].halved_to(most_y, most_x)
        return self._chosen.setdefault(mpp, level)


class Slide:
    """An open slide. Get one from `open_slide`, and close it, or use it in a `with` block.

    A file's scenes lie side by side on it. `notices` tell of pictures in the file that are left out.
    """

    def __init__(self, path: Path, source: Source, pixel_size: PixelSize) -> None:
        self.path = path
        self.frame = slide_frame(source, pixel_size)
        self.notices = tuple(source.notices)
        self._source = source
        self._tiles = TileCache()
        scenes = self.frame.scenes or [self.frame.as_scene()]
        self._scenes = [
            _ScenePixels(scan.levels, scene) for scan, scene in zip(source.scans, scenes, strict=True)
        ]

    @property
    def mpp(self) -> float:
        """µm a pixel at level 0."""
        return self.frame.mpp

    def read(self, region: RegionUm, mpp: float) -> Pixels:
        """Return `region` at `mpp` µm a pixel, white where the slide has no pixels. Thread-safe."""
        if not 0 < mpp < math.inf:
            raise UsageError(f"mpp must be a positive number, not {mpp}")
        rows, columns = region.shape_at(mpp)
        if rows * columns > _LARGEST_READ_PX:
            raise UsageError(f"{columns:,} × {rows:,} pixels are too many for one read; read them in parts")
        parts = [part for scene in self._scenes if (part := scene.read(region, mpp, self._tiles))]
        if parts and parts[0][1].rgb.shape[:2] == (rows, columns):
            return parts[0][1]
        rgb, unreadable = white(rows, columns), None
        for place, pixels in parts:
            rgb[place] = pixels.rgb
            if pixels.unreadable is not None:
                unreadable = np.zeros((rows, columns), bool) if unreadable is None else unreadable
                unreadable[place] = pixels.unreadable
        return Pixels(rgb, unreadable)

    def refuse_coarser_than(self, mpp: float) -> None:
        """Stop if the slide lacks the detail that work at `mpp` µm a pixel needs."""
        for scene in (pixels.scene for pixels in self._scenes):
            if (coarsest := max(scene.mpp_x, scene.mpp_y)) > mpp * LEVEL_TOLERANCE:
                where = f" in scene {scene.number}" if self.frame.scenes else ""
                raise FileError(
                    self.path, f"is too coarse{where}: {coarsest:.3g} µm/px, where {mpp:g} or finer is needed"
                )

    def close(self) -> None:
        self._tiles.clear()
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _inside(start_px: float, count: int, slide_px: float, step: float) -> tuple[slice, Sampling]:
    """Return where the wanted pixels that have their centre on the slide go, and how to sample them."""
    # Rounding keeps the last bits of a division from turning a plain copy into an interpolation.
    first = math.floor(round(start_px, 6))
    phase = abs(round(start_px - first, 6))
    start = max(first, math.ceil(-0.5 - phase))
    stop = min(first + count, max(1, math.ceil(slide_px - 0.5 - phase)))
    return slice(start - first, stop - first), Sampling(Span(start, stop), phase, round(step, 12))


def open_slide(path: StrPath, *, mpp: float | None = None) -> Slide:
    """Open a slide or a plain image. `mpp` gives the µm a pixel at level 0, in place of the file's own."""
    path = Path(path)
    given = given_pixel_size(mpp)
    source = open_source(path)
    pixel_size = given or source.pixel_size
    if pixel_size is None:
        source.close()
        raise FileError(path, NO_PIXEL_SIZE)
    return Slide(path, source, pixel_size)
