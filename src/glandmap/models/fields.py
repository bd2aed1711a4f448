"""Fields, the squares of cells that a second look reads, and which of them deserve one."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.models.head import Floats
from glandmap.models.trunk import Block

FIELD_CELLS = 5
# A field with less tissue than this, in cells, is the rim of its neighbours.
LEAST_TISSUE_CELLS = 0.5
_CANDIDATE_PROBABILITY = 0.3
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Field(NamedTuple):
    """Its first cell, and whether it is shown to the network mirrored and on its side."""

    top: int
    left: int
    turned: bool = False

    @property
    def block(self) -> Block:
        return slice(self.top, self.top + FIELD_CELLS), slice(self.left, self.left + FIELD_CELLS)


class FieldMeans:
    """The mean features of the tissue in each field of the slide's grid, gathered block by block."""

    def __init__(self, share: Floats, channels: int) -> None:
        self._share = share
        _, self.tissue_cells = _field_sums(share, (slice(0, len(share)), slice(0, share.shape[1])))
        self.features = np.zeros((*self.tissue_cells.shape, channels), np.float32)

    def part(self, features: Floats, block: Block) -> tuple[Block, Floats]:
        """Return what a block's cells give to `add`. Only this step is safe in threads."""
        fields, sums = _field_sums(features * self._share[*block, np.newaxis], block)
        return fields, sums / self.tissue_cells[*fields, np.newaxis].clip(1e-6)

    def add(self, fields: Block, part: Floats) -> None:
        self.features[fields] += part


def _field_sums(cells: Floats, block: Block) -> tuple[Block, Floats]:
    """Add up a block's cells for each field of the slide's grid that it touches. Return those fields too."""
    touched = []
    for axis, part in enumerate(block):
        first = part.start // FIELD_CELLS
        starts = (np.arange(first * FIELD_CELLS, part.stop, FIELD_CELLS) - part.start).clip(0)
        cells = np.add.reduceat(cells, starts, axis)
        touched.append(slice(first, first + len(starts)))
    return (touched[0], touched[1]), cells


def covering(share: Floats, *, turned: bool = False) -> list[Field]:
    """Return fields over all the tissue. Turned ones straddle the seams of the others, if there is room."""
    tops, lefts = (
        np.unique(
            np.arange(-2 * (turned and cells > 2 * FIELD_CELLS), cells, FIELD_CELLS).clip(0, _last(cells))
        )
        for cells in share.shape
    )
    fields = (Field(top, left, turned) for top in tops.tolist() for left in lefts.tolist())
    return [field for field in fields if share[field.block].any()]


def field_at(row: int, column: int, shape: tuple[int, ...]) -> Field:
    """Return a field of the grid, moved inwards if the slide's edge would cut it."""
    return Field(min(row * FIELD_CELLS, _last(shape[0])), min(column * FIELD_CELLS, _last(shape[1])))


def _last(cells: int) -> int:
    return max(0, cells - FIELD_CELLS)


def sample(priority: Floats, count: int) -> NDArray[np.intp]:
    """Return the rows and columns of up to `count` fields, spread out in proportion to their priority."""
    places = np.argwhere(priority > 0)
    # Multiples of the golden ratio stand in for random numbers: they are fixed, and never clump.
    luck = np.arange(1, len(places) + 1) * _GOLDEN_RATIO % 1
    return places[np.sort(np.argsort(luck / priority[*places.T], kind="stable")[:count])]


def consequence(probabilities: Floats) -> Floats:
    """Return how much each field matters, given its probability of cancer and of each pattern.

    One field can make or unmake a small focus, or a small patch of one pattern. Deep in a large patch it
    changes little. A doubtful field matters wherever it lies.
    """
    cancer, likeliest = probabilities[0], probabilities[1:].argmax(0)
    priority = cancer * (1 - cancer)
    for pattern in range(len(probabilities) - 1):
        called = (cancer > _CANDIDATE_PROBABILITY) & (likeliest == pattern)
        _, patches, boxes, _ = cv2.connectedComponentsWithStats(called.view(np.uint8))
        priority += called * cancer * 4 / np.sqrt(boxes[:, cv2.CC_STAT_AREA].clip(9))[patches]
    return priority**2
