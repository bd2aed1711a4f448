"""Each section's lesions: from its outlines, from a finished result, or by mapping it."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from glandmap.annotations import read_annotations
from glandmap.errors import FileError, UsageError
from glandmap.geometry import UM_PER_MM
from glandmap.pathology import Rules
from glandmap.pipeline.batch import map_slides
from glandmap.pipeline.inputs import SlideInput, identity
from glandmap.pipeline.output import slide_folders
from glandmap.results import SlideResult, Source, load_result
from glandmap.results.case import CaseSettings, Entry, Finding, Missing
from glandmap.results.file_names import RESULT
from glandmap.results.fingerprints import fingerprint
from glandmap.results.review import apply_corrections
from glandmap.results.store import read_record
from glandmap.results.wording import suspicious_foci
from glandmap.slides import find_tissue, open_slide

MAX_GLAND_MM = 200.0


def gather_results(
    entries: Iterable[Entry], folder: Path, mapped: Path | None, options: Mapping[str, Any]
) -> dict[Entry, Path | Missing]:
    """Return the result folder of each row that needs a model, mapping into `folder` those that have none."""
    wanted = [(entry, entry.path) for entry in entries if entry.path and not entry.annotations]
    finished = _sources(mapped) if mapped else {}
    results: dict[Entry, Path | Missing] = {}
    for entry, path in wanted:
        if kept := path if (path / RESULT).is_file() else _match(path, entry.mpp, finished):
            results[entry] = kept
    if to_map := [(entry, path) for entry, path in wanted if entry not in results]:
        outcomes = map_slides(
            [SlideInput(path, entry.mpp, levels=entry.levels) for entry, path in to_map], folder, **options
        )
        by_slide = {identity(each.path): each.folder or Missing(each.message) for each in outcomes}
        results |= {entry: by_slide[identity(path)] for entry, path in to_map}
    return results


def find_section(entry: Entry, result: Path | Missing | None, settings: CaseSettings) -> Finding | Missing:
    if isinstance(result, Missing):
        return result
    if entry.path is None:
        return Missing("the table gives no file", failed=False)
    rules = settings.rules.model_copy(update={"levels": entry.levels or settings.rules.levels})
    try:
        finding = (
            _mapped(entry, result, rules) if result else _outlined(entry, entry.path, settings.labels, rules)
        )
    except FileError as error:
        return Missing(
            error.cause if Path(error.path) == entry.path else f"{Path(error.path).name}: {error.cause}"
        )
    except UsageError as error:
        return Missing(str(error))
    return finding if isinstance(finding, Missing) else _plausible(finding)


def _plausible(finding: Finding) -> Finding | Missing:
    if finding.section.gland.is_empty:
        return Missing("no tissue was found")
    left, top, right, bottom = finding.section.gland.bounds
    if (across_mm := max(right - left, bottom - top) / UM_PER_MM) > MAX_GLAND_MM:
        return Missing(f"its tissue is {across_mm:.0f} mm across; is the pixel size right?")
    return finding


def _mapped(entry: Entry, folder: Path, rules: Rules) -> Finding | Missing:
    """A section that could hardly be seen is a gap. Counted as free of cancer, it would shrink the volume."""
    result = _under(rules, folder)
    if result.inconclusive and result.tissue_mm2 and not (result.review and result.review.whole_slide):
        doubts = f"; it has {suspicious_foci(len(result.suspicious))}" if result.suspicious else ""
        return Missing(result.message + doubts, failed=False, result_folder=folder, notices=result.notices)
    return Finding.from_result(entry, result, folder)


def _outlined(entry: Entry, path: Path, labels: Path | None, rules: Rules) -> Finding:
    assert entry.annotations
    annotations = read_annotations(entry.annotations, labels=entry.labels or labels, slide=path)
    if annotations.left_out and not annotations.meanings():
        raise FileError(entry.annotations, "holds only points or lines, which have no area")
    with open_slide(path, mpp=entry.mpp) as slide:
        tissue = find_tissue(slide, workers=1)
    annotations.check_on_tissue(tissue.frame, tissue)
    return Finding.from_outlines(entry, Source.of(path, entry.mpp), tissue, annotations, rules)


def _under(rules: Rules, folder: Path) -> SlideResult:
    """Load a result. One that was made under other rules is traced again from its map, and left unchanged."""
    result = load_result(folder)
    # A count of levels that was given for the slide itself still holds.
    if rules.levels is None and result.layout:
        rules = rules.model_copy(update={"levels": result.rules.levels})
    return result if result.rules == rules else apply_corrections(result.with_rules(rules), folder)


def _sources(mapped: Path) -> dict[Path, Source]:
    sources = {}
    for folder in slide_folders(mapped):
        with suppress(FileError, KeyError, ValueError):
            sources[folder] = Source.model_validate(read_record(folder)["source"])
    if not sources:
        raise FileError(mapped, "holds no results of 'glandmap map'")
    return sources


def _match(path: Path, mpp: float | None, sources: Mapping[Path, Source]) -> Path | None:
    """Find a slide's result by its content. Among equal files, its own comes first: reviews may differ."""
    with suppress(FileError):
        content = fingerprint(path) if sources else None
        same = [
            at
            for at, each in sources.items()
            if each.fingerprint == content and mpp in (None, each.given_mpp)
        ]
        return min(same, key=lambda at: identity(sources[at].path) != identity(path), default=None)
    return None
