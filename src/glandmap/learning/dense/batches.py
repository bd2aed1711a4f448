"""Random training batches, made on the device that trains."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from glandmap.learning.dense.augment import Augmenter, Views, coarsened, random_edge
from glandmap.learning.dense.balance import Lessons
from glandmap.learning.dense.plan import SCREEN_CROP, Crop
from glandmap.learning.dense.tiles import Tiles
from glandmap.learning.targets import TARGET_LAYERS, TILE_CELLS

_MOSAIC_SIDE = 8
_CUT_SHARE = 0.15
_JOINED_SHARE = 0.35


class Batch(NamedTuple):
    """Each is (images, layers, rows, columns): `rgb` in 0..1 a pixel, the others a cell.

    `organs` holds the share of each cell that is prostate, then the share that is another organ.
    """

    rgb: Tensor
    targets: Tensor
    organs: Tensor
    site_logits: Tensor


class Batches:
    def __init__(self, tiles: Tiles, lessons: Lessons, device: str, crop: Crop = SCREEN_CROP) -> None:
        self._crop = crop
        self.has_other_organs = bool(lessons.weights[lessons.other_organ].any())
        self._rgb = torch.from_numpy(tiles.rgb).to(device).permute(0, 3, 1, 2)
        self._weights, self._sites, site_logits, is_other, is_labelled, targets = (
            torch.from_numpy(array).to(device) for array in (*lessons, tiles.targets)
        )
        organs = torch.stack([~is_other, is_other], 1)[..., None, None] * targets.sum(1, keepdim=True)
        site_logits = site_logits[..., None, None].expand(-1, -1, TILE_CELLS, TILE_CELLS)
        self._cells = torch.cat([targets * is_labelled[:, None, None, None], organs, site_logits], 1)
        self._augment = Augmenter(crop.side_px).to(device)

    def crops(self, count: int) -> Batch:
        """Return changed views of random tiles."""
        batch, beyond_edge = self._cut(*self._views(self._draw(count)))
        return batch._replace(rgb=self._augment(batch.rgb, beyond_edge))

    def fields(self, count: int) -> Batch:
        """Return changed views, some joined from two tiles of one site as at a tumour's edge."""
        chosen = self._draw(count)
        partners = torch.multinomial(self._weights * (self._sites == self._sites[chosen, None]), 1)[:, 0]
        (rgb, cells), (other_rgb, other_cells) = self._views(chosen), self._views(partners)
        is_other = (random_edge(rgb, _JOINED_SHARE) > 0).float()
        other_share = functional.avg_pool2d(is_other, self._crop.cell_px)
        batch, beyond_edge = self._cut(rgb.lerp(other_rgb, is_other), cells.lerp(other_cells, other_share))
        return batch._replace(rgb=coarsened(self._augment(batch.rgb, beyond_edge)))

    def mosaics(self, count: int, halo_px: int) -> Batch:
        """Return about `count` crops laid side by side, with a halo around the picture.

        In a mosaic no work is spent on each crop's own halo, and cells learn to ignore an unrelated
        neighbour, as they must at a tumour's edge.
        """
        rgb, *cells = self.crops(_in_whole_mosaics(count))
        return Batch(_mosaic(rgb, halo_px), *map(_mosaic, cells))

    def paired_mosaics(self, count: int, halo_px: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return mosaics in their own colours, the same ones changed, and each cell's share of tissue."""
        batch, beyond_edge = self._cut(*self._views(self._draw(_in_whole_mosaics(count))))
        plain, changed = self._augment.pair(batch.rgb, beyond_edge)
        return _mosaic(plain, halo_px), _mosaic(changed, halo_px), _mosaic(batch.organs).sum(1)

    def paired_fields(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """The same for a network that reads one crop at a time."""
        batch, beyond_edge = self._cut(*self._views(self._draw(count)))
        plain, changed = self._augment.pair_at_any_depth(batch.rgb, beyond_edge)
        return plain, coarsened(changed), batch.organs.sum(1)

    def _draw(self, count: int) -> Tensor:
        return torch.multinomial(self._weights, count, replacement=True)

    def _views(self, chosen: Tensor) -> tuple[Tensor, Tensor]:
        """Return turned and scaled crops, and all that their cells teach."""
        crop, views = self._crop, Views(chosen, self._crop.cells / TILE_CELLS)
        # At the tiles' own scale, linear interpolation would blur every crop.
        mode = "bilinear" if crop == SCREEN_CROP else "bicubic"
        rgb = views.of(self._rgb[chosen].float(), crop.side_px, mode) / 255
        return rgb, views.of(self._cells[chosen], crop.cells)

    def _cut(self, rgb: Tensor, cells: Tensor) -> tuple[Batch, Tensor]:
        """Return a batch, and where the tissue of each crop is to be cut away."""
        beyond_edge = random_edge(rgb, _CUT_SHARE)
        kept = functional.avg_pool2d((beyond_edge < 0).float(), self._crop.cell_px)
        targets, organs, site_logits = cells.split([TARGET_LAYERS, 2, 4], 1)
        return Batch(rgb, targets * kept, organs * kept, site_logits), beyond_edge


def _mosaic_side(count: int) -> int:
    return min(_MOSAIC_SIDE, math.isqrt(count))


def _in_whole_mosaics(count: int) -> int:
    return count - count % _mosaic_side(count) ** 2


def _mosaic(crops: Tensor, halo_px: int = 0) -> Tensor:
    side = _mosaic_side(len(crops))
    joined = crops.unflatten(0, (-1, side, side)).permute(0, 3, 1, 4, 2, 5).flatten(4, 5).flatten(2, 3)
    return functional.pad(joined, [halo_px] * 4, "reflect")
