"""ImageNet networks with a new two-way last layer. Without their trained weights they are refused."""

import copy
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import timm
import torch
import torchvision
from torch import nn

from glandmap.errors import FileError, GlandmapError, UsageError
from glandmap.files import StrPath
from glandmap.learning.onnx_export import Standardisation

ALEXNET = "alexnet"
_ALEXNET_PX = 227
_IMAGENET = {"mean": timm.data.IMAGENET_DEFAULT_MEAN, "std": timm.data.IMAGENET_DEFAULT_STD}


@dataclass(frozen=True)
class Backbone:
    name: str
    network: nn.Module
    input_px: int
    standardisation: Standardisation

    def two_way_copy(self) -> tuple[nn.Module, list[nn.Parameter]]:
        """Return a copy whose last layer is new, and that layer's parameters."""
        network = copy.deepcopy(self.network)
        if self.name == ALEXNET:
            head = network.classifier[-1] = nn.Linear(network.classifier[-1].in_features, 2)
        else:
            network.reset_classifier(2)
            head = network.get_classifier()
        heads = head if isinstance(head, tuple) else (head,)
        return network, [parameter for layer in heads for parameter in layer.parameters()]


def load_backbone(name: str | None, weights: StrPath | None, input_px: int | None) -> Backbone:
    """Load AlexNet, or the timm model of that name, from a file of weights or else from its publisher."""
    name = name or ALEXNET
    if name != ALEXNET and not timm.is_model(name):
        raise UsageError(f"timm has no model named '{name}'; try resnet18.a1_in1k")
    network = _download(name) if weights is None else _from_file(name, Path(weights))
    recipe = _IMAGENET if name == ALEXNET else network.pretrained_cfg
    input_px = input_px or (_ALEXNET_PX if name == ALEXNET else network.pretrained_cfg["input_size"][-1])
    try:
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, input_px, input_px))
    except (RuntimeError, AssertionError) as error:
        raise UsageError(f"{name} cannot take pictures of {input_px} px") from error
    # One centre and spread for all channels lets the int8 network take raw pixels as they are.
    standardisation = Standardisation(round(255 * fmean(recipe["mean"])), 255 * fmean(recipe["std"]))
    return Backbone(name, network, input_px, standardisation)


def _build(name: str, *, pretrained: bool) -> nn.Module:
    if name == ALEXNET:
        return torchvision.models.alexnet(weights="IMAGENET1K_V1" if pretrained else None)
    return timm.create_model(name, pretrained=pretrained)


def _download(name: str) -> nn.Module:
    try:
        return _build(name, pretrained=True)
    except Exception as error:  # The download libraries' errors share no narrower base.
        raise GlandmapError(
            f"the ImageNet weights of {name} cannot be fetched ({_first_line(error)}). "
            "Download them on another machine, and give the file with --weights"
        ) from error


def _from_file(name: str, path: Path) -> nn.Module:
    if not path.is_file():
        raise FileError(path, "does not exist")
    try:
        network = _build(name, pretrained=False)
    except RuntimeError as error:
        raise UsageError(f"timm cannot build '{name}' ({_first_line(error)})") from error
    try:
        # Strict, because a layer that the file lacks would silently keep its random weights.
        network.load_state_dict(timm.models.load_state_dict(str(path), weights_only=True), strict=True)
    except Exception as error:  # Nor do those of torch, pickle and safetensors.
        raise FileError(path, f"does not hold the ImageNet weights of {name}") from error
    return network


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
