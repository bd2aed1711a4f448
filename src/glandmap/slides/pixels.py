"""The one form that every format's pixels take: 8-bit RGB on white."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Rgb = NDArray[np.uint8]
Mask = NDArray[np.bool_]
WHITE = 255
# Rows for red, green and blue; columns for Y, Cb, Cr and a constant. From the JFIF standard.
_FROM_YCBCR = np.array([[1, 0, 1.402, -179.456], [1, -0.344136, -0.714136, 135.459], [1, 1.772, 0, -226.816]])
_USUAL_BITS = (8, 10, 12, 14, 16, 24, 32, 64)
# Sharpening and resampling take floats somewhat past white.
_FLOAT_OVERSHOOT = 1.5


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


def from_ycbcr(samples: NDArray[Any]) -> NDArray[Any]:
    """Convert along the last axis. Bytes are clipped to their range, and floats are not."""
    return np.asarray(cv2.transform(samples.reshape(1, -1, 3), _FROM_YCBCR)).reshape(samples.shape)


def used_bits(samples: NDArray[Any]) -> int | None:
    """Return the bits that white fills, or None if all is black.

    Cameras store 8 to 14 bits in 16, and scripts bytes in floats, seldom saying so. But light through a slide
    nearly fills its range.
    """
    if samples.dtype.kind == "f":
        brightest = float(np.quantile(np.nan_to_num(samples, posinf=0), 0.999)) / _FLOAT_OVERSHOOT
        choices = [1, *_USUAL_BITS]
    else:
        brightest = int(samples.max())
        choices = sorted([*_USUAL_BITS, np.iinfo(samples.dtype).max.bit_length()])
    return next((bits for bits in choices if 0 < brightest <= 2**bits - 1), None)


def to_rgb(samples: NDArray[Any], *, bits: int = 8, premultiplied: bool = False) -> Rgb:
    """Convert (rows, columns, channels) of grey or RGB, with or without alpha, to 8-bit RGB on white."""
    if samples.dtype.kind == "f":
        scaled = samples * np.float32(WHITE / (2**bits - 1))
        samples = np.rint(np.nan_to_num(scaled, nan=WHITE).clip(0, WHITE)).astype(np.uint8)
    elif bits >= 8 and samples.itemsize > 1:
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
