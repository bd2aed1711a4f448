"""What a TIFF's samples mean. Programs disagree on the tags, so a few pieces are looked at as well."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC

from glandmap.errors import UnusableError
from glandmap.slides.formats.jpeg import JpegHeader
from glandmap.slides.formats.tiff_codecs import DECODING_ERRORS, Codec
from glandmap.slides.formats.tiff_pieces import Pieces
from glandmap.slides.pixels import WHITE, from_ycbcr, used_bits

_PROBED_PIECES, _PROBED_ROWS, _PROBED_SAMPLES = 8, 32, 2**17
# Aperio writes YCbCr under the first and libvips under the second. Others write RGB under both.
_EITHER_COLOURS = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.JPEG_2000_LOSSY)
_HEADER_BYTES = 2**16
_JFIF_COMPONENT_IDS = b"\1\2\3"
# Lossy compression takes a few true colours this far out of range.
_OVERSHOOT, _OVERSHOT_SHARE = 24, 0.05
# Against the first sample, green rises by about 1 on any slide. Blue chroma hardly moves.
_SMALLEST_GREEN_SLOPE = 0.5
_NOISE_VARIANCE = 25


def sample_bits(pieces: Pieces) -> int:
    """Return the bits that white fills: 8 for floats of 0 to 255, 1 for floats of 0 to 1, and so on."""
    page = pieces.page
    codec = Codec(page, page.bitspersample)
    if page.dtype.itemsize == 1 or page.photometric == PHOTOMETRIC.PALETTE:
        return page.bitspersample

    def probe(index: int) -> NDArray[Any]:
        if codec.is_raw:
            data = pieces.excerpts(index, _PROBED_ROWS, _PROBED_SAMPLES // _PROBED_ROWS * page.dtype.itemsize)
            return np.frombuffer(data, page.dtype.newbyteorder(page.parent.byteorder))
        rows = np.concatenate([codec.decode_samples(data, index) for data in pieces.read(index)])
        return rows[:: 1 + rows.size // _PROBED_SAMPLES].ravel()

    samples = np.concatenate([np.zeros(1, page.dtype), *_probes(pieces, probe)])
    bits = used_bits(samples) or (1 if page.dtype.kind == "f" else page.bitspersample)
    if np.mean(samples < -(2.0**bits) / 8) > _OVERSHOT_SHARE:
        raise UnusableError("holds negative values, which are no amounts of light; save it as 8-bit RGB")
    return bits


def holds_ycbcr(pieces: Pieces, bits: int, software: str) -> bool:
    """Tell whether a level's three samples are YCbCr that is still to be converted."""
    page = pieces.page
    if len(pieces.sizes) * page.shaped[-1] != 3 or not pieces.is_present.any():
        return False
    codec = Codec(page, bits)
    stated = _stated_ycbcr(pieces, codec, software)
    if stated is not None:
        return stated
    shrink = 4 if codec.can_shrink(4) else 1

    def probe(index: int) -> NDArray[np.uint8]:
        top, left = pieces.corner_px(index)
        rows, columns = (page.imagelength - top) // shrink + 1, (page.imagewidth - left) // shrink + 1
        inside = codec.decode(pieces.read(index), index, shrink)[:rows, :columns]
        return inside[:: 1 + len(inside) // _PROBED_ROWS].reshape(-1, 3)

    return not _is_rgb(np.concatenate([np.empty((0, 3), np.uint8), *_probes(pieces, probe)]))


def has_coarse_colour(pieces: Pieces) -> bool:
    return pieces.page.compression == COMPRESSION.JPEG and JpegHeader.of(_first_bytes(pieces)).is_subsampled


def _first_bytes(pieces: Pieces) -> bytes:
    return pieces.excerpts(int(pieces.is_present.argmax()), 1, _HEADER_BYTES)


def _stated_ycbcr(pieces: Pieces, codec: Codec, software: str) -> bool | None:
    """Return what the tags, the stream and the writing program agree on, or None if they leave a doubt."""
    page = pieces.page
    is_tagged = page.photometric == PHOTOMETRIC.YCBCR
    start = _first_bytes(pieces)
    if codec.is_jpeg and page.shaped[-1] == 3:
        return _jpeg_ycbcr(JpegHeader.of(page.jpegtables or b"", start), is_tagged)
    # Bio-Formats, and so QuPath, never converts colours that it stores apart or as JPEG 2000.
    if "Bio-Formats" in software:
        return False
    # The decoders convert subsampled JPEG 2000 themselves. Byte 46 is the second sample's step.
    if codec.is_jpeg_2000 and start.startswith(b"\xff\x4f") and start[46:47] == b"\2":
        return False
    return None if is_tagged or page.compression in _EITHER_COLOURS else False


def _jpeg_ycbcr(header: JpegHeader, is_tagged: bool) -> bool | None:
    if header.adobe_transform is not None and not header.is_jfif:
        return header.adobe_transform != 0
    if header.component_ids == b"RGB" and not header.is_jfif:
        return False
    if is_tagged and header.is_subsampled:
        return True
    signs = is_tagged, header.is_jfif, header.is_subsampled, header.component_ids == _JFIF_COMPONENT_IDS
    return None if any(signs) else False


def _is_rgb(samples: NDArray[np.uint8]) -> bool:
    """Tell samples that cannot be YCbCr: read as such they are no colours, or their chroma follows luma."""
    values = samples[samples.any(axis=1)].astype(np.float32)  # Zeros are padding in both.
    if not len(values):
        return False
    overshot = (np.abs(from_ycbcr(values) - WHITE / 2) > WHITE / 2 + _OVERSHOOT).any(axis=1)
    first, second = (values[:, :2] - values[:, :2].mean(axis=0)).T
    slope = (first * second).mean() / (first.var() + _NOISE_VARIANCE)
    return bool(overshot.mean() > _OVERSHOT_SHARE or slope > _SMALLEST_GREEN_SLOPE)


def _probes(pieces: Pieces, probe: Callable[[int], NDArray[Any]]) -> Iterator[NDArray[Any]]:
    for index in pieces.telling(_PROBED_PIECES):
        with suppress(*DECODING_ERRORS):
            yield probe(index)
