"""Serial sections as one specimen: their alignment, and lesions in three dimensions."""

from glandmap.pathology.case.alignment import Basis, Pose, align, as_scanned, is_adrift
from glandmap.pathology.case.gland import gland_outline
from glandmap.pathology.case.lesions import CaseLesion, Tumour, find_tumours
from glandmap.pathology.case.orientation import Edge, End, Orientation
from glandmap.pathology.case.section import Section
from glandmap.pathology.case.slabs import Gap, Slab, cut_slabs, find_gaps
from glandmap.pathology.case.stack import Focus, Placed, stack_sections

__all__ = [
    "Basis",
    "CaseLesion",
    "Edge",
    "End",
    "Focus",
    "Gap",
    "Orientation",
    "Placed",
    "Pose",
    "Section",
    "Slab",
    "Tumour",
    "align",
    "as_scanned",
    "cut_slabs",
    "find_gaps",
    "find_tumours",
    "gland_outline",
    "is_adrift",
    "stack_sections",
]
