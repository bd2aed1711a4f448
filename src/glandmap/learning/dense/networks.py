"""The trunks that a dense model can have. Each gives one feature vector for every cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from glandmap.errors import GlandmapError
from glandmap.learning.dense.plan import COMPACT, FIELD_CROP, STRIDE_PX, TRANSFORMER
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
    """A trunk and its linear heads.

    It gives, along the second axis, the logits of cancer, of each pattern, and of another organ.
    """

    def __init__(self, trunk: Network) -> None:
        super().__init__()
        self.trunk = trunk
        self.bfloat16 = False
        self.head = nn.Linear(trunk.channels, 4)
        self.organ = nn.Linear(trunk.channels, 1)
        # A random head would send noise into a trunk that has learnt already.
        for weights in (*self.head.parameters(), *self.organ.parameters()):
            nn.init.zeros_(weights)

    def forward(self, rgb: Tensor) -> Tensor:
        with torch.autocast(rgb.device.type, torch.bfloat16, enabled=rgb.is_cuda or self.bfloat16):
            features = self.trunk(standardised(rgb)).float()
        return torch.cat([self.head(features), self.organ(features)], -1).permute(0, 3, 1, 2)


class _Transformer(nn.Module):
    """The first half of DINOv2-S, with its patches widened to 16 px so that four of them make a cell."""

    BLOCKS = 6
    FROZEN_BLOCKS = 2
    PATCH_PX = 16

    def __init__(self, pretrained: bool) -> None:
        import timm

        super().__init__()
        self.model = timm.create_model(
            TRANSFORMER, pretrained=pretrained, img_size=FIELD_CROP.side_px, patch_size=self.PATCH_PX
        )
        self.model.blocks = self.model.blocks[: self.BLOCKS]
        self.model.norm = nn.LayerNorm(self.model.embed_dim, elementwise_affine=False)
        # Tuning the first layers too wipes out what they know, long before so few images can teach them.
        self.model.requires_grad_(False).blocks[self.FROZEN_BLOCKS :].requires_grad_(True)
        # The features differ in mean far more than they vary, which would slow the head.
        self.standardise = nn.BatchNorm2d(self.model.embed_dim, affine=False, momentum=0.02)
        for block in self.model.blocks:
            block.attn.fused_attn = False  # With so few tokens it is the slower way on a processor.
        mean, spread = (
            255 * torch.tensor(self.model.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std")
        )
        self.register_buffer("gain", STANDARDISATION.spread / spread)
        self.register_buffer("offset", (STANDARDISATION.centre - mean) / spread)

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.model.forward_features(images * self.gain + self.offset)[:, 1:]
        side = FIELD_CROP.side_px // self.PATCH_PX
        cells = functional.avg_pool2d(tokens.mT.unflatten(2, (side, side)), side // FIELD_CROP.cells)
        return self.standardise(cells.float())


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
    if architecture == TRANSFORMER:
        transformer = _Transformer(pretrained)
        return Network(transformer, transformer.model.embed_dim, 0)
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
