"""Every number of a case, as case.json holds it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import Field, ValidationError

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.models import Manifest
from glandmap.pathology import Rules
from glandmap.pathology.case import CaseLesion, Gap, Orientation, Pose
from glandmap.records import Record
from glandmap.results.file_names import CASE
from glandmap.results.folder import read_index
from glandmap.results.upgrades import CASE_UPGRADES

FORMAT_VERSION: Final = 2
# A lesion is hit when an imaging contour covers this much of it.
HIT_PERCENT = 10.0


class CaseSettings(Record):
    """`shrinkage` multiplies volumes. `labels` is a label file, and `compare` an imaging contour."""

    spacing_mm: Annotated[float, Field(gt=0, le=50)]
    shrinkage: Annotated[float, Field(ge=1, le=3)] | None = None
    orientation: Orientation = Orientation()
    rules: Rules = Rules()
    labels: Path | None = None
    compare: Path | None = None


class Entry(Record):
    """One row of a case's table. A row without a path stands for a section that was lost."""

    position_mm: float
    path: Path | None = None
    annotations: Path | None = None
    mpp: float | None = None
    flip: bool | None = None
    rotation_deg: float | None = None
    follows_empty_row: bool = False


class Origin(StrEnum):
    """Where a section's lesions come from, or why it has none."""

    MODEL = "model"
    REVIEWED = "reviewed"
    OUTLINES = "outlines"
    MISSING = "missing"
    FAILED = "failed"


class CaseSection(Record):
    """One section. `result_folder` starts at the case's folder. A section that is not `whole` is a piece."""

    number: int
    name: str
    entry: Entry
    origin: Origin
    message: str = ""
    model: str | None = None
    result_folder: Path | None = None
    whole: bool
    pose: Pose | None = None
    thickness_mm: float | None = None
    gland_mm2: float | None = None
    cancer_mm2: float | None = None
    not_assessed_mm2: float | None = None
    unfamiliar_mm2: float | None = None
    lesions: list[int] = []


class VolumeAt(Record):
    threshold: float
    tumour_cc: float


class LesionMatch(Record):
    """`margin_95_mm` is None when the contour is empty."""

    number: int
    covered_percent: float
    hit: bool
    margin_95_mm: float | None


class Comparison(Record):
    """An imaging contour against the case's lesions. `false_contours` are its parts that touch none."""

    dice: float | None
    contour_cc: float
    hits: int
    misses: int
    false_contours: int
    lesions: list[LesionMatch]


class CaseResult(Record):
    """The result of `map_case`. Lesions come largest first, and `grade_group` is the index lesion's."""

    format_version: Literal[2] = FORMAT_VERSION
    name: str
    tumour_cc: float
    assumed_cc: float
    corrected_tumour_cc: float | None
    tumour_cc_by_threshold: list[VolumeAt]
    gland_cc: float
    gland_size_mm: tuple[float, float, float] | None
    tumour_percent: float
    pattern_percent: dict[str, float] | None
    grade_group: int | None
    index_lesion_number: int | None
    lesions: list[CaseLesion]
    sections: list[CaseSection]
    gaps: list[Gap]
    notices: list[str]
    comparison: Comparison | None = None
    settings: CaseSettings
    models: list[Manifest]

    @property
    def index_lesion(self) -> CaseLesion | None:
        """The lesion of the highest grade group, and among those the largest."""
        return self.lesions[self.index_lesion_number - 1] if self.index_lesion_number else None

    @property
    def failures(self) -> list[CaseSection]:
        return [section for section in self.sections if section.origin is Origin.FAILED]

    def __repr__(self) -> str:
        return (
            f"<CaseResult {self.name}: {self.tumour_cc:.2f} of {self.gland_cc:.1f} cc tumour in "
            f"{len(self.lesions)} lesions, grade group {self.grade_group}>"
        )

    __str__ = __repr__


def load_case(folder: StrPath) -> CaseResult:
    """Open a case from its folder, or from its case.json."""
    path = Path(folder) if Path(folder).name == CASE else Path(folder, CASE)
    record = read_index(path, FORMAT_VERSION, CASE_UPGRADES)
    del record["files"]
    try:
        return CaseResult.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        raise FileError(path, f"is damaged ({fault['loc'][0]}: {fault['msg']})") from error
