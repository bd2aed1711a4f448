"""Many small images on one machine, and slides on a dask cluster on loopback. Whole commands are timed.

python -m benchmarks.batches patches FOLDER --mpp 1    1,000 patches, and the same run repeated
python -m benchmarks.batches start IMAGE               one small image, start-up included
python -m benchmarks.batches scaling SLIDE             two one-thread workers against one
python -m benchmarks.batches memory FOLDER --mpp 1     the client's memory for 100 and 1,000 slides
"""

import argparse
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

from benchmarks.harness import GLANDMAP, Cost, command_cost, report
from glandmap.pipeline.inputs import find_slides


class Bench:
    """Runs `glandmap map` on as many links to the given slides as a measurement needs."""

    def __init__(self, source: Path, mpp: float | None, scratch: Path) -> None:
        self._slides = [slide.path.absolute() for slide in find_slides([source])]
        self._options = ["--mpp", mpp] if mpp else []
        self._scratch = scratch

    def cohort(self, count: int) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        spread = self._slides[:: max(1, len(self._slides) // count)]
        for number, slide in enumerate(islice(cycle(spread), count)):
            (folder / f"{number:04}{slide.suffix}").symlink_to(slide)
        return folder

    def map(self, cohort: Path, *options: object) -> Cost:
        return command_cost([*GLANDMAP, "map", cohort, "-o", f"{cohort}-out", *self._options, *options])


@contextmanager
def cluster(bench: Bench, workers: int) -> Iterator[list[str]]:
    """Yield the option that selects a cluster whose workers have their libraries loaded."""
    import dask
    from distributed import LocalCluster

    # As docs/cluster.md advises. The profiler takes its time from the workers when no core is spare.
    dask.config.set({"distributed.worker.profile.enabled": False})
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard
    ) as local:
        option = ["--scheduler", local.scheduler_address]
        bench.map(bench.cohort(workers), *option)
        yield option


def patches(bench: Bench, count: int = 1000) -> None:
    alone = bench.map(bench.cohort(1))
    cohort = bench.cohort(count)
    first, again = bench.map(cohort), bench.map(cohort)
    print(f"One patch: {alone}. {count:,} patches: {first}. Repeated, with nothing to do: {again}")
    report("Seconds for 1,000 patches", first.seconds * 1000 / count, at_most=30)
    report("Times faster than one command a patch", alone.seconds * count / first.seconds)


def start(bench: Bench, count: int = 5) -> None:
    imports = [GLANDMAP[0], "-c", "import cv2, jinja2, onnxruntime, pydantic.main, shapely, tifffile, typer"]
    floor = min(command_cost(imports).seconds for _ in range(count))
    seconds = min(bench.map(bench.cohort(1)).seconds for _ in range(count))
    report("Seconds for one image", seconds, at_most=1.5)
    report("Times as long as importing the libraries alone", seconds / floor)


def scaling(bench: Bench, count: int = 20) -> None:
    costs = []
    for workers in (1, 2):
        with cluster(bench, workers) as option:
            costs.append(bench.map(bench.cohort(count), *option))
    print(f"One worker: {costs[0]}. Two: {costs[1]}")
    report("Speed of two workers over one", costs[0].seconds / costs[1].seconds, at_least=1.8)


def memory(bench: Bench, count: int = 1000) -> None:
    with cluster(bench, 2) as option:
        few, many = (bench.map(bench.cohort(size), *option) for size in (count // 10, count))
    print(f"The client: {few}. With ten times the slides: {many}")
    report("Growth of the client's memory", many.peak_mb / few.peak_mb, at_most=1.1)


def main() -> None:
    measurements = {measure.__name__: measure for measure in (patches, start, scaling, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurement", choices=measurements)
    parser.add_argument("source", type=Path, help="a slide, or a folder or table of slides")
    parser.add_argument("--mpp", type=float)
    parser.add_argument("--count", type=int, help="how many slides, or repeats")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(given.source, given.mpp, Path(scratch))
        measurements[given.measurement](bench, *filter(None, [given.count]))


if __name__ == "__main__":
    main()
