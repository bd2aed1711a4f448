"""The trunks that a dense model can have. Each gives one feature vector for every 16 pixels."""

import torch
from torch import Tensor, nn

from glandmap.errors import GlandmapError
from glandmap.learning.dense.plan import COMPACT, STRIDE_PX
from glandmap.learning.onnx_export import Standardisation

STANDARDISATION = Standardisation(centre=153, spread=63.75)

# Kernel, stride and channels of each layer: 2,750 multiplications a pixel, a tenth of a cut ResNet18's.
_COMPACT_LAYERS = ((8, 4, 32), (3, 2, 64), (3, 1, 64), (3, 1, 64), (3, 2, 128), (3, 1, 128), (1, 1, 128))


class Network(nn.Module):
    """Takes standardised pictures with `halo_px` around them. Gives (images, rows, columns, channels)."""

    def __init__(self, layers: nn.Module, channels: int, halo_px: int) -> None:
        super().__init__()
        self.layers, self.channels, self.halo_px = layers, channels, halo_px

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images).permute(0, 2, 3, 1)


class Classifier(nn.Module):
    """A trunk and its linear head. Gives the logits of cancer and of each pattern, along the second axis."""

    def __init__(self, trunk: Network) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = nn.Linear(trunk.channels, 4)

    def forward(self, rgb: Tensor) -> Tensor:
        with torch.autocast(rgb.device.type, torch.bfloat16, enabled=rgb.is_cuda):
            return self.head(self.trunk(standardised(rgb))).permute(0, 3, 1, 2).float()


class _Backbone(nn.Module):
    """A timm model cut at stride 16. It pads its input, so the cells in the halo are dropped."""

    HALO_CELLS = 6

    def __init__(self, name: str, pretrained: bool) -> None:
        import timm

        super().__init__()
        try:
            strides = timm.create_model(name, features_only=True).feature_info.reduction()
            stage = [strides.index(STRIDE_PX)]
            self.model = timm.create_model(name, pretrained=pretrained, features_only=True, out_indices=stage)
        except (RuntimeError, ValueError, OSError) as error:
            raise GlandmapError(f"the timm model {name} cannot be loaded at stride 16: {error}") from error

    def forward(self, images: Tensor) -> Tensor:
        inner = slice(self.HALO_CELLS, -self.HALO_CELLS)
        return self.model(images)[0][..., inner, inner]


def make_network(architecture: str, *, pretrained: bool = False) -> Network:
    """Build the compact trunk, or the timm model of that name, from its published weights if `pretrained`."""
    if architecture != COMPACT:
        backbone = _Backbone(architecture, pretrained)
        return Network(backbone, backbone.model.feature_info.channels()[0], backbone.HALO_CELLS * STRIDE_PX)
    layers: list[nn.Module] = []
    channels, field_px, step_px = 3, 1, 1
    for kernel, stride, width in _COMPACT_LAYERS:
        layers += [
            nn.Conv2d(channels, width, kernel, stride, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(True),
        ]
        channels, field_px, step_px = width, field_px + (kernel - 1) * step_px, step_px * stride
    return Network(nn.Sequential(*layers), channels, (field_px - STRIDE_PX) // 2)


def standardised(rgb: Tensor) -> Tensor:
    """Turn pictures in 0..1 into a network's input."""
    centred = torch.add(
        -STANDARDISATION.centre / STANDARDISATION.spread, rgb, alpha=255 / STANDARDISATION.spread
    )
    return centred.contiguous(memory_format=torch.channels_last)
