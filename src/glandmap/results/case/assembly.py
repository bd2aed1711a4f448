"""From the findings of each section to the numbers of the case."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from glandmap.geometry import UM2_PER_MM2, UM_PER_MM
from glandmap.pathology.case import CaseLesion, Placed, Tumour, find_gaps, find_tumours, stack_sections
from glandmap.pathology.case.lesions import label_volumes_cc
from glandmap.pathology.lesions import grade
from glandmap.results.case.notices import case_notices
from glandmap.results.case.record import (
    CaseResult,
    CaseSection,
    CaseSettings,
    CaseSuspicious,
    Entry,
    Origin,
    VolumeAt,
)
from glandmap.results.case.sections import Finding, Missing

# Half of the gland, whatever the floating-point error.
_TOO_LITTLE_SEEN = 0.500001
_LIKE_SIZE = 0.6


@dataclass(frozen=True, eq=False)
class Case:
    """A case's numbers, with the outlines and pictures from which its files are drawn."""

    result: CaseResult
    stack: list[Placed]
    tumours: list[Tumour]
    findings: dict[Placed, Finding]

    @property
    def whole_sections(self) -> list[Placed]:
        """The sections that have a place in three dimensions."""
        return [placed for placed in self.stack if placed.slab.whole]

    def foremost(self, count: int) -> list[Tumour]:
        """Return the largest tumours, and any others that the headline names."""
        named = {lesion.number for lesion in (self.result.index_lesion, self.result.higher_speck) if lesion}
        return [each for each in self.tumours if each.lesion.number <= count or each.lesion.number in named]


def assemble_case(
    name: str, sections: Sequence[tuple[Entry, Finding | Missing]], settings: CaseSettings, folder: Path
) -> Case:
    """Align and measure sections, in order of position, for a case that will be saved in `folder`."""
    found = [finding if isinstance(finding, Finding) else None for _, finding in sections]
    positions_mm = [entry.position_mm for entry, _ in sections]
    stack = stack_sections(
        [each.section if each else None for each in found], positions_mm, settings.spacing_mm
    )
    findings = dict(zip(stack, filter(None, found), strict=True))
    tumours = find_tumours(stack, settings.rules, settings.orientation, settings.shrinkage)
    lesions = [tumour.lesion for tumour in tumours]
    tumour_cc = sum(lesion.volume_cc for lesion in lesions)
    gland_cc = sum(placed.volume_cc(placed.gland.area) for placed in stack)
    volumes_cc = label_volumes_cc(focus for tumour in tumours for focus in tumour.foci)
    grading = grade(volumes_cc, settings.rules)
    index = _index_lesion(lesions) if grading else next(iter(lesions), None)
    records = _section_records(sections, findings, tumours, folder)
    gaps = find_gaps(positions_mm, [each is not None for each in found], settings.spacing_mm)
    models = [finding.model for finding in findings.values() if finding.model]
    result = CaseResult(
        name=name,
        inconclusive=not lesions and _seen_cc(findings) <= gland_cc * _TOO_LITTLE_SEEN,
        tumour_cc=tumour_cc,
        assumed_cc=sum(lesion.assumed_cc for lesion in lesions),
        corrected_tumour_cc=settings.shrinkage and tumour_cc * settings.shrinkage,
        tumour_cc_by_threshold=_volumes_by_threshold(findings),
        gland_cc=gland_cc,
        gland_size_mm=_gland_size_mm(stack),
        tumour_percent=100 * tumour_cc / gland_cc,
        pattern_percent=grading.get("pattern_percent"),
        grade_group=index.grade_group if index and grading else None,
        index_lesion_number=index.number if index else None,
        not_assessed_mm2=sum(finding.not_assessed_mm2 for finding in findings.values()),
        lesions=lesions,
        suspicious=_suspicious(findings),
        sections=records,
        gaps=gaps,
        notices=[],
        settings=settings,
        models=[model for place, model in enumerate(models) if model not in models[:place]],
    )
    notices = case_notices(result, [label for label, _ in volumes_cc])
    return Case(result.model_copy(update={"notices": notices}), stack, tumours, findings)


def _index_lesion(lesions: Sequence[CaseLesion]) -> CaseLesion:
    leading = (lesion for lesion in lesions if not lesion.speck)
    return max(leading, key=lambda lesion: (lesion.grade_group or 0, lesion.volume_cc))


