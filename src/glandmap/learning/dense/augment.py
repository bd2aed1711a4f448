"""Random changes that other laboratories and scanners make to the same tissue. Images are RGB in 0..1."""

import math

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from glandmap.components.stain import STAIN_VECTORS

_LUMA = (0.299, 0.587, 0.114)
_JPEG_BLOCK_PX = 16
_JPEG_SHARE = 0.7
_JPEG_QUALITIES = (40, 96)
_HALVED_COLOUR_SHARE = 0.8
_USUAL_DENSITY = 0.6
_DEPTHS = (0.2, 1.3)


class Augmenter(torch.nn.Module):
    """Changes a batch of square crops, each in its own way, on the device that holds them."""

    stains: Tensor
    unmix: Tensor
    luma: Tensor
    mean_of_three: Tensor

    def __init__(self, side_px: int) -> None:
        super().__init__()
        stains = torch.tensor(STAIN_VECTORS, dtype=torch.float32)
        pixel = torch.arange(side_px)
        for name, value in {
            "stains": stains,
            "unmix": stains.inverse(),
            "luma": torch.tensor(_LUMA).view(1, 3, 1, 1),
            # As a matrix, this filter is several times quicker on a processor than pooling is.
            "mean_of_three": functional.normalize(((pixel[:, None] - pixel).abs() <= 1).float(), p=1),
        }.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, rgb: Tensor, beyond_edge: Tensor) -> Tensor:
        """The tissue is cut away where `beyond_edge` is positive."""
        return self._scan(self._cut(self._restain(self._bend(self._fold(_density(rgb)))), beyond_edge))

    def pair(self, rgb: Tensor, beyond_edge: Tensor) -> tuple[Tensor, Tensor]:
        """Return the crops in their own colours, and changed by anything from nothing to more than usual."""
        density = self._cut(_density(rgb), beyond_edge)
        plain, changed = torch.exp(-density), self._scan(self._restain(self._bend(density)))
        return plain, torch.lerp(plain, changed, _uniform(rgb, 0, 1.7).clamp(max=1.15)).clamp(0, 1)

    def pair_at_any_depth(self, rgb: Tensor, beyond_edge: Tensor) -> tuple[Tensor, Tensor]:
        """The same, but how dark the changed crops are says nothing of how dark their laboratory stains."""
        density = _density(rgb)
        depth = torch.exp(_uniform(rgb, *map(math.log, _DEPTHS))) / density.mean((1, 2, 3), keepdim=True)
        density = self._cut(density, beyond_edge)
        changed = self._bend(density * depth.clamp(0.4, 3.5))
        return torch.exp(-density), self._scan(
            torch.lerp(changed, self._restain(changed), _uniform(rgb, 0, 1))
        )

    def _bend(self, density: Tensor) -> Tensor:
        """Make pale structures take up more stain, or less, against dark ones."""
        power = torch.exp(0.35 * _noise(density, len(density), 1, 1, 1))
        return _USUAL_DENSITY * torch.exp(power * torch.log(density / _USUAL_DENSITY + 1e-4))

    def _scan(self, density: Tensor) -> Tensor:
        return compressed(self._refocus(self._rescan(density)))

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

    def _grey(self, rgb: Tensor) -> Tensor:
        return (rgb * self.luma).sum(1, keepdim=True)


def compressed(rgb: Tensor) -> Tensor:
    """Pass most crops through a real JPEG encoder, as a pyramid does at the very scale that is read."""
    pictures = (
        (rgb.clamp(0, 1) * 255).round().byte().flip(1).permute(0, 2, 3, 1).contiguous().numpy(force=True)
    )
    random = np.random.default_rng(int(torch.randint(2**31, ())))
    for bgr in pictures:
        if random.random() < _JPEG_SHARE:
            is_halved = random.random() < _HALVED_COLOUR_SHARE
            colour = (
                cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420 if is_halved else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
            )
            quality = int(random.integers(*_JPEG_QUALITIES))
            options = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, colour]
            # A slide's blocks lie anywhere against the cells.
            top, left = random.integers(_JPEG_BLOCK_PX, size=2).tolist()
            stream = cv2.imencode(
                ".jpg", cv2.copyMakeBorder(bgr, top, 0, left, 0, cv2.BORDER_REFLECT), options
            )[1]
            bgr[:] = np.asarray(cv2.imdecode(stream, cv2.IMREAD_COLOR))[top:, left:]
    return torch.from_numpy(pictures).to(rgb.device).permute(0, 3, 1, 2).flip(1) / 255


def coarsened(rgb: Tensor) -> Tensor:
    """Give the first sixth of the crops the detail of a scan that is up to twice as coarse."""
    few, side = len(rgb) // 6, rgb.shape[-1]
    if few:
        coarse_side = int(torch.randint(side // 2, side * 3 // 4, ()))
        coarse = compressed(functional.interpolate(rgb[:few], coarse_side, mode="bilinear", antialias=True))
        rgb[:few] = functional.interpolate(coarse, side, mode="bilinear")
    return rgb


def random_edge(images: Tensor, share: float) -> Tensor:
    """Return each pixel's signed distance past a ragged edge, which is in view in this share of them."""
    bumps = functional.interpolate(_noise(images, len(images), 1, 12, 12), images.shape[2:], mode="bilinear")
    return _distance_from_random_line(images) + 0.08 * bumps - 0.3 - 9 * _sometimes(images, 1 - share)


def _distance_from_random_line(images: Tensor) -> Tensor:
    """Return a signed distance for each pixel, in half sides."""
    axis = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    angle = _uniform(images, 0, 2 * math.pi)
    return (axis * angle.cos() + _uniform(images, -0.5, 0.5)) + axis[:, None] * angle.sin()


class Views:
    """A random turn, mirroring, scale and shift for each tile. A view is about `reach` of its side."""

    def __init__(self, like: Tensor, reach: float) -> None:
        count = len(like)
        angle = math.pi * _noise(like, count)
        turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(count, 2, 2)
        scale = reach * torch.exp(0.2 * _noise(like, count, 1, 1) + 0.07 * _noise(like, count, 1, 2))
        mirror = _noise(like, count, 1, 2).sign()
        self._matrices = torch.cat([turn * scale * mirror, 0.5 * _noise(like, count, 2, 1)], 2)
        # Small patches fill their tiles by mirroring. Every source gets such seams, or they would name it.
        self._half_side = _uniform(like, 0.6, 1.5).clamp(max=1)
        self._centre = (1 - self._half_side) * _noise(like, count, 1, 1, 2)

    def of(self, tiles: Tensor, side: int, mode: str = "bilinear") -> Tensor:
        """Resample pictures or their targets."""
        axis = (torch.arange(side, device=tiles.device) + 0.5) * (2 / side) - 1
        across, down, shift = self._matrices[:, None, None].unbind(-1)
        grid = (across * axis[:, None] + shift) + down * axis[:, None, None]
        half = self._half_side
        grid = half - ((grid + half) % (4 * half) - 2 * half).abs() + self._centre
        return functional.grid_sample(tiles, grid, mode, padding_mode="reflection", align_corners=False)


def _density(rgb: Tensor) -> Tensor:
    return -torch.log(rgb.clamp(0.01, 1))


def _noise(like: Tensor, *shape: int) -> Tensor:
    return torch.empty(shape, device=like.device).uniform_(-1, 1)


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(images), 1, 1, 1, device=images.device).uniform_(low, high)


def _sometimes(images: Tensor, probability: float) -> Tensor:
    return torch.empty(len(images), 1, 1, 1, device=images.device).bernoulli_(probability)
