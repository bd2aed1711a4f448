"""The results under one folder, of which the few that are being looked at stay open."""

import os
import shlex
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from glandmap.errors import FileError, GlandmapError
from glandmap.pipeline.reviewing import result_folders
from glandmap.results.file_names import RESULT
from glandmap.results.store import read_record
from glandmap.viewer.decisions import Decision
from glandmap.viewer.editor import Editor, Snapshot, Stamp, stamp
from glandmap.viewer.pictures import Pictures
from glandmap.viewer.reporter import Reporter

_MOST_OPEN_SLIDES = 4
_LISTED = ("name", "status", "inconclusive", "cancer_mm2", "grade_group", "notices")


class UnknownSlideError(GlandmapError):
    def __init__(self) -> None:
        super().__init__("This folder has no such slide.")


@dataclass
class OpenSlide:
    library: "Library"
    editor: Editor
    _pictures: tuple[str, Pictures] | None = None

    def pictures(self, *, look_again: bool = False) -> Pictures:
        """With `look_again`, a slide's file that was missing gets another chance."""
        snapshot = self.editor.latest
        mapping, pictures = self._pictures or ("", None)
        if pictures is None or mapping != snapshot.mapping or (look_again and pictures.problem):
            pictures = Pictures(snapshot.result)
            self._pictures = snapshot.mapping, pictures
        return pictures

    def edit(self, decision: Decision) -> Snapshot:
        snapshot = self.editor.apply(decision)
        self.library.reporter.note(self.editor.folder)
        return snapshot

    @property
    def saving(self) -> str:
        return self.library.reporter.status(self.editor.folder)

    @property
    def notice(self) -> str:
        if (problem := self.pictures().problem) is None:
            return ""
        command = f"glandmap view {shlex.quote(str(self.library.folder))} --slides FOLDER"
        return (
            f"{problem}. Only its overview can be shown.\nIf the slide has moved, point to it with: {command}"
        )


class Library:
    """Thread-safe. A slide's id is the path of its result's folder, from the library's."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.reporter = Reporter(self.folder)
        self._lock = threading.Lock()
        self._open: dict[str, OpenSlide] = {}
        self.folders = self._find()
        if not self.folders:
            raise FileError(
                folder, "holds no mapped slide; give the folder that 'glandmap map' or 'case' wrote"
            )

    def entries(self) -> list[dict[str, Any]]:
        """Return a line of the list for each slide, including any that was mapped since the last call."""
        # A result is missing for a moment while it is saved, and must not drop off the list then.
        self.folders = self.folders | self._find()
        return [{"id": name} | self._entry(name, folder) for name, folder in self.folders.items()]

    def open(self, name: str) -> OpenSlide:
        if name not in self.folders:
            raise UnknownSlideError
        with self._lock:
            slide = self._open.pop(name, None) or OpenSlide(self, Editor(self.folders[name]))
            self._open[name] = slide
            if len(self._open) > _MOST_OPEN_SLIDES:
                del self._open[next(iter(self._open))]
            return slide

    def open_first(self) -> None:
        """Use the time in which the browser starts. If this fails, the page will say why."""
        with suppress(GlandmapError):
            self.open(next(iter(self.folders))).pictures()

    def _find(self) -> dict[str, Path]:
        return {
            Path(os.path.relpath(path, self.folder)).as_posix(): path for path in result_folders(self.folder)
        }

    def _entry(self, name: str, folder: Path) -> dict[str, Any]:
        # The saved result follows an edit only after a moment.
        if slide := self._open.get(name):
            return _listed(slide.editor.latest.result.model_dump(include={*_LISTED, "review", "suspicious"}))
        return _saved_entry(folder, stamp(folder / RESULT))


@lru_cache(maxsize=100_000)
def _saved_entry(folder: Path, _: Stamp) -> dict[str, Any]:
    try:
        return _listed(read_record(folder))
    except (FileError, KeyError):
        return {"name": folder.name, "status": "failed", "review": "", "notices": [], "suspicious": 0}


def _listed(record: dict[str, Any]) -> dict[str, Any]:
    review = record.get("review")
    progress = "" if not review else "checked" if review["whole_slide"] else "reviewed"
    return {field: record.get(field) for field in _LISTED} | {
        "review": progress,
        "suspicious": len(record["suspicious"]),
    }