def _seen_cc(findings: dict[Placed, Finding]) -> float:
    return sum(
        placed.volume_cc(max(0, placed.gland.area - finding.not_assessed_mm2 * UM2_PER_MM2))
        * (1 - placed.slab.assumed_share)
        for placed, finding in findings.items()
    )


def _suspicious(findings: dict[Placed, Finding]) -> list[CaseSuspicious]:
    foci = [
        CaseSuspicious(section=placed.number, **focus.model_dump(include=set(CaseSuspicious.model_fields)))
        for placed, finding in findings.items()
        for focus in finding.suspicious
    ]
    return sorted(foci, key=lambda focus: -focus.area_mm2 * focus.peak_probability)


def _section_records(
    sections: Sequence[tuple[Entry, Finding | Missing]],
    findings: dict[Placed, Finding],
    tumours: Sequence[Tumour],
    folder: Path,
) -> list[CaseSection]:
    rows_at = Counter(entry.position_mm for entry, _ in sections)
    places = {finding: placed for placed, finding in findings.items()}
    return [
        CaseSection.model_validate(
            {"number": number, "entry": entry, "whole": rows_at[entry.position_mm] == 1}
            | (
                _measured(places[finding], finding, tumours, folder)
                if isinstance(finding, Finding)
                else _absent(entry, finding, folder)
            )
        )
        for number, (entry, finding) in enumerate(sections, 1)
    ]


def _absent(entry: Entry, missing: Missing, folder: Path) -> dict[str, object]:
    return {
        "name": entry.path.name if entry.path else "",
        "origin": Origin.FAILED if missing.failed else Origin.MISSING,
        "message": missing.message,
        "notices": missing.notices,
        "result_folder": missing.result_folder and _relative(missing.result_folder, folder),
    }


def _measured(placed: Placed, finding: Finding, tumours: Sequence[Tumour], folder: Path) -> dict[str, object]:
    areas_um2 = shapely.area(shapely.get_parts(placed.gland))
    return {
        "name": finding.source.path.name,
        "origin": finding.origin,
        "model": finding.model and finding.model.name,
        "result_folder": finding.result_folder and _relative(finding.result_folder, folder),
        "fingerprint": finding.source.fingerprint,
        "levels": finding.layout.level_count,
        "like_pieces": np.count_nonzero(areas_um2 > _LIKE_SIZE * areas_um2.max()),
        "looks_like_cores": finding.layout.looks_like_cores,
        "pose": placed.pose,
        "pose_in_doubt": placed.doubt is not None,
        "pixel_um": finding.frame.mpp,
        "notices": finding.notices,
        "thickness_mm": placed.slab.thickness_mm,
        "gland_mm2": placed.gland.area / UM2_PER_MM2,
        "cancer_mm2": sum(lesion.area_mm2 for lesion in placed.lesions),
        "not_assessed_mm2": finding.not_assessed_mm2,
        "unfamiliar_mm2": finding.unfamiliar_mm2,
        "lesions": [tumour.lesion.number for tumour in tumours if placed.number in tumour.lesion.sections],
    }


def _relative(path: Path, folder: Path) -> Path:
    """Links that are relative survive moving the results. There is no such link to another drive."""
    path, folder = path.resolve(), folder.resolve()
    return Path(os.path.relpath(path, folder)) if path.drive == folder.drive else path


def _volumes_by_threshold(findings: dict[Placed, Finding]) -> list[VolumeAt]:
    """Sections that a person outlined or reviewed keep their area at every threshold."""

    def volume_cc(placed: Placed, threshold: float) -> float:
        drawn_um2 = sum(lesion.outline.area for lesion in placed.lesions)
        return placed.volume_cc(findings[placed].areas_um2.get(threshold, drawn_um2))

    return [
        VolumeAt(threshold=threshold, tumour_cc=sum(volume_cc(placed, threshold) for placed in findings))
        for threshold in sorted({each for finding in findings.values() for each in finding.areas_um2})
    ]


def _gland_size_mm(stack: Sequence[Placed]) -> tuple[float, float, float] | None:
    if not all(placed.slab.whole for placed in stack):
        return None
    bounds_mm = shapely.bounds([placed.gland for placed in stack]) / UM_PER_MM
    width, height = (bounds_mm[:, 2:] - bounds_mm[:, :2]).max(axis=0)
    return width, height, stack[-1].slab.end_mm - stack[0].slab.start_mm
