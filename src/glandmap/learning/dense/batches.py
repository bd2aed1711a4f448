"""Random training batches, made on the device that trains."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from glandmap.errors import GlandmapError
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.augment import Augmenter, random_edge, random_views, view
from glandmap.learning.dense.balance import drawing_weights, site_logits
from glandmap.learning.dense.plan import STRIDE_PX
from glandmap.learning.dense.tiles import Tiles
from glandmap.learning.targets import TILE_CELLS

_SIDE_PX = TILE_CELLS * STRIDE_PX
_MOSAIC_SIDE = 8


class Batch(NamedTuple):
    """Each is (images, layers, rows, columns): `rgb` in 0..1 a pixel, the others a cell."""

    rgb: Tensor
    targets: Tensor
    site_logits: Tensor


class Batches:
    """Draws from the tiles of the `usable` rows."""

    def __init__(
        self, tiles: Tiles, rows: Sequence[CohortRow], usable: NDArray[np.bool_], device: str
    ) -> None:
        weights = drawing_weights(tiles, rows, usable)
        if not np.isclose(weights.sum(), 1):
            raise GlandmapError("training needs both benign tissue and cancer, and these images lack one")
        self._rgb = torch.from_numpy(tiles.rgb).to(device).permute(0, 3, 1, 2)
        self._targets = torch.from_numpy(tiles.targets).to(device)
        self._site_logits = torch.from_numpy(site_logits(tiles, rows, weights)).to(device)
        self._weights = torch.from_numpy(weights).to(device)
        self._augment = Augmenter(_SIDE_PX).to(device)

    def crops(self, count: int) -> Batch:
        """Return changed views of random tiles."""
        batch, beyond_edge = self._views(count)
        return batch._replace(rgb=self._augment(batch.rgb, beyond_edge))

    def mosaics(self, count: int, halo_px: int) -> Batch:
        """Return about `count` crops laid side by side, with a halo around the picture.

        In a mosaic no work is spent on each crop's own halo, and cells learn to ignore an unrelated
        neighbour, as they must at a tumour's edge.
        """
        rgb, *cells = self.crops(_in_whole_mosaics(count))
        return Batch(_mosaic(rgb, halo_px), *map(_mosaic, cells))

    def paired_mosaics(self, count: int, halo_px: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return mosaics in their own colours, the same ones changed, and their targets."""
        batch, beyond_edge = self._views(_in_whole_mosaics(count))
        plain, changed = self._augment.pair(batch.rgb, beyond_edge)
        return _mosaic(plain, halo_px), _mosaic(changed, halo_px), _mosaic(batch.targets)

    def _views(self, count: int) -> tuple[Batch, Tensor]:
        """Return turned and scaled crops, and where each is to be cut."""
        chosen = torch.multinomial(self._weights, count, replacement=True)
        views = random_views(chosen)
        rgb = view(self._rgb[chosen].float(), views, _SIDE_PX) / 255
        beyond_edge = random_edge(rgb)
        kept = functional.avg_pool2d((beyond_edge < 0).float(), STRIDE_PX)
        site_logits = self._site_logits[chosen, :, None, None].expand(-1, -1, TILE_CELLS, TILE_CELLS)
        return Batch(rgb, view(self._targets[chosen], views, TILE_CELLS) * kept, site_logits), beyond_edge


def _mosaic_side(count: int) -> int:
    return min(_MOSAIC_SIDE, math.isqrt(count))


def _in_whole_mosaics(count: int) -> int:
    return count - count % _mosaic_side(count) ** 2


def _mosaic(crops: Tensor, halo_px: int = 0) -> Tensor:
    side = _mosaic_side(len(crops))
    joined = crops.unflatten(0, (-1, side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
    return functional.pad(joined, [halo_px] * 4, "reflect")
