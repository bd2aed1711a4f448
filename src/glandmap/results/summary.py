"""summary.csv: one row for each input of a folder of results."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from glandmap.labels import PATTERNS
from glandmap.notices import Notice
from glandmap.pathology import GleasonScore, Rules
from glandmap.results.result import Status
from glandmap.results.wording import specimen_phrase
from glandmap.tables import write_csv

SUMMARY = "summary.csv"
_BY_PATTERN = ("pattern_percent", "mean_pattern_probability")


@dataclass(frozen=True, kw_only=True, slots=True)
class SlideSummary:
    """A result's plain fields, or the cause of its failure. `folder` is the name of the result's folder."""

    name: str
    status: Status
    message: str
    notices: tuple[Notice, ...] = ()
    inconclusive: bool | None = None
    mpp: float | None = None
    tissue_mm2: float | None = None
    cancer_mm2: float | None = None
    lesion_count: int | None = None
    suspicious_count: int | None = None
    gleason_score: GleasonScore | None = None
    grade_group: int | None = None
    pattern_percent: dict[str, float] | None = None
    mean_cancer_probability: float | None = None
    mean_pattern_probability: dict[str, float] | None = None
    not_assessed_mm2: float | None = None
    unfamiliar_mm2: float | None = None
    reviewed: bool | None = None
    specimen_recognised: bool | None = None
    cores: int | None = None
    levels: int | None = None
    rules: Rules | None = None
    model: str | None = None
    model_digest: str | None = None
    path: Path
    folder: str | None = None

    @classmethod
    def of(cls, record: dict[str, Any], folder: Path) -> Self:
        """Summarise the content of a result.json."""
        same_name = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        derived = {
            "status": Status(record["status"]),
            "notices": tuple(map(Notice.model_validate, record["notices"])),
            "lesion_count": len(record["lesions"]),
            "suspicious_count": len(record["suspicious"]),
            "gleason_score": record["score"] and GleasonScore(**record["score"]),
            "cores": len(record["cores"]) or None,
            "not_assessed_mm2": sum(record["not_assessed"].values()),
            "reviewed": bool(record.get("review")),
            "rules": Rules.model_validate(record["rules"]),
            "model": record["model"]["name"],
            "path": Path(record["source"]["path"]),
            "folder": folder.name,
        }
        summary = cls(**same_name | derived)
        # A zero would pass for a benign slide in whatever reads the table.
        return replace(summary, cancer_mm2=None, lesion_count=None) if summary.inconclusive else summary

    @classmethod
    def failed(cls, path: Path, message: str) -> Self:
        return cls(name=path.name, status=Status.FAILED, message=message, path=path)

    @property
    def specimen_phrase(self) -> str:
        if self.rules is None or self.status is Status.NO_TISSUE:
            return ""
        recognised = bool(self.specimen_recognised) and not self.has_notice("not_prostate")
        return specimen_phrase(self.rules.specimen, recognised, self.cores, self.levels)

    def has_notice(self, code: str) -> bool:
        return any(notice.code == code for notice in self.notices)


def write_summary(path: Path, slides: Iterable[SlideSummary]) -> None:
    columns = list(_cells(SlideSummary.failed(Path(), "")))
    write_csv(path, map(_cells, slides), columns=columns)


def _cells(slide: SlideSummary) -> dict[str, object]:
    cells: dict[str, object] = {}
    for field in fields(slide):
        value = getattr(slide, field.name)
        if field.name in _BY_PATTERN:
            cells |= {f"{field.name}_{pattern}": value and value[str(pattern)] for pattern in PATTERNS}
        elif field.name == "rules":
            # `cores` and `levels` already hold the counts in use, whether given or found.
            cells |= {name: getattr(value, name, None) for name in Rules.model_fields if name not in cells}
        elif field.name == "notices":
            cells["notices"] = " ".join(notice.code for notice in value)
            cells["notice_messages"] = " ".join(notice.message for notice in value)
        else:
            cells[field.name] = int(value) if isinstance(value, bool) else value
    return cells
