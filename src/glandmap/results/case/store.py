"""A case as a folder of files."""

from dataclasses import replace
from pathlib import Path

from glandmap.errors import FileError
from glandmap.pathology.case import CaseLesion
from glandmap.results.case.assembly import Case
from glandmap.results.case.rapsodi import rapsodi_writers
from glandmap.results.case.record import FORMAT_VERSION, CaseResult
from glandmap.results.case.report import render_case
from glandmap.results.case.volume_files import volume_writers
from glandmap.results.case.voxels import Voxels
from glandmap.results.case.wording import number_ranges
from glandmap.results.file_names import CASE, OUTDATED, REPORT
from glandmap.results.folder import Writer, withdraw, write_folder
from glandmap.tables import write_csv

LESIONS = "lesions.csv"
_LESION_COLUMNS = (
    *("case", "number", "index", "volume_cc", "assumed_cc", "corrected_volume_cc", "greatest_dimension_mm"),
    *("gleason_score", "grade_group", "pattern_3_percent", "pattern_4_percent", "pattern_5_percent"),
    *("sections", "side", "front_back", "level", "edge_distance_mm", "edge_contact_mm"),
    *("extension_outlined", "significant", "covered_percent", "hit", "margin_95_mm", "speck"),
)


def save_case(case: Case, folder: Path, *, workers: int | None = None) -> CaseResult:
    """Write the report, case.json and every export. Return the result, with its comparison if one is set."""
    voxels = Voxels(case) if case.whole_sections else None
    if mask := case.result.settings.compare:
        from glandmap.results.case.comparison import compare, read_contour

        if voxels is None:
            raise FileError(mask, "cannot be compared with a case that has no whole sections")
        comparison = compare(voxels, read_contour(mask))
        case = replace(case, result=case.result.model_copy(update={"comparison": comparison}))
    result = case.result
    matches = {match.number: dict(match) for match in result.comparison.lesions} if result.comparison else {}
    rows = [_lesion_row(result, lesion) | matches.get(lesion.number, {}) for lesion in result.lesions]
    writers: dict[str, Writer] = {
        REPORT: lambda path: path.write_text(render_case(case), encoding="utf-8"),
        LESIONS: lambda path: write_csv(path, rows, columns=_LESION_COLUMNS),
    }
    if voxels:
        writers |= rapsodi_writers(case, folder) | volume_writers(voxels)
    if mask and mask.resolve() in [(folder / name).resolve() for name in writers]:
        raise FileError(mask, "is also an output of this case; compare a copy of it")
    write_folder(folder / CASE, result.model_dump(mode="json"), writers, workers=workers)
    (folder / OUTDATED).unlink(missing_ok=True)
    return result


def withdraw_case(folder: Path) -> None:
    withdraw(folder / CASE, FORMAT_VERSION)


def _lesion_row(result: CaseResult, lesion: CaseLesion) -> dict[str, object]:
    return {
        **dict(lesion),
        **{f"pattern_{pattern}_percent": share for pattern, share in (lesion.pattern_percent or {}).items()},
        "case": result.name,
        "index": lesion.number == result.index_lesion_number,
        "gleason_score": lesion.score,
        "sections": number_ranges(lesion.sections).replace("–", " to "),
    }
