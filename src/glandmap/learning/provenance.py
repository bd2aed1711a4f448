"""What a model remembers of the images that it was trained on."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.cohort import CohortRow
from glandmap.models import Model, TrainingSource

_FINGERPRINTS = "training_fingerprints"


def training_sources(rows: Iterable[CohortRow], start: Model | None = None) -> tuple[TrainingSource, ...]:
    """Count the images of each `source`, after those of the model that training started from."""
    counts = Counter(row.groups.get("source", "own cohort") for row in rows)
    inherited = start.manifest.training_data if start else ()
    return (*inherited, *(TrainingSource(name=name, images=count) for name, count in counts.items()))


def fingerprint_arrays(rows: Iterable[CohortRow], start: Model | None = None) -> dict[str, NDArray[Any]]:
    """Return the arrays to store in a model, so that it is never evaluated on these images."""
    known = {row.fingerprint for row in rows} | (training_fingerprints(start) if start else set())
    return {_FINGERPRINTS: np.array(sorted(known), np.bytes_)}


def training_fingerprints(model: Model) -> set[str]:
    return {fingerprint.decode() for fingerprint in model.arrays.get(_FINGERPRINTS, ())}
