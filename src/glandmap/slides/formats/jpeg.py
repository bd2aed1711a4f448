"""JPEG streams as TIFF files hold them, with their tables apart and their colours often unstated."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import simplejpeg

from glandmap.slides.pixels import Rgb

_START = b"\xff\xd8"
_JFIF_MARKER, _ADOBE_MARKER, _SCAN_MARKER = 0xE0, 0xEE, 0xDA
_FRAME_MARKERS = range(0xC0, 0xC4)
_JFIF = b"JFIF\0"
# Adobe's marker, up to its last byte, which is 1 for YCbCr and 0 for samples that need no conversion.
_ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"


class JpegHeader(NamedTuple):
    """What a stream says of its colours."""

    is_jfif: bool = False
    adobe_transform: int | None = None
    component_ids: bytes = b""
    is_subsampled: bool = False

    @classmethod
    def of(cls, *streams: bytes) -> "JpegHeader":
        header = cls()
        for marker, body in (segment for stream in streams for segment in _segments(stream)):
            if marker == _JFIF_MARKER and body.startswith(_JFIF):
                header = header._replace(is_jfif=True)
            elif marker == _ADOBE_MARKER and body.startswith(b"Adobe"):
                header = header._replace(adobe_transform=body[-1])
            elif marker in _FRAME_MARKERS:
                header = header._replace(component_ids=body[6::3], is_subsampled=len(set(body[7::3])) > 1)
        return header


def _segments(stream: bytes) -> Iterator[tuple[int, bytes]]:
    at = len(_START)
    while at + 4 <= len(stream):
        prefix, marker, length = struct.unpack_from(">BBH", stream, at)
        if prefix != 0xFF or marker == _SCAN_MARKER:
            return
        yield marker, stream[at + 4 : at + 2 + length]
        at += 2 + length


class JpegDecoder:
    """Decodes the pieces of one page. Unlike other decoders, it fails on damage and invents no pixels."""

    def __init__(self, tables: bytes | None, *, is_grey: bool, is_ycbcr: bool) -> None:
        marker = b"" if is_grey else _ADOBE + bytes([is_ycbcr])
        self._header = _START + marker + (tables or b"")[2:-2]
        self._colours = "GRAY" if is_grey else "RGB"
        self._hides_jfif = not (is_grey or is_ycbcr)

    def decode(self, data: bytes, rows: int = 0, columns: int = 0) -> Rgb:
        """Return the samples, reduced to `rows` and `columns` if they are given."""
        stream = self._header + data[2:] if data.startswith(_START) else data
        if self._hides_jfif:
            # To a decoder JFIF means YCbCr, whatever else is said.
            stream = stream.replace(b"\xff\xe0\x00\x10" + _JFIF, b"\xff\xe0\x00\x10none\0")
        return simplejpeg.decode_jpeg(stream, self._colours, min_height=rows, min_width=columns)
