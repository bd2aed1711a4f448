"""One slide of a batch: keep its result if that is current, or else map it and save it."""

from dataclasses import dataclass
from pathlib import Path

from glandmap.errors import FileError
from glandmap.labels import Specimen
from glandmap.models import Model
from glandmap.pathology import Rules
from glandmap.pipeline.inputs import identity
from glandmap.pipeline.slide import Mapper
from glandmap.results import SlideResult, Source, Status, load_result, save_result
from glandmap.results.fingerprints import SAMPLE_BYTES, SAMPLE_COUNT
from glandmap.results.result import FORMAT_VERSION
from glandmap.results.store import current_record, is_intact, read_record, save_again
from glandmap.results.summary import SlideSummary
from glandmap.slides import open_slide
from glandmap.slides.members import member_files


@dataclass(frozen=True)
class MapJob:
    path: Path
    folder: Path
    mpp: float | None
    rules: Rules


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one input. A slide that failed has no `folder`."""

    path: Path
    folder: Path | None
    summary: SlideSummary
    reused: bool = False

    @property
    def status(self) -> Status:
        return self.summary.status

    @property
    def message(self) -> str:
        return self.summary.message

    def load(self) -> SlideResult:
        """Open the whole result, or raise the slide's failure."""
        if self.folder is None:
            raise FileError(self.path, self.message)
        return load_result(self.folder)


def map_and_save(model: Model, device: str, job: MapJob, threads: int) -> Outcome:
    """The function that every worker runs, here or on a cluster."""
    # Taken first, so that a slide that changes while it is read is mapped again next time.
    source = Source.of(job.path, job.mpp)
    mapper = Mapper(model, job.rules, device=device)
    with open_slide(job.path, mpp=job.mpp) as slide:
        result = mapper.map_open(slide, source, threads)
    save_result(result, job.folder, workers=threads)
    return Outcome(job.path, job.folder, SlideSummary.of(current_record(job.folder), job.folder))


def reuse(model: Model, job: MapJob) -> Outcome | None:
    """Return None unless the job's folder holds a whole result of this slide, model and rules."""
    try:
        record = read_record(job.folder)
        # An earlier release may have read other pixels, or dropped a focus, under the same settings.
        if record["mapped_in_format"] != FORMAT_VERSION:
            return None
        asked = record["rules"] | ({"specimen": Specimen.AUTO} if record["specimen_recognised"] else {})
        # Naming the specimen that was recognised changes nothing.
        if record["model_digest"] != model.digest or job.rules.model_dump() not in (asked, record["rules"]):
            return None
        before, now = Source.model_validate(record["source"]), Source.of(job.path, job.mpp)
        if not _same_slide(before, now) or not is_intact(job.folder, record):
            return None
        if identity(before.path) != identity(now.path):
            save_again(job.folder, source=now, name=now.path.name)
        summary = SlideSummary.of(current_record(job.folder), job.folder)
    except (FileError, KeyError, TypeError, ValueError):
        return None
    return Outcome(job.path, job.folder, summary, reused=True)


def _same_slide(before: Source, now: Source) -> bool:
    """A fingerprint that covers every byte settles it. Otherwise the date has to agree as well."""
    covered = now.size_bytes <= SAMPLE_BYTES * SAMPLE_COUNT and len(member_files(now.path)) == 1
    ignored = {"path", "modified_ns"} if covered else {"path"}
    return before.model_dump(exclude=ignored) == now.model_dump(exclude=ignored)
