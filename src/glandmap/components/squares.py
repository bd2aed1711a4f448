"""Reading one square of a grid on a slide, and marking what must not be measured in it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.labels import Cover
from glandmap.slides import Slide, Tissue
from glandmap.slides.colour import without_black_filling

# In coarser pixels than this, nuclei cannot be told from their surroundings.
_COARSEST_MPP = 2.0


class Square(NamedTuple):
    region: RegionUm
    rgb: NDArray[np.uint8]
    hidden: NDArray[np.bool_] | None  # ink and unreadable pixels, if there are any
    damaged: bool  # some pixels were unreadable


def read_square(slide: Slide, tissue: Tissue, cell: tuple[int, int], side_um: float, mpp: float) -> Square:
    """Read the cell at (row, column), cut short at the slide's edges, since the white beyond is no lumen."""
    slide.refuse_coarser_than(_COARSEST_MPP)
    top, left = (index * side_um for index in cell)
    bounds = slide.frame.bounds
    width, height = (
        min(side_um, max(1, math.floor(round(room / mpp, 6))) * mpp)
        for room in (bounds.width - left, bounds.height - top)
    )
    region = RegionUm(left, top, width, height)
    pixels = slide.read(region, mpp)
    masks = [mask for mask in (pixels.unreadable, _ink(tissue, region, mpp)) if mask is not None]
    hidden = np.logical_or.reduce(masks) if masks else None
    return Square(region, without_black_filling(pixels.rgb), hidden, pixels.unreadable is not None)


def _ink(tissue: Tissue, region: RegionUm, mpp: float) -> NDArray[np.bool_] | None:
    rows, columns = (
        np.minimum((start + mpp * np.arange(0.5, count)) / tissue.mpp, size - 1).astype(np.intp)
        for start, count, size in zip(
            (region.top, region.left), region.shape_at(mpp), tissue.cover.shape, strict=True
        )
    )
    ink = tissue.cover[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] == Cover.INK.value
    return ink[:, columns - columns[0]][rows - rows[0]] if ink.any() else None
