"""Joining a result with the corrections that lie in its folder."""

from pathlib import Path

from glandmap.results.corrections import CORRECTIONS, Corrections, read_corrections, write_corrections
from glandmap.results.result import SlideResult


def apply_corrections(result: SlideResult, folder: Path) -> SlideResult:
    """Return the result as the folder's corrections make it. Applying them twice changes nothing."""
    return corrected(result, read_corrections(folder))


def corrected(result: SlideResult, corrections: Corrections | None) -> SlideResult:
    """Corrections of another slide are not applied. They stay on the result so that its report can say so."""
    found = corrections if corrections and corrections.edits else None
    own = found if found and found.slide == result.source.fingerprint else None
    return result.with_corrections(own).model_copy(update={"corrections": found})


def carry_corrections(result: SlideResult, folder: Path) -> None:
    """Give a new folder the corrections of a reviewed result. A folder's own are never replaced."""
    if result.review and result.corrections and not (folder / CORRECTIONS).exists():
        write_corrections(folder, result.corrections)


def corrections_revision(folder: Path, slide_fingerprint: str) -> str | None:
    """Return the `review.revision` that this slide's result would have: a saved one may lag behind it."""
    corrections = read_corrections(folder)
    applies = corrections is not None and corrections.edits and corrections.slide == slide_fingerprint
    return corrections.revision if corrections and applies else None
