"""What was found on one slide."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any, Final, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, InstanceOf
from shapely import MultiPolygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.shapes import unions
from glandmap.errors import FileError, UsageError, blaming
from glandmap.files import StrPath
from glandmap.geometry import PixelFrame
from glandmap.labels import PATTERNS, Label, Specimen
from glandmap.models import Manifest, ProbabilityMap
from glandmap.notices import Notice
from glandmap.pathology import (
    Core,
    GleasonScore,
    Layout,
    Lesion,
    Rules,
    Suspicious,
    find_layout,
    find_lesions,
    find_suspicious,
    on_first_levels,
    trace_foci,
    trace_tissue,
)
from glandmap.pathology.cores import measure_cores
from glandmap.pathology.lesions import Marked, Outlines, grade
from glandmap.records import GeometryUm, Record
from glandmap.results.corrections import Corrections
from glandmap.results.fingerprints import fingerprint
from glandmap.results.painting import Painting
from glandmap.results.slide_notices import slide_notices
from glandmap.results.wording import specimen_phrase, suspicious_foci
from glandmap.slides import Slide, open_slide
from glandmap.slides.members import member_files

FORMAT_VERSION: Final = 3


class Status(StrEnum):
    OK = "ok"
    NO_TISSUE = "no_tissue"
    PARTIAL = "partial"
    FAILED = "failed"


class Source(Record):
    """The slide's files as they were when mapped, and the pixel size if the user gave it."""

    path: Path
    size_bytes: int
    modified_ns: int
    given_mpp: float | None = None
    fingerprint: str = ""

    @classmethod
    def of(cls, path: StrPath, given_mpp: float | None = None) -> Self:
        path = Path(path).absolute()
        with blaming(path, "read"):
            members = [member.stat() for member in member_files(path)]
        return cls(
            path=path,
            size_bytes=sum(member.st_size for member in members),
            modified_ns=max((member.st_mtime_ns for member in members), default=0),
            given_mpp=given_mpp,
            fingerprint=fingerprint(path),
        )

    def open(self) -> Slide:
        """Open the slide again. A copy has another date, so only its content tells that it is the same."""
        if fingerprint(self.path) != self.fingerprint:
            raise FileError(self.path, "has changed since it was mapped")
        return open_slide(self.path, mpp=self.given_mpp)


class NotAssessed(Record):
    """Areas in which no lesion could have been found."""

    unreadable_mm2: float
    blurred_mm2: float
    ink_mm2: float

    @property
    def total_mm2(self) -> float:
        return self.unreadable_mm2 + self.blurred_mm2 + self.ink_mm2


class Review(Record):
    """What a pathologist has done to a result, and what the result was before."""

    edits: int
    last_edit: datetime
    whole_slide: bool
    revision: str
    # The share of the cancer that a pathologist accepted, regraded or drew.
    confirmed_percent: float | None
    unreviewed_cancer_mm2: float
    unreviewed_outlines: dict[Label, GeometryUm] = Field(repr=False)
    unreviewed_doubtful: dict[Label, GeometryUm] = Field(default={}, repr=False)


