"""The pictures in a TIFF file, each with the reduced copies that the file declares as its own."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from tifffile import TiffFile, TiffPageSeries

from glandmap.errors import UnusableError
from glandmap.slides.formats.copies import shows_the_same
from glandmap.slides.formats.tiff_levels import tiff_levels
from glandmap.slides.formats.tiff_pieces import Pages, Pieces, TiffBytes

# As in "macro image", "slide.vsi - overview", "SlidePreview" and Aperio's "label 387x463".
_NO_SCENE = re.compile(
    r"(?<![a-z])(slide)?(label|macro|overview|thumbnail|preview|mask)([ _-]?image)?[\W\d_x]*$", re.IGNORECASE
)
_NAME_END = slice(-80, None)
# tifffile's names for an axis of pages whose meaning the file does not state.
_UNKNOWN_AXES = {"I", "Q"}


class Picture:
    """One picture of a file. `series`, if it has one, tells how its pages make up colours and planes."""

    def __init__(self, file: TiffBytes, page: Any, series: TiffPageSeries | None = None) -> None:
        self.page = page.aspage()
        self.area_px: int = self.page.imagewidth * self.page.imagelength
        # Reduced copies that the file holds as pictures of their own.
        self.copies: list[Picture] = []
        self._file = file
        self._series = series
        self._is_ome = series is not None and series.kind == "ome"

    @property
    def is_named_aside(self) -> bool:
        """Whether the file calls it a label, a photograph, an overview or a mask."""
        names = [self._series.name if self._series else "", self.page.tags.valueof("PageName", "")]
        if not self._is_ome:
            names.append(self.page.description.strip().rpartition("\n")[2])
        return self.page.is_mask or any(_NO_SCENE.search(str(name)[_NAME_END]) for name in names)

    @cached_property
    def pages(self) -> Pages:
        return _colour_pages(self._series) if self._series else [self.page]

    def has_colours_of(self, other: "Picture") -> bool:
        return (self._samples >= 3) == (other._samples >= 3)

    def has_shape_of(self, larger: "Picture") -> bool:
        return _has_shape_of(self.page, larger.page)

    def shows_the_same_as(self, larger: "Picture") -> bool:
        width = self.page.imagewidth
        nearest = [pages for pages in larger.pyramid() if pages[0].keyframe.imagewidth >= width][-1]
        small, large = (tiff_levels(self._file, [pages])[0] for pages in (self.pages, nearest))
        return shows_the_same(small, large, Pieces(self._file, self.pages).likely_tissue_px())

    def pyramid(self) -> list[Pages]:
        """Return its own pages and those of its reduced copies, from fine to coarse."""
        by_width = {self.page.imagewidth: self.pages}
        for pages in (*self._declared_copies(), *(copy.pages for copy in self.copies)):
            page = pages[0].keyframe
            is_alike = (len(pages), page.samplesperpixel) == (len(self.pages), self.page.samplesperpixel)
            if is_alike and page.is_tiled == self.page.is_tiled and _has_shape_of(page, self.page):
                by_width.setdefault(page.imagewidth, pages)
        return [by_width[width] for width in sorted(by_width, reverse=True)]

    @property
    def _samples(self) -> int:
        channels = self._series.sizes.get("channel", 1) if self._series else 1
        return self.page.samplesperpixel * channels

    def _declared_copies(self) -> Iterator[Pages]:
        if self._series and (self._is_ome or len(self.pages) > 1):
            yield from map(_colour_pages, self._series.levels[1:])
        else:
            children = (Picture(self._file, page) for page in self.page.pages or ())
            yield from (child.pages for child in children if not child.is_named_aside)


def tiff_pictures(tiff: TiffFile, file: TiffBytes) -> list[Picture]:
    """Return every picture, in the file's order. The first of a stack of planes or times stands for it."""
    if tiff.series[0].kind == "ome":
        return [Picture(file, series.keyframe, series) for series in tiff.series]
    loose = {page.offset: Picture(file, page) for page in tiff.pages}
    for series in (level for each in tiff.series for level in each.levels):
        is_loose = series.keyframe.samplesperpixel > 1 and _UNKNOWN_AXES & set(series.axes)
        if not is_loose and series.keyframe.offset in loose:
            for page in filter(None, list(series.pages)[1:]):
                loose.pop(page.offset, None)
            loose[series.keyframe.offset] = Picture(file, series.keyframe, series)
    return list(loose.values())


def _colour_pages(series: TiffPageSeries) -> Pages:
    """Return the pages of the first focal plane and time."""
    pages = list(series.pages)
    if any(page is None or page.parent is not series.parent for page in pages):
        raise UnusableError("is one part of an image that is spread over several files; save it as one file")
    if series.keyframe.samplesperpixel > 1 or len(pages) == 1:
        return pages[:1]
    outer = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if axis not in "YXS"]
    stride = 1
    for axis, size in reversed(outer):
        if axis == "C" and size == 3:
            return pages[: 3 * stride : stride]
        if axis == "C" and size > 1:
            raise UnusableError(f"is not H&E: it has {size} channels, as fluorescence does, and not RGB")
        stride *= size
    return pages[:1]


def _has_shape_of(page: Any, base: Any) -> bool:
    # Each side may have been rounded by a pixel.
    slack = 1 + base.imagelength / base.imagewidth
    misfit = abs(page.imagewidth * base.imagelength / base.imagewidth - page.imagelength)
    return 0 < page.imagewidth <= base.imagewidth and misfit <= slack
