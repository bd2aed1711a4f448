"""Random changes that other laboratories and scanners make to the same tissue. Images are RGB in 0..1."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from glandmap.components.stain import STAIN_VECTORS

_LUMA = (0.299, 0.587, 0.114)
_JPEG_BLOCK = 8
_USUAL_DENSITY = 0.6


class Augmenter(torch.nn.Module):
    """Changes a batch of square crops, each in its own way, on the device that holds them."""

    stains: Tensor
    unmix: Tensor
    luma: Tensor
    cosines: Tensor
    frequency: Tensor
    mean_of_three: Tensor
    mean_of_pairs: Tensor

    def __init__(self, side_px: int) -> None:
        super().__init__()
        stains = torch.tensor(STAIN_VECTORS, dtype=torch.float32)
        index = torch.arange(_JPEG_BLOCK)
        cosines = functional.normalize(torch.cos(math.pi / _JPEG_BLOCK * index[:, None] * (index + 0.5)))
        blocks = side_px // _JPEG_BLOCK
        pixel = torch.arange(side_px)
        for name, value in {
            "stains": stains,
            "unmix": stains.inverse(),
            "luma": torch.tensor(_LUMA).view(1, 3, 1, 1),
            "cosines": torch.block_diag(*[cosines] * blocks),
            "frequency": (index[:, None] + index).repeat(blocks, blocks).float(),
            # As matrices, these filters are several times quicker on a processor than pooling is.
            "mean_of_three": functional.normalize(((pixel[:, None] - pixel).abs() <= 1).float(), p=1),
            "mean_of_pairs": (pixel[:, None] // 2 == pixel // 2) / 2,
        }.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, rgb: Tensor, beyond_edge: Tensor) -> Tensor:
        """The tissue is cut away where `beyond_edge` is positive."""
        return self._scan(self._cut(self._restain(self._fold(_density(rgb))), beyond_edge))

    def pair(self, rgb: Tensor, beyond_edge: Tensor) -> tuple[Tensor, Tensor]:
        """Return the crops in their own colours, and changed by anything from nothing to more than usual."""
        density = self._cut(_density(rgb), beyond_edge)
        plain, changed = torch.exp(-density), self._scan(self._restain(self._bend(density)))
        return plain, torch.lerp(plain, changed, _uniform(rgb, 0, 1.7).clamp(max=1.15)).clamp(0, 1)

    def _bend(self, density: Tensor) -> Tensor:
        """Make pale structures take up more stain, or less, against dark ones."""
        power = torch.exp(0.35 * _noise(density, len(density), 1, 1, 1))
        return _USUAL_DENSITY * torch.exp(power * torch.log(density / _USUAL_DENSITY + 1e-4))

    def _scan(self, density: Tensor) -> Tensor:
        return self._compress(self._refocus(self._rescan(density)))

    def _fold(self, density: Tensor) -> Tensor:
        """Lay a second thickness of the same tissue along a band."""
        band = _distance_from_random_line(density).abs() < _uniform(density, 0.1, 0.5)
        return torch.addcmul(density, density.flip(-1), band * _sometimes(density, 0.03))

    def _cut(self, density: Tensor, beyond_edge: Tensor) -> Tensor:
        """Leave glass past the edge, and on some edges a rim of margin ink of any colour."""
        ink = (2 + 1.5 * _noise(density, len(density), 3, 1, 1)) * _sometimes(density, 0.3)
        in_rim = beyond_edge.abs() < _uniform(density, 0.02, 0.12)
        return torch.addcmul(density * (beyond_edge < 0), ink, in_rim)

    def _restain(self, density: Tensor) -> Tensor:
        """Change the amount and the hue of each stain."""
        count = len(density)
        amounts = torch.exp(0.5 * _noise(density, count, 3, 1) + 0.45 * _noise(density, count, 1, 1))
        hues = functional.normalize(self.stains + 0.28 * _noise(density, count, 3, 3), dim=2)
        mixing = self.unmix @ (amounts * hues)
        return (mixing.mT @ density.flatten(2)).view_as(density).clamp(min=0)

    def _rescan(self, density: Tensor) -> Tensor:
        """Change the gamma, saturation, white point and flare."""
        count = len(density)
        rgb = torch.exp(density * -torch.exp(0.3 * _noise(density, count, 1, 1, 1)))
        rgb = torch.lerp(self._grey(rgb), rgb, torch.exp(_uniform(rgb, -0.6, 0.3)))
        white = _uniform(rgb, 0.88, 1.06) + 0.03 * _noise(rgb, count, 3, 1, 1)
        flare = _uniform(rgb, -0.1, 0.15)
        return torch.addcmul(flare, rgb, white - flare)

    def _refocus(self, rgb: Tensor) -> Tensor:
        """Sharpen or blur, and add noise."""
        blurred = self.mean_of_three @ rgb @ self.mean_of_three.T
        rgb = torch.lerp(rgb, blurred, _uniform(rgb, -0.8, 1.0))
        return torch.addcmul(rgb, torch.randn_like(rgb), _uniform(rgb, 0, 0.015))

    def _compress(self, rgb: Tensor) -> Tensor:
        """Imitate JPEG, which a pyramid applies at the very scale that the network reads."""
        grey = self._grey(rgb)
        colour = self.mean_of_pairs @ (rgb - grey) @ self.mean_of_pairs
        step = (10 + 8 * self.frequency) / 255 * _uniform(rgb, 0.1, 0.8)
        spectrum = torch.round(self.cosines @ grey @ self.cosines.T / step) * step
        compressed = self.cosines.T @ spectrum @ self.cosines + colour
        return torch.lerp(rgb, compressed, _sometimes(rgb, 0.5)).clamp(0, 1)

    def _grey(self, rgb: Tensor) -> Tensor:
        return (rgb * self.luma).sum(1, keepdim=True)


def random_edge(images: Tensor) -> Tensor:
    """Return each pixel's signed distance past a ragged edge, which for most images lies out of view."""
    bumps = functional.interpolate(_noise(images, len(images), 1, 12, 12), images.shape[2:], mode="bilinear")
    return _distance_from_random_line(images) + 0.08 * bumps - 0.3 - 9 * _sometimes(images, 0.85)


