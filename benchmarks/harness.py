"""Timing and memory measurement for the benchmarks."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

GLANDMAP = [sys.executable, "-m", "glandmap"]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:.0f} MB"


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of `work`, which is the one least disturbed by other programs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def command_cost(command: Sequence[object]) -> Cost:
    """Run a whole command, start-up included. Memory is the peak of its largest process."""
    start = time.perf_counter()
    process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))


def report(what: str, value: float, *, at_least: float | None = None, at_most: float | None = None) -> None:
    """Print a measured figure beside its target."""
    if at_least is not None:
        verdict = f" (target ≥ {at_least:g}: {'met' if value >= at_least else 'MISSED'})"
    elif at_most is not None:
        verdict = f" (target ≤ {at_most:g}: {'met' if value <= at_most else 'MISSED'})"
    else:
        verdict = ""
    print(f"{what}: {value:.4g}{verdict}", flush=True)
