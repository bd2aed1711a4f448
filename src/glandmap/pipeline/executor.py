"""Running one function on many slides, on this machine or on a dask cluster. A slide fails alone."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from glandmap.errors import FileError, GlandmapError, MishapError, needing_extra
from glandmap.parallel import worker_count
from glandmap.progress import track
from glandmap.slides.members import member_files

# Most of the time for an image up to this size goes to Python, where threads would wait for each other.
SMALL_BYTES = 2**21
# A process takes about as long to start as this many small images take to map.
SMALL_IMAGES_A_PROCESS = 20
# For so few large slides, a progress bar within each is worth more than a process of their own.
FEW_SLIDES = 4
# One slide gains little from more threads than this.
THREADS_A_SLIDE = 8

_log = logging.getLogger(__name__)


class SlideJob(Protocol):
    @property
    def path(self) -> Path: ...


Job = TypeVar("Job", bound=SlideJob)
Value = TypeVar("Value")


class WorkerDiedError(Exception):
    """The process that held a job died, through the fault of that job or of another."""


class Pool(Protocol):
    """Workers in other processes, each of which has the function already."""

    def room(self) -> int:
        """Return how many jobs in flight keep every worker busy."""

    def submit(self, job: Any) -> object:
        """Start a job, and return its ticket."""

    def next_finished(self) -> object | None:
        """Return the ticket of a job that has ended, or None if it is time to ask for `room` again."""

    def outcome(self, ticket: Any) -> Any:
        """Return what a finished job gave, or raise `WorkerDiedError`."""

    def close(self) -> None: ...


def run_each(
    function: Callable[[Job, int], Value],
    jobs: Sequence[Job],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    shared: Sequence[Path] = (),
    description: str = "Slides",
) -> Iterator[tuple[Job, Value | FileError]]:
    """Yield each job with `function(job, threads)` as it finishes, or with the error that says why it failed.

    `function` is pickled once for each worker, so it may hold a model. `workers` is the number of cores to
    use here or, with a `scheduler`, the threads for each slide. Its workers must see the `shared` files, and
    each job's absolute path, as this machine does.
    """
    if scheduler is None or not jobs:
        finished = _run_locally(function, jobs, worker_count(workers))
    else:
        with needing_extra("cluster", "--scheduler"):
            from glandmap.pipeline.cluster import ClusterPool
        pool = ClusterPool(_Guarded(function, worker_count(workers or 1)), scheduler, shared)
        finished = _run_in_pool(pool, jobs)
    return track(finished, description, len(jobs)) if len(jobs) > 1 else finished


def run_all(
    function: Callable[[Job, int], Value], jobs: Sequence[Job], *, workers: int | None, description: str
) -> list[Value]:
    """Return the values of `run_each` on this machine, in order. The first job to fail stops them all."""
    values = {}
    for job, outcome in run_each(function, jobs, workers=workers, description=description):
        if isinstance(outcome, FileError):
            raise outcome
        values[id(job)] = outcome
    return [values[id(job)] for job in jobs]


@dataclass(frozen=True)
class _Guarded(Generic[Job, Value]):
    """Returns a job's error instead of raising it."""

    function: Callable[[Job, int], Value]
    threads: int

    def __call__(self, job: Job) -> Value | FileError:
        try:
            return self.function(job, self.threads)
        except Exception as error:  # noqa: BLE001
            _log.debug("%s failed", job.path, exc_info=True)
            input_at_fault = isinstance(error, GlandmapError) and not isinstance(error, MishapError)
            return (FileError if input_at_fault else MishapError)(job.path, _cause(error, job.path))


def _cause(error: Exception, path: Path) -> str:
    if isinstance(error, FileError) and Path(error.path) == path:
        return error.cause
    if isinstance(error, GlandmapError):
        return str(error)
    if isinstance(error, MemoryError):
        return "needs more memory than is free; try fewer --workers"
    return f"met an unexpected error ({type(error).__name__}: {' '.join(str(error).split())[:300]})"


def _run_locally(
    function: Callable[[Job, int], Value], jobs: Sequence[Job], cores: int
) -> Iterator[tuple[Job, Value | FileError]]:
    """Give each small image a process with one thread, and each large slide many threads.

    Short work stays in this process. Longer work leaves it even if one process is all there is room for,
    so that a file that crashes its decoder fails alone.
    """
    small: list[Job] = []
    large: list[Job] = []
    for job in jobs:
        (small if _is_small(job.path) else large).append(job)

    def run(group: list[Job], processes: int, threads: int) -> Iterator[tuple[Job, Value | FileError]]:
        if processes:
            from glandmap.pipeline.processes import ProcessPool

            yield from _run_in_pool(ProcessPool(_Guarded(function, threads), processes), group)
        else:
            guarded = _Guarded(function, cores)
            yield from ((job, guarded(job)) for job in group)

    at_once = max(1, min(cores // THREADS_A_SLIDE, len(large)))
    yield from run(small, min(cores, len(small) // SMALL_IMAGES_A_PROCESS), 1)
    yield from run(large, at_once if len(large) > FEW_SLIDES else 0, cores // at_once)


def _is_small(path: Path) -> bool:
    try:
        return sum(member.stat().st_size for member in member_files(path)) <= SMALL_BYTES
    except OSError:
        return True


def _run_in_pool(pool: Pool, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
    """A worker's death takes innocent jobs with it, so each gets a last try with the pool to itself."""
    suspects: list[Job] = []
    with closing(pool):
        for job, outcome in _feed(pool, jobs, pool.room):
            if isinstance(outcome, WorkerDiedError):
                suspects.append(job)
            else:
                yield job, outcome
        for job, outcome in _feed(pool, suspects, lambda: 1):
            if isinstance(outcome, WorkerDiedError):
                yield job, MishapError(job.path, "killed its worker: it is damaged, or needs more memory")
            else:
                yield job, outcome


def _feed(pool: Pool, jobs: Sequence[Job], room: Callable[[], int]) -> Iterator[tuple[Job, Any]]:
    waiting = deque(jobs)
    in_flight: dict[object, Job] = {}
    while waiting or in_flight:
        while waiting and len(in_flight) < room():
            in_flight[pool.submit(waiting[0])] = waiting[0]
            waiting.popleft()
        if (ticket := pool.next_finished()) is not None:
            try:
                outcome = pool.outcome(ticket)
            except WorkerDiedError as death:
                outcome = death
            yield in_flight.pop(ticket), outcome
