"""The table of phase images to learn from."""

from dataclasses import dataclass, replace
from pathlib import Path

from glandmap.annotations import LabelSource, read_label_map
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.phase.image import Calibration, PhaseImage, read_phase
from glandmap.phase.outlines import Drawing, refuse_mixed_masks
from glandmap.results.fingerprints import fingerprint
from glandmap.tables import Problems, Row, name_key, read_table, refuse_unread_patients

_ALIASES = {"image": "path", "phase": "path", "glands": "annotations"}
_CALIBRATION = ("mpp", "scale", "background")
_OPTIONAL = ("annotations", "annotation_points", "regions", "region_points", "patient", "core", "diagnosis")


@dataclass(frozen=True)
class Core:
    """One phase image. Images of one `group` stay on one side of every validation split."""

    path: Path
    calibration: Calibration
    group: str
    diagnosis: str | None
    annotations: Drawing | None
    regions: Drawing | None

    def read(self) -> PhaseImage:
        return read_phase(self.path, self.calibration)

    def files(self) -> list[Path]:
        drawings = filter(None, (self.annotations, self.regions))
        return [self.path, *(path for drawing in drawings for path in (drawing.path, drawing.points) if path)]


def read_cores(
    path: StrPath, *, calibration: Calibration | None = None, labels: LabelSource = None
) -> list[Core]:
    """Read a cohort table. `calibration` holds for the rows whose own cells are empty."""
    table = read_table(path, required=["path"], optional=[*_OPTIONAL, *_CALIBRATION], aliases=_ALIASES)
    refuse_unread_patients(table)
    table.warn_unused()
    problems, label_map = Problems(path), read_label_map(labels)
    cores, lines_by_content = [], dict[str, int]()
    for row in table:
        with problems.gathering(row):
            core = _core(row, calibration or Calibration(), label_map)
            if (first := lines_by_content.setdefault(fingerprint(core.path), row.line)) != row.line:
                raise row.fault("path", f"is the same image as on line {first}")
            cores.append(core)
    problems.raise_any()
    if not any(core.annotations for core in cores):
        raise FileError(path, "has no 'annotations' of glands and stroma to learn from")
    refuse_mixed_masks([core.annotations for core in cores if core.annotations])
    return cores


def _core(row: Row, calibration: Calibration, labels: LabelSource) -> Core:
    def drawing(column: str, points_column: str) -> Drawing | None:
        path = row.path(column)
        return None if path is None else Drawing(path, row.path(points_column), labels)

    if (path := row.path("path")) is None:
        raise row.fault("path", "is empty")
    annotations, regions = drawing("annotations", "annotation_points"), drawing("regions", "region_points")
    if not (annotations or regions):
        raise row.fault("annotations", "is empty; each row needs annotations, regions or both")
    for name in _CALIBRATION:
        if (value := row.number(name)) is not None:
            try:
                calibration = replace(calibration, **{name: value})
            except UsageError as error:
                raise row.fault(name, f"cannot be right ({error})") from error
    return Core(path, calibration, group_of(row), row.text("diagnosis"), annotations, regions)


def group_of(row: Row) -> str:
    """Return what validation keeps together: a patient, else a core, else an image."""
    # Once either column is in use, a gap in it could leak.
    column = next((name for name in ("patient", "core") if name in row.table.columns), "path")
    row.require(column)
    return name_key(row.cells[column])
