"""Telling a file's format from its content, and reading it."""

import math
from pathlib import Path

from glandmap.annotations.annotations import Annotations
from glandmap.annotations.asap import read_asap
from glandmap.annotations.drawing import Drawing, Space
from glandmap.annotations.imagescope import read_imagescope
from glandmap.annotations.mask_pixels import LOSSY, SIGNATURES
from glandmap.annotations.masks import MAX_VALUES, read_mask
from glandmap.annotations.names import LabelMap, LabelSource, read_label_map
from glandmap.annotations.ndpa import placed_on, read_ndpa
from glandmap.annotations.qupath import read_qupath
from glandmap.annotations.xml import parse_xml
from glandmap.errors import FileError, UnusableError, UsageError, blaming, naming
from glandmap.files import StrPath

MAX_TEXT_BYTES = 256 * 2**20

_TEXT_SUFFIXES = frozenset({".xml", ".json", ".geojson", ".ndpa", ".annotations"})
_MASK_SUFFIXES = frozenset({".png", ".tif", ".tiff"})
_XML_READERS = {"Annotations": read_imagescope, "ASAP_Annotations": read_asap, "annotations": read_ndpa}
_FORMATS = "ImageScope, ASAP, HALO, NDPA, QuPath GeoJSON, or a PNG or TIFF mask"


def read_annotations(
    path: StrPath, *, labels: LabelSource = None, slide: StrPath | None = None, mpp: float | None = None
) -> Annotations:
    """Read outlines from ImageScope, QuPath, ASAP, NDPA or HALO, or a label mask.

    `labels` is a label file or a dict, for names, colours and mask values that are not understood.
    `slide` places NDPA outlines, and by default is the NDPI file beside them. `mpp` sets the scale of
    `describe`; outlines on a slide always take the slide's.
    """
    if mpp is not None and not 0 < mpp < math.inf:
        raise UsageError(f"mpp must be a positive number, not {mpp}")
    path, label_map = Path(path), read_label_map(labels)
    try:
        with naming(path), blaming(path, "read"):
            drawing = _read_drawing(path, label_map)
    except ValueError as error:
        raise FileError(path, f"has a value that cannot be read ({str(error)[:120]})") from error
    if drawing.space is Space.GLASS and (slide := slide or _ndpi_beside(path)):
        drawing = placed_on(drawing, Path(slide))
    return Annotations(path, drawing, label_map, mpp)


def read_if_annotations(
    path: StrPath, *, labels: LabelSource = None, mpp: float | None = None
) -> Annotations | None:
    """Read a file that may be outlines, a label mask or a slide. Return None for a slide."""
    path, label_map = Path(path), read_label_map(labels)
    if path.suffix.lower() in _TEXT_SUFFIXES:
        return read_annotations(path, labels=label_map, mpp=mpp)
    if path.suffix.lower() not in _MASK_SUFFIXES:
        return None
    try:
        annotations = read_annotations(path, labels=label_map, mpp=mpp)
    except FileError:
        return None
    # A blank slide, too, has few values. Masks have a black ground or small values, and glass is bright.
    counts = annotations.area_px2()
    is_plain_mask = all(map(str.isdigit, counts)) and (
        sum(counts.values()) < math.prod(annotations.mask_size_px or ())
        or min(map(int, counts), default=0) < MAX_VALUES
    )
    return annotations if is_plain_mask or labels or "mask" in path.name.lower() else None


def _read_drawing(path: Path, labels: LabelMap) -> Drawing:
    with path.open("rb") as file:
        head = file.read(1024)
        if head.startswith(SIGNATURES):
            return read_mask(path, head, zero_is_marked=any(map(labels.meaning, ("0", "#000000"))))
        first = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]  # past a byte-order mark
        if head.startswith(b"\xff\xd8\xff"):
            raise UnusableError(LOSSY)
        if first not in (b"<", b"{", b"["):
            raise UnusableError(f"is in no format that glandmap reads ({_FORMATS})" if head else "is empty")
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise UnusableError(f"is larger than {MAX_TEXT_BYTES // 2**20} MB; export it without detections")
        content = head + file.read()
    if first != b"<":
        return read_qupath(content)
    root = parse_xml(content.lstrip())
    if root.tag not in _XML_READERS:
        raise UnusableError(f"is XML that starts with <{root.tag[:40]}>, and none of {_FORMATS}")
    return _XML_READERS[root.tag](root)


def _ndpi_beside(path: Path) -> Path | None:
    """NDP.view saves the outlines of "a.ndpi" as "a.ndpi.ndpa"."""
    candidates = path.with_suffix(""), path.with_suffix(".ndpi")
    return next((slide for slide in candidates if slide != path and slide.is_file()), None)
