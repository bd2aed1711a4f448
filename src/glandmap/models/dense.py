"""The scorer of dense models: a small network screens all the tissue, and a larger one looks again."""

import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import UM2_PER_MM2
from glandmap.labels import Cover
from glandmap.models.familiarity import SQUARE_CELLS, Familiarity, squares, unfamiliar_cells
from glandmap.models.fields import FieldMeans
from glandmap.models.file import Model
from glandmap.models.head import Floats, Head, probabilities_of
from glandmap.models.scorer import Scores
from glandmap.models.second_look import Screening, SecondLook
from glandmap.models.trunk import Block, Trunk, blocks_covering
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue

# A slide is of another organ when this share of its tissue looks so, and there is enough to tell.
OTHER_ORGAN_SHARE = 0.4
_LEAST_ORGAN_MM2 = 0.5


class DenseScorer:
    def __init__(self, model: Model, *, device: str = "auto") -> None:
        self._trunk = Trunk(model, device=device)
        self._head = Head.of(model)
        self._familiarity = Familiarity.of(model)
        self._grades = "G3" in model.manifest.classes
        self._second_look = SecondLook(model) if self._trunk.settings.second_look else None

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores:
        share = tissue.fraction(self._trunk.cell_um)
        screening, flags = self._screen(slide, tissue, share, workers)
        if self._second_look:
            screening = self._second_look.revised(screening, slide, tissue, workers)
        probabilities = np.full((4, *share.shape), np.nan, np.float32)

        def convert(block: Block) -> None:
            probabilities[:, *block] = probabilities_of(screening.logits[block])

        for _ in map_threads(convert, blocks_covering(share > 0), workers):
            pass
        is_enough = share.sum() * self._trunk.cell_um**2 >= _LEAST_ORGAN_MM2 * UM2_PER_MM2
        return Scores(
            self._trunk.cell_um,
            probabilities[0],
            probabilities[1:] if self._grades else None,
            flags,
            not_prostate=bool(is_enough and screening.other_organ_share > OTHER_ORGAN_SHARE),
        )

    def _screen(
        self, slide: Slide, tissue: Tissue, share: Floats, workers: int | None
    ) -> tuple[Screening, NDArray[np.uint8]]:
        logits = np.zeros((*share.shape, 4), np.float32)
        excess = np.zeros([-(-cells // SQUARE_CELLS) for cells in share.shape], np.float32)
        flags = np.zeros(share.shape, np.uint8)
        is_other_organ = np.zeros(share.shape, bool)
        field_features = FieldMeans(share, len(self._head.weight)) if self._second_look else None

        def screen_block(block: Block) -> tuple[Block, Floats] | None:
            found = self._trunk.run(slide, tissue, block)
            logits[block] = self._head.logits(found.features)
            is_other_organ[block] = self._head.organ_logits(found.features) > 0
            excess[squares(block)] = self._familiarity.excess(found.features, share[block], block)
            if found.pixels.unreadable is not None:
                rows, columns = flags[block].shape
                cells = found.pixels.unreadable.reshape(rows, -1, columns, self._trunk.settings.stride_px)
                flags[block][cells.any(axis=(1, 3))] = Cover.UNREADABLE
            return field_features.part(found.features, block) if field_features else None

        blocks = list(blocks_covering(share > 0))
        for part in track(map_threads(screen_block, blocks, workers), "Scoring tissue", len(blocks)):
            if field_features and part:
                field_features.add(*part)
        flags[unfamiliar_cells(excess, share.shape) & (flags == 0)] = Cover.UNFAMILIAR
        other_organ_share = float(share[is_other_organ].sum() / (share.sum() or 1))
        return Screening(share, logits, other_organ_share, field_features), flags
