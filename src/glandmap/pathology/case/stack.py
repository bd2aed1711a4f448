"""Sections in their places: x and y in µm as the report shows them, and their position along the stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import shapely
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.geometry import UM2_PER_MM2
from glandmap.pathology.case.alignment import Pose, align, as_scanned
from glandmap.pathology.case.doubts import Rival
from glandmap.pathology.case.section import Section
from glandmap.pathology.case.slabs import Slab, cut_slabs
from glandmap.pathology.lesions import Lesion

MM3_PER_CC = 1000.0


@dataclass(frozen=True, eq=False)
class Placed:
    """A section, numbered from 1. `gland` and `lesions` are its own, moved by its pose.

    `doubt` is another way in which it may well lie.
    """

    number: int
    section: Section
    slab: Slab
    pose: Pose
    doubt: Rival | None = None

    @cached_property
    def gland(self) -> MultiPolygon:
        return self.pose.apply(self.section.gland)

    @cached_property
    def edge(self) -> BaseGeometry:
        edge = self.gland.boundary
        shapely.prepare([edge, self.gland])
        return edge

    @cached_property
    def extension(self) -> MultiPolygon:
        return self.pose.apply(self.section.extension)

    @cached_property
    def centre_um(self) -> tuple[float, ...]:
        return self.gland.centroid.coords[0]

    @cached_property
    def lesions(self) -> list[Lesion]:
        return [
            lesion.model_copy(
                update={
                    "outline": self.pose.apply(lesion.outline),
                    "parts": {label: self.pose.apply(part) for label, part in lesion.parts.items()},
                }
            )
            for lesion in self.section.lesions
        ]

    def volume_cc(self, area_um2: float) -> float:
        return area_um2 / UM2_PER_MM2 * self.slab.thickness_mm / MM3_PER_CC


@dataclass(frozen=True, eq=False)
class Focus:
    """One of `placed.lesions`."""

    placed: Placed
    lesion: Lesion

    @property
    def volume_cc(self) -> float:
        return self.placed.volume_cc(self.lesion.outline.area)


def stack_sections(
    sections: Sequence[Section | None], positions_mm: Sequence[float], spacing_mm: float
) -> list[Placed]:
    """Place sections, in order of position and with None for a missing one. Pieces are not aligned."""
    slabs = cut_slabs(positions_mm, [section is not None for section in sections], spacing_mm)
    usable = [
        (number, section, slab)
        for number, (section, slab) in enumerate(zip(sections, slabs, strict=True), 1)
        if section and slab
    ]
    alignment = align([section for _, section, slab in usable if slab.whole])
    aligned = zip(alignment.poses, alignment.doubts, strict=True)
    return [
        Placed(number, section, slab, *(next(aligned) if slab.whole else (as_scanned(section), None)))
        for number, section, slab in usable
    ]
