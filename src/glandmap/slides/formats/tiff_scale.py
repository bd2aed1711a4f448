"""Where each kind of TIFF states its pixel size."""

import re
from typing import Any

import tifffile
from defusedxml import ElementTree

from glandmap.geometry import UM_PER_INCH
from glandmap.slides.scale import PixelSize, resolution_pixel_size, stated_pixel_size

_UM_PER_RESOLUTION_UNIT = {2: UM_PER_INCH, 3: 1e4, 4: 1e3, 5: 1.0}
_UM_PER_UNIT = {"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6} | dict.fromkeys(
    ("µm", "μm", "um", "micron", "microns", "\\u00B5m"), 1.0
)


def tiff_pixel_size(tiff: tifffile.TiffFile, base: Any) -> PixelSize | None:
    """Return the size that the file states for its page `base`, or None if it states no usable one."""
    if tiff.is_svs:
        # Aperio's software leaves the resolution tags at a default, or at those of an older copy.
        stated = re.search(r"\|\s*MPP\s*=\s*([^|;\s]+)", base.description)
        return stated_pixel_size(stated[1], None, "scanner metadata") if stated else _from_tags(base)
    if tiff.is_ome:
        return _from_ome(tiff, base) or _from_tags(base)
    unit_um = _UM_PER_UNIT.get((tiff.imagej_metadata or {}).get("unit", ""))
    return _from_tags(base, unit_um)


def _from_ome(tiff: tifffile.TiffFile, base: Any) -> PixelSize | None:
    """Images and series come in the same order, but an image may have no pixels, and so no series."""
    size = base.imagewidth, base.imagelength
    pages = [series.keyframe for series in tiff.series]
    offsets = [page.offset for page in pages if (page.imagewidth, page.imagelength) == size]
    images = [
        pixels
        for pixels in ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels")
        if (pixels.get("SizeX"), pixels.get("SizeY")) == tuple(map(str, size))
    ]
    for offset, pixels in zip(offsets, images, strict=False):
        if offset == base.offset:
            return stated_pixel_size(_ome_um(pixels, "X"), _ome_um(pixels, "Y"), "OME metadata")
    return None


def _ome_um(pixels: Any, axis: str) -> float | None:
    size = pixels.get(f"PhysicalSize{axis}")
    unit_um = _UM_PER_UNIT.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"))
    return float(size) * unit_um if size and unit_um else None


def _from_tags(page: Any, unit_um: float | None = None) -> PixelSize | None:
    unit_um = unit_um or _UM_PER_RESOLUTION_UNIT.get(page.resolutionunit)
    x, y = (page.tags.valueof(name) for name in ("XResolution", "YResolution"))
    y = y or x
    if not (unit_um and x and x[1] and y[1]):
        return None
    return resolution_pixel_size(x[0] / x[1], y[0] / y[1], unit_um)
