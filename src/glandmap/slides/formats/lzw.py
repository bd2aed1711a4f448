"""LZW through libtiff, which checks every code. The decoder behind tifffile can crash on damaged data."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TAG_COUNT = 9
_HEADER = b"II*\0" + struct.pack("<IH", 8, _TAG_COUNT)
_DATA_OFFSET = len(_HEADER) + 12 * _TAG_COUNT + 4


def unpack_lzw(page: Any, segment: bytes, index: int) -> NDArray[np.uint8]:
    """Return the rows of bytes in a page's tile or strip, by presenting it as a TIFF. Raises if damaged."""
    import imagecodecs

    _, rows, columns, samples = page.decode(None, index)[2]
    tags = {
        256: -(-columns * samples * page.bitspersample // 8),  # width
        257: rows,
        258: 8,  # bits
        259: 5,  # LZW
        262: 1,  # grey
        266: page.fillorder,
        273: _DATA_OFFSET,
        278: rows,  # of the one strip
        279: len(segment),
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return imagecodecs.tiff_decode(_HEADER + entries + bytes(4) + segment).reshape(rows, -1)