class SlideResult(Record):
    """The result of `map_slide`. Its fields have the same names in result.json and summary.csv."""

    format_version: Literal[3] = FORMAT_VERSION
    # The version in which the slide was mapped, which saving it again does not change.
    mapped_in_format: int = FORMAT_VERSION
    name: str
    status: Status
    message: str
    # No lesion was found, but most of the slide was not assessed, so that says nothing about cancer.
    inconclusive: bool = False
    not_prostate: bool = False
    notices: list[Notice] = []
    mpp: float
    tissue_mm2: float
    cancer_mm2: float = 0.0
    mean_cancer_probability: float | None
    mean_pattern_probability: dict[str, float] | None
    pattern_percent: dict[str, float] | None = None
    # Of the index lesion, or the worst core.
    score: GleasonScore | None = None
    grade_group: int | None = None
    not_assessed: NotAssessed
    unfamiliar_mm2: float
    source: Source
    frame: PixelFrame
    # Their specimen is never `AUTO`. If it was asked for so, it is `specimen_recognised`.
    rules: Rules
    specimen_recognised: bool = False
    levels: int = 1
    model: Manifest
    model_digest: str
    overview_mpp: float
    cores: list[Core] = []
    lesions: list[Lesion] = []
    suspicious: list[Suspicious] = []
    layout: Layout | None = Field(default=None, repr=False)
    review: Review | None = None
    corrections: InstanceOf[Corrections] | None = Field(default=None, exclude=True, repr=False)
    probabilities: InstanceOf[ProbabilityMap] = Field(exclude=True, repr=False)
    # An RGB picture of the whole slide, from its corner, at `overview_mpp`.
    overview: InstanceOf[np.ndarray[Any, Any]] = Field(exclude=True, repr=False)

    @property
    def specimen(self) -> Specimen:
        return self.rules.specimen

    @property
    def specimen_phrase(self) -> str:
        recognised = self.specimen_recognised and not self.not_prostate
        return specimen_phrase(self.specimen, recognised, len(self.cores), self.levels)

    @property
    def index_lesion(self) -> Lesion | None:
        """The largest lesion that sets the slide's grade, or simply the largest if there is no grade."""
        return _worst(self.lesions) if self.grade_group else next(iter(self.lesions), None)

    @property
    def higher_speck(self) -> Lesion | None:
        """The speck that would raise the slide's grade most if a reviewer accepted it."""
        specks = [
            each for each in self.lesions if each.speck and (each.grade_group or 0) > (self.grade_group or 0)
        ]
        return max(specks, key=lambda speck: speck.grade_group or 0, default=None)

    @property
    def reviewed(self) -> bool:
        return self.review is not None

    @property
    def outlines(self) -> dict[Label, MultiPolygon]:
        """The cancer under each label, on every level, in µm."""
        return _outlines_of(self.lesions)

    @property
    def unreviewed_outlines(self) -> dict[Label, MultiPolygon]:
        return self.review.unreviewed_outlines if self.review else self.outlines

    @property
    def unreviewed_doubtful(self) -> dict[Label, MultiPolygon]:
        return self.review.unreviewed_doubtful if self.review else _outlines_of(self.suspicious)

    @property
    def counted_tissue(self) -> NDArray[np.float32]:
        """`probabilities.tissue`, without the levels that repeat another."""
        return (self.layout or Layout()).counted(self.probabilities.tissue, self.probabilities.cell_um)

    @property
    def counted_lesions(self) -> list[Lesion]:
        """The lesions, each carried to its spot on `counted_tissue`."""
        return on_first_levels(self.lesions, self.layout or Layout())

    @cached_property
    def tissue_outline(self) -> MultiPolygon:
        """The edge of the tissue, in µm."""
        return trace_tissue(self.probabilities)

    def with_rules(self, rules: Rules) -> Self:
        """Return this slide as its map shows it under these rules, with no review."""
        layout = self._layout_under(rules)
        laid_out = self.model_copy(
            update={
                "rules": rules.model_copy(update={"specimen": layout.specimen}),
                "specimen_recognised": rules.specimen is Specimen.AUTO,
                "layout": layout,
                "levels": layout.level_count,
            }
        )
        tissue_mm2 = float(laid_out.counted_tissue.sum(dtype=np.float64)) * self.probabilities.cell_mm2
        traced = trace_foci(self.probabilities, self.frame.bounds, rules, layout)
        return laid_out.model_copy(update={"tissue_mm2": tissue_mm2}).with_outlines(*traced)

    def with_outlines(
        self, outlines: Outlines, doubtful: Outlines | None = None, *, confirmed: BaseGeometry | bool = False
    ) -> Self:
        """Return this slide with the lesions, and all numbers that follow, from these outlines in µm."""
        layout = self.layout or self._layout_under(self.rules)
        lesions = find_lesions(outlines, self.rules, layout, confirmed=confirmed)
        grading = grade((amount for lesion in lesions for amount in lesion.amounts_um2), self.rules)
        worst = _worst(lesions) if grading else None
        assessed_mm2 = self.probabilities.tissue_mm2 - self.not_assessed.blurred_mm2
        is_mostly_unseen = self.status is not Status.OK and self.not_assessed.total_mm2 > assessed_mm2
        inconclusive = is_mostly_unseen and not lesions
        no_cancer = not (lesions or inconclusive) and self.mean_pattern_probability is not None
        changed = self.model_copy(
            update={
                "review": None,
                "corrections": None,
                "inconclusive": inconclusive,
                "layout": layout,
                "lesions": lesions,
                "suspicious": find_suspicious(doubtful or {}, self.probabilities, layout),
                "cores": measure_cores(layout, lesions),
                "cancer_mm2": float(sum(lesion.area_mm2 for lesion in lesions)),
                "score": worst and worst.score,
                "grade_group": worst and worst.grade_group,
                "pattern_percent": dict.fromkeys(map(str, PATTERNS), 0.0)
                if no_cancer
                else grading.get("pattern_percent"),
            }
        )
        return changed.model_copy(update={"notices": slide_notices(changed)})

    def _layout_under(self, rules: Rules) -> Layout:
        found = self.probabilities
        return find_layout(found.specimen, found.cell_um, self.overview, self.overview_mpp, rules)

    def unreviewed_painting(self) -> Painting:
        return Painting.of(self.unreviewed_outlines, self.frame, self.rules, self.unreviewed_doubtful)

    def with_corrections(self, corrections: Corrections | None) -> Self:
        """Return this slide with these edits, in place of any earlier ones, over its unreviewed outlines."""
        if corrections is None or not corrections.edits:
            return (
                self.with_outlines(self.unreviewed_outlines, self.unreviewed_doubtful)
                if self.review
                else self
            )
        if corrections.slide != self.source.fingerprint:
            raise UsageError(f"these corrections were made for another slide than {self.name}")
        if self.review and self.review.revision == corrections.revision:
            return self.model_copy(update={"corrections": corrections})
        return self.with_painting(self.unreviewed_painting().after(corrections.edits), corrections)

    def with_painting(self, painting: Painting, corrections: Corrections) -> Self:
        """The last step of `with_corrections`, for a caller who paints one edit at a time."""
        review = Review(
            edits=len(corrections.edits),
            last_edit=corrections.edits[-1].made,
            whole_slide=corrections.whole_slide,
            revision=corrections.revision,
            confirmed_percent=painting.confirmed_percent,
            unreviewed_cancer_mm2=self.review.unreviewed_cancer_mm2 if self.review else self.cancer_mm2,
            unreviewed_outlines=self.unreviewed_outlines,
            unreviewed_doubtful=self.unreviewed_doubtful,
        )
        corrected = self.with_outlines(
            painting.outlines, painting.doubtful_outlines, confirmed=painting.confirmed
        )
        return corrected.model_copy(update={"review": review, "corrections": corrections})

    def save(self, folder: StrPath) -> Path:
        """Write the report and every result file into `folder`, and return the report's path."""
        from glandmap.results.store import save_result

        return save_result(self, folder)

    def __repr__(self) -> str:
        if self.inconclusive or self.status is Status.NO_TISSUE:
            facts = [self.message]
        else:
            amount = f"{self.cancer_mm2:.2f} of {self.tissue_mm2:.2f} mm²"
            facts = [f"{amount} cancer in {len(self.lesions)} lesions", f"grade group {self.grade_group}"]
        facts += [suspicious_foci(len(self.suspicious))] if self.suspicious else []
        facts += ["reviewed"] if self.review else []
        facts += [f"notices: {' '.join(notice.code for notice in self.notices)}"] if self.notices else []
        return f"<SlideResult {self.name}: {self.status}, {', '.join(facts)}>"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        from glandmap.results.notebook import render_for_notebook

        return render_for_notebook(self)


def _worst(lesions: Iterable[Lesion]) -> Lesion | None:
    leading = (lesion for lesion in lesions if not lesion.speck)
    return max(leading, key=lambda lesion: (lesion.grade_group or 0, lesion.area_mm2), default=None)


def _outlines_of(marks: Iterable[Marked]) -> dict[Label, MultiPolygon]:
    return unions(part for mark in marks for part in mark.all_parts.items())
