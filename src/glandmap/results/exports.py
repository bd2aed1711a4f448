"""Lesions and suspicious foci as outlines for QuPath and ImageScope."""

from collections.abc import Iterable
from dataclasses import replace

from glandmap.annotations import Outline
from glandmap.annotations.polygons import union
from glandmap.labels import Label
from glandmap.pathology import Grading, Lesion, Marked, Suspicious
from glandmap.results.palette import SUSPICIOUS_COLOUR, label_colour


def lesion_outlines(lesions: Iterable[Lesion]) -> list[Outline]:
    return [outline for lesion in lesions for outline in _with_repeats(_lesion_outline(lesion), lesion)]


def suspicious_outlines(foci: Iterable[Suspicious]) -> list[Outline]:
    return [outline for focus in foci for outline in _with_repeats(_suspicious_outline(focus), focus)]


def _with_repeats(outline: Outline, mark: Marked) -> list[Outline]:
    """Other levels are outlined too, or they would pass for benign. Only the one that counts is measured."""
    if not mark.repeats:
        return [outline]
    title = f"{outline.title}, on other levels"
    return [outline, replace(outline, geometry=union(mark.repeats.values()), title=title, measurements={})]


def _suspicious_outline(focus: Suspicious) -> Outline:
    return Outline(
        name="Suspicious",
        geometry=focus.outline,
        colour=SUSPICIOUS_COLOUR,
        title=f"Suspicious focus {focus.number}",
        measurements={"Area mm^2": focus.area_mm2, "Peak probability": focus.peak_probability},
    )


def _lesion_outline(lesion: Lesion) -> Outline:
    """Name a lesion by its score, so that it reads back with the same grade."""
    score = lesion.score
    shares = {f"Pattern {pattern} %": percent for pattern, percent in (lesion.pattern_percent or {}).items()}
    return Outline(
        name=f"G{score.primary}+{score.secondary}" if score else Label.CANCER.value,
        geometry=lesion.outline,
        colour=label_colour(score_label(lesion)),
        title=f"Lesion {lesion.number}",
        measurements={
            "Area mm^2": lesion.area_mm2,
            "Longest diameter mm": lesion.diameter_mm,
            "Grade group": lesion.grade_group,
            **shares,
        },
    )


def score_label(lesion: Grading) -> Label:
    patterns = tuple(dict.fromkeys((lesion.score.primary, lesion.score.secondary))) if lesion.score else ()
    return next((label for label in Label if patterns and label.patterns == patterns), Label.CANCER)
