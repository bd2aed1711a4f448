"""A synthetic prostatectomy, drawn from nothing, on which to try the whole product."""

from pathlib import Path

from glandmap.demo.specimen import SPACING_MM, write_case
from glandmap.pipeline.case import map_case
from glandmap.results.case import CaseResult

__all__ = ["run_case_demo"]


def run_case_demo(folder: Path) -> CaseResult:
    """Draw the sections into `folder`/slides, and report them as a case in `folder`."""
    table = write_case(folder / "slides")
    return map_case(
        table, folder, spacing_mm=SPACING_MM, anterior="top", patient_left="right", first_section="apex"
    )
