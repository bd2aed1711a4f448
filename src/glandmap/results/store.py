"""A result as a folder of files. result.json is written last, so a folder that has one is whole."""

import hashlib
import json
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import simplejpeg
from pydantic import ValidationError

from glandmap.annotations import write_imagescope, write_qupath
from glandmap.errors import FileError, blaming
from glandmap.files import StrPath
from glandmap.parallel import map_threads
from glandmap.results.exports import lesion_outline
from glandmap.results.map_file import read_map, write_map
from glandmap.results.pages import encode_image
from glandmap.results.result import FORMAT_VERSION, SlideResult
from glandmap.results.slide_report import draw_overlay, render_report

RESULT = "result.json"
REPORT = "report.html"
OVERLAY = "overlay.png"
_MAP = "probabilities.ome.tif"
_OVERVIEW = "overview.jpg"


def save_result(result: SlideResult, folder: StrPath, *, workers: int | None = None) -> Path:
    """Write every file of a result, and return the report's path.

    A file of the same name that glandmap did not write, or that was changed since, is kept under a new name.
    """
    folder = Path(folder)
    with blaming(folder, "written"):
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as scratch:
            digests = _write_files(result, Path(scratch), workers)
            record = result.model_dump(mode="json") | {"files": digests}
            Path(scratch, RESULT).write_text(_readable_json(record), encoding="utf-8")
            _clear_the_way(folder, digests)
            for name in [*digests, RESULT]:
                Path(scratch, name).replace(folder / name)
    return folder / REPORT


def load_result(folder: StrPath) -> SlideResult:
    """Open a result from its folder, or from its result.json."""
    folder = Path(folder).parent if Path(folder).name == RESULT else Path(folder)
    record = read_record(folder)
    digests = record.pop("files")
    for name in (_MAP, _OVERVIEW):
        if _digest(folder / name) != digests.get(name):
            raise FileError(
                folder / name, "is missing, or has changed since it was written; map the slide again"
            )
    overview = simplejpeg.decode_jpeg((folder / _OVERVIEW).read_bytes())
    try:
        return SlideResult.model_validate(
            record | {"probabilities": read_map(folder / _MAP), "overview": overview}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise FileError(folder / RESULT, f"is damaged ({fault['loc'][0]}: {fault['msg']})") from error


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


def _write_files(result: SlideResult, folder: Path, workers: int | None) -> dict[str, str | None]:
    outlines = [lesion_outline(lesion) for lesion in result.lesions]
    writers: dict[str, Callable[[Path], object]] = {
        REPORT: lambda path: path.write_text(render_report(result), encoding="utf-8"),
        _MAP: lambda path: write_map(path, result.probabilities),
        OVERLAY: lambda path: path.write_bytes(encode_image(draw_overlay(result).rgb, "png")),
        _OVERVIEW: lambda path: path.write_bytes(encode_image(result.overview)),
        "lesions.geojson": lambda path: write_qupath(path, outlines, result.frame),
        "lesions.xml": lambda path: write_imagescope(path, outlines, result.frame),
    }

    def write(name: str) -> tuple[str, str | None]:
        writers[name](folder / name)
        return name, _digest(folder / name)

    return dict(map_threads(write, writers, workers))


def _clear_the_way(folder: Path, new_digests: dict[str, str | None]) -> None:
    """Set aside what a user made, then withdraw the old result before any of its files is replaced."""
    try:
        old_digests = read_record(folder)["files"] | {RESULT: _digest(folder / RESULT)}
    except FileError:
        old_digests = {}
    for name in [*new_digests, RESULT]:
        if _digest(folder / name) not in (None, old_digests.get(name), new_digests.get(name)):
            spare_names = (folder / name.replace(".", f".kept-{number}.", 1) for number in count(1))
            (folder / name).rename(next(path for path in spare_names if not path.exists()))
    (folder / RESULT).unlink(missing_ok=True)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _readable_json(record: dict[str, Any]) -> str:
    """Put one field on a line. Full indentation would give every coordinate its own."""
    lines = (
        f"  {json.dumps(name)}: {json.dumps(value, ensure_ascii=False)}" for name, value in record.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"
