"""The probability map as an OME-TIFF that lies over the slide."""

from pathlib import Path

import numpy as np
import tifffile

from glandmap.models import ProbabilityMap
from glandmap.slides import write_ome_pyramid

_PATTERN_CHANNELS = ("pattern 3", "pattern 4", "pattern 5")


def write_map(path: Path, probabilities: ProbabilityMap) -> None:
    channels = {"cancer": probabilities.cancer}
    if probabilities.patterns is not None:
        channels |= zip(_PATTERN_CHANNELS, probabilities.patterns, strict=True)
    image = np.stack([*channels.values(), probabilities.tissue, probabilities.cover], dtype=np.float32)
    # The other files of a result are being written at the same time.
    names = [*channels, "tissue share", "cover"]
    write_ome_pyramid(path, image, probabilities.cell_um, channels=names, workers=1)


def read_map(path: Path) -> ProbabilityMap:
    with tifffile.TiffFile(path) as tiff:
        first = tiff.pages.first
        image = tiff.asarray().reshape(-1, first.imagelength, first.imagewidth)
    patterns = image[1:-2] if len(image) > 3 else None
    return ProbabilityMap(image[0], patterns, image[-2], image[-1].astype(np.uint8))
