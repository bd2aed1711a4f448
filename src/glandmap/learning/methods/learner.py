"""What every method can do, and the steps that several share."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Label
from glandmap.learning.provenance import fingerprint_arrays, training_sources
from glandmap.learning.regions import Images, Indices, Measure, Regions
from glandmap.models import Manifest, Model
from glandmap.records import Record

# For one region: the probability of cancer, the likeliest pattern (0 if the model does not grade), the area
# of tissue at or over the threshold, and the part of that area that lies in cancer outlines.
PREDICTION = np.dtype([("cancer", "f8"), ("pattern", "i1"), ("called_mm2", "f4"), ("found_mm2", "f4")])

_LIMITS = (
    "It finds cancer and does not grade it.",
    "It learnt from equal numbers of benign and cancer regions, so it overstates cancer where that is rare.",
    "It does not flag blurred or unfamiliar tissue.",
)


class Fitted(Protocol):
    def predict(self, images: Images, threshold: float) -> NDArray[Any]:
        """Return a `PREDICTION` for each of `regions.of(images)`."""

    def model(self, name: str) -> Model: ...


class Learner(Protocol):
    """One method on one cohort.

    `measures` must be prepared before `fit`. `start` is the model that it builds on, whose training images
    it must not be tested on. If `concurrent`, several fits may run at once, on a thread each.
    """

    description: str
    measures: tuple[Measure, ...]
    start: Model | None
    concurrent: bool

    def fit(self, images: Images) -> Fitted:
        """Learn from these images alone. They are whole patients, and hold both classes."""


def balanced_sample(regions: Regions, images: Images, *, most_a_class: int | None = None) -> Indices:
    """Draw as many regions of the commoner class as there are of the rarer one, with a fixed seed."""
    indices = regions.of(images)
    is_cancer = regions.is_cancer[indices]
    classes = indices[~is_cancer], indices[is_cancer]
    count = min(*map(len, classes), most_a_class or len(indices))
    random = np.random.default_rng(0)
    return np.sort(np.concatenate([random.choice(members, count, replace=False) for members in classes]))


def region_predictions(
    regions: Regions, indices: Indices, cancer: NDArray[Any], threshold: float
) -> NDArray[Any]:
    """Return the predictions of a method that calls each region as a whole."""
    predictions = np.zeros(len(indices), PREDICTION)
    predictions["cancer"] = cancer
    predictions["called_mm2"] = regions.table["tissue_mm2"][indices] * (cancer >= threshold)
    predictions["found_mm2"] = regions.table["cancer_mm2"][indices] * (cancer >= threshold)
    return predictions


def region_model(
    regions: Regions,
    images: Images,
    *,
    name: str,
    kind: str,
    mpp: float,
    preprocessing: str,
    settings: Record,
) -> Model:
    """Return all of a region model but its classifier."""
    rows = [regions.cohort[image] for image in np.flatnonzero(images)]
    # `map` refuses a slide that is coarser than this, and must accept those that the model learnt from.
    coarsest_mpp = max([mpp, *(max(row.frame.mpp_x, row.frame.mpp_y) for row in rows if row.frame)])
    manifest = Manifest(
        name=name,
        kind=kind,
        classes=(Label.BENIGN, Label.CANCER),
        mpp=round(coarsest_mpp, 3),
        window_um=regions.settings.region_um,
        preprocessing=preprocessing,
        settings=settings.model_dump(mode="json"),
        training_data=training_sources(rows),
        limits=_LIMITS,
    )
    return Model(manifest, fingerprint_arrays(rows))
