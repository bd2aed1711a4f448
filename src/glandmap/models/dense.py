"""The scorer of the bundled models: a small network that runs once over all the tissue."""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Cover
from glandmap.models.file import Model
from glandmap.models.head import Head
from glandmap.models.scorer import Scores
from glandmap.models.trunk import Block, Trunk, blocks_covering
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue, find_blur

# Unfamiliar tissue is judged over half a millimetre, so a sample of the cells is enough.
_SAMPLE_EVERY_CELLS = 4
_FAMILIARITY_SAMPLES = 5


class DenseScorer:
    def __init__(self, model: Model, *, device: str = "auto") -> None:
        self._trunk = Trunk(model, device=device)
        self._head = Head.of(model)
        self._grades = "G3" in model.manifest.classes

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores:
        share = tissue.fraction(self._trunk.cell_um)
        probabilities = np.full((4, *share.shape), np.nan, np.float32)
        distance = np.zeros(share.shape, np.float32)
        flags = np.zeros(share.shape, np.uint8)

        def score_block(block: Block) -> None:
            found = self._trunk.run(slide, tissue, block)
            probabilities[:, *block] = self._head.probabilities(found.features)
            sample = tuple(
                slice(-part.start % _SAMPLE_EVERY_CELLS, None, _SAMPLE_EVERY_CELLS) for part in block
            )
            distance[block][sample] = self._head.distance(found.features[sample])
            flags[block][find_blur(found.pixels.rgb, self._trunk.settings.stride_px)] = Cover.BLURRED
            if found.pixels.unreadable is not None:
                rows, columns = flags[block].shape
                cells = found.pixels.unreadable.reshape(rows, -1, columns, self._trunk.settings.stride_px)
                flags[block][cells.any(axis=(1, 3))] = Cover.UNREADABLE

        blocks = list(blocks_covering(share > 0))
        for _ in track(map_threads(score_block, blocks, workers), "Scoring tissue", len(blocks)):
            pass
        flags[self._unfamiliar(distance, share) & (flags == 0)] = Cover.UNFAMILIAR
        return Scores(
            self._trunk.cell_um, probabilities[0], probabilities[1:] if self._grades else None, flags
        )

    def _unfamiliar(self, distance: NDArray[np.float32], share: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return the cells around which the tissue is, on average, far from every class that was learnt."""
        step = _SAMPLE_EVERY_CELLS
        excess = (distance[::step, ::step] - self._trunk.settings.unfamiliar_distance) * (
            share[::step, ::step] > 0.5
        )
        far = cv2.blur(excess, (_FAMILIARITY_SAMPLES, _FAMILIARITY_SAMPLES)) > 1e-6
        return far.repeat(step, 0).repeat(step, 1)[: share.shape[0], : share.shape[1]]
