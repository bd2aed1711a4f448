"""Tables that are legal, but give a wrong volume if they were not meant."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from glandmap.notices import Notice
from glandmap.results.case.codes import Code
from glandmap.results.case.record import CaseResult, CaseSection
from glandmap.results.case.wording import name_sections

_SPACING_TOLERANCE = 0.1
_USUAL_SPACINGS_MM = (1.0, 10.0)
# How many times its neighbour's area a section can have. A gland tapers to its ends, and never swells there.
_STEP_TO_AN_END, _STEP_WITHIN, _STEP_FROM_AN_END = 10.0, 2.5, 1.9
# A step is odd sooner if the stated pixel sizes differ, and the same way.
_OTHER_PIXEL_SIZE = 1.4
_WIDEST_GLAND_MM = 80.0


def table_slips(result: CaseResult) -> Iterator[Notice]:
    yield from _sizes(result)
    yield from _spacing(result)
    unsettled = (each for each in result.sections if not (each.entry.levels or result.settings.rules.levels))
    if parted := [
        section for section in unsettled if section.like_pieces > 1 and not section.looks_like_cores
    ]:
        yield Code.SEPARATE_PIECES.says(
            f"The tissue of {name_sections(parted)} lies in separate pieces of about one size, and each "
            "counts. If they are levels of one section, give levels in the table; if not, give 1."
        )
    if spaced := [section for section in result.sections if section.entry.follows_empty_row]:
        yield Code.EMPTY_ROW.says(
            f"The empty row before {name_sections(spaced)} was skipped. "
            "If it stands for a lost section, write NA as its path."
        )
    uses = Counter(section.entry.path for section in result.sections if section.pose)
    if repeated := [section for section in result.sections if section.pose and uses[section.entry.path] > 1]:
        yield Code.REPEATED_FILE.says(
            f"A file is listed more than once, and counts each time ({name_sections(repeated)})."
        )


def _spacing(result: CaseResult) -> Iterator[Notice]:
    steps_mm = np.diff(sorted({section.entry.position_mm for section in result.sections}))
    spacing_mm, (least_mm, most_mm) = result.settings.spacing_mm, _USUAL_SPACINGS_MM
    if len(steps_mm) and not any(
        abs(step_mm - spacing_mm) <= _SPACING_TOLERANCE * spacing_mm
        for step_mm in (*steps_mm, np.median(steps_mm))
    ):
        yield Code.ODD_SPACING.says(
            f"The table's levels are about {np.median(steps_mm):g} mm apart, not the stated spacing of "
            f"{spacing_mm:g} mm. Volumes follow the table's positions."
        )
    elif not least_mm <= spacing_mm <= most_mm:
        yield Code.ODD_SPACING.says(
            f"Volumes rest on a spacing of {spacing_mm:g} mm, but a gland is usually cut every 3 to 5 mm."
        )


def _sizes(result: CaseResult) -> Iterator[Notice]:
    areas_mm2 = {each.number: each.gland_mm2 for each in result.sections if each.whole and each.gland_mm2}
    whole = [section for section in result.sections if section.number in areas_mm2]

    def strangeness(section: CaseSection) -> tuple[bool, float]:
        others = [each for each in whole if each is not section]
        ratio = areas_mm2[section.number] / np.median([areas_mm2[each.number] for each in others])
        return all(each.pixel_um != section.pixel_um for each in others), abs(math.log(ratio))

    odd = set()
    for pair in pairwise(whole):
        smaller, larger = sorted(pair, key=lambda section: areas_mm2[section.number])
        if areas_mm2[larger.number] > areas_mm2[smaller.number] * _greatest_step(smaller, larger, whole):
            odd |= {section.number for section in (pair if len(whole) == 2 else [max(pair, key=strangeness)])}
    if odd:
        named = name_sections([section for section in whole if section.number in odd])
        yield Code.ODD_SIZE.says(
            f"The gland's area on {named} is unlike that on the next. Check the pixel size, "
            "and that the slide holds one whole section."
        )
    elif result.gland_size_mm and (across_mm := max(result.gland_size_mm[:2])) > _WIDEST_GLAND_MM:
        yield Code.ODD_SIZE.says(f"The gland is {across_mm:.0f} mm across. Check the pixel size.")


def _greatest_step(smaller: CaseSection, larger: CaseSection, stack: list[CaseSection]) -> float:
    ends = stack[0].number, stack[-1].number
    steps = {(True, False): _STEP_TO_AN_END, (False, True): _STEP_FROM_AN_END}
    step = steps.get((smaller.number in ends, larger.number in ends), _STEP_WITHIN)
    is_coarser = (larger.pixel_um or 0) > _OTHER_PIXEL_SIZE * (smaller.pixel_um or 0)
    return math.sqrt(step) if is_coarser else step
