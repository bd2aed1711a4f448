"""What an output folder already holds. A case may replace its own earlier report, and no other patient's."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from glandmap.errors import FileError
from glandmap.pipeline.case.table import CasePlan
from glandmap.pipeline.inputs import identity
from glandmap.results.case import CaseResult, Entry, load_case
from glandmap.results.case.study import read_study
from glandmap.results.file_names import RESULT
from glandmap.results.fingerprints import fingerprint
from glandmap.results.store import read_record


@dataclass(frozen=True)
class _Slide:
    """A row's slide, also if the row names its result. `content` is empty if it is not known."""

    case: str
    path: Path
    content: str
    annotations: Path | None


def refuse_other_cases(plans: Sequence[CasePlan], folder: Path, case_folders: Iterable[Path]) -> None:
    """Stop if these cases would replace the report, or the summary, of cases made from other slides."""
    replaced = {at: [case] for at in {folder, *case_folders} if (case := _stored(at))}
    if folder not in replaced:
        with suppress(FileError):
            replaced[folder] = [outcome.result for outcome in read_study(folder) if outcome.result]
    if not any(replaced.values()):
        return
    slides = [_slide(plan.name, entry, entry.path) for plan in plans for entry in plan.entries if entry.path]
    for at, cases in sorted(replaced.items()):
        if cases and not any(_is_listed(case, slides) for case in cases):
            if not any(slide.content for slide in slides):
                raise FileError(at, "is left as it is, because none of the table's slides can be read")
            raise FileError(
                at,
                f"holds the case {cases[0].name!r}, which was made from other slides; "
                "choose another output folder, or move that one away",
            )


def _stored(folder: Path) -> CaseResult | None:
    """A report that cannot be opened is set aside, not replaced, when the folder is written."""
    with suppress(FileError):
        return load_case(folder)
    return None


def _is_listed(case: CaseResult, slides: Sequence[_Slide]) -> bool:
    """A table may gain, lose or exchange sections between runs, so half of them will do."""
    before = [
        _slide(case.name, section.entry, section.entry.path, section.fingerprint)
        for section in case.sections
        if section.entry.path
    ]
    again = sum(any(_is_same(old, new) for new in slides) for old in before)
    return 2 * again >= max(1, min(len(before), len(slides)))


def _is_same(old: _Slide, new: _Slide) -> bool:
    if old.content and new.content and old.content != new.content:
        return False
    if old.path.name == new.path.name and identity(old.path) == identity(new.path):
        return True
    if not (old.content and new.content):
        return old.path.name == new.path.name and old.case == new.case and not _content(old.path)
    is_moved = not _content(old.path)
    return is_moved or (old.case == new.case and _content(old.annotations) == _content(new.annotations))


def _slide(case: str, entry: Entry, path: Path, content: str | None = None) -> _Slide:
    with suppress(FileError, OSError, KeyError):
        if (path / RESULT).is_file():
            source = read_record(path)["source"]
            known = source["fingerprint"] if content is None else content
            return _Slide(case, Path(source["path"]), known, entry.annotations)
    return _Slide(case, path, _content(path) if content is None else content, entry.annotations)


def _content(path: Path | None) -> str:
    with suppress(FileError):
        return fingerprint(path) if path else ""
    return ""
