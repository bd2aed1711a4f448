"""The scorer of tile networks, which see one region at a time, as raw pixels or as a component map."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Annotated, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from glandmap import components
from glandmap.components import COLOURS, ComponentMap, MapSettings
from glandmap.models.file import Model
from glandmap.models.regions import RegionGrid, unpacking
from glandmap.models.runtime import open_session
from glandmap.models.scorer import Scores
from glandmap.models.trunk import read_mirrored
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.records import Record
from glandmap.slides import Colour, Pixels, Slide, Tissue

if TYPE_CHECKING:
    from glandmap.components import ComponentRegion

Cell = tuple[int, int]
Item = TypeVar("Item")

INPUT_PX_LIMITS = (32, 1024)
# On a processor, larger batches push the activations out of its cache.
_TILES_A_BATCH = {"CPUExecutionProvider": 4, "CUDAExecutionProvider": 64}


class TileSettings(Record):
    """Each region of `maps.region_um` becomes a picture of `input_px`: of its component map, or raw."""

    maps: MapSettings
    architecture: str
    input_px: Annotated[int, Field(ge=INPUT_PX_LIMITS[0], le=INPUT_PX_LIMITS[1])]
    components: bool

    @property
    def mpp(self) -> float:
        return self.maps.region_um / self.input_px


class TileScorer:
    def __init__(self, model: Model, *, device: str = "auto") -> None:
        self._session = open_session(model.networks["tiles_int8"], model.networks["tiles_float"], device)
        self._batch_size = _TILES_A_BATCH[self._session.get_providers()[0]]
        with unpacking(model):
            self._settings = TileSettings.model_validate(model.manifest.settings)
            if self._session.get_inputs()[0].shape[1] != self._settings.input_px:
                raise ValueError("the network takes pictures of another size")

    def score(self, slide: Slide, tissue: Tissue, *, workers: int | None = None) -> Scores:
        settings = self._settings
        grid = RegionGrid(tissue, settings.maps.region_um)

        def raw(cell: Cell) -> NDArray[np.uint8]:
            pixels = raw_tile(slide, cell, settings, tissue.glass_rgb)
            grid.damaged[cell] = pixels.unreadable is not None
            return pixels.rgb

        def mapped(region: "ComponentRegion") -> NDArray[np.uint8]:
            grid.damaged[region.row, region.column] = region.damaged
            return component_tile(whole_map(region.levels, settings.maps), settings.input_px)

        def score_cells(cells: list[Cell]) -> None:
            grid.cancer[*np.transpose(cells)] = self._probabilities([raw(cell) for cell in cells])

        def score_maps(regions: list["ComponentRegion"]) -> None:
            cells = np.transpose([(region.row, region.column) for region in regions])
            grid.cancer[*cells] = self._probabilities([mapped(region) for region in regions])

        if settings.components:
            found = components.component_regions(slide, tissue, settings.maps, workers=workers)
            wanted = (region for region in found if grid.wanted[region.row, region.column])
            done = map_threads(score_maps, _batches(wanted, self._batch_size), workers)
        else:
            cells = ((row, column) for row, column in np.argwhere(grid.wanted).tolist())
            batches = list(_batches(cells, self._batch_size))
            done = track(map_threads(score_cells, batches, workers), "Scoring regions", len(batches))
        for _ in done:
            pass
        return grid.scores()

    def _probabilities(self, tiles: list[NDArray[np.uint8]]) -> NDArray[np.float32]:
        benign, cancer = self._session.run(None, {"rgb": np.stack(tiles)})[0].T
        return np.exp(cancer - np.logaddexp(benign, cancer))


def _batches(stream: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(islice(stream, size)), [])


def raw_tile(slide: Slide, cell: Cell, settings: TileSettings, glass: Colour) -> Pixels:
    """Read a region. One that the image cuts short is mirrored, since stretching would change its scale."""
    rows, columns = (range(index * settings.input_px, (index + 1) * settings.input_px) for index in cell)
    return read_mirrored(slide, rows, columns, settings.mpp, glass)


def whole_map(levels: ComponentMap, maps: MapSettings) -> ComponentMap:
    """Mirror a map that the image cuts short, up to the size of a whole region's."""
    return np.pad(levels, [(0, maps.map_px - side) for side in levels.shape], "symmetric")


def component_tile(levels: ComponentMap, input_px: int) -> NDArray[np.uint8]:
    """Draw nuclei red, stroma green and lumina blue, and resize bilinearly."""
    return np.asarray(cv2.resize(COLOURS.take(levels, axis=0), (input_px, input_px)), np.uint8)
