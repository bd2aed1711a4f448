"""A larger network's verdicts, at twice the resolution, on the fields of a slide that matter."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from glandmap.models.fields import (
    FIELD_CELLS,
    LEAST_TISSUE_CELLS,
    Field,
    FieldMeans,
    consequence,
    covering,
    field_at,
    sample,
)
from glandmap.models.file import Model
from glandmap.models.head import Floats, Head
from glandmap.models.refit import Refit
from glandmap.models.runtime import open_session
from glandmap.models.settings import SECOND_LOOK, DenseSettings, SecondLookSettings
from glandmap.models.trunk import read_mirrored
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue

# The shares of a large slide's budget: spread evenly, then over likely cancer, then on what matters most.
_EVEN_SHARE, _LIKELY_SHARE = 0.15, 0.25
# It has never learnt from bare glass or an empty lumen, and would say anything of them.
_PALEST_STAIN, _LEAST_STAINED_SHARE = 220, 0.2
# A cell on a field's rim has half its surroundings out of view.
_RIM = np.array([1, *[2] * (FIELD_CELLS - 2), 1], np.float32)
_CELL_SAY = np.outer(_RIM, _RIM)[..., np.newaxis]

# The logits of cancer, of each pattern and of another organ, in each cell of the fields that were read.
Verdicts = dict[Field, Floats]


@dataclass(frozen=True)
class Screening:
    """What a slide is taken for so far. `logits` is (rows, columns, 4), on the grid of `share`."""

    share: Floats
    logits: Floats
    other_organ_share: float
    fields: FieldMeans | None = None


class SecondLook:
    """What it looks at follows from the slide alone, never from the clock or the number of threads."""

    def __init__(self, model: Model) -> None:
        self._settings = settings = SecondLookSettings.model_validate(model.manifest.settings[SECOND_LOOK])
        self._cell_px = round(model.manifest.mpp * DenseSettings.of(model).stride_px / settings.mpp)
        self._screen_head, self._head = Head.of(model), Head.of(model, SECOND_LOOK)
        # Its int8 operators have no CUDA kernels.
        self._session = open_session(model.networks[SECOND_LOOK], b"", "cpu")

    def features(self, slide: Slide, tissue: Tissue, field: Field) -> Floats | None:
        """Return the features of each of a field's cells, or None if it shows next to nothing.

        An empty cell, as in a lumen, has the mean features of the others.
        """
        rows, columns = (range(part.start * self._cell_px, part.stop * self._cell_px) for part in field.block)
        rgb = read_mirrored(slide, rows, columns, self._settings.mpp, tissue.glass_rgb).rgb
        by_cell = rgb[..., 1].reshape(FIELD_CELLS, -1, FIELD_CELLS, self._cell_px)[:, ::4, :, ::4]
        stained = (by_cell < _PALEST_STAIN).mean((1, 3))
        if stained.mean() < _LEAST_STAINED_SHARE:
            return None
        axes = (1, 0, 2) if field.turned else (0, 1, 2)
        # One field a run: the int8 ranges are set by all that a run sees.
        features = self._session.run(None, {"rgb": rgb.transpose(axes)[np.newaxis]})[0][0].transpose(axes)
        is_empty = stained < _LEAST_STAINED_SHARE / 2
        features[is_empty] = features[~is_empty].mean(0)
        return features

    def revised(self, screening: Screening, slide: Slide, tissue: Tissue, workers: int | None) -> Screening:
        """Look at all of a small slide, twice if the budget allows, and at a sample of a large one."""

        def look_at(fields: Sequence[Field]) -> Verdicts:
            found = map_threads(lambda field: self.features(slide, tissue, field), fields, workers)
            return {
                field: self._head.logits_with_organ(features[: len(share), : share.shape[1]])
                for field, features in zip(fields, track(found, "Looking again", len(fields)), strict=True)
                if features is not None
            }

        share, means, budget = screening.share, screening.fields, self._settings.budget_fields
        if means and np.count_nonzero(means.tissue_cells) > budget:
            return self._revised_by_sample(screening, means, look_at)
        fields = covering(share)
        verdicts = look_at(fields + covering(share, turned=True) if 2 * len(fields) <= budget else fields)
        logits = self._blended(screening.logits, verdicts, elsewhere=screening.logits)
        return Screening(share, logits, _other_organ_share(screening, verdicts))

    def _revised_by_sample(
        self, screening: Screening, means: FieldMeans, look_at: Callable[[Sequence[Field]], Verdicts]
    ) -> Screening:
        share, budget = screening.share, self._settings.budget_fields
        refit = Refit(self._screen_head, means.features, means.tissue_cells)
        verdicts: Verdicts = {}

        def look_by(priority: Floats, count: int) -> None:
            is_open = (means.tissue_cells >= LEAST_TISSUE_CELLS) & ~refit.seen
            places = sample(priority * is_open, count).tolist()
            fields = [field_at(row, column, share.shape) for row, column in places]
            verdicts.update(look_at(fields))
            for (row, column), field in zip(places, fields, strict=True):
                screened = screening.logits[field.block]
                change = self._settings.say * (verdicts.get(field, screened)[..., :4] - screened)
                refit.note(row, column, np.average(change, (0, 1), share[field.block]))

        look_by(means.tissue_cells, round(_EVEN_SHARE * budget))
        other_organ_share = _other_organ_share(screening, verdicts)
        look_by(refit.probabilities()[0] * means.tissue_cells, round(_LIKELY_SHARE * budget))
        look_by(consequence(refit.probabilities()), budget - int(refit.seen.sum()))
        refitted = refit.change_of_cells(share.shape)
        refitted += screening.logits
        return Screening(share, self._blended(screening.logits, verdicts, refitted), other_organ_share)

    def _blended(self, screened: Floats, verdicts: Verdicts, elsewhere: Floats) -> Floats:
        """Return `elsewhere`, with each cell that has verdicts set to a mean of them and the `screened`."""
        sums, says = np.zeros_like(screened), np.zeros((*screened.shape[:2], 1), np.float32)
        for field, verdict in verdicts.items():
            say = _CELL_SAY[: len(verdict), : verdict.shape[1]]
            sums[field.block] += say * verdict[..., :4]
            says[field.block] += say
        seen = says[..., 0] > 0
        elsewhere[seen] = screened[seen] + self._settings.say * (sums[seen] / says[seen] - screened[seen])
        return elsewhere


def with_second_look(model: Model, network: bytes, head: Head, settings: SecondLookSettings) -> Model:
    stated = model.manifest.settings | {SECOND_LOOK: settings.model_dump(mode="json")}
    return Model(
        model.manifest.model_copy(update={"settings": stated}),
        {**model.arrays, **head.arrays(SECOND_LOOK)},
        {**model.networks, SECOND_LOOK: network},
    )


def _other_organ_share(screening: Screening, verdicts: Verdicts) -> float:
    """Both networks have one vote: alone, this one takes heavily compressed stroma for another organ."""
    share = screening.share
    other = sum(share[field.block][verdict[..., 4] > 0].sum() for field, verdict in verdicts.items())
    seen = sum(share[field.block].sum() for field in verdicts)
    return (screening.other_organ_share + float(other / (seen or 1))) / 2
