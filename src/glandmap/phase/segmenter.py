"""The trained pixel classifier, and its place in a model file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap import glands
from glandmap.errors import FileError, UnusableError, naming
from glandmap.files import StrPath
from glandmap.glands import Forest, GlandMap, Image
from glandmap.models import Model, load_model
from glandmap.phase.image import PhaseImage

TEXTON_COUNT = 50

TEXTONS = "textons"
_FOREST_ARRAYS = ("roots", "feature", "value", "right")


def describe(image: PhaseImage, textons: Image, *, workers: int | None = None) -> Image:
    """Return each cell's texton histogram and surroundings, as (rows, columns, 64)."""
    histograms = glands.texton_histograms(image.phase, textons, workers=workers)
    return np.dstack([histograms, glands.describe_surroundings(image.phase, image.tissue)])


@dataclass(frozen=True, eq=False)
class Segmenter:
    """Divides tissue into gland and stroma. It suits only the instrument that it was trained on."""

    textons: Image
    forest: Forest

    def __post_init__(self) -> None:
        shape = TEXTON_COUNT, glands.FILTER_COUNT
        if (
            self.textons.shape != shape
            or self.textons.dtype != np.float32
            or not np.isfinite(self.textons).all()
        ):
            raise UnusableError("the textons are damaged")
        if self.forest.feature.max() >= TEXTON_COUNT + glands.SURROUNDINGS_COUNT:
            raise UnusableError("the forest is damaged")

    def stroma_probability(self, image: PhaseImage, *, workers: int | None = None) -> Image:
        """Return the probability of stroma against gland for each cell, smoothed over the tissue."""
        descriptors = describe(image, self.textons, workers=workers)
        return glands.smoothed_votes(self.forest, descriptors, image.tissue, workers=workers)

    def segment(self, image: PhaseImage, *, workers: int | None = None) -> GlandMap:
        probability = glands.cells_to_pixels(
            self.stroma_probability(image, workers=workers), image.phase.shape
        )
        return glands.separate_glands(probability, image.tissue)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {TEXTONS: self.textons} | {
            f"forest_{name}": getattr(self.forest, name) for name in _FOREST_ARRAYS
        }


def load_segmenter(model: StrPath | Model) -> Segmenter:
    loaded = load_model(model)
    source = loaded.manifest.name if isinstance(model, Model) else model
    names = [TEXTONS, *(f"forest_{name}" for name in _FOREST_ARRAYS)]
    if not all(name in loaded.arrays for name in names):
        raise FileError(source, "holds no segmenter for phase images; make one with 'glandmap phase train'")
    textons, *forest = (loaded.arrays[name] for name in names)
    with naming(source):
        return Segmenter(textons, Forest(*forest))