def _distance_from_random_line(images: Tensor) -> Tensor:
    """Return a signed distance for each pixel, in half sides."""
    axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    angle = _uniform(images, 0, 2 * math.pi)
    return (axis * angle.cos() + _uniform(images, -0.5, 0.5)) + axis[:, None] * angle.sin()


def random_views(tiles: Tensor) -> Tensor:
    """Return affine matrices that turn, mirror, scale and shift each tile."""
    count = len(tiles)
    angle = math.pi * _noise(tiles, count)
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(count, 2, 2)
    scale = torch.exp(0.2 * _noise(tiles, count, 1, 1) + 0.07 * _noise(tiles, count, 1, 2))
    mirror = _noise(tiles, count, 1, 2).sign()
    return torch.cat([turn * scale * mirror, 0.4 * _noise(tiles, count, 2, 1)], 2)


def view(tiles: Tensor, matrices: Tensor, side: int) -> Tensor:
    """Resample pictures or their targets through `random_views`, mirroring past the tile's edge."""
    axis = (torch.arange(side, device=tiles.device) + 0.5) * (2 / side) - 1
    across, down, shift = matrices[:, None, None].unbind(-1)
    grid = (across * axis[:, None] + shift) + down * axis[:, None, None]
    return functional.grid_sample(tiles, grid, padding_mode="reflection", align_corners=False)


def _density(rgb: Tensor) -> Tensor:
    return -torch.log(rgb.clamp(0.01, 1))


def _noise(like: Tensor, *shape: int) -> Tensor:
    return torch.empty(shape, device=like.device).uniform_(-1, 1)


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def _sometimes(images: Tensor, probability: float) -> Tensor:
    return torch.empty(len(images), 1, 1, 1, device=images.device).bernoulli_(probability)
