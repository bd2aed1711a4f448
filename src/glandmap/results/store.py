"""A result as a folder of files. result.json is written last, so a folder that has one is whole."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import simplejpeg
from pydantic import ValidationError

from glandmap.annotations.export import outline_writers
from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.results.drawing import Picture
from glandmap.results.exports import lesion_outlines, suspicious_outlines
from glandmap.results.file_names import OUTDATED, REPORT, RESULT
from glandmap.results.folder import (
    Writer,
    between_writes,
    changing,
    file_digest,
    read_index,
    withdraw,
    write_folder,
)
from glandmap.results.map_file import read_map, write_map
from glandmap.results.pages import encode_image
from glandmap.results.result import FORMAT_VERSION, SlideResult
from glandmap.results.review import apply_corrections, carry_corrections, corrections_revision
from glandmap.results.slide_report import draw_overlay, render_report
from glandmap.results.upgrades import RESULT_UPGRADES

OVERLAY = "overlay.png"
THUMBNAIL = "thumbnail.jpg"
_MAP = "probabilities.ome.tif"
_OVERVIEW = "overview.jpg"
_THUMBNAIL_PX = 208


def save_result(result: SlideResult, folder: StrPath, *, workers: int | None = None) -> Path:
    """Write every file of a result, as the folder's corrections make it, and return the report's path.

    A file of the same name that glandmap did not write, or that was changed since, is kept under a new name.
    """
    folder = Path(folder)
    with changing(folder):
        carry_corrections(result, folder)
        _write(apply_corrections(result, folder), folder, workers)
    return folder / REPORT


def save_again(folder: Path, **changes: object) -> None:
    """Bring a result's files up to date with its corrections, and with `changes` to its fields."""
    with changing(folder):
        _write(_load(folder).model_copy(update=changes), folder, None)


def withdraw_result(folder: Path) -> None:
    withdraw(folder / RESULT, FORMAT_VERSION)


def load_result(folder: StrPath) -> SlideResult:
    """Open a result from its folder, or from its result.json."""
    return between_writes(_load, Path(folder).parent if Path(folder).name == RESULT else Path(folder))


def _load(folder: Path) -> SlideResult:
    record = read_record(folder)
    digests = record.pop("files")
    for name in (_MAP, _OVERVIEW):
        if file_digest(folder / name) != digests.get(name):
            raise FileError(
                folder / name, "is missing, or has changed since it was written; map the slide again"
            )
    overview = simplejpeg.decode_jpeg((folder / _OVERVIEW).read_bytes())
    try:
        result = SlideResult.model_validate(
            record | {"probabilities": read_map(folder / _MAP), "overview": overview}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise FileError(folder / RESULT, f"is damaged ({fault['loc'][0]}: {fault['msg']})") from error
    if not _has_one_size(result):
        raise FileError(folder / RESULT, "is damaged (the slide's size does not fit its stored pictures)")
    return apply_corrections(result, folder)


def _has_one_size(result: SlideResult) -> bool:
    """Tell whether the overview and the map each span the frame, to within a pixel of theirs."""
    sides_um = result.frame.bounds.height, result.frame.bounds.width
    found = result.probabilities
    grids = (result.overview.shape[:2], result.overview_mpp), (found.cancer.shape, found.cell_um)
    return all(
        side_um > 0 and abs(count * mpp - side_um) < mpp
        for shape, mpp in grids
        for count, side_um in zip(shape, sides_um, strict=True)
    )


def read_record(folder: Path) -> dict[str, Any]:
    """Return result.json as plain values, which is much quicker than opening the whole result."""
    return read_index(folder / RESULT, FORMAT_VERSION, RESULT_UPGRADES)


def current_record(folder: Path) -> dict[str, Any]:
    """Return `read_record`, after saving the result again if it lags behind the folder's corrections."""
    record = between_writes(read_record, folder)
    if not _lags(record, folder):
        return record
    save_again(folder)
    return between_writes(read_record, folder)


def lags_behind_corrections(folder: Path) -> bool:
    """Tell whether a saved result lacks an edit, or shows a review whose file has been moved away."""
    return _lags(between_writes(read_record, folder), folder)


def _lags(record: dict[str, Any], folder: Path) -> bool:
    saved_revision = (record.get("review") or {}).get("revision")
    return saved_revision != corrections_revision(folder, record["source"]["fingerprint"])


def is_intact(folder: Path, record: dict[str, Any]) -> bool:
    """Tell whether every file of a result is as it was written."""
    return all(file_digest(folder / name) == known for name, known in record["files"].items())


def own_pictures(folder: Path) -> set[Path]:
    """Return the pictures in a folder that belong to a result, old or new, and so are no slides."""
    if not any((folder / name).exists() for name in (RESULT, REPORT, OUTDATED)):
        return set()
    patterns = (name.replace(".", ".*", 1) for name in (OVERLAY, THUMBNAIL, _MAP, _OVERVIEW))
    return {path for pattern in patterns for path in folder.glob(pattern)}


def _write(result: SlideResult, folder: Path, workers: int | None) -> None:
    write_folder(folder / RESULT, result.model_dump(mode="json"), _writers(result), workers=workers)
    (folder / OUTDATED).unlink(missing_ok=True)


def _writers(result: SlideResult) -> dict[str, Writer]:
    outlines = lesion_outlines(result.lesions)
    if result.reviewed:
        outlines = [replace(outline, title=f"{outline.title} (reviewed slide)") for outline in outlines]
    overlay = draw_overlay(result)
    thumbnail = Picture.from_raster(
        overlay.rgb, overlay.region.width / overlay.rgb.shape[1], overlay.region, _THUMBNAIL_PX
    )
    return {
        REPORT: lambda path: path.write_text(render_report(result), encoding="utf-8", errors="replace"),
        _MAP: lambda path: write_map(path, result.probabilities),
        OVERLAY: lambda path: path.write_bytes(encode_image(overlay.rgb, "png")),
        THUMBNAIL: lambda path: path.write_bytes(encode_image(thumbnail.rgb)),
        _OVERVIEW: lambda path: path.write_bytes(encode_image(result.overview)),
        **outline_writers("lesions", outlines, result.frame),
        **outline_writers(
            "suspicious", suspicious_outlines(result.suspicious), result.frame, imagescope=False
        ),
    }
