from .blur import FocusCheck
from .colour import Colour, without_black_filling
from .cover import classify_cover
from .describe import describe_slide
from .formats import SLIDE_SUFFIXES, is_chunked_folder, is_slide_file
from .formats.lzw import unpack_lzw
from .formats.tiff_scale import tiff_pixel_size
from .glass import balanced, balancing_gains
from .ome import write_ome_pyramid
from .pixels import Pixels
from .scale import PixelSize, given_pixel_size
from .slide import Slide, open_slide
from .tissue import Tissue, find_tissue

__all__ = [
    "SLIDE_SUFFIXES",
    "Colour",
    "FocusCheck",
    "PixelSize",
    "Pixels",
    "Slide",
    "Tissue",
    "balanced",
    "balancing_gains",
    "classify_cover",
    "describe_slide",
    "find_tissue",
    "given_pixel_size",
    "is_chunked_folder",
    "is_slide_file",
    "open_slide",
    "tiff_pixel_size",
    "unpack_lzw",
    "without_black_filling",
    "write_ome_pyramid",
]
