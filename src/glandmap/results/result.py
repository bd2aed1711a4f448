"""What was found on one slide."""

from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from pydantic import Field, InstanceOf
from shapely import MultiPolygon

from glandmap.errors import FileError, blaming
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame
from glandmap.labels import PATTERNS, Specimen
from glandmap.models import Manifest, ProbabilityMap
from glandmap.pathology import Core, Lesion, Rules, find_cores, find_lesions, trace_tissue
from glandmap.pathology.cores import measure_cores
from glandmap.pathology.lesions import Outlines, grade
from glandmap.records import Record
from glandmap.slides import Slide, open_slide

FORMAT_VERSION: Final = 1


class Status(StrEnum):
    OK = "ok"
    NO_TISSUE = "no_tissue"
    PARTIAL = "partial"
    FAILED = "failed"


class Source(Record):
    """The slide's file as it was when mapped, and the pixel size if the user gave it."""

    path: Path
    size_bytes: int
    modified_ns: int
    given_mpp: float | None = None

    @classmethod
    def of(cls, path: StrPath, given_mpp: float | None = None) -> Self:
        path = Path(path).absolute()
        with blaming(path, "read"):
            facts = path.stat()
        return cls(path=path, size_bytes=facts.st_size, modified_ns=facts.st_mtime_ns, given_mpp=given_mpp)

    def open(self) -> Slide:
        """Open the slide again. A copy has another date, so only its size tells that it is the same."""
        if self.of(self.path).size_bytes != self.size_bytes:
            raise FileError(self.path, "has changed since it was mapped")
        return open_slide(self.path, mpp=self.given_mpp)


class NotAssessed(Record):
    """Areas in which no lesion could have been found."""

    unreadable_mm2: float
    blurred_mm2: float
    ink_mm2: float


class SlideResult(Record):
    """The result of `map_slide`. Its fields have the same names in result.json and summary.csv."""

    format_version: Literal[1] = FORMAT_VERSION
    name: str
    status: Status
    message: str
    mpp: float
    tissue_mm2: float
    cancer_mm2: float = 0.0
    mean_cancer_probability: float | None
    mean_pattern_probability: dict[str, float] | None
    pattern_percent: dict[str, float] | None = None
    grade_group: int | None = None
    not_assessed: NotAssessed
    unfamiliar_mm2: float
    source: Source
    frame: PixelFrame
    rules: Rules
    model: Manifest
    model_digest: str
    overview_mpp: float
    cores: list[Core] = []
    lesions: list[Lesion] = []
    probabilities: InstanceOf[ProbabilityMap] = Field(exclude=True, repr=False)
    # An RGB picture of the whole slide, from its corner, at `overview_mpp`.
    overview: InstanceOf[np.ndarray[Any, Any]] = Field(exclude=True, repr=False)

    @property
    def index_lesion(self) -> Lesion | None:
        """The lesion of the highest grade group, and among those the largest."""
        return max(self.lesions, key=lambda lesion: (lesion.grade_group or 0, lesion.area_mm2), default=None)

    @cached_property
    def tissue_outline(self) -> MultiPolygon:
        """The edge of the tissue, in µm."""
        return trace_tissue(self.probabilities)

    def with_outlines(self, outlines: Outlines) -> Self:
        """Return this slide with the lesions, and all numbers that follow, from these outlines in µm."""
        cores = find_cores(self.tissue_outline) if self.rules.specimen is Specimen.BIOPSY else []
        lesions = find_lesions(outlines, self.rules, cores)
        areas = [(label, part.area) for lesion in lesions for label, part in lesion.parts.items()]
        no_cancer = not lesions and self.mean_pattern_probability is not None
        return self.model_copy(
            update={
                "lesions": lesions,
                "cores": measure_cores(cores, lesions),
                "cancer_mm2": float(sum(lesion.area_mm2 for lesion in lesions)),
                "grade_group": max((lesion.grade_group or 0 for lesion in lesions), default=0) or None,
                "pattern_percent": dict.fromkeys(map(str, PATTERNS), 0.0)
                if no_cancer
                else grade(areas, self.rules).get("pattern_percent"),
            }
        )

    def save(self, folder: StrPath) -> Path:
        """Write the report and every result file into `folder`, and return the report's path."""
        from glandmap.results.store import save_result

        return save_result(self, folder)

    def __repr__(self) -> str:
        return (
            f"<SlideResult {self.name}: {self.status}, {self.cancer_mm2:.2f} of {self.tissue_mm2:.2f} mm² "
            f"cancer in {len(self.lesions)} lesions, grade group {self.grade_group}>"
        )

    __str__ = __repr__
