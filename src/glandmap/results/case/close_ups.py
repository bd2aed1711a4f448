"""Close-ups of a case's likeliest suspicious foci."""

from contextlib import suppress

from glandmap.errors import FileError
from glandmap.pathology import Suspicious
from glandmap.results.case.assembly import Case
from glandmap.results.case.plates import SUSPICIOUS_COLOUR
from glandmap.results.case.record import CaseSuspicious
from glandmap.results.case.sections import Finding
from glandmap.results.close_ups import FIELD_PX, framing
from glandmap.results.drawing import Picture

MOST_SHOWN = 12


def suspicious_close_ups(case: Case) -> list[tuple[CaseSuspicious, Picture]]:
    shown = case.result.suspicious[:MOST_SHOWN]
    pictures = {}
    for placed, finding in case.findings.items():
        if own := [focus for focus in shown if focus.section == placed.number]:
            foci = [finding.suspicious[focus.number - 1] for focus in own]
            pictures |= zip(own, _pictures(finding, foci), strict=True)
    return [(focus, pictures[focus]) for focus in shown]


def _pictures(finding: Finding, foci: list[Suspicious]) -> list[Picture]:
    regions = [
        framing(focus.outline.centroid.buffer(500 * focus.diameter_mm), finding.frame.bounds)
        for focus in foci
    ]
    views = [
        Picture.from_raster(finding.section.overview, finding.section.overview_mpp, region, FIELD_PX)
        for region in regions
    ]
    with suppress(FileError), finding.source.open() as slide:
        views = [
            Picture(slide.read(region, max(region.width, region.height) / FIELD_PX).rgb, region)
            for region in regions
        ]
    return [
        view.stroked([(focus.outline, SUSPICIOUS_COLOUR)], 2) for view, focus in zip(views, foci, strict=True)
    ]
