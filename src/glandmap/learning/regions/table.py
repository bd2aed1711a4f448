"""Every labelled region of a cohort. A few bytes of each stay in memory, and the rest on disk."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import FileError
from glandmap.learning.cohort import Cohort, CohortRow
from glandmap.learning.options import Options
from glandmap.learning.regions.cache import cache_path, is_cached, open_cached, store
from glandmap.learning.regions.measures import Failures, Job, Measure, measure
from glandmap.learning.regions.truth import IS_CANCER, UNKNOWN
from glandmap.pipeline import run_each
from glandmap.tables import Problems

# One flag for each row of the cohort.
Images = NDArray[np.bool_]
# Ascending places in `Regions.table`.
Indices = NDArray[np.intp]

# An image with no longer side shows too few nuclei to set its own thresholds.
_LARGEST_PATCH_UM = 1000
# A measure that is smaller than this in all is kept in memory.
_RESIDENT_BYTES = 2**27


class Regions:
    """Call `prepare` before anything else. In `table`, `image` is a place in the cohort."""

    def __init__(self, cohort: Cohort, options: Options) -> None:
        self.cohort, self.options = cohort, options
        self.settings = options.map_settings(cohort)
        self.batches = _batches(cohort)
        self._paths: dict[Measure, list[Path]] = {}
        self._resident: dict[Measure, NDArray[Any]] = {}

    def prepare(self, measures: Iterable[Measure]) -> None:
        """Measure what the cache lacks. One error lists every faulty image; the others' work is kept."""
        kinds = list(dict.fromkeys([Measure.TRUTH, *measures]))
        self._paths |= {kind: self.cache_paths(kind) for kind in kinds}
        jobs = [
            Job(number, tuple(_located(self.cohort[image]) for image in batch), self.settings, missing)
            for number, batch in enumerate(self.batches)
            if (missing := tuple(kind for kind in kinds if not is_cached(self._paths[kind][number])))
        ]
        self._run(jobs)
        for kind in kinds[1:]:
            if len(self.table) and sum(path.stat().st_size for path in self._paths[kind]) < _RESIDENT_BYTES:
                self._resident[kind] = self.read(kind, np.arange(len(self.table)))

    def cache_paths(self, kind: Measure) -> list[Path]:
        """Return the file that holds a measure for each of `batches`."""
        folder = self.options.cache_folder
        batch_rows = (tuple(self.cohort[image] for image in batch) for batch in self.batches)
        return [cache_path(folder, rows, self.settings, kind) for rows in batch_rows]

    @property
    def table(self) -> NDArray[Any]:
        """A `TRUTH` record for each region whose label is known."""
        return self._index[0]

    @cached_property
    def is_cancer(self) -> NDArray[np.bool_]:
        return IS_CANCER[self.table["label"]]

    @cached_property
    def patient_of_image(self) -> NDArray[np.intp]:
        """Numbers from 0, in order of first mention. An image with no patient has a number of its own."""
        numbers: dict[str | int, int] = {}
        names = (row.patient or image for image, row in enumerate(self.cohort))
        return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)

    @cached_property
    def patient(self) -> NDArray[np.intp]:
        return self.patient_of_image[self.table["image"]]

    @cached_property
    def class_counts(self) -> NDArray[np.intp]:
        """(images, 2): the benign and the cancer regions of each."""
        return np.bincount(2 * self.table["image"] + self.is_cancer, minlength=2 * len(self.cohort)).reshape(
            -1, 2
        )

    def of(self, images: Images) -> Indices:
        """Return the regions of these images."""
        return np.flatnonzero(images[self.table["image"]])

    def lacking_class(self, images: Images) -> str | None:
        """Name a class of which these images have no region."""
        benign, cancer = self.class_counts[images].sum(0)
        return "cancer" if not cancer else "benign tissue" if not benign else None

    def read(self, kind: Measure, indices: Indices, columns: Sequence[int] | None = None) -> NDArray[Any]:
        """Return a measure of one or more regions."""

        def pick(values: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
            return np.asarray(values[places] if columns is None else values[places[:, None], columns])

        if kind in self._resident:
            return pick(self._resident[kind], indices)
        _, starts, places = self._index
        parts = zip(self._paths[kind], np.split(indices, np.searchsorted(indices, starts[1:])), strict=True)
        return np.concatenate([pick(open_cached(path), places[part]) for path, part in parts if len(part)])

    @cached_property
    def _index(self) -> tuple[NDArray[Any], NDArray[np.intp], NDArray[np.int32]]:
        """Return the table, where each batch starts in it, and each region's place in its batch's files."""
        parts, places = [], []
        for batch, path in zip(self.batches, self._paths[Measure.TRUTH], strict=True):
            truth = open_cached(path)
            places.append(np.flatnonzero(truth["label"] != UNKNOWN).astype(np.int32))
            parts.append(np.array(truth[places[-1]]))
            parts[-1]["image"] = np.take(batch, parts[-1]["image"])
        return np.concatenate(parts), np.cumsum([0, *map(len, parts[:-1])]), np.concatenate(places)

    def _run(self, jobs: list[Job]) -> None:
        failures: Failures = []
        where = self.options
        for job, outcome in run_each(
            measure, jobs, workers=where.workers, scheduler=where.scheduler, description="Measuring regions"
        ):
            measured, faults = ({}, [(job.rows[0], outcome)]) if isinstance(outcome, FileError) else outcome
            failures += faults
            for kind, values in measured.items():
                store(self._paths[kind][job.batch], values)
        problems = Problems(self.cohort.path)
        for row, error in sorted(failures, key=lambda failure: failure[0].line):
            problems.add(FileError(self.cohort.path, f"line {row.line}: {error}"))
        problems.raise_any()


def _located(row: CohortRow) -> CohortRow:
    """A worker on another machine has another working folder."""
    return replace(row, path=row.path.absolute(), annotations=row.annotations and row.annotations.absolute())


def _batches(cohort: Cohort) -> list[list[int]]:
    """Group the images that share thresholds: a patient's patches from one site. A slide stands alone."""
    batches = defaultdict(list)
    for image, row in enumerate(cohort):
        pooled = row.patient and row.side_um <= _LARGEST_PATCH_UM
        origin = row.patient, row.groups.get("site"), row.groups.get("scanner")
        batches[origin if pooled else image].append(image)
    return list(batches.values())
