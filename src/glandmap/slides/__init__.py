"""Slides: their pixels at any µm/px, and the tissue, ink and glass on them."""

from glandmap.slides.cover import classify_cover
from glandmap.slides.ome import write_ome_pyramid
from glandmap.slides.formats import SLIDE_SUFFIXES
from glandmap.slides.pixels import Pixels
from glandmap.slides.slide import Slide, open_slide
from glandmap.slides.tissue import Tissue, find_tissue

__all__ = [
    "SLIDE_SUFFIXES",
    "Pixels",
    "Slide",
    "Tissue",
    "classify_cover",
    "find_tissue",
    "open_slide",
    "write_ome_pyramid",
]
