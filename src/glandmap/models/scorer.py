"""The one interface behind which every kind of cancer model maps a slide."""

import importlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from glandmap.errors import GlandmapError
from glandmap.models.file import Model
from glandmap.slides import Slide, Tissue

# The class for each kind of model, imported on demand because their libraries are slow to load.
_SCORERS = {
    "dense": ("glandmap.models.dense", "DenseScorer"),
    "texture": ("glandmap.models.texture", "TextureScorer"),
    "tiles": ("glandmap.models.tiles", "TileScorer"),
}


@dataclass(frozen=True)
class Scores:
    """A model's output on its own grid, `frame.grid_shape(cell_um)`.

    `cancer` is finite in every cell that holds any tissue. `patterns` holds the probabilities of patterns
    3, 4 and 5, which add up to `cancer`. `flags` holds `Cover.UNREADABLE` or `UNFAMILIAR` where
    the scorer met them, and 0 elsewhere. Only a model that knows other organs sets `not_prostate`.
    """

    cell_um: float
    cancer: NDArray[np.float32]
    patterns: NDArray[np.float32] | None = None
    flags: NDArray[np.uint8] | None = None
    not_prostate: bool = False


class Scorer(Protocol):
    """Built once from a model and a device, then used for any number of slides, from any thread."""

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores: ...


@lru_cache(maxsize=2)
def make_scorer(model: Model, *, device: str = "auto") -> Scorer:
    """The last scorers are kept: a loop over small images would otherwise spend its time loading them."""
    manifest = model.manifest
    if manifest.kind not in _SCORERS:
        raise GlandmapError(f"{manifest.name} is a '{manifest.kind}' model, which does not map H&E slides")
    module, name = _SCORERS[manifest.kind]
    try:
        return getattr(importlib.import_module(module), name)(model, device=device)
    except KeyError as error:
        raise GlandmapError(f"the model {manifest.name} is damaged: it lacks {error}") from error
