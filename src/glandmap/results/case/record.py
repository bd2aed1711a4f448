"""Every number of a case, as case.json holds it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final, Literal

from pydantic import Field, ValidationError

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.models import Manifest
from glandmap.notices import Notice
from glandmap.pathology import Rules
from glandmap.pathology.case import CaseLesion, Gap, Orientation, Pose
from glandmap.records import Record
from glandmap.results.case.upgrades import CASE_UPGRADES
from glandmap.results.file_names import CASE
from glandmap.results.folder import read_index
from glandmap.results.numbers import counted, format_amount, format_percent
from glandmap.results.wording import suspicious_foci

FORMAT_VERSION: Final = 3
# A lesion is hit when an imaging contour covers this much of it.
HIT_PERCENT = 10.0
MAX_SPACING_MM = 50.0


class CaseSettings(Record):
    """`shrinkage` multiplies volumes. `labels` is a label file, and `compare` an imaging contour."""

    spacing_mm: Annotated[float, Field(gt=0, le=MAX_SPACING_MM)]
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
    labels: Path | None = None
    mpp: float | None = None
    flip: bool | None = None
    rotation_deg: float | None = None
    levels: int | None = None
    follows_empty_row: bool = False


class Origin(StrEnum):
    """Where a section's lesions come from, or why it has none."""

    MODEL = "model"
    REVIEWED = "reviewed"
    OUTLINES = "outlines"
    MISSING = "missing"
    FAILED = "failed"


class CaseSection(Record):
    """One section. `result_folder` starts at the case's folder. A section that is not `whole` is a piece.

    `fingerprint` knows its slide by content. `levels` is how often the slide shows the section, and
    `like_pieces` how many separate pieces of about one size were counted as different tissue.
    """

    number: int
    name: str
    entry: Entry
    origin: Origin
    message: str = ""
    model: str | None = None
    result_folder: Path | None = None
    fingerprint: str = ""
    whole: bool
    levels: int = 1
    like_pieces: int = 1
    looks_like_cores: bool = False
    pose: Pose | None = None
    pose_in_doubt: bool = False
    pixel_um: float | None = None
    thickness_mm: float | None = None
    gland_mm2: float | None = None
    cancer_mm2: float | None = None
    not_assessed_mm2: float | None = None
    unfamiliar_mm2: float | None = None
    lesions: list[int] = []
    notices: list[Notice] = []


class CaseSuspicious(Record):
    """A focus that the model doubts. `number` is the one that it has in its section's own report."""

    section: int
    number: int
    area_mm2: float
    diameter_mm: float
    peak_probability: float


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
    """The result of `map_case`. Lesions come largest first, and suspicious foci likeliest first.

    `grade_group` is the index lesion's, unless most of the cancer has no grade.
    """

    format_version: Literal[3] = FORMAT_VERSION
    name: str
    # No lesion was found, but half of the gland or more was not seen, so that says little about cancer.
    inconclusive: bool = False
    notices: list[Notice]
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
    not_assessed_mm2: float
    lesions: list[CaseLesion]
    suspicious: list[CaseSuspicious] = []
    sections: list[CaseSection]
    gaps: list[Gap]
    comparison: Comparison | None = None
    settings: CaseSettings
    models: list[Manifest]

    @property
    def index_lesion(self) -> CaseLesion | None:
        """The largest lesion that sets the case's grade, or simply the largest if there is no grade."""
        return self.lesions[self.index_lesion_number - 1] if self.index_lesion_number else None

    @property
    def higher_speck(self) -> CaseLesion | None:
        """The speck that would raise the case's grade most if a reviewer accepted it."""
        specks = (lesion for lesion in self.lesions if lesion.speck)
        highest = max(specks, key=lambda speck: speck.grade_group or 0, default=None)
        return highest if highest and 0 < (self.grade_group or 0) < (highest.grade_group or 0) else None

    @property
    def has_gaps(self) -> bool:
        return bool(self.gaps) or any(section.pose is None for section in self.sections)

    @property
    def headline(self) -> str:
        """The finding in one line. "No cancer found" stands alone only if nothing speaks against it."""
        doubtful = self.suspicious and suspicious_foci(len(self.suspicious))
        if not self.lesions:
            seen = " in the sections that were seen" if self.has_gaps else ""
            if self.inconclusive:
                return "inconclusive" + (f", with {doubtful}" if doubtful else "")
            return f"no lesion{seen}, but {doubtful}" if doubtful else f"no cancer found{seen}"
        grade = f"grade group {self.grade_group}" if self.grade_group else "not graded"
        facts = [
            f"{format_amount(self.tumour_cc)} cc of tumour in {counted(len(self.lesions), 'lesion')}",
            f"{format_percent(self.tumour_percent)}% of the gland",
            grade + (f" (and a speck of group {speck.grade_group})" if (speck := self.higher_speck) else ""),
        ]
        return ", ".join([*facts, doubtful] if doubtful else facts)

    @property
    def failures(self) -> list[CaseSection]:
        return [section for section in self.sections if section.origin is Origin.FAILED]

    def __repr__(self) -> str:
        return f"<CaseResult {self.name}: {self.headline}>"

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
