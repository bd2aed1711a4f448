"""The slides' results under an output folder, and the files that have to follow their corrections."""

from collections.abc import Iterable
from pathlib import Path

from glandmap.errors import GlandmapError
from glandmap.pipeline.output import LEDGER, slide_folders, update_summary
from glandmap.results.store import current_record


def result_folders(folder: Path) -> list[Path]:
    """Return the folder of each slide's result, in order."""
    return slide_folders(folder)


def update_reports(result_folders: Iterable[Path]) -> dict[Path, GlandmapError]:
    """Save each result that lags behind its corrections, and what is made from it. Returns the failures."""
    failures = {}
    for folder in result_folders:
        try:
            current_record(folder)
            if (folder.parent / LEDGER).exists():
                update_summary(folder.parent)
        except GlandmapError as error:
            failures[folder] = error
    return failures
