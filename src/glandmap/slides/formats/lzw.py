"""LZW through libtiff, which checks every code. The decoder behind tifffile can crash on damaged data."""

import struct

import numpy as np
from numpy.typing import NDArray

_TAG_COUNT = 8
_HEADER = b"II*\0" + struct.pack("<IH", 8, _TAG_COUNT)
_DATA_OFFSET = len(_HEADER) + 12 * _TAG_COUNT + 4


def unpack_lzw(segment: bytes, unpacked_bytes: int) -> NDArray[np.uint8]:
    """Return the bytes of a TIFF tile or strip, by presenting it as a TIFF of one row. Raises if damaged."""
    import imagecodecs

    # Width, height, bits, compression, photometric, strip offset, rows in a strip, strip size.
    tags = {256: unpacked_bytes, 257: 1, 258: 8, 259: 5, 262: 1, 273: _DATA_OFFSET, 278: 1, 279: len(segment)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return imagecodecs.tiff_decode(_HEADER + entries + bytes(4) + segment).ravel()
