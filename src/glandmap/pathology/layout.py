"""What lies on a slide: a section or needle cores, and perhaps several levels of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, affinity
from shapely.geometry.base import BaseGeometry

from glandmap.annotations import rasterise
from glandmap.annotations.polygons import polygons_in, union
from glandmap.labels import Specimen
from glandmap.records import GeometryUm, Record

# x' = a x + b y + e and y' = c x + d y + f, in shapely's order: a, b, c, d, e, f.
Affine = tuple[float, float, float, float, float, float]
IN_PLACE: Affine = (1, 0, 0, 1, 0, 0)


class Place(NamedTuple):
    """Indices into `Layout.units`."""

    unit: int = 0
    level: int = 0


class Level(Record):
    """One cut of a core or a section. `onto_first` lays it over the first level of the same."""

    tissue: GeometryUm
    onto_first: Affine = IN_PLACE


class Layout(Record):
    """`units` holds the levels of each core, in order, or of each piece of a section.

    A unit's first level is its largest, and stands for it. A section that is not repeated needs no units.
    """

    specimen: Specimen = Specimen.PROSTATECTOMY
    looks_like_cores: bool = False
    units: list[list[Level]] = []

    @property
    def level_count(self) -> int:
        return max(map(len, self.units), default=1)

    @property
    def has_cores(self) -> bool:
        return self.specimen is Specimen.BIOPSY and bool(self.units)

    @property
    def tissues(self) -> dict[Place, MultiPolygon]:
        return {
            Place(unit, index): level.tissue
            for unit, levels in enumerate(self.units)
            for index, level in enumerate(levels)
        }

    def places(self, geometries: Sequence[BaseGeometry]) -> list[Place]:
        """Return the level on which, or nearest to which, each geometry lies."""
        tissues = self.tissues
        if not (tissues and geometries):
            return [Place()] * len(geometries)
        inside = shapely.point_on_surface(np.array(geometries, object))
        places = list(tissues)
        return [places[index] for index in shapely.STRtree(list(tissues.values())).nearest(inside)]

    def carried(self, geometry: BaseGeometry, place: Place) -> BaseGeometry:
        """Move a geometry from its level to the same spot on the first."""
        if not place.level:
            return geometry
        return affinity.affine_transform(geometry, self.units[place.unit][place.level].onto_first)

    def on_first_levels(self, geometries: Iterable[BaseGeometry]) -> MultiPolygon:
        """Move outlines from every level onto the one that counts."""
        polygons = [polygon for geometry in geometries for polygon in polygons_in(geometry)]
        return union(map(self.carried, polygons, self.places(polygons)))

    def counted(self, tissue: NDArray[np.float32], cell_um: float) -> NDArray[np.float32]:
        """Return a grid of tissue shares, from the slide's corner, without the levels that repeat another."""
        if self.level_count == 1:
            return tissue

        def distance_to(*, repeats: bool) -> NDArray[np.float32]:
            levels = union(level for place, level in self.tissues.items() if bool(place.level) == repeats)
            outside = rasterise(levels, tissue.shape, cell_um) == 0
            return np.asarray(cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3), np.float32)

        return np.where(distance_to(repeats=True) < distance_to(repeats=False), np.float32(0), tissue)
