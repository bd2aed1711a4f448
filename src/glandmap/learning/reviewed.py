"""Reviewed slides as a cohort. Only what the pathologist decided teaches: the model's own opinions do not."""

from dataclasses import dataclass, field
from pathlib import Path

from shapely import MultiPolygon

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.learning.cohort import Cohort, CohortRow, Unmarked
from glandmap.pathology import Rules
from glandmap.pipeline.reviewing import result_folders
from glandmap.results import Source
from glandmap.results.corrections import CORRECTIONS, Corrections, read_corrections
from glandmap.results.painting import Painting
from glandmap.results.store import read_record


@dataclass(frozen=True, kw_only=True)
class ReviewedRow(CohortRow):
    corrections: Corrections = field(repr=False)

    def read_annotations(self) -> None:
        """In the file, later edits overrule earlier ones, so only `outlines_um` can read it."""

    def outlines_um(self, frame: PixelFrame) -> dict[Label, MultiPolygon]:
        """Return accepted, regraded and drawn areas by grade, and rejected and cut ones as benign."""
        return Painting.of({}, frame, Rules()).after(self.corrections.edits).decided_outlines


def reviewed_cohort(folder: StrPath) -> Cohort:
    """Return the reviewed slides among the results of `map` or `case`."""
    folder = Path(folder)
    rows = tuple(filter(None, map(_row, result_folders(folder))))
    if not rows:
        raise FileError(folder, "has no reviewed slide; correct some with 'glandmap view' first")
    return Cohort(folder, rows)


def _row(folder: Path) -> ReviewedRow | None:
    corrections = read_corrections(folder)
    if corrections is None or not corrections.edits:
        return None
    source = Source.model_validate(read_record(folder)["source"])
    if corrections.slide != source.fingerprint:
        return None
    try:
        with source.open() as slide:
            frame = slide.frame
    except FileError as error:
        advice = "if it has moved, point to it with 'glandmap view DIR --slides FOLDER'"
        raise FileError(error.path, f"{error.cause}; {advice}") from error
    return ReviewedRow(
        path=source.path,
        fingerprint=source.fingerprint,
        annotations=folder / CORRECTIONS,
        mpp=source.given_mpp,
        unmarked=Unmarked.BENIGN if corrections.whole_slide else Unmarked.UNKNOWN,
        groups={"source": "reviewed slides"},
        frame=frame,
        corrections=corrections,
    )
