"""The layout of the synthetic gland, and its sections as slides."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
import shapely
import simplejpeg
import tifffile
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.annotations import rasterise
from glandmap.demo import textures
from glandmap.files import atomic_file
from glandmap.geometry import UM_PER_MM
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.tables import write_csv

SECTION_COUNT = 5
SPACING_MM = 3.0
MPP = 2.0
_TILE_PX = 512
_TILES_DOWN, _TILES_ACROSS = 20, 24
_LAYOUT_STEP_PX = 8

GLASS, STROMA, BENIGN, PATTERN_3, PATTERN_4 = range(5)

# Centre (x, y, z from the middle of the gland) and half axes of each tumour, in mm.
_INDEX_TUMOUR = ((-4.6, 3.4, 0.0), (4.2, 2.9, 5.2))
_ITS_PATTERN_4 = ((-5.6, 3.6, 0.6), (2.3, 1.7, 4.2))
_SMALL_TUMOUR = ((4.2, -2.6, -1.6), (1.9, 1.4, 3.4))


def write_case(folder: Path) -> Path:
    """Draw every section into `folder`, apex first, and return the table that lists them."""
    paths = [folder / f"synthetic-{number}.tif" for number in range(1, SECTION_COUNT + 1)]
    for index, path in enumerate(track(paths, "Drawing synthetic sections", len(paths))):
        draw_section(path, index)
    write_csv(folder / "synthetic.csv", [{"case": "Synthetic case", "path": path.name} for path in paths])
    return folder / "synthetic.csv"


def draw_section(path: Path, index: int = SECTION_COUNT // 2) -> None:
    """Write one section as a tiled TIFF."""
    shape = (_TILES_DOWN * _TILE_PX, _TILES_ACROSS * _TILE_PX)
    kinds = np.zeros((shape[0] // _LAYOUT_STEP_PX, shape[1] // _LAYOUT_STEP_PX), np.uint8)
    for kind, outline in layout(index):
        kinds[rasterise(outline, kinds.shape, _LAYOUT_STEP_PX * MPP) > 0.5] = kind
    palette = _palette()
    with atomic_file(path) as scratch:
        tifffile.imwrite(
            scratch,
            map_threads(lambda tile: _tile(kinds, palette, *tile), np.ndindex(_TILES_DOWN, _TILES_ACROSS)),
            shape=(*shape, 3),
            dtype=np.uint8,
            tile=(_TILE_PX, _TILE_PX),
            compression="jpeg",
            resolution=(1e4 / MPP, 1e4 / MPP),
            resolutionunit="CENTIMETER",
            description="Synthetic tissue, drawn by glandmap",
        )


def layout(index: int) -> Iterator[tuple[int, BaseGeometry]]:
    """Yield what is drawn where, in µm. Later areas cover earlier ones."""
    z_mm = (index - SECTION_COUNT // 2) * SPACING_MM
    angle = np.linspace(0, 2 * np.pi, 360, endpoint=False)
    # A chestnut: narrow in front, and flat behind with a groove.
    groove = 0.12 * np.exp(-(((angle - np.pi / 2) / 0.3) ** 2))
    edge = 11 * np.cos(angle) * (1 + 0.16 * np.sin(angle)) + 9j * np.sin(angle) * (
        1 - groove - 0.08 * np.sin(angle)
    )
    size = np.sqrt(1 - ((z_mm - 0.8) / 9.5) ** 2)
    gland = _on_slide(size * edge, index)
    urethra = _on_slide(size * (-1j + np.exp(1j * angle) * (0.9 + 0.45 * np.sin(3 * angle))), index)
    yield STROMA, gland
    yield BENIGN, gland.buffer(-700) - urethra.buffer(900)
    for kind, ((x, y, z), (width, depth, height)) in (
        (PATTERN_3, _INDEX_TUMOUR),
        (PATTERN_4, _ITS_PATTERN_4),
        (PATTERN_3, _SMALL_TUMOUR),
    ):
        if abs(z_mm - z) < height:
            reach = np.sqrt(1 - ((z_mm - z) / height) ** 2) * (
                1 + 0.1 * np.sin(3 * angle + z_mm) + 0.06 * np.sin(7 * angle + x)
            )
            tumour = x + 1j * y + reach * (width * np.cos(angle) + 1j * depth * np.sin(angle))
            yield kind, _on_slide(tumour, index) & gland.buffer(-350)
    yield GLASS, urethra


def _on_slide(points_mm: NDArray[np.complex128], index: int) -> shapely.Polygon:
    """Mount a section a little askew, as a hand does."""
    centre_um = complex(_TILES_ACROSS, _TILES_DOWN) * _TILE_PX * MPP / 2
    points_um = points_mm * UM_PER_MM * np.exp(0.12j * np.sin(2.0 * (index - SECTION_COUNT // 2))) + centre_um
    return shapely.Polygon(np.column_stack([points_um.real, points_um.imag]))


def _tile(kinds: NDArray[np.uint8], palette: NDArray[np.uint8], row: int, column: int) -> bytes:
    step = _TILE_PX // _LAYOUT_STEP_PX
    here = kinds[row * step : (row + 1) * step, column * step : (column + 1) * step]
    top, left = (index * _TILE_PX % len(palette[0]) for index in (row, column))
    choices = palette[:, top : top + _TILE_PX, left : left + _TILE_PX]
    first, *others = np.unique(here)
    rgb = choices[first].copy()
    for kind in others:
        mask = (here == kind).repeat(_LAYOUT_STEP_PX, 0).repeat(_LAYOUT_STEP_PX, 1)
        np.copyto(rgb, choices[kind], where=mask[..., np.newaxis])
    return simplejpeg.encode_jpeg(rgb, quality=80, colorsubsampling="420")


@cache
def _palette() -> NDArray[np.uint8]:
    drawn = [textures.stroma(), textures.benign_glands(), textures.pattern_3(), textures.pattern_4()]
    return np.stack([np.full_like(drawn[0], textures.GLASS), *drawn])
