"""Finding the tissue on a whole slide."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.errors import FileError
from glandmap.geometry import UM2_PER_MM2, PixelFrame, RegionUm
from glandmap.labels import Cover
from glandmap.parallel import map_threads
from glandmap.slides.colour import Colour, Density, optical_density
from glandmap.slides.cover import classify_cover
from glandmap.slides.glass import glass_colour, impossible_background
from glandmap.slides.hidden import hidden_tissue
from glandmap.slides.pixels import Mask, Pixels, Rgb
from glandmap.slides.slide import LEVEL_TOLERANCE, Slide
from glandmap.slides.stain import has_saffron, why_not_he

_FINEST_OVERVIEW_MPP = 2
_LONGEST_OVERVIEW_PX = 4096
# Past 4 µm/px the mask gains little, and a finer overview means decoding the slide twice.
_LONGEST_FINEST_OVERVIEW_PX = 2048
_BAND_ROWS = 256


@dataclass(frozen=True)
class Tissue:
    """What lies where on a slide. `cover` holds a `Cover` for each pixel of `overview`, at `mpp`."""

    frame: PixelFrame
    mpp: float
    cover: NDArray[np.uint8]
    overview: Rgb
    glass_rgb: Colour
    has_saffron: bool = False

    @cached_property
    def hidden(self) -> Mask:
        """The pixels of ink that lie over tissue."""
        return hidden_tissue(self.cover, self.overview, self.mpp)

    @property
    def hidden_mm2(self) -> float:
        return np.count_nonzero(self.hidden) * self.mpp**2 / UM2_PER_MM2

    def specimen_fraction(self, cell_um: float) -> NDArray[np.float32]:
        """Return the share of each cell that is tissue, in view or under ink."""
        return replace(self, cover=np.where(self.hidden, np.uint8(Cover.TISSUE), self.cover)).fraction(
            cell_um
        )

    def area_mm2(self, cover: Cover = Cover.TISSUE) -> float:
        """Return the area of one kind of cover. Pixels that overhang the slide count in part."""
        chosen = self.cover == cover.value
        rows, columns = chosen.shape
        over_y, over_x = (
            rows - self.frame.bounds.height / self.mpp,
            columns - self.frame.bounds.width / self.mpp,
        )
        pixels = np.count_nonzero(chosen) - over_y * chosen[-1].sum() - over_x * chosen[:, -1].sum()
        return float(pixels + over_y * over_x * chosen[-1, -1]) * self.mpp**2 / UM2_PER_MM2

    def fraction(self, cell_um: float, cover: Cover = Cover.TISSUE) -> NDArray[np.float32]:
        """Return the share of each cell of `frame.grid_shape(cell_um)` that has this cover."""
        sides_um = self.frame.bounds.height, self.frame.bounds.width
        shares = np.empty(self.frame.grid_shape(cell_um), np.float32)
        row_edges, column_edges = (
            np.minimum(np.arange(cells + 1) * cell_um, side_um) / self.mpp
            for cells, side_um in zip(shares.shape, sides_um, strict=True)
        )
        # Bands keep the sums small enough for the processor's cache.
        band_cells = math.ceil(_BAND_ROWS * self.mpp / cell_um)
        for top in range(0, len(shares), band_cells):
            edges = row_edges[top : top + band_cells + 1]
            first = min(int(edges[0]), len(self.cover) - 1)
            chosen = self.cover[first : int(edges[-1]) + 1] == cover.value
            pixels = _sums_between(chosen, edges - first, column_edges)
            # Rounding gives empty cells an exact 0.
            shares[top : top + band_cells] = (pixels * (self.mpp / cell_um) ** 2).round(6).clip(0, 1)
        return shares


def _sums_between(mask: Mask, *edges_px: NDArray[np.float64]) -> NDArray[np.float64]:
    """Count the pixels in each cell of a grid whose lines, down and across, may cut pixels."""
    sums: NDArray[Any] = np.asarray(cv2.integral(mask.view(np.uint8)))
    for axis, edges in enumerate(edges_px):
        before = np.minimum(edges.astype(int), mask.shape[axis] - 1)
        lower, upper = sums.take(before, axis), sums.take(before + 1, axis)
        sums = np.diff(lower + (upper - lower) * np.expand_dims(edges - before, 1 - axis), axis=axis)
    return sums


def find_tissue(slide: Slide, *, workers: int | None = None) -> Tissue:
    """Tell tissue, ink, glass and unreadable areas apart. Raises `FileError` if the slide is not H&E."""
    mpp = _overview_mpp(slide.frame)
    overview = _read_overview(slide, mpp, workers)
    if overview.unreadable is not None and overview.unreadable.all():
        raise FileError(slide.path, "is damaged: none of its pixels can be read")
    if background := impossible_background(overview.rgb, mpp):
        raise FileError(
            slide.path,
            f"has wrong colours: its background is RGB {background}, which glass never is. "
            "It may have been saved in the wrong colour space; export it again from the original",
        )
    glass = glass_colour(overview.rgb, mpp)
    if cause := why_not_he(overview.rgb, mpp, glass):
        raise FileError(slide.path, f"is not H&E: {cause}")

    def close_up(region: RegionUm) -> Density:
        rgb = cv2.medianBlur(slide.read(region, _FINEST_OVERVIEW_MPP).rgb, 3)
        return optical_density(tuple(cv2.split(rgb)), glass)

    saffron = has_saffron(overview.rgb, mpp, glass)
    cover = classify_cover(overview.rgb, mpp, glass=glass, saffron=saffron, close_up=close_up)
    if overview.unreadable is not None:
        cover[overview.unreadable] = Cover.UNREADABLE
    return Tissue(slide.frame, mpp, cover, overview.rgb, glass, saffron)


def _overview_mpp(frame: PixelFrame) -> float:
    longest_um = max(frame.bounds.width, frame.bounds.height)
    finest = _FINEST_OVERVIEW_MPP * (
        1 if longest_um <= _FINEST_OVERVIEW_MPP * _LONGEST_FINEST_OVERVIEW_PX else 2
    )
    return 2.0 ** math.ceil(
        math.log2(max(finest, frame.mpp / LEVEL_TOLERANCE, longest_um / _LONGEST_OVERVIEW_PX))
    )


def _read_overview(slide: Slide, mpp: float, workers: int | None) -> Pixels:
    rows, columns = slide.frame.grid_shape(mpp)
    rgb = np.empty((rows, columns, 3), np.uint8)
    unreadable: Mask = np.zeros((rows, columns), bool)

    def read_band(top: int) -> bool:
        band = slice(top, min(top + _BAND_ROWS, rows))
        pixels = slide.read(RegionUm(0, top * mpp, columns * mpp, (band.stop - top) * mpp), mpp)
        rgb[band] = pixels.rgb
        if pixels.unreadable is not None:
            unreadable[band] = pixels.unreadable
        return pixels.unreadable is not None

    damaged_bands = sum(map_threads(read_band, range(0, rows, _BAND_ROWS), workers))
    # The last row and column may lie mostly off the slide. Read as white, they would be a strip of glass.
    inside_rows, inside_columns = slide.frame.bounds.shape_at(mpp)
    for plane in (rgb, unreadable):
        plane[inside_rows:] = plane[inside_rows - 1]
        plane[:, inside_columns:] = plane[:, inside_columns - 1 : inside_columns]
    return Pixels(rgb, unreadable if damaged_bands else None)
