"""Saving reports, exports and summaries after edits, in the background, so that no edit waits for them."""

import threading
import time
from collections.abc import Collection
from pathlib import Path

from glandmap.errors import GlandmapError
from glandmap.pipeline.reviewing import may_lag, update_reports
from glandmap.results.corrections import CORRECTIONS

# Edits come in bursts, and saving takes a core from the next one.
QUIET_SECONDS = 2.0


class Reporter:
    """Thread-safe. `close` finishes whatever is left, and raises what could not be."""

    def __init__(self, output: Path) -> None:
        self._output = output
        self._failure: GlandmapError | None = None
        self._failed: set[Path] = set()
        self._changed = threading.Condition()
        self._waiting: set[Path] = set()
        self._saving: set[Path] = set()
        self._reviewed: set[Path] = set()
        self._due = 0.0
        self._closing = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self, folders: Collection[Path]) -> None:
        """Begin with any of these results that was left behind its corrections."""
        self._waiting = {folder for folder in folders if may_lag(self._output, folder)}
        self._reviewed = {folder for folder in folders if (folder / CORRECTIONS).exists()}
        self._due = time.monotonic() + QUIET_SECONDS
        self._thread.start()

    def note(self, folder: Path) -> None:
        """Ask for a result's files to follow its corrections."""
        with self._changed:
            self._waiting.add(folder)
            self._reviewed.add(folder)
            self._due = time.monotonic() + QUIET_SECONDS
            self._changed.notify()

    def status(self, folder: Path) -> str:
        with self._changed:
            if folder in self._waiting | self._saving:
                return "Saved · updating reports…"
        failure = self._failure
        return f"Edits are saved, but not the reports: {failure}" if failure else "Everything is saved"

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._notice_dropped_reviews()
            self._changed.notify()
        self._thread.join()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        while folders := self._next_folders():
            # What failed before, on a full disk for example, is tried again.
            folders = folders | self._failed
            failures = update_reports(self._output, sorted(folders))
            self._failure, self._failed = (failures[0], folders) if failures else (None, set())

    def _next_folders(self) -> set[Path]:
        with self._changed:
            self._saving = set()
            while not self._closing and not (self._waiting and time.monotonic() >= self._due):
                self._changed.wait(self._due - time.monotonic() if self._waiting else QUIET_SECONDS)
                self._notice_dropped_reviews()
            self._saving, self._waiting = self._waiting, set()
            return self._saving

    def _notice_dropped_reviews(self) -> None:
        """Moving the corrections away drops a review, and nothing tells of that but their absence."""
        dropped = {folder for folder in self._reviewed if not (folder / CORRECTIONS).exists()}
        self._reviewed -= dropped
        self._waiting |= dropped
