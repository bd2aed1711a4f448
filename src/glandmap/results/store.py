"""A result as a folder of files. result.json is written last, so a folder that has one is whole."""

import hashlib
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import simplejpeg
from filelock import FileLock
from pydantic import ValidationError

from glandmap.annotations import write_imagescope, write_qupath
from glandmap.errors import FileError, blaming
from glandmap.files import StrPath, atomic_file
from glandmap.parallel import map_threads
from glandmap.results.drawing import Picture
from glandmap.results.exports import lesion_outline
from glandmap.results.map_file import read_map, write_map
from glandmap.results.pages import encode_image
from glandmap.results.result import FORMAT_VERSION, SlideResult
from glandmap.results.review import apply_corrections, carry_corrections, corrections_revision
from glandmap.results.slide_report import draw_overlay, render_report

RESULT = "result.json"
REPORT = "report.html"
OVERLAY = "overlay.png"
THUMBNAIL = "thumbnail.jpg"
OUTDATED = "outdated.zip"
_MAP = "probabilities.ome.tif"
_OVERVIEW = "overview.jpg"
_LOCK = ".lock"
_SCRATCH = ".writing-"
_THUMBNAIL_PX = 208


def save_result(result: SlideResult, folder: StrPath, *, workers: int | None = None) -> Path:
    """Write every file of a result, as the folder's corrections make it, and return the report's path.

    A file of the same name that glandmap did not write, or that was changed since, is kept under a new name.
    """
    folder = Path(folder)
    with _changing(folder), tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
        carry_corrections(result, folder)
        result = apply_corrections(result, folder)
        digests = _write_files(result, Path(scratch), workers)
        record = result.model_dump(mode="json") | {"files": digests}
        Path(scratch, RESULT).write_text(_readable_json(record), encoding="utf-8")
        _clear_the_way(folder, digests)
        for name in [*digests, RESULT]:
            Path(scratch, name).replace(folder / name)
        (folder / OUTDATED).unlink(missing_ok=True)
    return folder / REPORT


def withdraw_result(folder: Path) -> None:
    """Pack a result away in outdated.zip, where nothing takes it for current. A user's files stay."""
    if not os.path.isdir(folder):  # noqa: PTH112
        return
    with _changing(folder):
        if own := [name for name, known in _own_digests(folder).items() if digest(folder / name) == known]:
            with atomic_file(folder / OUTDATED) as scratch, zipfile.ZipFile(scratch, "w") as archive:
                for name in own:
                    archive.write(folder / name, name)
        for name in own:
            (folder / name).unlink()


def load_result(folder: StrPath) -> SlideResult:
    """Open a result from its folder, or from its result.json."""
    folder = Path(folder).parent if Path(folder).name == RESULT else Path(folder)
    record = read_record(folder)
    digests = record.pop("files")
    for name in (_MAP, _OVERVIEW):
        if digest(folder / name) != digests.get(name):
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
    return apply_corrections(result, folder)


def read_record(folder: Path) -> dict[str, Any]:
    """Return result.json as plain values, which is much quicker than opening the whole result."""
    path = folder / RESULT
    try:
        with blaming(path, "read"):
            record = json.loads(path.read_bytes())
        version = record["format_version"]
        if version != FORMAT_VERSION:
            raise FileError(path, f"has format version {version}; update glandmap to open it")
        return record | {"files": dict(record["files"])}
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise FileError(path, "is not a glandmap result, or is damaged") from error


def current_record(folder: Path) -> dict[str, Any]:
    """Return `read_record`, after saving the result again if it lags behind the folder's corrections."""
    record = read_record(folder)
    saved_revision = (record.get("review") or {}).get("revision")
    if saved_revision == corrections_revision(folder, record["source"]["fingerprint"]):
        return record
    save_result(load_result(folder), folder)
    return read_record(folder)


def is_intact(folder: Path, record: dict[str, Any]) -> bool:
    """Tell whether every file of a result is as it was written."""
    return all(digest(folder / name) == known for name, known in record["files"].items())


def own_pictures(folder: Path) -> set[Path]:
    """Return the pictures in a folder that belong to a result, and so are no slides."""
    if not any((folder / name).exists() for name in (RESULT, _LOCK)):
        return set()
    stems = (name.partition(".")[0] for name in (OVERLAY, THUMBNAIL, _MAP, _OVERVIEW))
    return {path for stem in stems for path in folder.glob(f"{stem}.*")}


@contextmanager
def _changing(folder: Path) -> Iterator[None]:
    """Be the folder's only writer, clear what a killed one left, and leave no empty folder."""
    with blaming(folder, "written"):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(folder / _LOCK):
                for leftover in folder.glob(f"{_SCRATCH}*"):
                    shutil.rmtree(leftover)
                yield
        finally:
            with suppress(OSError):
                if all(path.name == _LOCK for path in folder.iterdir()):
                    (folder / _LOCK).unlink(missing_ok=True)
                    folder.rmdir()


def _write_files(result: SlideResult, folder: Path, workers: int | None) -> dict[str, str | None]:
    outlines = [lesion_outline(lesion) for lesion in result.lesions]
    overlay = draw_overlay(result)
    thumbnail = Picture.from_raster(
        overlay.rgb, overlay.region.width / overlay.rgb.shape[1], overlay.region, _THUMBNAIL_PX
    )
    writers: dict[str, Callable[[Path], object]] = {
        REPORT: lambda path: path.write_text(render_report(result), encoding="utf-8"),
        _MAP: lambda path: write_map(path, result.probabilities),
        OVERLAY: lambda path: path.write_bytes(encode_image(overlay.rgb, "png")),
        THUMBNAIL: lambda path: path.write_bytes(encode_image(thumbnail.rgb)),
        _OVERVIEW: lambda path: path.write_bytes(encode_image(result.overview)),
        "lesions.geojson": lambda path: write_qupath(path, outlines, result.frame),
        "lesions.xml": lambda path: write_imagescope(path, outlines, result.frame),
    }

    def write(name: str) -> tuple[str, str | None]:
        writers[name](folder / name)
        return name, digest(folder / name)

    return dict(map_threads(write, writers, workers))


def _clear_the_way(folder: Path, new_digests: dict[str, str | None]) -> None:
    """Set aside what a user made, then withdraw the old result before any of its files is replaced."""
    old_digests = _own_digests(folder)
    for name in [*new_digests, RESULT]:
        if digest(folder / name) not in (None, old_digests.get(name), new_digests.get(name)):
            set_aside(folder / name)
    (folder / RESULT).unlink(missing_ok=True)


def _own_digests(folder: Path) -> dict[str, str | None]:
    try:
        return {RESULT: digest(folder / RESULT)} | read_record(folder)["files"]
    except FileError:
        return {}


def set_aside(path: Path) -> None:
    spare_names = (path.with_name(path.name.replace(".", f".kept-{number}.", 1)) for number in count(1))
    path.rename(next(spare for spare in spare_names if not spare.exists()))


def digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _readable_json(record: dict[str, Any]) -> str:
    """Put one field on a line. Full indentation would give every coordinate its own."""
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in record.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
