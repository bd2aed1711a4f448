"""Choosing the reader for a file, by its content."""

from pathlib import Path

from glandmap.errors import FileError, UnusableError
from glandmap.slides.formats.source import LARGEST_SIDE_PX, Source, reading

SLIDE_SUFFIXES = frozenset(
    {".avs", ".bif", ".btf", ".czi", ".dcm", ".jpeg", ".jpg", ".mrxs", ".ndpi", ".png", ".scn", ".svs"}
    | {".svslide", ".tf2", ".tf8", ".tif", ".tiff", ".vms", ".vmu"}
)
PNG_SIGNATURE = b"\x89PNG"
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PICTURE_SIGNATURES = {PNG_SIGNATURE: "PNG", b"\xff\xd8\xff": "JPEG"}


def open_source(path: Path) -> Source:
    """Open any format. Every bad input ends as a `FileError`."""
    with reading(path):
        source = _open_by_content(path, None if path.is_dir() else _first_bytes(path))
    sides = source.levels[0].x.size, source.levels[0].y.size
    if not all(0 < side <= LARGEST_SIDE_PX for side in sides):
        source.close()
        raise FileError(
            path, f"claims {sides[0]:,} × {sides[1]:,} pixels; the limit is {LARGEST_SIDE_PX:,} a side"
        )
    return source


def _first_bytes(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise UnusableError("is not an ordinary file")
    with path.open("rb") as file:
        return file.read(4)


def _open_by_content(path: Path, start: bytes | None) -> Source:
    """Each reader is imported only when it is needed, as their libraries are slow to load."""
    if start == b"":
        raise UnusableError("is empty")
    if start in TIFF_SIGNATURES:
        from glandmap.slides.formats.tiff import open_tiff

        return open_tiff(path)
    # An MRXS index can be a JPEG thumbnail.
    for signature, name in _PICTURE_SIGNATURES.items():
        if start and start.startswith(signature) and path.suffix.lower() != ".mrxs":
            from glandmap.slides.formats.picture import open_picture

            return open_picture(path, name)
    from glandmap.slides.formats.vendor import open_dicom_folder, open_vendor

    return open_dicom_folder(path) if start is None else open_vendor(path)
