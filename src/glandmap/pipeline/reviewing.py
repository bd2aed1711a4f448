"""The slides' results in an output of `map` or `case`, and the files that must follow their corrections."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from glandmap.errors import GlandmapError
from glandmap.pipeline.output import LEDGER, slide_folders, update_summary
from glandmap.results.corrections import CORRECTIONS
from glandmap.results.file_names import CASE, CASES, RESULT
from glandmap.results.store import current_record, lags_behind_corrections
from glandmap.results.summary import SUMMARY


def result_folders(output: Path) -> list[Path]:
    """Return the folder of each slide's result, in order. Those of a case may lie outside its folder."""
    if not any((output / name).exists() for name in (CASE, CASES)):
        return slide_folders(output)
    from glandmap.results.case.record import load_case
    from glandmap.results.case.study import read_study

    cases = {each.folder: each.result for each in read_study(output)} or {output: load_case(output)}
    sections = (
        (folder / section.result_folder).resolve()
        for folder, case in cases.items()
        for section in (case.sections if case else ())
        if section.result_folder
    )
    return list(dict.fromkeys(sections))


def may_lag(output: Path, folder: Path) -> bool:
    """Tell whether a result's corrections have changed, or gone, since a file was made from them."""
    with suppress(GlandmapError, KeyError):
        if lags_behind_corrections(folder):
            return True
    corrections = folder / CORRECTIONS
    made = [
        folder / RESULT,
        folder.parent / SUMMARY,
        *(study / CASES for study in _studies(output, [folder])),
    ]
    return corrections.exists() and any(
        path.exists() and path.stat().st_mtime_ns <= corrections.stat().st_mtime_ns for path in made
    )


def update_reports(output: Path, folders: list[Path]) -> list[GlandmapError]:
    """Bring these results up to date with their corrections, then their summaries and cases.

    Returns what went wrong. One failure does not stop the rest.
    """
    failures: list[GlandmapError] = []

    @contextmanager
    def noting_failure() -> Iterator[None]:
        try:
            yield
        except GlandmapError as error:
            failures.append(error)

    for folder in folders:
        with noting_failure():
            current_record(folder)
    for parent in {folder.parent for folder in folders if (folder.parent / LEDGER).exists()}:
        with noting_failure():
            update_summary(parent)
    for study in _studies(output, folders):
        from glandmap.pipeline.case import refresh_cases

        with noting_failure():
            refresh_cases(study, changed=folders)
    return failures


def _studies(output: Path, folders: Iterable[Path]) -> set[Path]:
    """Return the outputs of `case` that use these results: the one in view, and any that holds them."""
    in_view = output.parent if (output / CASE).exists() and not (output / CASES).exists() else output
    candidates = {study for folder in folders for study in (in_view, folder.parent.parent)}
    return {study.resolve() for study in candidates if (study / CASES).exists()}
