"""Sections in their places: x and y in µm as the report shows them, and their position along the stack."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from shapely import MultiPolygon

from glandmap.geometry import UM2_PER_MM2
from glandmap.pathology.case.alignment import Pose, align, as_scanned
from glandmap.pathology.case.section import Section
from glandmap.pathology.case.slabs import Slab, cut_slabs
from glandmap.pathology.lesions import Lesion

MM3_PER_CC = 1000.0


@dataclass(frozen=True, eq=False)
class Placed:
    """A section, numbered from 1. `gland` and `lesions` are its own, moved by its pose."""

    number: int
    section: Section
    slab: Slab
    pose: Pose

    @cached_property
    def gland(self) -> MultiPolygon:
        return self.pose.apply(self.section.gland)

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
    poses = iter(align([section for _, section, slab in usable if slab.whole]))
    return [
        Placed(number, section, slab, next(poses) if slab.whole else as_scanned(section))
        for number, section, slab in usable
    ]
