"""Choosing the reader for a file, by its content."""

import re
from contextlib import suppress
from pathlib import Path

from glandmap.errors import FileError, UnusableError
from glandmap.slides.formats.source import LARGEST_SIDE_PX, Source, reading
from glandmap.slides.formats.unsupported import UNSUPPORTED_SUFFIXES, is_chunked_folder, refuse_if_unsupported
from glandmap.slides.members import is_dicom

# Every ending that means a slide or a picture, whether or not it can be read.
SLIDE_SUFFIXES = UNSUPPORTED_SUFFIXES | (
    {".avs", ".bif", ".btf", ".dcm", ".mrxs", ".ndpi", ".qptiff", ".scn", ".svs", ".svslide", ".vms", ".vmu"}
    | {".bmp", ".j2k", ".jp2", ".jpeg", ".jpg", ".jpx", ".png", ".tf2", ".tf8", ".tif", ".tiff", ".webp"}
)
PNG_SIGNATURE = b"\x89PNG"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURE_SIGNATURES = {
    "PNG": re.escape(PNG_SIGNATURE),
    "JPEG": rb"\xff\xd8\xff",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "BMP": rb"BM....\0\0\0\0",
    "WebP": rb"RIFF....WEBP",
}


def open_source(path: Path) -> Source:
    """Open any format. Every bad input ends as a `FileError`."""
    with reading(path):
        source = _open_folder(path) if path.is_dir() else _open_by_content(path, _first_bytes(path))
    for base in (scan.levels[0] for scan in source.scans):
        if not all(0 < side <= LARGEST_SIDE_PX for side in (base.x.size, base.y.size)):
            source.close()
            raise FileError(
                path,
                f"claims {base.x.size:,} × {base.y.size:,} pixels; the limit is {LARGEST_SIDE_PX:,} a side",
            )
    return source


def is_slide_file(path: Path) -> bool:
    """Tell a slide by its ending or, as scanners and archives drop and change endings, by its content."""
    if path.suffix.lower() in SLIDE_SUFFIXES:
        return True
    with suppress(OSError, UnusableError):
        return _first_bytes(path).startswith(TIFF_SIGNATURES) or is_dicom(path)
    return False


def _first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise UnusableError("is not an ordinary file")
    with path.open("rb") as file:
        return file.read(12)


def _open_folder(folder: Path) -> Source:
    from glandmap.slides.formats.vendor import open_dicom_folder

    if is_chunked_folder(folder):
        refuse_if_unsupported(".zarr")
    return open_dicom_folder(folder)


def _open_by_content(path: Path, start: bytes) -> Source:
    """Each reader is imported only when it is needed, as their libraries are slow to load."""
    suffix = path.suffix.lower()
    # A VSI file is a TIFF, but of a small overview alone.
    if not start or suffix == ".vsi":
        refuse_if_unsupported(suffix)
        raise UnusableError("is empty")
    if start.startswith(TIFF_SIGNATURES):
        from glandmap.slides.formats.tiff import open_tiff

        return open_tiff(path)
    for name, signature in _PICTURE_SIGNATURES.items():
        # An MRXS index can be a JPEG thumbnail.
        if re.match(signature, start, re.DOTALL) and suffix != ".mrxs":
            from glandmap.slides.formats.picture import open_picture

            return open_picture(path, name)
    from glandmap.slides.formats.vendor import open_vendor

    return open_vendor(path)
