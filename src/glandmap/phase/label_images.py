"""Ready-made gland label images, from `phase segment` or from another tool."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from glandmap import glands
from glandmap.annotations.mask_pixels import SIGNATURES, open_mask
from glandmap.errors import FileError, UnusableError, blaming, naming
from glandmap.glands import GlandMap, Mask, Part, morphology
from glandmap.phase.image import PhaseImage, resized_labels
from glandmap.phase.tiff import MAX_PIXELS

SHAPE_TOLERANCE = 0.01
_MEANINGS = (
    "use one value for all glands, a number for each gland, or 0 outside, 1 stroma, 2 gland and 3 lumen"
)


def read_gland_map(path: Path, image: PhaseImage) -> GlandMap:
    """Read a PNG or TIFF that covers the phase image at any scale: a gland mask, numbered glands or parts."""
    labels = _read_labels(path)
    (height, width), shape = labels.shape, image.phase.shape
    if abs(width / height * shape[0] / shape[1] - 1) > SHAPE_TOLERANCE:
        raise FileError(path, f"is {width} × {height} px, not the shape of {image.path.name}")
    labels = resized_labels(labels, shape)
    values = np.unique(labels)
    with naming(path):
        if np.count_nonzero(values) > 1 and set(values.tolist()) <= set(Part):
            return _from_parts(labels.astype(np.uint8), image.tissue)
        numbered = (
            morphology.pieces(labels != 0) if np.count_nonzero(values) <= 1 else _renumbered(labels, values)
        )
        return _from_numbered(numbered, image.tissue)


def _read_labels(path: Path) -> NDArray[Any]:
    with blaming(path, "read"), path.open("rb") as file:
        head = file.read(8)
    if not head.startswith(SIGNATURES):
        raise FileError(path, f"is not a PNG or TIFF label image; {_MEANINGS}")
    with naming(path), open_mask(path, head) as pixels:
        if pixels.width * pixels.height > MAX_PIXELS:
            raise UnusableError(f"has more than {MAX_PIXELS:,} pixels")
        labels = np.zeros((pixels.height, pixels.width), np.int32)
        for top, left, block in pixels.blocks:
            grey = block[..., 0]
            is_grey = (block[..., :3] == grey[..., np.newaxis]).all()
            if not (is_grey and (grey >= 0).all() and (grey % 1 == 0).all()):
                raise UnusableError(f"holds colours or fractions, not labels; {_MEANINGS}")
            labels[top : top + block.shape[0], left : left + block.shape[1]] = grey
        return labels


def _from_parts(parts: NDArray[np.uint8], tissue: Mask) -> GlandMap:
    """Take the parts as they are, once the phase confirms that the values mean what they do here."""
    for part in (Part.STROMA, Part.GLAND, Part.LUMEN):
        on_tissue = tissue[parts == part]
        if on_tissue.size and (on_tissue.mean() > 0.5) == (part is Part.LUMEN):
            where = "tissue" if part is Part.LUMEN else "glass"
            raise UnusableError(
                f"its value {part.value}, {part.name.lower()}, lies mostly on {where}; {_MEANINGS}"
            )
    numbered = morphology.pieces(parts >= Part.GLAND)
    # A mask of stroma and gland alone says nothing of lumina, on which the grade depends.
    return GlandMap(parts, numbered) if Part.LUMEN in parts else _from_numbered(numbered, tissue)


def _renumbered(labels: NDArray[Any], values: NDArray[Any]) -> NDArray[np.int32]:
    numbered = np.searchsorted(np.union1d(values, [0]), labels).astype(np.int32)
    boxes = ndimage.find_objects(numbered)
    scattered = sum(
        morphology.pieces(numbered[box] == number).max() > 2 for number, box in enumerate(boxes, 1)
    )
    if scattered > len(boxes) / 4:
        raise UnusableError(f"its values do not each mark one gland; {_MEANINGS}")
    return numbered


def _from_numbered(numbered: NDArray[np.int32], tissue: Mask) -> GlandMap:
    """Find the lumina, which may have been left as holes or painted over."""
    empty = ~tissue | (numbered == 0)
    for number, box in enumerate(ndimage.find_objects(numbered), 1):
        numbered[box][morphology.holes_filled(numbered[box] == number) & (numbered[box] == 0)] = number
    return glands.with_lumina(numbered, empty, glands.core_mask(tissue))
