"""The aligned sections as voxels, in the patient's axes as far as they are stated."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.annotations import rasterise
from glandmap.annotations.polygons import union
from glandmap.annotations.raster import rasterise_window
from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.labels import Label
from glandmap.pathology.case import Placed
from glandmap.results.case.assembly import Case
from glandmap.results.case.plates import posed, region_around

VOXEL_UM = 200.0
# In the label volume. Patterns 3, 4 and 5 have their own numbers.
GLAND, UNGRADED = 1, 2
_MOST_SLICES_A_SPACING = 8
_MOST_SLICES = 512
_MARGIN_UM = 5000.0


@dataclass(frozen=True, eq=False)
class Voxels:
    """Arrays are indexed by x, y and slice. A slice shows the section whose slab it lies in."""

    case: Case

    @cached_property
    def affine_lps(self) -> NDArray[np.float64]:
        """From a voxel's indices to the mm of its centre: left, posterior and superior."""
        size_mm = np.array([VOXEL_UM / UM_PER_MM, VOXEL_UM / UM_PER_MM, self._slice_mm])
        corner_mm = self._region.left / UM_PER_MM, self._region.top / UM_PER_MM, self._borders_mm[0, 0]
        affine = np.eye(4)
        affine[:3] = self.case.result.settings.orientation.to_lps @ np.column_stack(
            [np.diag(size_mm), corner_mm + size_mm / 2]
        )
        return affine

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """The gland, and cancer by its pattern. A mixed label has its commoner pattern."""

        def draw(placed: Placed) -> NDArray[np.uint8]:
            parts = [part for lesion in placed.lesions for part in lesion.parts.items()]
            cancer = self._numbered([(_label_value(label), part) for label, part in parts])
            return np.maximum(cancer, GLAND * (self._shares(placed.gland) >= 0.5)).astype(np.uint8)

        return self._stacked(draw)

    @cached_property
    def lesions(self) -> NDArray[np.unsignedinteger[Any]]:
        """Each lesion's number."""
        outlines = defaultdict(list)
        for tumour in self.case.tumours:
            for focus in tumour.foci:
                outlines[focus.placed].append((tumour.lesion.number, focus.lesion.outline))
        return self._stacked(lambda placed: self._numbered(outlines[placed]))

    @property
    def probability(self) -> NDArray[np.float32]:
        """The model's probability of cancer, or where outlines took its place, the share that they cover."""

        def draw(placed: Placed) -> NDArray[np.float32]:
            if (found := self.case.findings[placed].probabilities) is None:
                return self._shares(union(lesion.outline for lesion in placed.lesions))
            cancer = np.nan_to_num(found.cancer)
            inside = self._shares(placed.gland) > 0
            return inside * posed(cancer, found.cell_um, placed.pose, self._region, VOXEL_UM)

        return self._stacked(draw)

    @property
    def histology(self) -> NDArray[np.uint8]:
        """The sections in grey on black, to which a scan can be registered."""

        def draw(placed: Placed) -> NDArray[np.uint8]:
            grey = cv2.cvtColor(placed.section.overview, cv2.COLOR_RGB2GRAY)
            inside = self._shares(placed.gland) >= 0.5
            return inside * posed(grey, placed.section.overview_mpp, placed.pose, self._region, VOXEL_UM)

        return self._stacked(draw)

    @cached_property
    def _region(self) -> RegionUm:
        region = region_around(self.case.whole_sections).grown(_MARGIN_UM)
        return RegionUm(*(VOXEL_UM * round(side / VOXEL_UM) for side in vars(region).values()))

    @cached_property
    def _borders_mm(self) -> NDArray[np.float64]:
        return np.array([(placed.slab.start_mm, placed.slab.end_mm) for placed in self.case.whole_sections])

    @cached_property
    def _slice_mm(self) -> float:
        """One slice a section if they are evenly spaced, and else the thickest slices that fit the slabs."""
        offsets_mm = self._borders_mm - self._borders_mm[0, 0]
        for slices in range(1, _MOST_SLICES_A_SPACING + 1):
            slice_mm = self.case.result.settings.spacing_mm / slices
            if np.allclose(offsets_mm, np.round(offsets_mm / slice_mm) * slice_mm, atol=0.01):
                break
        return max(slice_mm, offsets_mm.max() / _MOST_SLICES)

    def _stacked(self, draw: Callable[[Placed], NDArray[Any]]) -> NDArray[Any]:
        spans = np.round((self._borders_mm - self._borders_mm[0, 0]) / self._slice_mm).astype(int)
        planes = [draw(placed) for placed in self.case.whole_sections]
        volume = np.zeros((max(1, spans[-1, 1]), *planes[0].shape), planes[0].dtype)
        for plane, (first, stop) in zip(planes, spans, strict=True):
            volume[first:stop] = plane
        return volume.T

    def _from_corner(self, geometry: BaseGeometry) -> BaseGeometry:
        return shapely.transform(geometry, lambda xy: xy - (self._region.left, self._region.top))

    def _shares(self, geometry: BaseGeometry) -> NDArray[np.float32]:
        return rasterise(self._from_corner(geometry), self._region.shape_at(VOXEL_UM), VOXEL_UM)

    def _numbered(self, areas: list[tuple[int, BaseGeometry]]) -> NDArray[np.unsignedinteger[Any]]:
        """Give each voxel that is at least half covered the number of what covers most of it."""
        shape = self._region.shape_at(VOXEL_UM)
        # The segmentation numbers the gland after the last lesion.
        numbers = np.zeros(shape, np.uint16 if len(self.case.tumours) < 2**16 - 1 else np.uint32)
        most, total = np.zeros((2, *shape), np.float32)
        for number, geometry in areas:
            window, shares = rasterise_window(self._from_corner(geometry), shape, VOXEL_UM)
            numbers[window][shares > most[window]] = number
            most[window] = np.maximum(most[window], shares)
            total[window] += shares
        return numbers * (total >= 0.5)


def _label_value(label: Label) -> int:
    return label.patterns[0] if label.patterns else UNGRADED
