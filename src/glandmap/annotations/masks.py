"""Label masks: images in which each value, or colour, is a class. They are counted exactly, then traced."""

import math
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.annotations.drawing import Drawing, Mark, Space, hex_colour
from glandmap.annotations.mask_pixels import MaskPixels, open_mask
from glandmap.annotations.raster import trace_mask
from glandmap.errors import UnusableError

MAX_VALUES = 64
MAX_TRACED_PIXELS = 2**24
MAX_TRACED_CORNERS = 500_000

# A colour's code is red + 256 green + 65536 blue, plus these flags.
_COLOUR = 1 << 40
_TRANSPARENT = 1 << 41


def read_mask(path: Path, head: bytes, *, zero_is_marked: bool) -> Drawing:
    with open_mask(path, head) as pixels:
        step = math.ceil(math.sqrt(pixels.width * pixels.height / MAX_TRACED_PIXELS))
        counts, grid = _survey(pixels, step)
    while _corner_count(grid) > MAX_TRACED_CORNERS:
        grid, step = grid[::2, ::2], 2 * step
    names = _names(counts, zero_is_marked)
    areas: Counter[str] = Counter()
    marks = []
    for index, code in sorted(enumerate(counts), key=lambda entry: entry[1]):
        if code not in names:
            continue
        areas[names[code]] += counts[code]
        colour = [_hex(code)] if code >= _COLOUR else pixels.palette[code : code + 1]
        is_binary = len(names) == 1 and names[code] in ("1", "255")
        endings = name_endings(path) if is_binary else [""]
        traced = np.array(trace_mask(grid == index), dtype=object) if index in grid else np.empty(0, object)
        polygons = shapely.transform(traced, lambda xy: xy * step)
        marks += [Mark(polygon, (names[code],), endings[-1], (*colour, *endings)) for polygon in polygons]
    size = pixels.width, pixels.height
    return Drawing("label mask", marks, Space.MASK, mask_size_px=size, mask_counts_px=dict(areas))


def _survey(pixels: MaskPixels, step: int) -> tuple[Counter[int], NDArray[np.uint8]]:
    """Count each code, and sample every `step`th pixel. A sample is its code's position in the counts."""
    rows, columns = (
        np.minimum(np.arange(0, side, step) + step // 2, side - 1) for side in (pixels.height, pixels.width)
    )
    grid = np.zeros((len(rows), len(columns)), np.uint8)
    counts: Counter[int] = Counter()
    previous = None
    for top, left, block in pixels.blocks:
        if block is not previous:
            previous, codes = block, _codes(block)
            found = _count(codes)
        counts.update(found)
        if len(counts) > MAX_VALUES:
            raise UnusableError(f"has more than {MAX_VALUES} values or colours, so it is not a label mask")
        down = slice(*rows.searchsorted([top, top + block.shape[0]]))
        across = slice(*columns.searchsorted([left, left + block.shape[1]]))
        samples = codes[rows[down] - top][:, columns[across] - left]
        for index, code in enumerate(counts):
            if index and code in found:
                grid[down, across][samples == code] = index
    return counts, grid


def _codes(block: NDArray[Any]) -> NDArray[Any]:
    """Return one integer for each pixel."""
    channels = block.shape[2]
    if channels > 1:
        if block.dtype != np.uint8:
            raise UnusableError("has colours of more than 8 bits, so it is not a label mask")
        red, green, blue = (block[..., channel * (channels > 2)].astype(np.int64) for channel in range(3))
        codes = red | green << 8 | blue << 16 | _COLOUR
        return codes if channels == 3 else np.where(block[..., -1], codes, codes | _TRANSPARENT)
    values = block[..., 0]
    if values.dtype == bool:
        return np.where(values, np.uint8(255), np.uint8(0))
    if values.dtype.itemsize > 2 or values.dtype.kind == "f":
        if not (np.abs(values) < 2**32).all() or (values % 1).any():
            raise UnusableError("holds values that are not whole numbers, so it is not a label mask")
        return values.astype(np.int64)
    return values


def _count(codes: NDArray[Any]) -> dict[int, int]:
    """Count by runs, of which a mask has few."""
    flat = codes.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    values, run_value = np.unique(flat[starts], return_inverse=True)
    totals = np.bincount(run_value, np.diff(starts, append=len(flat))).astype(np.int64)
    return dict(zip(values[: MAX_VALUES + 1].tolist(), totals.tolist(), strict=False))


def _corner_count(grid: NDArray[np.uint8]) -> int:
    changes = grid[:, 1:] != grid[:, :-1]
    return int(np.count_nonzero(changes[1:] != changes[:-1]))


def _names(codes: Collection[int], zero_is_marked: bool) -> dict[int, str]:
    """Name the codes that mark something: by value if the image is grey or uses red alone, else by colour."""
    opaque = [code for code in codes if code < _TRANSPARENT]
    if 0 < len(opaque) < len(codes):
        codes, zero_is_marked = opaque, True  # here transparency, not black, is the background
    if max(codes) < _COLOUR:
        names = {code: str(code) for code in codes}
    elif all(code & 0xFFFFFF in (code & 255, (code & 255) * 0x010101) for code in codes) and (
        len({code & 255 for code in codes}) == len(codes)
    ):
        names = {code: str(code & 255) for code in codes}
    else:
        names = {code: _hex(code) for code in codes}
    return {code: name for code, name in names.items() if zero_is_marked or name not in ("0", "#000000")}


def _hex(code: int) -> str:
    return hex_colour(code, code >> 8, code >> 16)


def name_endings(path: Path) -> list[str]:
    """Return the last words of a file's name, longest first: "a_non_cancer_mask.png" ends in "non cancer"."""
    words = [word for word in re.split(r"[\s_.-]+", path.stem) if word.lower() not in ("mask", "ome")]
    return [" ".join(words[-count:]) for count in (3, 2, 1)]
