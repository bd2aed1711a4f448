"""Phase from the four frames of spatial light interference microscopy (SLIM).

With a and b the unscattered and scattered amplitudes and D their phase difference, the frame at a total shift
θ is a² + b² + 2ab cos(D + θ). Frames are recorded at θ = π/2 (phase contrast), π, 3π/2 and 0 (bright field).
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glandmap.errors import UnusableError, UsageError
from glandmap.glands.vocabulary import Image
from glandmap.parallel import map_threads

BLOCK_PX = 2**17  # A block's temporaries stay in the processor's cache.
SAMPLE_PX = 2**19
FULL_SCALES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
# A few clipped pixels are hot pixels or dust.
TOLERATED_CLIPPED_PX = 16
TOLERATED_CLIPPED_SHARE = 1e-4

Frames = Sequence[NDArray[Any]]


def reconstruct(
    frames: Sequence[ArrayLike] | NDArray[Any],
    *,
    attenuation: float = 1.0,
    dark: ArrayLike = 0.0,
    median: bool = False,
    unwrap: bool = False,
    workers: int | None = None,
) -> Image:
    """Return the phase in radians, relative to the mean field, from four frames in recorded order.

    `attenuation` is the instrument's calibration α of the scattered amplitude. `dark` is the camera's dark
    frame or level. `median` applies a 3 × 3 median, and `unwrap` removes jumps of 2π.
    """
    if not 0 < attenuation < math.inf:
        raise UsageError(f"the attenuation must be above 0, not {attenuation}")
    images = _four_grey_frames(frames)
    dark_frame = _dark_frame(dark, images[0].shape)
    height, width = images[0].shape
    rows = max(1, BLOCK_PX // width)
    blocks = [slice(top, top + rows) for top in range(0, height, rows)]
    _refuse_clipped(images, blocks, workers)

    step = math.ceil(math.sqrt(height * width / SAMPLE_PX))
    sample = [np.subtract(image[::step, ::step], dark_frame[::step, ::step], dtype=float) for image in images]
    _refuse_wrong_order(sample)
    reference = 4 * _unscattered_intensity(sample) / attenuation
    phase = np.empty((height, width), np.float32)

    def fill(block: slice) -> None:
        # φ = atan2(β sin D, 1 + β cos D), where β sin D and β cos D are differences of frames over 4a²/α.
        quarter, half, three_quarters, bright = (image[block] for image in images)
        sine = np.subtract(three_quarters, quarter, dtype=np.float32)
        cosine = np.subtract(bright, half, dtype=np.float32)
        cosine += reference
        np.arctan2(sine, cosine, out=phase[block])

    list(map_threads(fill, blocks, workers))
    return _cleaned(phase, median=median, unwrap=unwrap)


def _four_grey_frames(frames: Sequence[ArrayLike] | NDArray[Any]) -> Frames:
    images = [np.asarray(frame) for frame in frames]
    if len(images) != 4:
        raise UnusableError(f"phase needs exactly 4 frames, not {len(images)}")
    for number, image in enumerate(images, 1):
        if image.ndim != 2 or not image.size or image.dtype.kind not in "uif":
            raise UnusableError(f"frame {number} is not a grey image: it is {image.dtype} of {image.shape}")
    if len({image.shape for image in images}) > 1:
        sizes = ", ".join(f"{image.shape[1]} × {image.shape[0]}" for image in images)
        raise UnusableError(f"the frames differ in size: {sizes} px")
    return images


def _dark_frame(dark: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    dark = np.asarray(dark)
    if dark.shape not in ((), shape) or not np.isfinite(dark).all():
        raise UnusableError("the dark frame must be finite, and of the size of the other frames")
    return np.broadcast_to(dark, shape)


def _refuse_clipped(images: Frames, blocks: list[slice], workers: int | None) -> None:
    """Stop on values that are not finite, or that pile up at a ceiling."""

    def peaks_of(image: NDArray[Any]) -> list[float]:
        if image.dtype.kind == "f" and not all(np.isfinite(image[block]).all() for block in blocks):
            raise UnusableError("the frames hold NaN or infinite values")
        return [image[block].max() for block in blocks]

    peaks = np.array(list(map_threads(peaks_of, images, workers)))
    ceiling = peaks.max()
    for index, image in enumerate(images):
        count, shortfall = 0, 0.0
        for block in (block for block, peak in zip(blocks, peaks[index], strict=True) if peak == ceiling):
            at = np.nonzero(image[block] == ceiling)
            own, after, opposite, before = (
                images[(index + k) % 4][block][at].sum(dtype=float) for k in range(4)
            )
            count += len(at[0])
            # Opposite frames have equal sums, so the other three tell what a clipped frame should have been.
            shortfall += after + before - opposite - own
        piled_up = count > max(TOLERATED_CLIPPED_PX, TOLERATED_CLIPPED_SHARE * image.size)
        if piled_up and (ceiling in FULL_SCALES or shortfall / count > 0.01 * ceiling > 0):
            raise UnusableError(
                f"frame {index + 1} is saturated: {count / image.size:.2%} of its pixels are at {ceiling:g}; "
                "record again with less light"
            )


def _refuse_wrong_order(sample: Frames) -> None:
    """Stop if opposite frames' sums agree far better in another order, or the bright field is not last."""
    first, second, third, fourth = sample
    as_given = np.std(first + third - second - fourth)
    swapped = min(np.std(first + second - third - fourth), np.std(first + fourth - second - third))
    # Unstained tissue is all but invisible in bright field.
    is_rotated = fourth.std() > max(0.1 * abs(fourth.mean()), 4 * min(frame.std() for frame in sample))
    if is_rotated or as_given > 3 * swapped + 1e-3 * abs(first.mean()):
        raise UnusableError(
            "the frames are out of order: give them in steps of π/2, from phase contrast to bright field"
        )


def _unscattered_intensity(sample: Frames) -> float:
    """Return a², which is the larger root of x² − (a² + b²) x + a²b² wherever scattering is the weaker."""
    quarter, half, three_quarters, bright = sample
    total = (bright + half) / 2
    product = ((three_quarters - quarter) ** 2 + (bright - half) ** 2) / 16
    intensity = float(np.median(total + np.sqrt(np.maximum(total**2 - 4 * product, 0)))) / 2
    if intensity <= 0:
        raise UnusableError("the frames hold no light")
    return intensity


def _cleaned(phase: Image, *, median: bool, unwrap: bool) -> Image:
    if unwrap:
        from skimage.restoration import unwrap_phase

        unwrapped = unwrap_phase(phase, rng=0)
        # Unwrapping leaves a free multiple of 2π: choose the one that keeps most pixels as they were.
        turns = np.round(np.median(unwrapped - phase) / math.tau)
        phase = (unwrapped - turns * math.tau).astype(np.float32)
    if median:
        import cv2

        phase = np.asarray(cv2.medianBlur(phase, 3), np.float32)
    return phase
