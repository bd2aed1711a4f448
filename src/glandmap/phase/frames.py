"""From a microscope's frames to a phase image on disk."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from glandmap import glands
from glandmap.errors import FileError, UsageError, naming
from glandmap.files import StrPath, refuse_overwriting
from glandmap.glands import Image
from glandmap.glands import reconstruct as reconstruct
from glandmap.phase.tiff import Plane, read_plane, read_planes, required_pixel_size
from glandmap.progress import track
from glandmap.slides import write_ome_pyramid


def reconstruct_files(
    paths: Sequence[StrPath],
    output: StrPath,
    *,
    mpp: float | None = None,
    grid: tuple[int, int] = (1, 1),
    overlap: float | None = None,
    snake: bool = False,
    attenuation: float = 1.0,
    dark: StrPath | None = None,
    median: bool = False,
    unwrap: bool = False,
    workers: int | None = None,
) -> Image:
    """Write the phase of a field, or of a `grid` (rows, columns) of fields, as a float32 OME-TIFF.

    The files hold four frames a field in recorded order, singly or in stacks. Fields run along the rows from
    the top left; with `snake`, every second row runs back. `overlap` is a share of a field's side.
    """
    rows, columns = grid
    if min(grid) < 1 or not paths or (overlap is None) != (grid == (1, 1)):
        raise UsageError("give some frames and, for more than one field, both --grid and --overlap")
    if Path(output).suffix.lower() not in (".tif", ".tiff"):
        raise UsageError(f"the output is a TIFF, so its name must end in .tif, not {Path(output).name!r}")
    refuse_overwriting(output, [*paths, *filter(None, [dark])])
    dark_frame = read_plane(Path(dark))[0] if dark else 0.0
    reader = _FrameReader([Path(path) for path in paths], mpp)
    fields = []
    for path, frames in track(reader.fields(rows * columns), "Reconstructing", rows * columns):
        with naming(path):
            fields.append(
                reconstruct(
                    frames,
                    attenuation=attenuation,
                    dark=dark_frame,
                    median=median,
                    unwrap=unwrap,
                    workers=workers,
                )
            )
    phase = fields[0]
    if overlap is not None:
        by_row = [fields[row * columns :][:columns][:: -1 if snake and row % 2 else 1] for row in range(rows)]
        with naming(paths[0]):
            phase = glands.stitch(by_row, overlap)
    write_ome_pyramid(output, phase, reader.mpp, workers=workers)
    return phase


class _FrameReader:
    """Deals frames out in fours, holding one file at a time. `mpp` is known once a field has been dealt."""

    def __init__(self, paths: list[Path], mpp: float | None) -> None:
        self._paths = paths
        self._given_mpp = mpp
        self.mpp = math.nan

    def fields(self, count: int) -> Iterator[tuple[Path, list[Plane]]]:
        """Yield each field's first file and its frames."""
        frames = self._frames()
        for done in range(count):
            field = list(islice(frames, 4))
            if len(field) < 4:
                raise self._miscount(4 * done + len(field), count)
            yield field[0][0], [plane for _, plane in field]
        if surplus := sum(1 for _ in frames):
            raise self._miscount(4 * count + surplus, count)

    def _miscount(self, found: int, fields: int) -> FileError:
        need = (
            "one field needs 4 (for more, give --grid)"
            if fields == 1
            else f"{fields} fields need {4 * fields}"
        )
        amount = "few" if found < 4 * fields else "many"
        return FileError(self._paths[0], f"too {amount} frames: {found} were given, and {need}")

    def _frames(self) -> Iterator[tuple[Path, Plane]]:
        if twice := [path for path, count in Counter(self._paths).items() if count > 1]:
            raise FileError(twice[0], "is given twice")
        for index, path in enumerate(self._paths):
            planes, stated = read_planes(path)
            size = required_pixel_size(path, stated, self._given_mpp)
            if index == 0:
                self.mpp = size.x
            if not all(math.isclose(side, self.mpp, rel_tol=1e-3) for side in (size.x, size.y)):
                cause = f"has pixels of {size.x:g} × {size.y:g} µm; all frames need the same square pixels"
                raise FileError(path, cause)
            yield from ((path, plane) for plane in planes)
