"""A guard against damaged LZW data, on which imagecodecs' own decoder can crash the process."""

import struct

_HEADER = b"II*\0" + struct.pack("<IH", 8, 8)
_DATA_OFFSET = len(_HEADER) + 8 * 12 + 4


def check_lzw(segment: bytes, unpacked_bytes: int) -> None:
    """Raise unless libtiff, which checks every code, can unpack the segment as a TIFF of one row."""
    import imagecodecs

    # Width, height, bits, compression, photometric, strip offset, rows in a strip, strip size.
    tags = {256: unpacked_bytes, 257: 1, 258: 8, 259: 5, 262: 1, 273: _DATA_OFFSET, 278: 1, 279: len(segment)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    imagecodecs.tiff_decode(_HEADER + entries + bytes(4) + segment)
