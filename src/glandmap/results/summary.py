"""summary.csv: one row for each input of a folder of results."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

from glandmap.labels import PATTERNS
from glandmap.pathology import Rules
from glandmap.results.result import Status
from glandmap.tables import write_csv

SUMMARY = "summary.csv"
_BY_PATTERN = ("pattern_percent", "mean_pattern_probability")


@dataclass(frozen=True, kw_only=True, slots=True)
class SlideSummary:
    """A result's plain fields, or the cause of its failure. `folder` is the name of the result's folder."""

    name: str
    status: Status
    message: str
    inconclusive: bool | None = None
    mpp: float | None = None
    tissue_mm2: float | None = None
    cancer_mm2: float | None = None
    lesion_count: int | None = None
    grade_group: int | None = None
    pattern_percent: dict[str, float] | None = None
    mean_cancer_probability: float | None = None
    mean_pattern_probability: dict[str, float] | None = None
    not_assessed_mm2: float | None = None
    unfamiliar_mm2: float | None = None
    reviewed: bool | None = None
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
            "lesion_count": len(record["lesions"]),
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
    def is_smaller_than_a_lesion(self) -> bool:
        """Finding no lesion in such a patch says nothing about cancer."""
        return self.rules is not None and 0 < (self.tissue_mm2 or 0) < self.rules.speck_mm2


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
            cells |= {name: getattr(value, name, None) for name in Rules.model_fields}
        else:
            cells[field.name] = int(value) if isinstance(value, bool) else value
    return cells
