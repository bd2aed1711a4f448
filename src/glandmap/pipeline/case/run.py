"""Cases from their table to their folders."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from glandmap.annotations import read_label_map
from glandmap.errors import FileError, GlandmapError, UsageError, blaming
from glandmap.files import StrPath, refuse_overwriting
from glandmap.models import Model
from glandmap.parallel import map_threads
from glandmap.pathology import Rules
from glandmap.pathology.case import End, Orientation
from glandmap.pipeline.case.earlier import refuse_other_cases
from glandmap.pipeline.case.findings import find_section, gather_results
from glandmap.pipeline.case.table import CasePlan, read_cases
from glandmap.pipeline.names import choose_names
from glandmap.progress import track
from glandmap.results.case import CaseResult, CaseSettings, Entry, Missing, assemble_case, save_case
from glandmap.results.case.record import MAX_SPACING_MM
from glandmap.results.case.store import LESIONS, withdraw_case
from glandmap.results.case.study import CaseOutcome, read_study, write_study
from glandmap.results.file_names import CASES, OUTDATED
from glandmap.slides.scale import given_pixel_size

SECTIONS = "sections"
# Even a ribbon of serial sections is sampled more sparsely than this, and no section is as thick.
_LEAST_SPACING_MM = 0.05

_Rows = Sequence[tuple[Entry, Path | Missing | None]]


@dataclass(frozen=True)
class _Study:
    table: Path
    folder: Path
    plans: list[CasePlan]
    settings: CaseSettings
    mapped: Path | None
    mapping: Mapping[str, Any]

    def run(self, on_finish: Callable[[CaseOutcome], object]) -> list[CaseOutcome]:
        refuse_other_cases(self.plans, self.folder, self._folders())
        with blaming(self.folder, "written"):
            self.folder.mkdir(parents=True, exist_ok=True)
        usable = [
            entry for plan in self.plans for at, entry in enumerate(plan.entries) if at not in plan.faults
        ]
        results = gather_results(usable, self.folder / SECTIONS, self.mapped, self.mapping)
        if len(self.plans) > 1:
            withdraw_case(self.folder)
        outcomes = []
        for plan, folder in track(zip(self.plans, self._folders(), strict=True), "Cases", len(self.plans)):
            rows = [
                (entry, Missing(plan.faults[at]) if at in plan.faults else results.get(entry))
                for at, entry in enumerate(plan.entries)
            ]
            try:
                result = _build(plan.name, rows, self._settings(plan), folder, self.mapping["workers"])
                outcomes.append(CaseOutcome(plan.name, folder, result))
            except GlandmapError as error:
                outcomes.append(CaseOutcome(plan.name, folder, None, str(error)))
            on_finish(outcomes[-1])
        write_study(self.folder, outcomes)
        return outcomes

    def _folders(self) -> list[Path]:
        if len(self.plans) == 1:
            return [self.folder]
        as_files = [
            Path(str(at), f"{plan.name.replace('/', '_')}.case") for at, plan in enumerate(self.plans, 1)
        ]
        return [self.folder / name for name in choose_names(as_files, [SECTIONS, CASES, OUTDATED])]

    def _settings(self, plan: CasePlan) -> CaseSettings:
        """A user's first section is the table's first row, but a report's has the lowest position."""
        orientation = self.settings.orientation
        if not (plan.listed_backwards and orientation.first_section):
            return self.settings
        other_end = End.BASE if orientation.first_section is End.APEX else End.APEX
        return self.settings.model_copy(
            update={"orientation": orientation.model_copy(update={"first_section": other_end})}
        )


def map_case(table: StrPath, folder: StrPath, *, spacing_mm: float, **options: Any) -> CaseResult:
    """Report the one case of a table in `folder`, and return its numbers. The options are `map_cases`'s."""
    study = _prepare(table, folder, spacing_mm=spacing_mm, **options)
    if len(study.plans) > 1:
        raise UsageError(f"{table} lists {len(study.plans)} cases; use map_cases")
    (outcome,) = study.run(lambda outcome: None)
    if outcome.result is None:
        raise GlandmapError(outcome.message)
    return outcome.result


def map_cases(
    table: StrPath,
    folder: StrPath,
    *,
    spacing_mm: float,
    on_finish: Callable[[CaseOutcome], object] = lambda outcome: None,
    **options: Any,
) -> list[CaseOutcome]:
    """Report each case of a table, in a subfolder if there are several, and list them all in cases.csv.

    `anterior` and `patient_left` name edges of the pictures ("top", "left"...), and `first_section` is "apex"
    or "base". `shrinkage` is a factor for volumes, `labels` a label file, `compare` a registered NIfTI mask,
    and `mapped` an output of `map_slides` to take results from. Other options are those of `map_slides`.
    A case that fails raises nothing: its outcome says why.
    """
    return _prepare(table, folder, spacing_mm=spacing_mm, **options).run(on_finish)


