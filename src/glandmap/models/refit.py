"""Carrying a second look's verdicts on some fields over to the rest of the same slide.

The fast network errs alike on tissue that looks alike, and on neighbours. So the changes that the verdicts
ask for are fitted by a linear function of its features, and what that leaves is spread to nearby fields.
"""

import cv2
import numpy as np

from glandmap.models.fields import FIELD_CELLS
from glandmap.models.head import Floats, Head, probabilities_of

# Each direction of the whitened features starts with this many fields that ask for no change.
_RIDGE_FIELDS = 10.0
_NEARBY_FIELDS = 1.5
# Against the say of one adjacent verdict, which is about 0.06.
_SAY_OF_NO_CHANGE = 0.06


class Refit:
    """All arrays are on the grid of fields."""

    def __init__(self, head: Head, features: Floats, tissue_cells: Floats) -> None:
        self.seen = np.zeros(tissue_cells.shape, bool)
        self._is_tissue = tissue_cells > 0
        self._fullness = tissue_cells / FIELD_CELLS**2
        self._screened = head.logits(features)
        own = features[self._is_tissue]
        self._design = np.column_stack(
            [(own - own.mean(0)) @ head.whitening, np.full(len(own), 10, np.float32)]
        )
        self._asked = np.zeros_like(self._screened)

    def note(self, row: int, column: int, change: Floats) -> None:
        self.seen[row, column], self._asked[row, column] = True, change

    def probabilities(self) -> Floats:
        return probabilities_of(self._screened + self._change()) * self._is_tissue

    def change_of_cells(self, shape: tuple[int, ...]) -> Floats:
        cells = cv2.resize(self._change(), None, fx=FIELD_CELLS, fy=FIELD_CELLS)
        return np.asarray(cells, np.float32)[: shape[0], : shape[1]]

    def _change(self) -> Floats:
        say = np.where(self.seen, self._fullness, np.float32(0))
        # Only cancer has a pattern.
        say_on_patterns = say * probabilities_of(self._screened + self._asked)[0]
        return np.dstack(
            [self._carried(self._asked[..., :1], say), self._carried(self._asked[..., 1:], say_on_patterns)]
        )

    def _carried(self, asked: Floats, say: Floats) -> Floats:
        design, weights = self._design[self.seen[self._is_tissue]].astype(float), say[self.seen, np.newaxis]
        gram = design.T @ (weights * design) + _RIDGE_FIELDS * np.eye(design.shape[1])
        fitted = np.zeros_like(asked)
        slopes = np.linalg.solve(gram, design.T @ (weights * asked[self.seen]))
        fitted[self._is_tissue] = self._design @ slopes.astype(np.float32)
        # Glass takes its neighbours' change, or interpolation would weaken the change along the edge.
        around = _nearby(fitted) / (_nearby(self._is_tissue[..., np.newaxis].astype(np.float32)) + 1e-6)
        fitted[~self._is_tissue] = around[~self._is_tissue]
        say = say[..., np.newaxis]
        return fitted + _nearby(say * (asked - fitted)) / (_nearby(say) + _SAY_OF_NO_CHANGE)


def _nearby(values: Floats) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), _NEARBY_FIELDS), np.float32).reshape(values.shape)
