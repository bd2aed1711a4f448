"""Writing pyramidal OME-TIFF, which QuPath, Fiji and napari open at the right scale."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.files import StrPath, atomic_file
from glandmap.geometry import UM_PER_CM
from glandmap.parallel import worker_count

_TILE_PX = 512
# TIFF asks for this. Small pictures get small tiles, as padding them would take longer than writing them.
_TILE_MULTIPLE_PX = 16


def write_ome_pyramid(
    path: StrPath,
    image: NDArray[Any],
    mpp: float,
    *,
    channels: Sequence[str] | None = None,
    palette: NDArray[np.uint8] | None = None,
    workers: int | None = None,
) -> None:
    """Write `image` atomically and without loss, halving it until one tile holds it.

    `image` is (rows, columns), RGB as (rows, columns, 3), or, with `channels` to name them,
    (channels, rows, columns). It may be a `numpy.memmap`, which is read one tile at a time. Reduced levels
    take every second pixel, so labels stay labels and missing values do not spread. `palette` gives the
    RGB colour that viewers show for each 8-bit label.
    """
    import tifffile

    is_rgb = image.ndim == 3 and channels is None
    planes = image if image.ndim == 3 and not is_rgb else image[np.newaxis]
    metadata: dict[str, Any] = {
        "axes": "CYXS" if is_rgb else "CYX",
        "PhysicalSizeX": mpp,
        "PhysicalSizeY": mpp,
    }
    if channels is not None:
        metadata["Channel"] = {"Name": list(channels)}
    halvings = ((max(planes.shape[1:3]) - 1) // _TILE_PX).bit_length()
    is_big = image.nbytes > 2**31
    with atomic_file(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=is_big, ome=True) as tiff:
        for halving in range(halvings + 1):
            step = 2**halving
            level = planes[:, ::step, ::step]
            tiff.write(
                _tiles(level),
                shape=level.shape,
                dtype=level.dtype,
                tile=[min(_TILE_PX, side + -side % _TILE_MULTIPLE_PX) for side in level.shape[1:3]],
                photometric="rgb" if is_rgb else "minisblack" if palette is None else "palette",
                colormap=None if palette is None else _colour_map(palette),
                compression="zlib",
                compressionargs={"level": 1},
                resolution=(UM_PER_CM / (mpp * step),) * 2,
                resolutionunit="CENTIMETER",
                subifds=None if halving else halvings,
                subfiletype=1 if halving else 0,
                metadata=None if halving else metadata,
                maxworkers=worker_count(workers),
                buffersize=2**24,
            )


def _colour_map(palette: NDArray[np.uint8]) -> NDArray[np.uint16]:
    colours = np.zeros((3, 256), np.uint16)
    colours[:, : len(palette)] = palette.T
    return colours * np.uint16(257)


def _tiles(planes: NDArray[Any]) -> Iterator[NDArray[Any]]:
    for plane in planes:
        for top in range(0, plane.shape[0], _TILE_PX):
            for left in range(0, plane.shape[1], _TILE_PX):
                yield np.ascontiguousarray(plane[top : top + _TILE_PX, left : left + _TILE_PX])
