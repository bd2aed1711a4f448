"""Close-ups of a case's likeliest suspicious foci."""

from glandmap.errors import FileError
from glandmap.pathology import Suspicious
from glandmap.results.case.assembly import Case
from glandmap.results.case.record import CaseSuspicious
from glandmap.results.case.sections import Finding
from glandmap.results.close_ups import FIELD_PX, MOST_CLOSE_UPS, square_around
from glandmap.results.drawing import Picture


def suspicious_close_ups(case: Case) -> list[tuple[CaseSuspicious, Picture]]:
    shown = case.result.suspicious[:MOST_CLOSE_UPS]
    pictures: dict[CaseSuspicious, Picture] = {}
    for placed, finding in case.findings.items():
        if own := [focus for focus in shown if focus.section == placed.number]:
            foci = [finding.suspicious[focus.number - 1] for focus in own]
            pictures |= zip(own, _pictures(finding, foci), strict=True)
    return [(focus, pictures[focus]) for focus in shown]


def _pictures(finding: Finding, foci: list[Suspicious]) -> list[Picture]:
    """If the slide has moved or changed, show what the stored overview can."""
    section, bounds = finding.section, finding.frame.bounds
    regions = [square_around(focus, bounds) for focus in foci]
    try:
        with finding.source.open() as slide:
            views = [Picture(slide.read(at, max(at.width, at.height) / FIELD_PX).rgb, at) for at in regions]
    except FileError:
        views = [Picture.from_raster(section.overview, section.overview_mpp, at, FIELD_PX) for at in regions]
    return [view.with_suspicious([focus]) for view, focus in zip(views, foci, strict=True)]
