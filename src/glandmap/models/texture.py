"""The scorer of texture models: a classifier on the features of each region's component map."""

import numpy as np
from numpy.typing import NDArray

from glandmap.components import MapSettings, component_regions
from glandmap.models.classifiers import CLASSIFIERS
from glandmap.models.file import Model
from glandmap.models.regions import RegionGrid, unpacking
from glandmap.models.scorer import Scores
from glandmap.records import Record
from glandmap.slides import Slide, Tissue
from glandmap.texture import FEATURE_NAMES, RegionFeatures, region_features

_PROPORTIONAL_TO_AREA = np.array([name == "energy" or "non_uniformity" in name for name in FEATURE_NAMES])


class TextureSettings(Record):
    maps: MapSettings
    classifier: str
    features: tuple[str, ...]


class TextureScorer:
    def __init__(self, model: Model, *, device: str = "auto") -> None:
        with unpacking(model):
            settings = TextureSettings.model_validate(model.manifest.settings)
            self._maps = settings.maps
            self._columns = [FEATURE_NAMES.index(name) for name in settings.features]
            self._classifier = CLASSIFIERS[settings.classifier].of(model.arrays)
            self._classifier.logits(np.zeros((1, len(self._columns))))

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores:
        grid = RegionGrid(tissue, self._maps.region_um)
        found = region_features(
            component_regions(slide, tissue, self._maps, workers=workers), workers=workers
        )
        samples = whole_region_features(found, self._maps.region_um)[:, self._columns]
        grid.cancer[found.rows, found.columns] = self._classifier.probabilities(samples)
        grid.damaged[found.rows, found.columns] = found.damaged
        return grid.scores()


def whole_region_features(found: RegionFeatures, region_um: float) -> NDArray[np.float32]:
    """Return the 156 features, with those that grow with area scaled up to a whole region.

    Otherwise a classifier could tell a small patch's source, and so its label, from its size.
    """
    area_shares = np.array([bounds.width * bounds.height for bounds in found.bounds]) / region_um**2
    return (found.values / np.where(_PROPORTIONAL_TO_AREA, area_shares[:, None], 1)).astype(np.float32)
