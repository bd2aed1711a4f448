"""Random training batches, made on the device that trains."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from glandmap.learning.dense.augment import Augmenter, random_glass, random_views, view
from glandmap.learning.dense.networks import STRIDE_PX
from glandmap.learning.dense.tiles import Tiles
from glandmap.learning.targets import TILE_CELLS

_SIDE_PX = TILE_CELLS * STRIDE_PX
_MOSAIC_SIDE = 8


class Batches:
    def __init__(self, tiles: Tiles, weights: NDArray[np.float64], device: str) -> None:
        self._rgb = torch.from_numpy(tiles.rgb).to(device).permute(0, 3, 1, 2)
        self._targets = torch.from_numpy(tiles.targets).to(device)
        self._weights = torch.from_numpy(weights).to(device)
        self._augment = Augmenter(_SIDE_PX).to(device)

    def crops(self, count: int) -> tuple[Tensor, Tensor]:
        """Return changed views of random tiles, as RGB in 0..1, and their targets."""
        chosen = torch.multinomial(self._weights, count, replacement=True)
        views = random_views(chosen)
        rgb = view(self._rgb[chosen].float(), views, _SIDE_PX) / 255
        glass = random_glass(rgb)
        targets = view(self._targets[chosen], views, TILE_CELLS) * (
            1 - functional.avg_pool2d(glass, STRIDE_PX)
        )
        return self._augment(rgb, glass), targets

    def mosaics(self, count: int, halo_px: int) -> tuple[Tensor, Tensor]:
        """Return about `count` crops laid side by side, with a halo, and their targets.

        In a mosaic no work is spent on each crop's own halo, and cells learn to ignore an unrelated neighbour,
        as they must at a tumour's edge.
        """
        side = min(_MOSAIC_SIDE, math.isqrt(count))
        rgb, targets = (
            crops.unflatten(0, (-1, side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
            for crops in self.crops(count - count % side**2)
        )
        return functional.pad(rgb, [halo_px] * 4, "reflect"), targets
