"""The corrections of one slide. The file is the only truth, so tabs, viewers and `map` can share it."""

import hashlib
import threading
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any

from glandmap.errors import FileError, UsageError, blaming
from glandmap.locking import locked
from glandmap.results import SlideResult, load_result
from glandmap.results.corrections import CORRECTIONS, Corrections, Edit, read_corrections, write_corrections
from glandmap.results.file_names import RESULT
from glandmap.results.painting import Painting
from glandmap.results.review import corrected
from glandmap.results.store import read_record
from glandmap.viewer.decisions import ConflictError, Decision, edit_for

Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Return what changes whenever a file is replaced, or None if there is no file."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


@dataclass(frozen=True)
class Snapshot:
    """A slide at one moment. `mapping` changes when it is mapped anew, but not when it is edited."""

    result: SlideResult
    painting: Painting
    corrections: Corrections
    undone: tuple[Edit, ...]
    mapping: str

    @property
    def version(self) -> str:
        return f"{self.mapping}-{self.corrections.revision}"


class Editor:
    """Thread-safe."""

    # What the last call found. `current` looks at the files again.
    latest: Snapshot

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = threading.Lock()
        self._stamps = self._read_stamps()
        # The painting after each edit, so that a new edit or an undo repeats none of the earlier ones.
        self._history: list[tuple[Edit, Painting]] = []
        self._load()

    def current(self) -> Snapshot:
        with self._lock:
            return self._catch_up()

    def apply(self, decision: Decision) -> Snapshot:
        """Carry out a decision. It is on disk when this returns."""
        with self._lock, blaming(self.folder, "written"), locked(self.folder / ".corrections.lock"):
            before = self._catch_up()
            if decision.concerns_whole_slide and decision.seen != before.version:
                raise ConflictError
            # A slide that was replaced must not take a stroke that was drawn on the old one.
            if not decision.seen.startswith(before.mapping):
                raise ConflictError
            edits, undone = _edits_after(decision, before)
            corrections = Corrections(before.corrections.slide, edits)
            after = self._painted(corrections, undone, before.mapping)
            if (foreign := before.result.corrections) and not before.result.review:
                (self.folder / CORRECTIONS).replace(self.folder / f"corrections.{foreign.revision}.geojson")
            write_corrections(self.folder, corrections)
            self.latest, self._stamps = after, (self._stamps[0], stamp(self.folder / CORRECTIONS))
            return after

    def _read_stamps(self) -> tuple[Stamp, Stamp]:
        return stamp(self.folder / RESULT), stamp(self.folder / CORRECTIONS)

    def _catch_up(self) -> Snapshot:
        saved, edited = self._read_stamps()
        if saved != self._stamps[0] and self._is_mapped_anew():
            self._load()
        elif edited != self._stamps[1]:
            self.latest = self._painted(read_corrections(self.folder), (), self.latest.mapping)
        self._stamps = saved, edited
        return self.latest

    def _is_mapped_anew(self) -> bool:
        try:
            return _mapping(read_record(self.folder)) != self.latest.mapping
        except FileError:
            # result.json is absent for a moment while a result is saved.
            return False

    def _load(self) -> None:
        self._loaded = result = load_result(self.folder)
        mapping = _mapping(result.model_dump(mode="json", exclude={"lesions", "suspicious", "layout"}))
        self._blank = result.unreviewed_painting()
        self._history = []
        self.latest = self._painted(read_corrections(self.folder), (), mapping)

    def _painted(self, found: Corrections | None, undone: tuple[Edit, ...], mapping: str) -> Snapshot:
        slide = self._loaded.source.fingerprint
        if found is None or found.slide != slide or not found.edits:
            return Snapshot(corrected(self._loaded, found), self._blank, Corrections(slide), undone, mapping)
        shared = takewhile(lambda pair: pair[0][0] == pair[1], zip(self._history, found.edits, strict=False))
        history = [step for step, _ in shared]
        for edit in found.edits[len(history) :]:
            history.append((edit, (history[-1][1] if history else self._blank).after([edit])))
        self._history, painting = history, history[-1][1]
        return Snapshot(self._loaded.with_painting(painting, found), painting, found, undone, mapping)


def _edits_after(decision: Decision, before: Snapshot) -> tuple[tuple[Edit, ...], tuple[Edit, ...]]:
    """Return the edits, and those that are undone."""
    edits, undone = before.corrections.edits, before.undone
    if decision.action == "undo" and edits:
        return edits[:-1], (*undone, edits[-1])
    if decision.action == "redo" and undone:
        return (*edits, undone[-1]), undone[:-1]
    if decision.action in ("undo", "redo"):
        raise UsageError(f"There is nothing to {decision.action}.")
    return (*edits, edit_for(decision, before.result)), ()


def _mapping(record: dict[str, Any]) -> str:
    unreviewed_mm2 = (record.get("review") or {}).get("unreviewed_cancer_mm2", record.get("cancer_mm2", 0))
    facts = [record.get(name) for name in ("source", "frame", "model_digest", "rules")]
    return hashlib.sha256(repr((facts, f"{unreviewed_mm2:.5f}")).encode()).hexdigest()[:12]
