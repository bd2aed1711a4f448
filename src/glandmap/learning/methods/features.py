"""The methods that classify a region by a few numbers: its texture features or, as a baseline, its colour."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.folds import dealing_order, members_of
from glandmap.learning.methods.fisher import Moments
from glandmap.learning.methods.learner import balanced_sample, region_model, region_predictions
from glandmap.learning.methods.selection import eliminate_backward
from glandmap.learning.options import Method
from glandmap.learning.regions import Images, Indices, Measure, Regions
from glandmap.learning.regions.measures import COLOUR_FEATURES
from glandmap.models import Model
from glandmap.models.classifiers import Classifier
from glandmap.models.texture import TextureSettings
from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES

Columns = tuple[int, ...]

# An SVM's training time grows with the square of its samples.
_MOST_A_CLASS = {Method.SVM: 10_000}
_MOST_A_CLASS_OTHERWISE = 100_000
_REGIONS_A_READ = 50_000
# By default, tuning patients are added until they hold as many regions as the paper's three did.
_TUNING_REGIONS = 60_000
_TUNING_PATIENTS = (4, 30)
# A small region cuts long runs short, and no scaling undoes that.
_FREE_OF_SIZE = tuple(
    column
    for column, name in enumerate(FEATURE_NAMES)
    if "long_run" not in name and "non_uniformity" not in name
)
_CLASSIFIER_NAMES = {
    Method.FISHER: "Fisher's discriminant",
    Method.LOGISTIC: "Logistic regression",
    Method.SVM: "RBF support vector machine",
    Method.BOOSTING: "Gradient-boosted trees",
    Method.COLOUR: "Logistic regression",
}


class FeatureLearner:
    start: Model | None = None
    concurrent = True

    def __init__(self, method: Method, regions: Regions) -> None:
        self.method, self.regions = method, regions
        self.measure = Measure.COLOUR if method is Method.COLOUR else Measure.TEXTURE
        self.measures: tuple[Measure, ...] = (self.measure,)
        inputs = {
            Method.COLOUR: "the mean and spread of colour alone (a baseline)",
            Method.BOOSTING: "all texture features",
        }.get(method, "selected texture features" if regions.options.select else "the paper's 14 features")
        self.description = f"{_CLASSIFIER_NAMES[method]} on {inputs}"
        # Folds share these. The lock keeps several threads from working out the same one.
        self._lock = threading.Lock()
        self._moments = lru_cache(maxsize=2)(self._patient_moments)
        self._selection = lru_cache(maxsize=None)(self._select)

    def fit(self, images: Images) -> "FittedClassifier":
        columns = self._columns(images)
        return FittedClassifier(self, images, columns, self._classifier(images, columns))

    def read(self, indices: Indices, columns: Columns) -> NDArray[np.float32]:
        return self.regions.read(self.measure, indices, columns)

    def _classifier(self, images: Images, columns: Columns) -> Classifier:
        regions = self.regions
        if self.method is Method.FISHER:
            with self._lock:
                patients, moments = self._moments(columns)
            return moments.pooled(np.isin(patients, regions.patient_of_image[images])).classifier()
        # Imported here because scikit-learn takes longer to load than Fisher's method takes to run.
        from glandmap.learning.methods import classifiers

        most = _MOST_A_CLASS.get(self.method, _MOST_A_CLASS_OTHERWISE)
        sample = balanced_sample(regions, images, most_a_class=most)
        samples, is_cancer = self.read(sample, columns), regions.is_cancer[sample]
        if self.method is Method.SVM:
            return classifiers.fit_svm(samples, is_cancer, regions.patient[sample])
        fit = classifiers.fit_boosting if self.method is Method.BOOSTING else classifiers.fit_logistic
        return fit(samples, is_cancer)

    def _patient_moments(self, columns: Columns) -> tuple[list[int], Moments]:
        members = members_of(self.regions.patient)
        groups = (
            (self.read(indices, columns), self.regions.is_cancer[indices]) for indices in members.values()
        )
        return list(members), Moments.of(groups)

    def _columns(self, images: Images) -> Columns:
        if self.method is Method.COLOUR:
            return tuple(range(COLOUR_FEATURES))
        if self.method is Method.BOOSTING:
            return self._candidates(self.regions.of(images))
        if not self.regions.options.select:
            return tuple(map(FEATURE_NAMES.index, PAPER_FEATURES))
        with self._lock:
            return self._selection(self._tuning_patients(images))

    def _candidates(self, indices: Indices) -> Columns:
        """Return every column or, if the regions differ in size, those that cannot give the size away."""
        small, large = np.quantile(self.regions.table["size"][indices], [0.05, 0.95])
        return _FREE_OF_SIZE if small < 0.9 * large else tuple(range(len(FEATURE_NAMES)))

    def _tuning_patients(self, images: Images) -> tuple[int, ...]:
        """Take patients from the training side in a fixed order, so that most folds share one selection."""
        regions = self.regions
        indices = regions.of(images)
        order = dealing_order(regions.patient[indices], regions.is_cancer[indices])
        held = np.bincount(regions.patient[indices])[order].cumsum()
        enough = int(np.clip(np.searchsorted(held, _TUNING_REGIONS) + 1, *_TUNING_PATIENTS))
        return tuple(sorted(order[: regions.options.tuning_patients or enough].tolist()))

    def _select(self, patients: tuple[int, ...]) -> Columns:
        regions = self.regions
        indices = regions.of(np.isin(regions.patient_of_image, patients))
        columns = self._candidates(indices)
        elimination = eliminate_backward(
            self.read(indices, columns),
            regions.is_cancer[indices],
            regions.patient[indices],
            workers=regions.options.workers,
        )
        return tuple(columns[position] for position in elimination.best)


@dataclass(frozen=True)
class FittedClassifier:
    learner: FeatureLearner
    images: Images
    columns: Columns
    classifier: Classifier

    def predict(self, images: Images, threshold: float) -> NDArray[Any]:
        indices = self.learner.regions.of(images)
        parts = np.array_split(indices, len(indices) // _REGIONS_A_READ + 1)
        cancer = [self.classifier.probabilities(self.learner.read(part, self.columns)) for part in parts]
        return region_predictions(self.learner.regions, indices, np.concatenate(cancer), threshold)

    def model(self, name: str) -> Model:
        maps = self.learner.regions.settings
        features = tuple(FEATURE_NAMES[column] for column in self.columns)
        bare = region_model(
            self.learner.regions,
            self.images,
            name=name,
            kind="texture",
            mpp=maps.map_mpp,
            preprocessing=f"{self.learner.description}, measured on maps of nuclei, stroma and lumina",
            settings=TextureSettings(maps=maps, classifier=type(self.classifier).__name__, features=features),
        )
        return replace(bare, arrays={**bare.arrays, **self.classifier.arrays()})
