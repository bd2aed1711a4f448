"""Slide formats that glandmap knows of but does not read, and how to convert each."""

from pathlib import Path

from glandmap.errors import UnusableError

WITH_QUPATH = "open it in QuPath and use File > Export images > OME-TIFF"
WITH_OWN_VIEWER = "export it as SVS or TIFF from its scanner's own software"
_WITH_BIO_FORMATS = f"{WITH_QUPATH}, or run bioformats2raw and then raw2ometiff"
_AS_TIFF = "save it as TIFF or PNG"

_FORMATS = {
    (".vsi", ".ets"): ("an Olympus VSI slide", _WITH_BIO_FORMATS),
    (".czi",): ("a Zeiss CZI slide", _WITH_BIO_FORMATS),
    (".zvi",): ("a Zeiss ZVI image", _WITH_BIO_FORMATS),
    (".nd2",): ("a Nikon ND2 image", _WITH_BIO_FORMATS),
    (".lif", ".lof", ".xlef"): ("a Leica LAS X image", _WITH_BIO_FORMATS),
    (".oib", ".oif", ".oir"): ("an Olympus FluoView image", _WITH_BIO_FORMATS),
    (".ims",): ("an Imaris image", _WITH_BIO_FORMATS),
    (".zarr", ".n5", ".ozx"): ("a Zarr or N5 image", WITH_QUPATH),
    (".isyntax", ".i2syntax"): ("a Philips iSyntax slide", "export it as TIFF from Philips's own software"),
    (".kfb", ".kfbf"): ("a KFBIO slide", WITH_OWN_VIEWER),
    (".sdpc", ".dyqx"): ("a Sqray slide", WITH_OWN_VIEWER),
    (".mds", ".mdsx"): ("a Motic slide", WITH_OWN_VIEWER),
    (".csp", ".ibl", ".iris", ".rts", ".tmap", ".tron", ".vmic", ".zyp"): ("a slide", WITH_OWN_VIEWER),
    (".dzi", ".szi"): ("a Deep Zoom image", "use the slide that it was made from"),
    (".avif", ".gif", ".heic", ".heif", ".jxl", ".jxr", ".ppm", ".psb", ".psd"): ("a picture", _AS_TIFF),
}
_BY_SUFFIX = {suffix: facts for suffixes, facts in _FORMATS.items() for suffix in suffixes}
UNSUPPORTED_SUFFIXES = frozenset(_BY_SUFFIX)
_ZARR_MARKS = (".zgroup", ".zarray", "zarr.json")


def is_chunked_folder(folder: Path) -> bool:
    """Tell a folder that is one Zarr or N5 image."""
    return folder.suffix.lower() in (".zarr", ".n5") or any((folder / name).exists() for name in _ZARR_MARKS)


def unsupported(kind: str, remedy: str) -> UnusableError:
    return UnusableError(f"is {kind} in a format that glandmap does not support; to convert it, {remedy}")


def refuse_if_unsupported(suffix: str) -> None:
    if facts := _BY_SUFFIX.get(suffix.lower()):
        raise unsupported(*facts)
