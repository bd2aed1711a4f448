"""Reading one square of a grid on a slide, and marking what must not be measured in it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.labels import Cover
from glandmap.slides import Colour, Slide, Tissue, balanced
from glandmap.slides.colour import BLACKEST_INK, without_black_filling

# In coarser pixels than this, nuclei cannot be told from their surroundings.
_COARSEST_MPP = 2.0
_FAINTEST_CAST = 15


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
    under = tuple(
        slice(int(start / tissue.mpp), math.ceil((start + size) / tissue.mpp))
        for start, size in ((top, height), (left, width))
    )
    # The overview rules out ink and black filling in most squares, without a look at their pixels.
    cover, rgb, hidden = tissue.cover[under], pixels.rgb, pixels.unreadable
    is_mixed = (cover != Cover.TISSUE.value).any()
    if is_mixed or tissue.overview[under].min(initial=255) <= BLACKEST_INK:
        rgb = without_black_filling(rgb)
    if is_mixed and (cover == Cover.INK.value).any():
        ink = _cover_of(tissue, region, mpp) == Cover.INK.value
        hidden = ink if hidden is None else ink | hidden
    return Square(region, without_cast(rgb, tissue.glass_rgb), hidden, pixels.unreadable is not None)


def without_cast(rgb: NDArray[np.uint8], glass: Colour) -> NDArray[np.uint8]:
    """Thresholds follow a dim lamp by themselves, but red cells are told by hue, which a cast moves."""
    return balanced(rgb, glass) if max(glass) - min(glass) > _FAINTEST_CAST else rgb


def _cover_of(tissue: Tissue, region: RegionUm, mpp: float) -> NDArray[np.uint8]:
    """Return the cover under each pixel of a region."""
    rows, columns = (
        ((start + mpp * np.arange(0.5, count)) / tissue.mpp).astype(np.intp)
        for start, count in zip((region.top, region.left), region.shape_at(mpp), strict=True)
    )
    return tissue.cover.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
