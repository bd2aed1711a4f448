"""What was found on one section, cut down to what a case needs, so that dozens fit in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from glandmap.annotations import Annotations
from glandmap.geometry import PixelFrame
from glandmap.labels import Cover, Label
from glandmap.models import Manifest, ProbabilityMap
from glandmap.notices import Notice
from glandmap.pathology import (
    Layout,
    Rules,
    Suspicious,
    find_layout,
    find_lesions,
    on_first_levels,
    trace_cancer,
)
from glandmap.pathology.case import Section, gland_outline
from glandmap.results.case.record import Entry, Origin
from glandmap.results.result import SlideResult, Source
from glandmap.slides import Tissue

_OVERVIEW_PX = 1400
_MAP_PX = 800
_THRESHOLD_STEP = 0.2


@dataclass(frozen=True)
class Missing:
    """A section that cannot be used. One that `failed` should have been usable.

    One with a `result_folder` was mapped but could not be judged, and a review may yet bring it back.
    """

    message: str
    failed: bool = True
    result_folder: Path | None = None
    notices: Sequence[Notice] = ()


@dataclass(frozen=True, eq=False)
class Finding:
    """`areas_um2` holds the cancer's area at each threshold, where a model alone drew it.

    `suspicious` foci lie where they are on the slide, and `section` has them on the level that counts.
    """

    section: Section
    origin: Origin
    source: Source
    frame: PixelFrame
    model: Manifest | None = None
    result_folder: Path | None = None
    probabilities: ProbabilityMap | None = None
    areas_um2: dict[float, float] = field(default_factory=dict)
    not_assessed_mm2: float = 0.0
    unfamiliar_mm2: float = 0.0
    suspicious: Sequence[Suspicious] = ()
    layout: Layout = field(default_factory=Layout)
    notices: Sequence[Notice] = ()

    @classmethod
    def from_result(cls, entry: Entry, result: SlideResult, folder: Path | None = None) -> Self:
        layout, found = result.layout or Layout(), result.probabilities
        probabilities = _coarse(replace(found, tissue=layout.counted(_with_inked(found), found.cell_um)))
        section = Section(
            gland_outline(probabilities.tissue, probabilities.cell_um),
            result.counted_lesions,
            *_reduced(result.overview, result.overview_mpp, _OVERVIEW_PX),
            extension=layout.on_first_levels([result.outlines.get(Label.EPE, MultiPolygon())]),
            suspicious=layout.on_first_levels(focus.outline for focus in result.suspicious),
            flip=entry.flip,
            rotation_deg=entry.rotation_deg,
        )
        return cls(
            section=section,
            origin=Origin.REVIEWED if result.reviewed else Origin.MODEL,
            source=result.source,
            frame=result.frame,
            model=result.model,
            result_folder=folder,
            probabilities=probabilities,
            areas_um2={} if result.reviewed else _areas_by_threshold(result),
            not_assessed_mm2=result.not_assessed.total_mm2,
            unfamiliar_mm2=result.unfamiliar_mm2,
            suspicious=result.suspicious,
            layout=layout,
            notices=result.notices,
        )

    @classmethod
    def from_outlines(
        cls, entry: Entry, source: Source, tissue: Tissue, annotations: Annotations, rules: Rules
    ) -> Self:
        outlines = annotations.outlines_um(tissue.frame)
        cell_um = tissue.mpp * math.ceil(max(tissue.cover.shape) / _MAP_PX)
        shares = tissue.specimen_fraction(cell_um)
        layout = find_layout(shares, cell_um, tissue.overview, tissue.mpp, rules)
        section = Section(
            gland_outline(layout.counted(shares, cell_um), cell_um),
            on_first_levels(find_lesions(outlines, rules, layout, confirmed=True), layout),
            *_reduced(tissue.overview, tissue.mpp, _OVERVIEW_PX),
            extension=layout.on_first_levels([outlines.get(Label.EPE, MultiPolygon())]),
            flip=entry.flip,
            rotation_deg=entry.rotation_deg,
        )
        return cls(
            section, Origin.OUTLINES, source, tissue.frame, layout=layout, notices=annotations.notices()
        )


def _with_inked(found: ProbabilityMap) -> NDArray[np.float32]:
    """Return each cell's share of gland, in view or under ink. Older maps also mark pen on the glass."""
    if not (found.cover == Cover.INK).any() or not found.tissue.any():
        return found.tissue
    hull = cv2.convexHull(cv2.findNonZero((found.tissue > 0).view(np.uint8)))
    within = cv2.fillConvexPoly(np.zeros(found.cover.shape, np.uint8), hull, (1,))
    return found.specimen * within


def _areas_by_threshold(result: SlideResult) -> dict[float, float]:
    threshold = result.rules.threshold
    step = min(_THRESHOLD_STEP, threshold / 2, (1 - threshold) / 2)
    ungraded = replace(result.probabilities, patterns=None)
    areas_um2 = {threshold: sum(lesion.outline.area for lesion in result.lesions)}
    for other in (round(threshold - step, 6), round(threshold + step, 6)):
        outlines = trace_cancer(
            ungraded, result.frame.bounds, result.rules.model_copy(update={"threshold": other})
        )
        if result.levels > 1:
            once = [lesion.outline for lesion in find_lesions(outlines, result.rules, result.layout)]
        else:
            once = list(outlines.values())
        areas_um2[other] = sum(outline.area for outline in once)
    return areas_um2


def _coarse(probabilities: ProbabilityMap) -> ProbabilityMap:
    tissue, cell_um = _reduced(probabilities.tissue, probabilities.cell_um, _MAP_PX)
    step = round(cell_um / probabilities.cell_um)
    cancer, cover = probabilities.cancer[::step, ::step].copy(), probabilities.cover[::step, ::step].copy()
    return ProbabilityMap(cancer, None, tissue, cover, cell_um)


def _reduced(values: NDArray[Any], cell_um: float, longest_px: int) -> tuple[NDArray[Any], float]:
    """Average whole blocks of cells, so that the corner stays in place."""
    step = math.ceil(max(values.shape[:2]) / longest_px)
    rows, columns = values.shape[:2]
    padded = cv2.copyMakeBorder(values, 0, -rows % step, 0, -columns % step, cv2.BORDER_REPLICATE)
    return np.asarray(
        cv2.resize(padded, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    ), cell_um * step
