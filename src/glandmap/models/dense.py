"""The scorer of the bundled models: a small network that runs once over all the tissue."""

import numpy as np

from glandmap.labels import Cover
from glandmap.models.familiarity import SQUARE_CELLS, Familiarity, squares, unfamiliar_cells
from glandmap.models.file import Model
from glandmap.models.head import Head
from glandmap.models.scorer import Scores
from glandmap.models.trunk import Block, Trunk, blocks_covering
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue


class DenseScorer:
    def __init__(self, model: Model, *, device: str = "auto") -> None:
        self._trunk = Trunk(model, device=device)
        self._head = Head.of(model)
        self._familiarity = Familiarity.of(model)
        self._grades = "G3" in model.manifest.classes

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores:
        share = tissue.fraction(self._trunk.cell_um)
        probabilities = np.full((4, *share.shape), np.nan, np.float32)
        excess = np.zeros([-(-cells // SQUARE_CELLS) for cells in share.shape], np.float32)
        flags = np.zeros(share.shape, np.uint8)

        def score_block(block: Block) -> None:
            found = self._trunk.run(slide, tissue, block)
            probabilities[:, *block] = self._head.probabilities(found.features)
            excess[squares(block)] = self._familiarity.excess(found.features, share[block], block)
            if found.pixels.unreadable is not None:
                rows, columns = flags[block].shape
                cells = found.pixels.unreadable.reshape(rows, -1, columns, self._trunk.settings.stride_px)
                flags[block][cells.any(axis=(1, 3))] = Cover.UNREADABLE

        blocks = list(blocks_covering(share > 0))
        for _ in track(map_threads(score_block, blocks, workers), "Scoring tissue", len(blocks)):
            pass
        flags[unfamiliar_cells(excess, share.shape) & (flags == 0)] = Cover.UNFAMILIAR
        return Scores(
            self._trunk.cell_um, probabilities[0], probabilities[1:] if self._grades else None, flags
        )
