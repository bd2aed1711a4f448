"""Many slides into one folder, doing only the work that is not done yet."""

import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from glandmap.errors import FileError, MishapError
from glandmap.files import StrPath, refuse_overwriting
from glandmap.models import Model, load_model, without_second_look
from glandmap.parallel import worker_count
from glandmap.pathology import Rules
from glandmap.pipeline.executor import run_each
from glandmap.pipeline.inputs import SlideInput, find_slides
from glandmap.pipeline.job import MapJob, Outcome, map_and_save, reuse
from glandmap.pipeline.output import LEDGER, claim_folders, update_summary
from glandmap.pipeline.slide import Mapper
from glandmap.results.file_names import RESULT
from glandmap.results.store import withdraw_result
from glandmap.results.summary import SUMMARY, SlideSummary
from glandmap.slides.scale import given_pixel_size

# During a run the summary is rewritten no more often than this, and for no more than this share of the time.
_SUMMARY_SECONDS = 10.0
_SUMMARY_SHARE = 0.02


def map_slides(
    inputs: StrPath | Iterable[StrPath | SlideInput],
    folder: StrPath,
    *,
    model: StrPath | Model = "default",
    fast: bool = False,
    mpp: float | None = None,
    workers: int | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    force: bool = False,
    on_finish: Callable[[Outcome], object] = lambda outcome: None,
    **rules: Any,
) -> list[Outcome]:
    """Map slides, folders of slides, or tables that list them, and return each slide's outcome in order.

    `folder` gets a subfolder for each slide, summary.csv and index.html. A result that is already there is
    kept if its slide, model and rules are unchanged, unless `force` is set. A slide that fails raises
    nothing: its outcome says why. `on_finish` sees each outcome as it comes. Other options are `map_slide`'s.
    """
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    folder = Path(folder)
    given_pixel_size(mpp)
    worker_count(workers)
    checked_rules = Rules.checked(**rules)
    model = without_second_look(load_model(model)) if fast else load_model(model)
    refuse_overwriting(folder / SUMMARY, (given for given in inputs if not isinstance(given, SlideInput)))
    slides = find_slides(inputs)
    subfolders = claim_folders(folder, slides)
    jobs = {
        _job(slide, subfolder, mpp, checked_rules): slide
        for slide, subfolder in zip(slides, subfolders, strict=True)
    }

    def finish() -> Iterator[tuple[MapJob, Outcome | FileError]]:
        to_map = []
        for job, slide in jobs.items():
            if slide.fault:
                yield job, FileError(job.path, slide.fault)
            elif not force and (kept := reuse(model, job)):
                yield job, kept
            else:
                to_map.append(job)
        if to_map and scheduler is None:
            Mapper(model, device=device)  # A fault of the model or the device is no slide's: say it once.
        work = partial(map_and_save, model, device)
        shared = [folder.absolute() / LEDGER]
        yield from run_each(work, to_map, workers=workers, scheduler=scheduler, shared=shared)

    outcomes = {}
    with closing(_recording(finish(), folder)) as finished:
        for job, outcome in finished:
            outcomes[job] = replace(outcome, path=jobs[job].path)
            on_finish(outcomes[job])
    return [outcomes[job] for job in jobs]


def _job(slide: SlideInput, folder: Path, mpp: float | None, rules: Rules) -> MapJob:
    """A slide's own settings come before those of the run."""
    rules = Rules.checked(**rules.model_dump() | slide.own_rules())
    return MapJob(slide.path.absolute(), folder.absolute(), mpp if slide.mpp is None else slide.mpp, rules)


def _recording(
    finished: Iterable[tuple[MapJob, Outcome | FileError]], folder: Path
) -> Generator[tuple[MapJob, Outcome], None, None]:
    """Pass the outcomes on, and keep the summary true: now and then, and at the end, however that comes."""
    causes: dict[str, str] = {}
    due = time.monotonic() + _SUMMARY_SECONDS
    try:
        for job, outcome in finished:
            ended = _failure(job, outcome) if isinstance(outcome, FileError) else outcome
            causes[job.folder.name] = "" if ended.folder else ended.message
            yield job, ended
            if (started := time.monotonic()) > due:
                update_summary(folder, causes)
                causes.clear()
                due = started + max(_SUMMARY_SECONDS, (time.monotonic() - started) / _SUMMARY_SHARE)
    finally:
        if causes:
            update_summary(folder, causes)


def _failure(job: MapJob, error: FileError) -> Outcome:
    """A fault in the slide puts its earlier result in doubt. A full disk does not."""
    cause = error.cause
    if not isinstance(error, MishapError):
        with suppress(FileError):
            withdraw_result(job.folder)
    if os.path.isfile(job.folder / RESULT):  # noqa: PTH113
        cause += f"; {job.folder.name} still holds the earlier result"
    return Outcome(job.path, None, SlideSummary.failed(job.path, cause))
