"""Plain pictures, which can only be decoded whole."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import BmpImagePlugin, Image, Jpeg2KImagePlugin, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from glandmap.geometry import UM_PER_INCH
from glandmap.slides.formats.source import Scan, Source, refuse_large_picture
from glandmap.slides.levels import Axis, Level, TileCache
from glandmap.slides.pixels import Pixels, to_rgb, used_bits
from glandmap.slides.scale import resolution_pixel_size

_TILE_PX = 1024
_PNG_DEPTH_AT = 24
_BRIGHTEST_OF_14_BITS = 63
# `Image.open` would apply Pillow's own limit on size, which is lower than ours.
_READERS: dict[str, Callable[[BinaryIO], Image.Image]] = {
    "PNG": PngImagePlugin.PngImageFile,
    "JPEG": JpegImagePlugin.JpegImageFile,
    "JPEG 2000": Jpeg2KImagePlugin.Jpeg2KImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
    "WebP": WebPImagePlugin.WebPImageFile,
}


class _PictureLevel(Level):
    def __init__(self, image: Image.Image) -> None:
        super().__init__(Axis(image.height, _TILE_PX), Axis(image.width, _TILE_PX))
        self._image = image

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        rows, columns = self.y.tile_span(row), self.x.tile_span(column)
        tile = self._image.crop((columns.start, rows.start, columns.stop, rows.stop))
        return Pixels(to_rgb(np.asarray(tile.convert("RGBA" if tile.has_transparency_data else "RGB"))))


def _in_eight_bits(samples: np.ndarray) -> Image.Image:
    return Image.fromarray(to_rgb(np.atleast_3d(samples), bits=used_bits(samples) or 16))


def open_picture(path: Path, format_name: str) -> Source:
    with path.open("rb") as file:
        image = _READERS[format_name](file)
        refuse_large_picture(image.height, image.width)
        image.load()
        file.seek(_PNG_DEPTH_AT)
        is_deep_png = format_name == "PNG" and file.read(1) == bytes([16])
    # A JPEG's density is a whole number of dots that editors set for printing, so it is never trusted.
    dpi = image.info.get("dpi") if format_name == "PNG" else None
    pixel_size = resolution_pixel_size(dpi[0], dpi[1], UM_PER_INCH) if dpi else None
    if image.mode.startswith("I"):
        image = _in_eight_bits(np.asarray(image))
    elif is_deep_png and np.max(image.getextrema()) <= _BRIGHTEST_OF_14_BITS:
        import imagecodecs

        # Pillow keeps only the upper byte of a colour, and a camera fills little of that.
        image = _in_eight_bits(imagecodecs.png_decode(path.read_bytes()))
    return Source(format_name, [Scan([_PictureLevel(image)], pixel_size)], image.close)
