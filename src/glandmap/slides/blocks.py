"""Dividing the wanted cells of a grid into blocks that are each read at once."""

from collections.abc import Iterator

import cv2
import numpy as np

from glandmap.slides.pixels import Mask


def trimmed_blocks(wanted: Mask, side_cells: int) -> Iterator[tuple[slice, slice]]:
    """Yield blocks that hold every wanted cell, each trimmed to its own, in reading order."""
    for top in range(0, wanted.shape[0], side_cells):
        for left in range(0, wanted.shape[1], side_cells):
            cells = wanted[top : top + side_cells, left : left + side_cells]
            x, y, width, height = cv2.boundingRect(cells.view(np.uint8))
            if width:
                yield slice(top + y, top + y + height), slice(left + x, left + x + width)
