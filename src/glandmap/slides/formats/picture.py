"""Plain PNG and JPEG pictures, which can only be decoded whole."""

from pathlib import Path

import numpy as np
from PIL import Image, JpegImagePlugin, PngImagePlugin

from glandmap.geometry import UM_PER_INCH
from glandmap.slides.formats.source import Source, refuse_large_picture
from glandmap.slides.levels import Axis, Level, TileCache
from glandmap.slides.pixels import Pixels, to_rgb
from glandmap.slides.scale import resolution_pixel_size

_TILE_PX = 1024


class _PictureLevel(Level):
    def __init__(self, image: Image.Image) -> None:
        super().__init__(Axis(image.height, _TILE_PX), Axis(image.width, _TILE_PX))
        self._image = image

    def tile(self, row: int, column: int, cache: TileCache) -> Pixels:
        rows, columns = self.y.tile_span(row), self.x.tile_span(column)
        tile = self._image.crop((columns.start, rows.start, columns.stop, rows.stop))
        if tile.mode.startswith("I"):
            return Pixels(to_rgb(np.asarray(tile)[..., None], bits=16))
        return Pixels(to_rgb(np.asarray(tile.convert("RGBA" if tile.has_transparency_data else "RGB"))))


def open_picture(path: Path, format_name: str) -> Source:
    # `Image.open` would apply Pillow's own limit on size, which is lower than ours.
    reader = PngImagePlugin.PngImageFile if format_name == "PNG" else JpegImagePlugin.JpegImageFile
    with path.open("rb") as file:
        image = reader(file)
        refuse_large_picture(image.height, image.width)
        image.load()
    # A JPEG's density is a whole number of dots that editors set for printing, so it is never trusted.
    dpi = image.info.get("dpi") if format_name == "PNG" else None
    pixel_size = resolution_pixel_size(dpi[0], dpi[1], UM_PER_INCH) if dpi else None
    return Source(format_name, [_PictureLevel(image)], pixel_size, image.close)
