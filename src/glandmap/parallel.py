"""Spreading work over the cores of one machine."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from glandmap.errors import UsageError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


def worker_count(workers: int | None) -> int:
    """Return `workers`, or by default the cores that this process may use (which a scheduler can limit)."""
    if workers is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if workers < 1:
        raise UsageError(f"workers must be 1 or more, not {workers}")
    return workers


def map_threads(
    function: Callable[[Job], Outcome], jobs: Iterable[Job], workers: int | None = None
) -> Iterator[Outcome]:
    """Yield `function(job)` in order. Only a few jobs run ahead, so memory stays bounded."""
    count = worker_count(workers)
    if count == 1:
        yield from map(function, jobs)
        return
    pending: deque[Future[Outcome]] = deque()
    pool = ThreadPoolExecutor(count)
    try:
        for job in jobs:
            pending.append(pool.submit(function, job))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
