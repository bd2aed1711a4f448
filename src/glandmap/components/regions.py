"""A slide as a stream of regions with their component maps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from glandmap.components.classify import Piece, classify
from glandmap.components.levels import ComponentMap
from glandmap.components.settings import DEFAULT_SETTINGS, MapSettings
from glandmap.components.squares import read_square
from glandmap.components.survey import survey_stain
from glandmap.components.thresholds import Thresholds, choose_thresholds
from glandmap.geometry import RegionUm
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.slides import Slide, Tissue

Cell = tuple[int, int]

# The neighbours that come before a cell in reading order.
_EARLIER = ((-1, -1), (-1, 0), (-1, 1), (0, -1))


@dataclass(frozen=True)
class ComponentRegion:
    """One cell of `frame.grid_shape(region_um)`. At the slide's edges its bounds and map are cut short."""

    row: int
    column: int
    bounds: RegionUm
    tissue_share: float  # of the whole cell
    levels: ComponentMap
    damaged: bool = False  # some pixels were unreadable, and are unmapped


def component_regions(
    slide: Slide,
    tissue: Tissue,
    settings: MapSettings = DEFAULT_SETTINGS,
    *,
    thresholds: Thresholds | None = None,
    workers: int | None = None,
) -> Iterator[ComponentRegion]:
    """Yield each region that holds any tissue, in reading order. Thresholds default to the slide's."""
    if thresholds is None:
        thresholds = choose_thresholds(survey_stain(slide, tissue, settings, workers=workers), settings.rule)
    shares = tissue.fraction(settings.region_um)
    cells = [(row, column) for row, column in np.argwhere(shares > 0).tolist()]

    def map_cell(cell: Cell) -> tuple[ComponentRegion, Piece]:
        square = read_square(slide, tissue, cell, settings.region_um, settings.mpp)
        piece = classify(square.rgb, thresholds, settings, hidden=square.hidden)
        return ComponentRegion(*cell, square.region, float(shares[cell]), piece.levels, square.damaged), piece

    mapped = track(map_threads(map_cell, cells, workers), "Mapping components", len(cells))
    return _join_seams(mapped, settings.region_px)


def _join_seams(mapped: Iterable[tuple[ComponentRegion, Piece]], side_px: int) -> Iterator[ComponentRegion]:
    """Hold each region back until its neighbours' red cells have reached it.

    Reading each region with a margin would be simpler, but would decode twice as many of the slide's tiles.
    """
    waiting: dict[Cell, tuple[ComponentRegion, Piece]] = {}
    for region, piece in mapped:
        while waiting and (oldest := next(iter(waiting))) < (region.row - 1, region.column - 1):
            yield waiting.pop(oldest)[0]
        for down, across in _EARLIER:
            if entry := waiting.get((region.row + down, region.column + across)):
                neighbour = entry[1]
                piece.clear_near(neighbour.rim, (down * side_px, across * side_px))
                neighbour.clear_near(piece.rim, (-down * side_px, -across * side_px))
        waiting[region.row, region.column] = region, piece
    yield from (region for region, _ in waiting.values())
