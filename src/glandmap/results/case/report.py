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
from glandmap.results.case.close_ups import suspicious_close_ups
from glandmap.results.case.plates import Plate, draw_plates
from glandmap.results.case.record import HIT_PERCENT, CaseSection
from glandmap.results.case.solid import draw_solid
from glandmap.results.case.synoptic import place_in_words, synoptic_items
from glandmap.results.case.wording import name_sections, number_ranges
from glandmap.results.file_names import REPORT
from glandmap.results.numbers import format_beside
from glandmap.results.pages import render_page

# The height, as a share of the width, that the first page has for the sections.
_GALLERY_HEIGHT = 0.47
_LINE_HEIGHT = 0.03
_FEWEST_COLUMNS = 3
# lesions.csv and case.json have them all.
_MOST_LISTED = 100


@dataclass(frozen=True)
class _Cell:
    """A section in the gallery, or a gap in the positions where the table has no row."""

    section: CaseSection | None
    plate: Plate | None
    position_mm: float


def render_case(case: Case) -> str:
    result, plates = case.result, draw_plates(case)
    listed = case.foremost(_MOST_LISTED)
    levels = [list(level) for _, level in groupby(_cells(case, plates), lambda cell: cell.position_mm)]
    picture = next(iter(plates.values())).picture
    columns, gallery_width = _gallery(levels, picture.region, len(result.notices))
    unsure = [each for each in result.sections if each.pose and each.pose.flip_basis is Basis.AMBIGUOUS]
    return render_page(
        "results/case/templates/case.html",
        result=result,
        levels=levels,
        columns=columns,
        gallery_width=gallery_width,
        frame=picture,
        plates=plates,
        solid=draw_solid(case, listed),
        listed={tumour.lesion.number: tumour.lesion for tumour in listed},
        close_ups=suspicious_close_ups(case),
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
        format_beside=format_beside,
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


def _gallery(levels: list[list[_Cell]], frame: RegionUm, notices: int) -> tuple[int, float]:
    """Return the gallery's columns, and their share of the page's width."""
    height = max(_GALLERY_HEIGHT / 2, _GALLERY_HEIGHT - 2 * _LINE_HEIGHT * max(0, notices - 2))
    count = sum(map(len, levels))
    rows = {columns: _rows(levels, columns) for columns in range(1, count + 1)}

    def picture_width(columns: int) -> float:
        tallest = height / rows[columns] - _LINE_HEIGHT
        return min(1 / max(_FEWEST_COLUMNS, columns), tallest * frame.width / frame.height)

    # Another row has to make the pictures a third larger to be worth its room.
    columns = max(rows, key=lambda columns: picture_width(columns) / rows[columns] ** 0.4)
    return columns, columns * picture_width(columns)


def _rows(levels: list[list[_Cell]], columns: int) -> int:
    """Count the rows as a browser wraps them, keeping each level's pieces together."""
    rows = free = 0
    for level in levels:
        if len(level) > free:
            rows, free = rows + math.ceil(len(level) / columns), columns
        free -= len(level)
    return rows


def _compass(orientation: Orientation) -> dict[Edge, str]:
    """Return the letter for each edge of the pictures that the user has named."""
    letters: dict[Edge, str] = {}
    for edge, here, opposite in [(orientation.anterior, "A", "P"), (orientation.patient_left, "L", "R")]:
        if edge:
            letters |= {edge: here, edge.opposite: opposite}
    return letters


def _report_link(folder: Path) -> str:
    return (folder / REPORT).as_uri() if folder.is_absolute() else quote((folder / REPORT).as_posix())
