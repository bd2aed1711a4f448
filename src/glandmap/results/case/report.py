"""The report of a case."""

import math
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from urllib.parse import quote

from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.pathology.case import Basis, Edge, Orientation
from glandmap.pathology.case.lesions import CONTACT_UM, SIGNIFICANT_CC
from glandmap.pathology.case.location import LEAST_PERCENT
from glandmap.results.case.assembly import Case
from glandmap.results.case.notices import name_sections, number_ranges
from glandmap.results.case.plates import Plate, draw_plates
from glandmap.results.case.record import HIT_PERCENT, CaseSection
from glandmap.results.case.solid import draw_solid
from glandmap.results.case.synoptic import place_in_words, synoptic_items
from glandmap.results.pages import render_page
from glandmap.results.store import REPORT

# The height, as a share of the width, that the first page has for the sections.
_GALLERY_HEIGHT = 0.47
_LINE_HEIGHT = 0.03
_FEWEST_COLUMNS = 3


@dataclass(frozen=True)
class _Cell:
    """A section in the gallery, or a gap in the positions where the table has no row."""

    section: CaseSection | None
    plate: Plate | None
    position_mm: float


def render_case(case: Case) -> str:
    result, plates = case.result, draw_plates(case)
    cells = _cells(case, plates)
    picture = next(iter(plates.values())).picture
    columns, gallery_width = _gallery(len(cells), picture.region, len(result.notices))
    unsure = [each for each in result.sections if each.pose and each.pose.flip_basis is Basis.AMBIGUOUS]
    return render_page(
        "results/case/templates/case.html",
        result=result,
        levels=[list(level) for _, level in groupby(cells, lambda cell: cell.position_mm)],
        columns=columns,
        gallery_width=gallery_width,
        frame=picture,
        plates=plates,
        solid=draw_solid(case),
        compass=_compass(result.settings.orientation),
        labels=sorted(
            {label for placed in case.stack for lesion in placed.lesions for label in lesion.parts}
        ),
        synoptic=synoptic_items(result),
        unsure_flips=unsure and name_sections(unsure),
        constants={
            "contact_mm": CONTACT_UM / UM_PER_MM,
            "significant_cc": SIGNIFICANT_CC,
            "least_percent": LEAST_PERCENT,
            "hit_percent": HIT_PERCENT,
        },
        place_in_words=place_in_words,
        number_ranges=number_ranges,
        name_sections=name_sections,
        report_link=_report_link,
    )


def _cells(case: Case, plates: dict[int, Plate]) -> list[_Cell]:
    cells = [_Cell(each, plates.get(each.number), each.entry.position_mm) for each in case.result.sections]
    unlisted = [
        _Cell(None, None, (gap.start_mm + gap.end_mm) / 2)
        for gap in case.result.gaps
        if not any(gap.start_mm < cell.position_mm < gap.end_mm for cell in cells)
    ]
    return sorted(cells + unlisted, key=lambda cell: cell.position_mm)


def _gallery(count: int, frame: RegionUm, notices: int) -> tuple[int, float]:
    """Return the columns of even rows, and their share of the page's width."""
    height = max(_GALLERY_HEIGHT / 2, _GALLERY_HEIGHT - 2 * _LINE_HEIGHT * max(0, notices - 2))

    def picture_width(rows: int) -> float:
        widest = 1 / max(_FEWEST_COLUMNS, math.ceil(count / rows))
        return min(widest, (height / rows - _LINE_HEIGHT) * frame.width / frame.height)

    # Another row has to make the pictures a third larger to be worth its room.
    rows = max(range(1, count + 1), key=lambda rows: picture_width(rows) / rows**0.4)
    columns = math.ceil(count / rows)
    return columns, columns * picture_width(rows)


def _compass(orientation: Orientation) -> dict[Edge, str]:
    """Return the letter for each edge of the pictures that the user has named."""
    letters: dict[Edge, str] = {}
    for edge, here, opposite in [(orientation.anterior, "A", "P"), (orientation.patient_left, "L", "R")]:
        if edge:
            letters |= {edge: here, edge.opposite: opposite}
    return letters


def _report_link(folder: Path) -> str:
    return (folder / REPORT).as_uri() if folder.is_absolute() else quote((folder / REPORT).as_posix())
