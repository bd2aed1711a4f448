"""What a browser asks for, and the edit that it means."""

import hashlib
from typing import Annotated, Literal

import numpy as np
import shapely
from pydantic import Field
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import enclosed, points
from glandmap.errors import GlandmapError, UnusableError, UsageError
from glandmap.labels import Cover, Label
from glandmap.models import ProbabilityMap
from glandmap.pathology import Marked
from glandmap.pathology.lesions import Outlines
from glandmap.pathology.shapes import multipolygon, outline_positive
from glandmap.records import Record
from glandmap.results import SlideResult
from glandmap.results.corrections import Action, Edit

MAX_VERTICES = 20_000
GRADES = tuple(label for label in Label if label.is_cancer and label is not Label.EPE)
# A smaller outline than one nucleus is a slip of the hand.
_SMALLEST_UM2 = 25.0


class ConflictError(GlandmapError):
    """What the reviewer saw has changed since, in another tab or by a new run of `map`."""

    def __init__(self) -> None:
        super().__init__("This slide was just changed elsewhere. Look again, then repeat your edit.")


class Decision(Record):
    """`seen` is the version of the slide that the page showed, and `lesion` a `lesion_key`."""

    action: Action | Literal["undo", "redo"]
    seen: str = ""
    lesion: str = ""
    grade: Label | None = None
    ring_um: Annotated[list[tuple[float, float]], Field(max_length=MAX_VERTICES)] = []

    @property
    def concerns_whole_slide(self) -> bool:
        """Any other decision stands whatever happened elsewhere on the slide, so two tabs can make them."""
        return self.action in (Action.CHECK, "undo", "redo")


def lesion_key(lesion: Marked) -> str:
    """Name a lesion or suspicious focus by its shape and grade. Its number changes as others grow or go."""
    facts = [
        (label.value, round(part.area), np.round(part.bounds).tolist())
        for label, part in lesion.parts.items()
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]


def edit_for(decision: Decision, result: SlideResult) -> Edit:
    edit = Edit.of(Action(decision.action), _areas(decision, result), result.frame)
    if not edit.areas_px:
        raise UsageError("That outline holds no tissue.")
    return edit


def _areas(decision: Decision, result: SlideResult) -> Outlines:
    match decision.action:
        case Action.ACCEPT:
            return _lesion(decision, result).all_parts
        case Action.REJECT:
            return {Label.BENIGN: _lesion(decision, result).whole_outline}
        case Action.REGRADE:
            return {_grade(decision): _lesion(decision, result).whole_outline}
        case Action.DRAW:
            return {_grade(decision): multipolygon(_drawn(decision) & _not_glass(result.probabilities))}
        case Action.CUT:
            return {Label.BENIGN: _drawn(decision)}
    slide = shapely.box(0, 0, result.frame.bounds.width, result.frame.bounds.height)
    cancer = shapely.union_all([lesion.whole_outline for lesion in result.lesions])
    return {**result.outlines, Label.BENIGN: slide - cancer if result.lesions else slide}


def _lesion(decision: Decision, result: SlideResult) -> Marked:
    for lesion in (*result.suspicious, *result.lesions):
        if lesion_key(lesion) == decision.lesion:
            return lesion
    raise ConflictError


def _grade(decision: Decision) -> Label:
    if decision.grade is None or decision.grade not in GRADES:
        raise UsageError(f"The grade must be one of {', '.join(GRADES)}.")
    return decision.grade


def _drawn(decision: Decision) -> BaseGeometry:
    try:
        area = enclosed(points(decision.ring_um))
    except UnusableError as error:
        raise UsageError(f"That drawing {error}.") from error
    if area.area < _SMALLEST_UM2:
        raise UsageError("That outline encloses no area.")
    return area


def _not_glass(probabilities: ProbabilityMap) -> BaseGeometry:
    """A loose stroke around the tissue's edge must not count glass as cancer. Tissue under ink may be."""
    hidden = np.isin(probabilities.cover, (Cover.INK, Cover.UNREADABLE))
    return outline_positive(np.maximum(probabilities.tissue, hidden) - 0.5, probabilities.cell_um)
