"""The formats in which one slide is many files: MRXS, Hamamatsu VMS and VMU, and DICOM."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_DICOM_MARK_AT = 128
_DATA_FOLDERS = {".mrxs": "{}", ".vsi": "_{}_", ".dzi": "{}_files", ".oif": "{}.oif.files"}


def member_files(path: Path) -> list[Path]:
    """Return every file that holds a part of the slide at `path`."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return _files_in(path)
    if suffix == ".mrxs" and path.with_suffix("").is_dir():
        return [path, *_files_in(path.with_suffix(""))]
    if suffix in (".vms", ".vmu"):
        values = {line.partition("=")[2].strip() for line in path.read_text("utf-8", "replace").splitlines()}
        return [path, *(file for file in _files_in(path.parent) if file.name in values)]
    if is_dicom(path):
        folder = path.parent
        return next(
            (files for files in _dicom_slides(folder, folder.stat().st_mtime_ns) if path in files), [path]
        )
    return [path]


def data_folder(path: Path) -> Path | None:
    """Return the folder in which a slide of this name would keep its pixels, if it is of such a format."""
    name = _DATA_FOLDERS.get(path.suffix.lower())
    return path.with_name(name.format(path.stem)) if name else None


def is_dicom(path: Path) -> bool:
    """Tell by content, as DICOM files often have no ending."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(_DICOM_MARK_AT + 4)[_DICOM_MARK_AT:] == b"DICM"
    return False


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


@lru_cache(maxsize=8)
def _dicom_slides(folder: Path, _folder_state: int) -> list[list[Path]]:
    """Group a folder's DICOM files by series. A file that cannot be opened belongs to none."""
    import openslide

    series: dict[str | None, list[Path]] = {}
    for path in filter(is_dicom, _files_in(folder)):
        with suppress(openslide.OpenSlideError), openslide.OpenSlide(path) as slide:
            series.setdefault(slide.properties.get("dicom.SeriesInstanceUID"), []).append(path)
    return list(series.values())
