"""File formats. Each gives a `Source`: scenes as levels of tiles, with the pixel sizes that it states."""

from glandmap.slides.formats.opening import SLIDE_SUFFIXES, is_slide_file, open_source
from glandmap.slides.formats.source import Source
from glandmap.slides.formats.unsupported import is_chunked_folder

__all__ = ["SLIDE_SUFFIXES", "Source", "is_chunked_folder", "is_slide_file", "open_source"]