def refresh_cases(
    folder: StrPath, *, changed: Collection[Path] | None = None, workers: int | None = None
) -> list[CaseOutcome]:
    """Write the cases of an output folder again from their sections' saved results, with no model.

    Given the result folders that have `changed`, cases that use none of them are left alone.
    """
    outcomes = [_refreshed(outcome, changed, workers) for outcome in read_study(Path(folder))]
    if outcomes:
        write_study(Path(folder), outcomes)
    return outcomes


def _refreshed(outcome: CaseOutcome, changed: Collection[Path] | None, workers: int | None) -> CaseOutcome:
    if (before := outcome.result) is None:
        return outcome
    rows = [
        (each.entry, each.result_folder and (outcome.folder / each.result_folder).resolve())
        if each.pose or each.result_folder
        else (each.entry, Missing(each.message, each in before.failures))
        for each in before.sections
    ]
    if changed is not None and {path.resolve() for path in changed}.isdisjoint(source for _, source in rows):
        return outcome
    return replace(
        outcome, result=_build(before.name, rows, before.settings, outcome.folder, workers, strict=True)
    )


def _prepare(
    table: StrPath,
    folder: StrPath,
    *,
    spacing_mm: float,
    anterior: str | None = None,
    patient_left: str | None = None,
    first_section: str | None = None,
    shrinkage: float | None = None,
    labels: StrPath | None = None,
    compare: StrPath | None = None,
    mapped: StrPath | None = None,
    model: StrPath | Model = "default",
    fast: bool = False,
    mpp: float | None = None,
    workers: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    force: bool = False,
    **rules: Any,
) -> _Study:
    """Check all that can be checked before any slide is mapped."""
    table, folder = Path(table), Path(folder)
    if not _LEAST_SPACING_MM <= spacing_mm <= MAX_SPACING_MM:
        raise UsageError(
            f"a spacing of {spacing_mm:g} mm cannot be right. The spacing is the distance in mm from one "
            "section to the next, usually 3 to 5 mm, and not the thickness of a section on its slide"
        )
    settings = CaseSettings.checked(
        spacing_mm=spacing_mm,
        shrinkage=shrinkage,
        orientation=Orientation.checked(
            anterior=anterior, patient_left=patient_left, first_section=first_section
        ),
        rules=Rules.checked(**rules, specimen="prostatectomy"),
        labels=labels and Path(labels).absolute(),
        compare=compare and Path(compare).absolute(),
    )
    given_pixel_size(mpp)
    read_label_map(labels)
    plans = read_cases(table, settings.spacing_mm, mpp)
    for name in (CASES, LESIONS):
        refuse_overwriting(folder / name, [table])
    if settings.compare:
        from glandmap.results.case.comparison import read_contour

        if len(plans) > 1:
            raise UsageError(f"a contour belongs to one case, and {table} lists {len(plans)}")
        read_contour(settings.compare)
    mapping = {
        "model": model,
        "fast": fast,
        "workers": workers,
        "device": device,
        "scheduler": scheduler,
        "force": force,
    }
    return _Study(
        table,
        folder,
        plans,
        settings,
        Path(mapped) if mapped else None,
        mapping | settings.rules.model_dump(),
    )


def _build(
    name: str, rows: _Rows, settings: CaseSettings, folder: Path, workers: int | None, *, strict: bool = False
) -> CaseResult:
    """If `strict`, a section that now fails is an error: a worse report must not replace a whole one."""
    found = list(map_threads(lambda row: find_section(*row, settings), rows, workers))
    for (entry, source), finding in zip(rows, found, strict=True):
        if strict and isinstance(finding, Missing) and finding.failed and not isinstance(source, Missing):
            raise FileError(entry.path or folder, finding.message)
    if len(missing := [each for each in found if isinstance(each, Missing)]) == len(found):
        withdraw_case(folder)
        first = rows[0][0].path
        raise GlandmapError(
            f"{name} has no usable section; {first.name if first else 'the first'}: {missing[0].message}"
        )
    sections = [(entry, finding) for (entry, _), finding in zip(rows, found, strict=True)]
    return save_case(assemble_case(name, sections, settings, folder), folder, workers=workers)
