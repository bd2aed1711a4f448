"""From a cohort to a model."""

from pathlib import Path
from typing import Any

import numpy as np

from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath
from glandmap.learning.cohort import Cohort, read_cohort
from glandmap.learning.methods import make_learner
from glandmap.learning.options import DENSE_MODELS, Method, Options
from glandmap.learning.regions import Regions
from glandmap.learning.reviewed import reviewed_cohort
from glandmap.models import Model


def train(cohort: StrPath | Cohort, method: str, *, name: str | None = None, **options: Any) -> Model:
    """Train on every image of a cohort table, or of a folder of reviewed results.

    Nothing is written until you call `save` on the model. The options are the fields of `Options`.
    """
    method = Method.named(method)
    if method is Method.COLOUR:
        raise UsageError("colour is a baseline for `glandmap evaluate`; it gives no model")
    checked = Options.checked([method], **options)
    if checked.scheduler and method in DENSE_MODELS:
        raise UsageError(f"--scheduler shares out the measuring of regions, which {method} does not need")
    regions = Regions(open_cohort(cohort, checked.labels), checked)
    learner = make_learner(method, regions)
    everything = np.ones(len(regions.cohort), bool)
    # Dense models sample the slides themselves, which is much quicker than labelling every region.
    if method not in DENSE_MODELS:
        regions.prepare(learner.measures)
        if lacking := regions.lacking_class(everything):
            size = f"{regions.settings.region_um:g} µm"
            raise FileError(
                regions.cohort.path, f"has no region of {size} that is {lacking}; training needs both"
            )
    return learner.fit(everything).model(name or method.value)


def open_cohort(source: StrPath | Cohort, labels: StrPath | None = None) -> Cohort:
    """Read a table, or a folder of reviewed results. A `Cohort` is returned as it is."""
    if isinstance(source, Cohort):
        return source
    if Path(source).is_dir():
        return reviewed_cohort(source)
    return read_cohort(source, labels=labels)
