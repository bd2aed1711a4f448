"""Binary morphology with exact discs, at a cost that does not depend on their radius.

The image's border is neutral: nothing grows in from it and nothing is worn away by it.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.glands.vocabulary import Mask


def dilated(mask: Mask, radius_px: int) -> Mask:
    """Return the pixels within `radius_px` (at most 254) of the mask."""
    # Nearness is 255 on the mask, and one less for each step away from it within a column.
    nearness = _spread_along_columns(np.multiply(mask, np.uint8(255), order="C"))
    # How far the disc reaches along a row, centre included, at each nearness.
    reach = np.zeros(256, np.uint8)
    reach[255 - radius_px :] = np.sqrt(radius_px**2 - np.arange(radius_px, -1, -1) ** 2) + 1
    # Transposed, the spreading along rows also runs down columns, which the compiler vectorises.
    spread = _spread_along_columns(np.asarray(cv2.transpose(cv2.LUT(nearness, reach)), np.uint8))
    return cv2.transpose(spread) > 0


def eroded(mask: Mask, radius_px: int) -> Mask:
    return ~dilated(~mask, radius_px)


def opened(mask: Mask, radius_px: int) -> Mask:
    return dilated(eroded(mask, radius_px), radius_px)


def closed(mask: Mask, radius_px: int) -> Mask:
    return eroded(dilated(mask, radius_px), radius_px)


def pieces(mask: Mask) -> NDArray[np.int32]:
    """Number the mask's pieces from 1. Pixels that touch only at a corner are apart."""
    return np.asarray(cv2.connectedComponents(mask.view(np.uint8), connectivity=4)[1], np.int32)


def areas_px(labels: NDArray[np.int32]) -> NDArray[np.int64]:
    """Count the pixels of each label from 0 up, as `np.bincount` would without its copy."""
    return _count(labels.ravel(), int(labels.max()) + 1)


def chosen(labels: NDArray[np.int32], keep: Mask) -> Mask:
    """Return the pixels of the labels to keep, never those of label 0."""
    return _look_up(labels.ravel(), np.concatenate([[False], keep[1:]])).reshape(labels.shape)


def without_pieces_under(mask: Mask, area_px: int) -> Mask:
    labels = pieces(mask)
    return chosen(labels, areas_px(labels) >= area_px)


def holes_filled(mask: Mask, under_px: float = np.inf) -> Mask:
    """Fill the gaps that are smaller than `under_px` and do not reach the border."""
    gaps = pieces(~mask)
    fill = areas_px(gaps) < under_px
    fill[np.concatenate([gaps[0], gaps[-1], gaps[:, 0], gaps[:, -1]])] = False
    return mask | chosen(gaps, fill)


@kernel
def _spread_along_columns(reach: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Spread each value up and down its column, less by one at each step, in place."""
    height, width = reach.shape
    running = np.zeros(width, np.uint8)
    for visit in range(2 * height):
        row = min(visit, 2 * height - 1 - visit)
        for column in range(width):
            running[column] = max(running[column] - 1, reach[row, column])
            reach[row, column] = running[column]
    return reach


@kernel
def _count(labels: NDArray[np.int32], size: int) -> NDArray[np.int64]:
    counts = np.zeros(size, np.int64)
    start = 0
    for index in range(1, len(labels) + 1):
        if index == len(labels) or labels[index] != labels[start]:
            counts[labels[start]] += index - start
            start = index
    return counts


@kernel
def _look_up(labels: NDArray[np.int32], table: Mask) -> Mask:
    found = np.empty(len(labels), np.bool_)
    for index in range(len(labels)):
        found[index] = table[labels[index]]
    return found
