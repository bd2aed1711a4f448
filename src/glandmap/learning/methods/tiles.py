"""Fine-tuning an ImageNet network on regions, as component maps or as raw pixels."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from glandmap.errors import UsageError, blaming
from glandmap.learning.dense.training import torch_device
from glandmap.learning.folds import members_of
from glandmap.learning.methods.backbones import load_backbone
from glandmap.learning.methods.learner import balanced_sample, region_model, region_predictions
from glandmap.learning.onnx_export import export_network
from glandmap.learning.options import Method
from glandmap.learning.regions import Images, Indices, Measure, Regions, unpack_map
from glandmap.learning.regions.measures import damage_error
from glandmap.models import Model
from glandmap.models.tiles import INPUT_PX_LIMITS, TileSettings, component_tile, raw_tile
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Colour, find_tissue, open_slide

Tiles = NDArray[np.uint8]

_RATE, _HEAD_RATE = 1e-4, 2e-3
_ADAM_BETAS = (0.9, 0.9999)
_TILES_A_READ = 128
_STATISTICS_BATCHES = 10
_QUANTISATION_TILES = 128


class TileLearner:
    start: Model | None = None
    concurrent = False

    def __init__(self, method: Method, regions: Regions) -> None:
        options, on_maps = regions.options, method is Method.ALEXNET_COMPONENTS
        if (options.input_px or 0) > INPUT_PX_LIMITS[1]:
            raise UsageError(f"input_px must be {INPUT_PX_LIMITS[1]} or less, not {options.input_px}")
        self.regions = regions
        self._glass_of_image: dict[int, Colour] = {}
        self.device = torch_device(options.device)
        self.backbone = backbone = load_backbone(options.backbone, options.weights, options.input_px)
        self.settings = TileSettings(
            maps=regions.settings, architecture=backbone.name, input_px=backbone.input_px, components=on_maps
        )
        self.measures: tuple[Measure, ...] = (Measure.MAPS,) if on_maps else ()
        inputs = "component maps" if on_maps else "raw pixels"
        self.description = f"ImageNet {backbone.name} fine-tuned on {inputs} at {backbone.input_px} px"
        if options.workers:
            torch.set_num_threads(options.workers)

    def fit(self, images: Images) -> "FittedNetwork":
        sample = balanced_sample(self.regions, images)
        folder, side = self.regions.options.cache_folder, self.settings.input_px
        # The tiles of a large cohort take gigabytes, so they wait on disk.
        with blaming(folder, "written"), tempfile.TemporaryFile(dir=folder) as file:
            for tiles in self.read(sample):
                file.write(tiles.data)
            file.flush()
            network = self._fine_tune(
                np.memmap(file, np.uint8, "r", shape=(len(sample), side, side, 3)), sample
            )
        return FittedNetwork(self, images, network)

    def read(self, indices: Indices) -> Iterator[Tiles]:
        """Yield the network's pictures of these regions, in order, some at a time."""
        parts = np.array_split(indices, len(indices) // _TILES_A_READ + 1)
        reader = self._map_tiles if self.settings.components else self._raw_tiles
        return track(map_threads(reader, parts, self.regions.options.workers), "Reading regions", len(parts))

    def inputs(self, tiles: Tiles) -> Tensor:
        standardisation = self.backbone.standardisation
        planes = torch.from_numpy(tiles).to(self.device).permute(0, 3, 1, 2)
        return (planes.float() - standardisation.centre) / standardisation.spread

    def _map_tiles(self, indices: Indices) -> Tiles:
        maps = (
            unpack_map(packed, self.settings.maps.map_px)
            for packed in self.regions.read(Measure.MAPS, indices)
        )
        return np.stack([component_tile(levels, self.settings.input_px) for levels in maps])

    def _raw_tiles(self, indices: Indices) -> Tiles:
        records, side = self.regions.table[indices], self.settings.input_px
        tiles = np.empty((len(indices), side, side, 3), np.uint8)
        for image, places in members_of(records["image"]).items():
            row = self.regions.cohort[image]
            with open_slide(row.path, mpp=row.mpp) as slide:
                if image not in self._glass_of_image:
                    self._glass_of_image[image] = find_tissue(slide, workers=1).glass_rgb
                for place, cell in zip(places, records[places][["row", "column"]].tolist(), strict=True):
                    pixels = raw_tile(slide, cell, self.settings, self._glass_of_image[image])
                    if pixels.unreadable is not None:
                        raise damage_error(row)
                    tiles[place] = pixels.rgb
        return tiles

    def _fine_tune(self, tiles: Tiles, sample: Indices) -> nn.Module:
        options = self.regions.options
        torch.manual_seed(0)
        network, head = self.backbone.two_way_copy()
        network.to(self.device, memory_format=torch.channels_last).train()
        body = [parameter for parameter in network.parameters() if not any(parameter is new for new in head)]
        groups = [{"params": body, "lr": _RATE}, {"params": head, "lr": _HEAD_RATE}]
        optimiser = torch.optim.Adam(groups, betas=_ADAM_BETAS, eps=1e-8)
        classes = torch.from_numpy(self.regions.is_cancer[sample]).long()
        random, count = np.random.default_rng(0), -(-len(sample) // options.batch_size)
        epochs = (np.array_split(random.permutation(len(sample)), count) for _ in range(options.epochs))
        batches = [batch for epoch in epochs for batch in epoch]
        for batch in track(batches, "Training", len(batches)):
            with torch.autocast(self.device, torch.bfloat16, enabled=self.device == "cuda"):
                logits = network(self.inputs(np.array(tiles[batch])))
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits.float(), classes[batch].to(self.device)).backward()
            optimiser.step()
        # After a short run, the running means of batch normalisation would still be partly ImageNet's.
        settled = (
            self.inputs(np.array(tiles[batch])) for batch in batches[: min(count, _STATISTICS_BATCHES)]
        )
        torch.optim.swa_utils.update_bn(settled, network)
        return network.eval()


@dataclass(frozen=True)
class FittedNetwork:
    learner: TileLearner
    images: Images
    network: nn.Module

    def predict(self, images: Images, threshold: float) -> NDArray[Any]:
        learner = self.learner
        indices = learner.regions.of(images)
        self.network.to(learner.device)
        with torch.no_grad():
            logits = [self.network(learner.inputs(tiles)).cpu() for tiles in learner.read(indices)]
        cancer = torch.cat(logits).double().softmax(1)[:, 1].numpy()
        return region_predictions(learner.regions, indices, cancer, threshold)

    def model(self, name: str) -> Model:
        learner, settings = self.learner, self.learner.settings
        typical = balanced_sample(learner.regions, self.images, most_a_class=_QUANTISATION_TILES // 2)
        tiles = np.random.default_rng(0).permutation(np.concatenate(list(learner.read(typical))))
        network = self.network.to(memory_format=torch.contiguous_format)
        exported = export_network(network, learner.backbone.standardisation, tiles, any_size=False)
        bare = region_model(
            learner.regions,
            self.images,
            name=name,
            kind="tiles",
            mpp=settings.maps.map_mpp if settings.components else settings.mpp,
            preprocessing=f"{learner.description}, mirrored past the image's edges",
            settings=settings,
        )
        return replace(bare, networks={"tiles_float": exported.float32, "tiles_int8": exported.int8})
