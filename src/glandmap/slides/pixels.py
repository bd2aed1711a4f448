"""The one form that every format's pixels take: 8-bit RGB on white."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
Mask = NDArray[np.bool_]
WHITE = 255


@dataclass(frozen=True)
class Pixels:
    """A picture of part of a slide. `unreadable` marks damaged pixels, and is None if there are none."""

    rgb: Rgb
    unreadable: Mask | None = None


def white(rows: int, columns: int) -> Rgb:
    return np.full((rows, columns, 3), WHITE, np.uint8)


def halved(rgb: Rgb, shrink: int = 2) -> Rgb:
    """Average squares of `shrink`, a power of two. OpenCV does it far sooner in halves than at once."""
    for _ in range(shrink.bit_length() - 1):
        rgb = np.asarray(cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return rgb


def to_rgb(samples: NDArray[Any], *, bits: int = 8, premultiplied: bool = False) -> Rgb:
    """Convert (rows, columns, channels) of grey or RGB, with or without alpha, to 8-bit RGB on white."""
    if samples.dtype.kind == "f":
        samples = np.rint(np.nan_to_num(samples, nan=1).clip(0, 1) * WHITE).astype(np.uint8)
    elif bits > 8:
        samples = (samples >> (bits - 8)).clip(0, WHITE).astype(np.uint8)
    else:
        samples = samples.astype(np.uint8, copy=False)
        if bits < 8:
            samples = samples * np.uint8(WHITE // (2**bits - 1))
    if samples.shape[2] in (2, 4):
        samples = _on_white(samples, premultiplied)
    return samples if samples.shape[2] == 3 else samples.repeat(3, axis=2)


def _on_white(samples: NDArray[np.uint8], premultiplied: bool) -> NDArray[np.uint8]:
    colour, alpha = samples[..., :-1], samples[..., -1:]
    if samples.shape[2] == 4 and cv2.extractChannel(samples, 3).min() == WHITE:
        return np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGBA2RGB), np.uint8)
    covered = colour if premultiplied else (colour * alpha.astype(np.uint16) + WHITE // 2) // WHITE
    return (np.minimum(covered, alpha) + (WHITE - alpha)).astype(np.uint8)
