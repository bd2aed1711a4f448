"""Lesions as outlines for QuPath and ImageScope."""

from glandmap.annotations import Outline
from glandmap.labels import Label
from glandmap.pathology import Grading, Lesion
from glandmap.results.palette import label_colour


def lesion_outline(lesion: Lesion) -> Outline:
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
