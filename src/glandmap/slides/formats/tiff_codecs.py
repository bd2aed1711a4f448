"""From a TIFF tile's bytes to RGB, at a reduced scale where the compression allows it."""

import io
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

from glandmap.errors import UnusableError
from glandmap.slides.formats.jpeg import JpegDecoder
from glandmap.slides.formats.lzw import unpack_lzw
from glandmap.slides.pixels import WHITE, Rgb, from_ycbcr, halved, to_rgb

_JPEG_2000 = (
    COMPRESSION.APERIO_JP2000_YCBC,
    COMPRESSION.JPEG_2000_LOSSY,
    COMPRESSION.APERIO_JP2000_RGB,
    COMPRESSION.JPEG2000,
)
_LARGEST_SHRINK = 8
_CODING_STYLE, _WAVELET_AT = b"\xff\x52", 13
# The lossless wavelet's reduced picture is up to twice as sharp as an area mean, and lies up and left of it.
_EVENING = np.array([0, 0.8, 0.2], np.float32)
# What the decoders raise on damaged data.
DECODING_ERRORS = (
    ValueError,
    TypeError,
    RuntimeError,
    OSError,
    LookupError,
    SyntaxError,
    MemoryError,
    cv2.error,
)
_READABLE_COLOURS = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)


class Codec:
    """Decodes the tiles or strips of one page. Threads may share it."""

    def __init__(self, page: Any, bits: int, *, is_ycbcr: bool = False) -> None:
        _refuse_unreadable(page)
        self.page = page
        self.is_raw = page.compression == COMPRESSION.NONE and page.bitspersample == 8 * page.dtype.itemsize
        is_rgb8 = page.shaped[-1] == 3 and page.bitspersample == 8
        is_grey8 = page.shaped[-1] == 1 and page.bitspersample == 8
        self.is_raw_rgb = is_rgb8 and self.is_raw and page.photometric == PHOTOMETRIC.RGB
        self.is_jpeg = (is_rgb8 or is_grey8) and page.compression == COMPRESSION.JPEG
        self.is_jpeg_2000 = is_rgb8 and page.compression in _JPEG_2000
        # tifffile reads these from the file on first use, and the file is about to be closed.
        self._decode_any = page.decode
        self._palette = page.colormap if page.photometric == PHOTOMETRIC.PALETTE else None
        self._bits = bits
        self._is_ycbcr = is_ycbcr
        self._jpeg = JpegDecoder(page.jpegtables, is_grey=is_grey8, is_ycbcr=is_ycbcr)

    def can_shrink(self, shrink: int) -> bool:
        fits = self.page.is_tiled and self.page.tilewidth % shrink == self.page.tilelength % shrink == 0
        return (self.is_jpeg or self.is_jpeg_2000) and fits and shrink <= _LARGEST_SHRINK

    def decode(self, pieces: Sequence[bytes], index: int, shrink: int) -> Rgb:
        """Decode one tile, which is stored as one piece or as one piece a colour."""
        if self.is_jpeg:
            size = (self.page.tilelength // shrink, self.page.tilewidth // shrink) if shrink > 1 else ()
            planes = [self._jpeg.decode(piece, *size) for piece in pieces]
            return planes[0] if planes[0].shape[2] == 3 else self.to_rgb(planes)
        if self.is_jpeg_2000:
            return self.to_rgb([_decode_jpeg_2000(pieces[0], shrink)])
        if self.is_raw_rgb:
            return np.frombuffer(pieces[0], np.uint8).reshape(-1, self.page.tilewidth, 3)
        return self.to_rgb([self.decode_samples(piece, index) for piece in pieces])

    def to_rgb(self, planes: Sequence[NDArray[Any]]) -> Rgb:
        samples = planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)
        if self._palette is not None:
            bits = 16 if self._palette.max() > WHITE else 8
            return to_rgb(self._palette.T[samples[..., 0].astype(int)], bits=bits)
        # A fourth sample of no stated meaning is padding.
        colours = samples.shape[2] - sum(meaning == 0 for meaning in self.page.extrasamples)
        rgb = to_rgb(samples[..., :colours], bits=self._bits, premultiplied=1 in self.page.extrasamples)
        if self._is_ycbcr:
            return from_ycbcr(rgb)
        return WHITE - rgb if self.page.photometric == PHOTOMETRIC.MINISWHITE else rgb

    def decode_samples(self, data: bytes, index: int) -> NDArray[Any]:
        page = self.page
        if page.compression == COMPRESSION.LZW:
            # Other sample sizes are left to tifffile, once the data is known to be sound.
            rows = unpack_lzw(page, data, index)
            if page.bitspersample == 8:
                return TIFF.UNPREDICTORS[page.predictor](rows.reshape(len(rows), -1, page.shaped[-1]), axis=1)
        return self._decode_any(data, index, jpegtables=page.jpegtables)[0][0]


def _decode_jpeg_2000(data: bytes, shrink: int) -> Rgb:
    if shrink == 1:
        import imagecodecs

        return np.atleast_3d(imagecodecs.jpeg2k_decode(data))
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = Jpeg2KImageFile(io.BytesIO(data))
    image.reduce = shrink.bit_length() - 1
    try:
        image.load()
    except OSError:
        # The tile may hold fewer resolutions than that.
        return halved(np.asarray(Jpeg2KImageFile(io.BytesIO(data))), shrink)
    is_lossless = data[data.find(_CODING_STYLE) + _WAVELET_AT] == 1
    if not is_lossless:
        return np.asarray(image)
    evened = cv2.sepFilter2D(np.asarray(image), -1, _EVENING, _EVENING, borderType=cv2.BORDER_REPLICATE)
    return np.asarray(evened, np.uint8)


def _refuse_unreadable(page: Any) -> None:
    if page.compression not in TIFF.DECOMPRESSORS:
        raise UnusableError(f"uses TIFF compression {int(page.compression)}, which glandmap cannot decode")
    is_coded_ycbcr = page.photometric == PHOTOMETRIC.YCBCR and page.compression in TIFF.IMAGE_COMPRESSIONS
    if page.photometric not in _READABLE_COLOURS and not is_coded_ycbcr:
        raise UnusableError("stores its colours in a form that glandmap cannot read; save it as RGB")
    if page.dtype is None or page.dtype.kind not in "buif" or not isinstance(page.bitspersample, int):
        raise UnusableError("stores its samples in a form that glandmap cannot read; save it as 8-bit RGB")
    if page.samplesperpixel > 4:
        raise UnusableError(
            f"is not H&E: it has {page.samplesperpixel} channels, as fluorescence does, and not RGB"
        )
