"""What a reader must know before trusting a case's numbers."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise

import numpy as np

from glandmap.pathology.case import Basis
from glandmap.results.case.record import CaseResult, CaseSection
from glandmap.results.pages import format_amount

# Of a section's area.
_NOTABLE_SHARE = 0.05
_SPACING_TOLERANCE = 0.1
# Neighbours whose areas differ by more than this may have a wrong pixel size.
_ODD_AREA_RATIO = 10


def notices(result: CaseResult) -> list[str]:
    kinds = _gaps, _pieces, _doubts, _alignment, _spacing, _table_slips
    return [notice for kind in kinds for notice in kind(result)]


def number_ranges(numbers: Iterable[int]) -> str:
    """Write rising numbers as "1–3, 5"."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def name_sections(sections: list[CaseSection]) -> str:
    return f"section{'s' * (len(sections) > 1)} {number_ranges(section.number for section in sections)}"


def _gaps(result: CaseResult) -> Iterator[str]:
    absent = [section for section in result.sections if section.pose is None]
    facts = [f"Nothing is known of {name_sections(absent)}."] if absent else []
    if result.gaps:
        stretches = " and ".join(f"from {gap.start_mm:g} to {gap.end_mm:g} mm" for gap in result.gaps)
        facts.append(f"The stack has a gap {stretches}, taken to be like the sections next to it.")
    if any(not section.whole for section in absent):
        facts.append("A lost piece is taken to be like the rest of its level.")
    if facts:
        assumed, total = format_amount(result.assumed_cc), format_amount(result.tumour_cc)
        yield " ".join([*facts, f"So {assumed} of the {total} cc of tumour is assumed, not seen."])


def _pieces(result: CaseResult) -> Iterator[str]:
    if pieces := [section for section in result.sections if not section.whole]:
        yield (
            f"The pieces of a level ({name_sections(pieces)}) add up to the total volume, but are not fitted "
            "together. No lesion joins through them, so one tumour may be listed and graded in parts. "
            "They are left out of the 3-D picture and the exported volumes."
        )


def _doubts(result: CaseResult) -> Iterator[str]:
    seen = [(section, _NOTABLE_SHARE * section.gland_mm2) for section in result.sections if section.gland_mm2]
    if skipped := [section for section, _ in seen if section.not_assessed_mm2]:
        area_mm2 = sum(section.not_assessed_mm2 or 0 for section in skipped)
        if area_mm2 > _NOTABLE_SHARE * min(limit for _, limit in seen):
            yield (
                f"{format_amount(area_mm2)} mm² of {name_sections(skipped)} is unreadable or out of focus. "
                "Cancer there is not counted."
            )
    if strange := [section for section, limit in seen if (section.unfamiliar_mm2 or 0) > limit]:
        yield f"Some tissue of {name_sections(strange)} is unlike the model's training data: check it by eye."


def _alignment(result: CaseResult) -> Iterator[str]:
    posed = [(section, section.pose) for section in result.sections if section.pose]
    if mirrored := [section for section, pose in posed if pose.flip and pose.flip_basis is not Basis.GIVEN]:
        yield (
            f"Alignment mirrored {name_sections(mirrored)} to fit the stack, swapping left and right. "
            "To overrule it, give a flip of 0 in the table."
        )
    if unsure := [section for section, pose in posed if pose.rotation_basis is Basis.AMBIGUOUS]:
        yield (
            f"More than one turn fits {name_sections(unsure)}, so the one nearest the scan was kept. "
            "Sides and joins depend on it: to settle it, give a rotation in the table."
        )


def _spacing(result: CaseResult) -> Iterator[str]:
    steps_mm = np.diff(sorted({section.entry.position_mm for section in result.sections}))
    spacing_mm = result.settings.spacing_mm
    if len(steps_mm) and not any(
        abs(step_mm - spacing_mm) <= _SPACING_TOLERANCE * spacing_mm
        for step_mm in (*steps_mm, np.median(steps_mm))
    ):
        yield (
            f"The table's levels are about {np.median(steps_mm):g} mm apart, not the stated spacing of "
            f"{spacing_mm:g} mm. Volumes follow the table's positions."
        )


def _table_slips(result: CaseResult) -> Iterator[str]:
    """Tables that are legal, but give a wrong volume if they were not meant."""
    if spaced := [section for section in result.sections if section.entry.follows_empty_row]:
        yield (
            f"The empty row before {name_sections(spaced)} was skipped. "
            "If it stands for a lost section, write NA as its path."
        )
    uses = Counter(section.entry.path for section in result.sections if section.pose)
    if repeated := [section for section in result.sections if section.pose and uses[section.entry.path] > 1]:
        yield f"A file is listed more than once, and counts each time ({name_sections(repeated)})."
    whole = [(each.gland_mm2, each) for each in result.sections if each.whole and each.gland_mm2]
    if odd := {
        section.number
        for (before_mm2, before), (after_mm2, after) in pairwise(whole)
        if max(before_mm2 / after_mm2, after_mm2 / before_mm2) > _ODD_AREA_RATIO
        for section in (before, after)
    }:
        yield (
            f"The gland's area changes over {_ODD_AREA_RATIO}-fold among sections "
            f"{number_ranges(sorted(odd))}. Check their pixel sizes."
        )
