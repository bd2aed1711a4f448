"""The cases of one table together: cases.csv, and the list from which it can be written again."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from glandmap.results.case.codes import Code
from glandmap.results.case.record import CaseResult, load_case
from glandmap.results.case.synoptic import place_in_words
from glandmap.results.file_names import CASES
from glandmap.results.folder import read_index, write_folder
from glandmap.tables import write_csv

_FORMAT_VERSION = 1
_INDEX = ".cases.json"
_COLUMNS = (
    *("case", "status", "message", "folder", "sections", "missing_sections", "lesions", "grade_group"),
    *("tumour_cc", "tumour_low_cc", "tumour_high_cc", "assumed_cc", "corrected_tumour_cc"),
    *("gland_cc", "tumour_percent", "index_gleason_score", "index_volume_cc", "index_location"),
    *("suspicious_count", "speck_grade_group", "not_assessed_mm2", "notices"),
)


@dataclass(frozen=True)
class CaseOutcome:
    """What became of one case. One that failed has a `message` and no `result`."""

    name: str
    folder: Path
    result: CaseResult | None
    message: str = ""


def write_study(folder: Path, outcomes: Sequence[CaseOutcome]) -> None:
    listed = [
        {"case": each.name, "folder": each.folder.relative_to(folder).as_posix(), "message": each.message}
        for each in outcomes
    ]
    rows = [entry | _numbers(each.result) for entry, each in zip(listed, outcomes, strict=True)]
    write_folder(
        folder / _INDEX,
        {"format_version": _FORMAT_VERSION, "cases": listed},
        {CASES: lambda path: write_csv(path, rows, columns=_COLUMNS)},
    )


def read_study(folder: Path) -> list[CaseOutcome]:
    """Return the cases of the last run into a folder, or none if it holds no cases."""
    if not (folder / _INDEX).is_file():
        return []
    listed = read_index(folder / _INDEX, _FORMAT_VERSION)["cases"]
    return [
        CaseOutcome(
            each["case"],
            folder / each["folder"],
            None if each["message"] else load_case(folder / each["folder"]),
            each["message"],
        )
        for each in listed
    ]


def _numbers(result: CaseResult | None) -> dict[str, object]:
    if result is None:
        return {"status": "failed"}
    index, missing = result.index_lesion, sum(section.pose is None for section in result.sections)
    volumes_cc = [each.tumour_cc for each in result.tumour_cc_by_threshold]
    is_partial = result.has_gaps or any(notice.code == Code.PARTIAL for notice in result.notices)
    numbers = dict(result) | {
        "status": "partial" if is_partial else "ok",
        "message": " ".join(notice.message for notice in result.notices),
        "notices": " ".join(notice.code for notice in result.notices),
        "suspicious_count": len(result.suspicious),
        "speck_grade_group": result.higher_speck and result.higher_speck.grade_group,
        "sections": len(result.sections),
        "missing_sections": missing,
        "lesions": len(result.lesions),
        "tumour_low_cc": min(volumes_cc, default=None),
        "tumour_high_cc": max(volumes_cc, default=None),
        "index_gleason_score": result.grade_group and index and index.score,
        "index_volume_cc": index and index.volume_cc,
        "index_location": index and place_in_words(index),
    }
    if result.inconclusive:
        # A zero would be averaged with those of glands that were seen to be clear.
        return numbers | {"status": "inconclusive"} | {name: None for name in _COLUMNS if "tumour" in name}
    return numbers
