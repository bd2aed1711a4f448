"""File formats. Each gives a `Source`: levels of tiles, and the pixel size if the file states one."""

from glandmap.slides.formats.opening import SLIDE_SUFFIXES, open_source
from glandmap.slides.formats.source import Source

__all__ = ["SLIDE_SUFFIXES", "Source", "open_source"]
