"""What a reader must know before trusting a case's numbers. A clean case has none of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from glandmap.labels import Label
from glandmap.notices import Notice
from glandmap.pathology.case import Basis, is_adrift
from glandmap.pathology.case.stack import MM3_PER_CC
from glandmap.results.case.codes import Code
from glandmap.results.case.record import CaseResult
from glandmap.results.case.slips import table_slips
from glandmap.results.case.wording import name_lesions, name_sections
from glandmap.results.numbers import format_amount

# Tissue that was not assessed matters if it could add this share to the tumour, and is no mere speck.
_NOTABLE_SHARE_OF_TUMOUR = 0.05
_NOTABLE_SHARE_OF_SECTION = 0.0025
# The case judges these afresh, over all its sections.
_NOT_CARRIED = (
    Code.INCONCLUSIVE,
    Code.PARTIAL,
    Code.LOOKS_LIKE_BIOPSY,
    Code.MOSTLY_UNGRADED,
    Code.HIGHER_SPECK,
)


def case_notices(result: CaseResult, labels: Collection[Label]) -> list[Notice]:
    """Return the case's whole list, the gravest first. `labels` are those of its cancer."""
    return [
        *_specimen(result),
        *_gaps(result),
        *_not_assessed(result),
        *_of_sections(result),
        *table_slips(result),
        *_grade(result, labels),
        *_pieces(result),
        *_sides(result),
        *_alignment(result),
    ]


def _specimen(result: CaseResult) -> Iterator[Notice]:
    if cores := [section for section in result.sections if section.looks_like_cores]:
        yield Code.LOOKS_LIKE_BIOPSY.says(
            f"The tissue of {name_sections(cores)} looks like needle cores, for which this report's volumes, "
            "places and grading rules do not hold. Use 'glandmap map' for biopsies."
        )


def _gaps(result: CaseResult) -> Iterator[Notice]:
    if result.inconclusive:
        yield Code.INCONCLUSIVE.says(
            "This case is inconclusive: half of the gland or more was not seen. Cancer is not ruled out."
        )
    absent = [section for section in result.sections if section.pose is None]
    facts = [f"Nothing is known of {name_sections(absent)}."] if absent else []
    facts += [f"On section {each.number}, {each.message}." for each in absent if each.result_folder]
    if result.gaps:
        stretches = " and ".join(f"from {gap.start_mm:g} to {gap.end_mm:g} mm" for gap in result.gaps)
        facts.append(f"The stack has a gap {stretches}, taken to be like the sections next to it.")
    if any(not section.whole for section in absent):
        facts.append("A lost piece is taken to be like the rest of its level.")
    if facts:
        assumed, total = format_amount(result.assumed_cc), format_amount(result.tumour_cc)
        upshot = f"So {assumed} of the {total} cc of tumour is assumed, not seen."
        yield Code.GAP.says(
            " ".join([*facts, upshot if result.assumed_cc else "Cancer there is not counted."])
        )


def _not_assessed(result: CaseResult) -> Iterator[Notice]:
    seen = [section for section in result.sections if section.pose]
    partial = {each.number for each in seen if any(notice.code == Code.PARTIAL for notice in each.notices)}
    sections = [
        each
        for each in seen
        if each.number in partial
        or (each.not_assessed_mm2 or 0) > _NOTABLE_SHARE_OF_SECTION * (each.gland_mm2 or 0)
    ]
    area_mm2 = sum(each.not_assessed_mm2 or 0 for each in sections)
    volume_cc = sum((each.not_assessed_mm2 or 0) * (each.thickness_mm or 0) for each in sections) / MM3_PER_CC
    if partial or volume_cc > _NOTABLE_SHARE_OF_TUMOUR * result.tumour_cc:
        yield Code.PARTIAL.says(
            f"{format_amount(area_mm2)} mm² of {name_sections(sections)} is under ink, out of focus or "
            "unreadable, and was not assessed. Cancer there is not counted."
        )


def _of_sections(result: CaseResult) -> Iterator[Notice]:
    """Give one notice for each code that sections have, in the words of the first."""
    found: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for section in result.sections:
        for notice in section.notices:
            if notice.code not in _NOT_CARRIED:
                found[notice.code].setdefault(section.number, notice.message)
    for code, messages in found.items():
        first = next(iter(messages.values()))
        alike, others = (
            [result.sections[number - 1] for number, said in messages.items() if (said == first) is same]
            for same in (True, False)
        )
        likewise = f" See also {name_sections(others)}." if others else ""
        yield Notice(code=code, message=f"{name_sections(alike).capitalize()}: {first}{likewise}")


def _grade(result: CaseResult, labels: Collection[Label]) -> Iterator[Notice]:
    patterns = [pattern for label in set(labels) for pattern in label.patterns]
    if patterns and not result.grade_group:
        yield Code.MOSTLY_UNGRADED.says(
            f"Most of the cancer is not graded, so the case is not. The rest reaches pattern {max(patterns)}."
        )
    if speck := result.higher_speck:
        where = name_sections([result.sections[number - 1] for number in speck.sections])
        yield Code.HIGHER_SPECK.says(
            f"Lesion {speck.number}, a speck of {speck.volume_cc:.2g} cc on {where}, is {speck.score} "
            f"(grade group {speck.grade_group}). It sets the grade only once a reviewer accepts it."
        )


def _pieces(result: CaseResult) -> Iterator[Notice]:
    if pieces := [section for section in result.sections if not section.whole]:
        yield Code.PIECES.says(
            f"The pieces of a level ({name_sections(pieces)}) add up to the total volume, but are not fitted "
            "together. No lesion joins through them, so one tumour may be listed and graded in parts. "
            "They are left out of the 3-D picture and the exported volumes."
        )


def _sides(result: CaseResult) -> Iterator[Notice]:
    orientation = result.settings.orientation
    poses = [section.pose for section in result.sections if section.pose and section.whole]
    if (orientation.anterior or orientation.patient_left) and is_adrift(poses):
        yield Code.ORIENTATION_UNKNOWN.says(
            "The sections were scanned every which way, so the stated edges do not tell the sides. "
            "To settle them, give one section's rotation in the table."
        )
    if lesions := [lesion for lesion in result.lesions if lesion.place_in_doubt]:
        on = {number for lesion in lesions for number in lesion.sections}
        sections = [section for section in result.sections if section.pose_in_doubt and section.number in on]
        yield Code.SIDE_UNCERTAIN.says(
            f"{name_sections(sections).capitalize()} may lie face down or turned, which the gland is "
            f"too symmetric to show. So the side of {name_lesions(lesions)} is uncertain, and one tumour may "
            "be listed in parts. To settle it, give flip and rotation in the table."
        )


def _alignment(result: CaseResult) -> Iterator[Notice]:
    posed = [(section, section.pose) for section in result.sections if section.pose]
    if mirrored := [section for section, pose in posed if pose.flip and pose.flip_basis is not Basis.GIVEN]:
        yield Code.SECTION_MIRRORED.says(
            f"Alignment mirrored {name_sections(mirrored)} to fit the stack, swapping left and right. "
            "To overrule it, give a flip of 0 in the table."
        )
    if unsure := [section for section, pose in posed if pose.rotation_basis is Basis.AMBIGUOUS]:
        yield Code.TURN_UNCERTAIN.says(
            f"More than one turn fits {name_sections(unsure)}, so the one nearest the scan was kept. "
            "Sides and joins depend on it: to settle it, give a rotation in the table."
        )
