from .blur import find_blur
from .colour import without_black_filling
from .cover import classify_cover
from .describe import describe_slide
from .formats import SLIDE_SUFFIXES
from .formats.lzw import unpack_lzw
from .formats.tiff_scale import stated_tiff_mpp
from .ome import write_ome_pyramid
from .pixels import Pixels
from .slide import Slide, open_slide
from .tissue import Tissue, find_tissue

__all__ = [
    "SLIDE_SUFFIXES",
    "Pixels",
    "Slide",
    "Tissue",
    "classify_cover",
    "describe_slide",
    "find_blur",
    "find_tissue",
    "open_slide",
    "stated_tiff_mpp",
    "unpack_lzw",
    "without_black_filling",
    "write_ome_pyramid",
]
