"""Choosing the thresholds that divide a slide's colours into components."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.components.inflection import fit_curve
from glandmap.components.red_cells import PAPER_SATURATION_PERCENT
from glandmap.components.settings import Rule
from glandmap.components.stain import DENSITIES
from glandmap.components.survey import Survey
from glandmap.components.sweep import SWEEP
from glandmap.errors import UsageError

# The paper's fixed values: 0.86, 0.71 and 0.82 of 255, and the mean nucleus threshold of its slides.
_PAPER_LUMEN_RGB = (220, 182, 210)
_PAPER_MEAN_THRESHOLD = 0.7

# A lumen absorbs at most this share of the green that typical tissue absorbs.
_LUMEN_SHARE = 0.2
_BRIGHTEST_QUANTILE = 0.995
# Contrast under these optical densities is noise.
_LEAST_LUMEN_DENSITY = 0.03
_LEAST_NUCLEUS_CONTRAST = 0.1
# If more of the tissue than this has the colour of red cells, it is the eosin that has.
_MOST_RED_SHARE = 0.005


class Basis(StrEnum):
    """Where a nucleus threshold came from."""

    NUCLEUS_SIZED = "centre of the nucleus-sized components"
    INFLECTION = "inflection point"
    NO_INFLECTION = "no inflection point, so the centre of the nucleus-sized components"
    NO_NUCLEI = "no nucleus-sized component, so the paper's mean threshold"
    GIVEN = "given"


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The least haematoxylin of a nucleus, RGB of a lumen and saturation of a red cell.

    `offset` is the haematoxylin of the palest tissue. The paper quotes thresholds as `nucleus - offset`.
    """

    nucleus: float
    lumen_rgb: tuple[int, int, int] = _PAPER_LUMEN_RGB
    red_saturation_percent: int = PAPER_SATURATION_PERCENT
    offset: float = 0.0
    basis: Basis = Basis.GIVEN

    def __post_init__(self) -> None:
        if not PAPER_SATURATION_PERCENT <= self.red_saturation_percent <= 101:
            raise UsageError(
                f"red_saturation_percent must be from {PAPER_SATURATION_PERCENT} to 101 (no red cells)"
            )


def choose_thresholds(survey: Survey, rule: Rule = Rule.ADAPTIVE) -> Thresholds:
    """Return the thresholds for the surveyed slide, or for the images of a `Survey.pooled`."""
    offset = _offset(survey)
    nucleus, basis = _nucleus_threshold(survey, offset, Rule(rule))
    if rule == Rule.PAPER or not survey.sample_count:
        return Thresholds(nucleus=nucleus, offset=offset, basis=basis)
    return Thresholds(
        nucleus=nucleus,
        lumen_rgb=(0, _lumen_green(survey), 0),
        red_saturation_percent=_red_saturation_percent(survey),
        offset=offset,
        basis=basis,
    )


def _offset(survey: Survey) -> float:
    """The authors subtract each tile's least haematoxylin. Its median serves the whole slide."""
    return float(SWEEP[max(_quantile(survey.palest) - 1, 0)]) if survey.sample_count else 0.0


def _nucleus_threshold(survey: Survey, offset: float, rule: Rule) -> tuple[float, Basis]:
    if rule == Rule.PAPER and (fit := fit_curve(survey.components)) and fit.inflection is not None:
        return fit.inflection, Basis.INFLECTION
    if not survey.nucleus_sized.any():
        return offset + _PAPER_MEAN_THRESHOLD, Basis.NO_NUCLEI
    # Below this, nuclei merge with each other and with cytoplasm. Above it, they break into chromatin.
    centre = float(np.average(SWEEP, weights=survey.nucleus_sized))
    basis = Basis.NO_INFLECTION if rule == Rule.PAPER else Basis.NUCLEUS_SIZED
    return max(centre, offset + _LEAST_NUCLEUS_CONTRAST), basis


def _lumen_green(survey: Survey) -> int:
    """Both stains absorb green most, so green alone tells how much stain lies between a pixel and glass."""
    # Where no glass is in view its colour is a guess, too bright if the lamp was dim.
    glass = min(_quantile(survey.glass), _quantile(survey.lights, _BRIGHTEST_QUANTILE))
    densities = DENSITIES - DENSITIES[glass]
    # Weighting pixels by their density keeps lumina, however many, from lowering the typical density.
    typical = densities[_quantile(survey.greens * np.maximum(densities, 0))]
    return int(np.argmax(densities <= max(_LUMEN_SHARE * typical, _LEAST_LUMEN_DENSITY)))


def _red_saturation_percent(survey: Survey) -> int:
    at_least = survey.saturations[::-1].cumsum()[::-1]
    too_common = np.count_nonzero(at_least > _MOST_RED_SHARE * survey.greens.sum())
    return max(PAPER_SATURATION_PERCENT, int(too_common))


def _quantile(weights: NDArray[Any], share: float = 0.5) -> int:
    """Return the index that has this share of a histogram at or below it."""
    return int(np.searchsorted(weights.cumsum(), share * weights.sum()))
