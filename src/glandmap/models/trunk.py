"""The convolutional trunk of a dense model, which turns any part of a slide into features a cell."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.errors import UsageError
from glandmap.files import StrPath
from glandmap.geometry import RegionUm
from glandmap.models.file import Model, load_model
from glandmap.models.runtime import open_session
from glandmap.models.settings import DenseSettings
from glandmap.slides import Pixels, Slide, Tissue, without_black_filling
from glandmap.slides.blocks import trimmed_blocks
from glandmap.slides.colour import Colour
from glandmap.slides.glass import balanced

# Large enough that the halo adds little, small enough that activations stay near the processor.
BLOCK_CELLS = 96

Block = tuple[slice, slice]


def load_dense_model(name_or_path: StrPath | Model) -> Model:
    model = load_model(name_or_path)
    if model.manifest.kind != "dense":
        raise UsageError(f"{model.manifest.name} is a '{model.manifest.kind}' model; this needs a dense one")
    return model


@dataclass(frozen=True)
class BlockFeatures:
    """`features` is (rows, columns, channels). `pixels` covers the same cells, without the halo."""

    features: NDArray[np.float32]
    pixels: Pixels


class Trunk:
    """The network has no padding, so blocks that are run apart join without seams."""

    def __init__(self, model: Model, *, device: str = "auto") -> None:
        self.mpp = model.manifest.mpp
        self.settings = DenseSettings.of(model)
        self.cell_um = self.mpp * self.settings.stride_px
        self._session = open_session(model.networks["trunk_int8"], model.networks["trunk_float"], device)

    def run(self, slide: Slide, tissue: Tissue, block: Block) -> BlockFeatures:
        """Return the features of these rows and columns of `slide.frame.grid_shape(self.cell_um)`."""
        stride, halo = self.settings.stride_px, self.settings.halo_px
        rows, columns = (range(part.start * stride - halo, part.stop * stride + halo) for part in block)
        pixels = read_mirrored(slide, rows, columns, self.mpp, tissue.glass_rgb)
        inner = np.s_[halo : len(rows) - halo, halo : len(columns) - halo]
        unreadable = None if pixels.unreadable is None else pixels.unreadable[inner]
        return BlockFeatures(self.features(pixels.rgb), Pixels(pixels.rgb[inner], unreadable))

    def features(self, rgb: NDArray[np.uint8]) -> NDArray[np.float32]:
        """Return the features of a picture that includes its halo."""
        return self._session.run(None, {"rgb": rgb[np.newaxis]})[0][0]


def read_mirrored(slide: Slide, rows: range, columns: range, mpp: float, glass: Colour) -> Pixels:
    """Read pixels at `mpp` as networks see them, in training and in use: balanced against the `glass`.

    They are mirrored past the slide's edges, since the edge of a patch is no edge of tissue.
    """
    height, width = slide.frame.bounds.shape_at(mpp)
    top, left = min(max(rows.start, 0), height - 1), min(max(columns.start, 0), width - 1)
    bottom, right = min(rows.stop, height), min(columns.stop, width)
    pixels = slide.read(RegionUm(left * mpp, top * mpp, (right - left) * mpp, (bottom - top) * mpp), mpp)
    missing = (
        max(top - rows.start, 0),
        rows.stop - bottom,
        max(left - columns.start, 0),
        columns.stop - right,
    )
    pixels = Pixels(balanced(without_black_filling(pixels.rgb), glass), pixels.unreadable)
    if not any(missing):
        return pixels

    def mirrored(plane: NDArray[np.uint8]) -> NDArray[np.uint8]:
        whole = cv2.copyMakeBorder(plane, *missing, cv2.BORDER_REFLECT)
        return np.ascontiguousarray(whole[-len(rows) :, -len(columns) :])

    unreadable = None if pixels.unreadable is None else mirrored(pixels.unreadable.view(np.uint8)) > 0
    return Pixels(mirrored(pixels.rgb), unreadable)


def blocks_covering(wanted: NDArray[np.bool_]) -> Iterator[Block]:
    """Return the blocks that the trunk runs on."""
    return trimmed_blocks(wanted, BLOCK_CELLS)
