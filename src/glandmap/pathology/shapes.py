"""Operations on outlines that lesions, cores and cases share."""

from collections.abc import Iterable, Sequence

import contourpy
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in, repaired


def multipolygon(geometry: BaseGeometry) -> MultiPolygon:
    """Keep what has an area. Set operations can also leave points and lines."""
    return MultiPolygon(polygons_in(geometry))


def outline_positive(
    field: NDArray[np.floating], cell_um: float, corner_cell: tuple[int, int] = (0, 0)
) -> MultiPolygon:
    """Outline where `field` is positive, between cell centres. It starts at `corner_cell` (row, column)."""
    # A rim of the opposite sign closes outlines exactly on the grid's edge.
    padded = -np.abs(np.pad(field, 1, "edge"))
    padded[1:-1, 1:-1] = field
    # A cell at exactly zero would let two rings touch.
    padded[np.abs(padded) < 1e-4] = -1e-4
    generator = contourpy.contour_generator(z=padded, fill_type="OuterOffset")
    shift = np.array(corner_cell[::-1]) - 0.5
    pieces = []
    for points, offsets in zip(*generator.filled(0, np.inf), strict=True):
        shell, *holes = np.split(np.round((points + shift) * cell_um, 3), offsets[1:-1])
        pieces.append(Polygon(shell, holes))
    return multipolygon(repaired(MultiPolygon(pieces).simplify(cell_um / 16)))


def fused(polygons: Sequence[Polygon]) -> MultiPolygon:
    """Unite polygons. Snapping to a nanometre closes the hairline cracks that cutting them left."""
    shapes = np.array(polygons, object)
    groups = connected_groups(len(shapes), shapely.STRtree(shapes).query(shapes, "dwithin", 0.01).T.tolist())
    united = (
        shapely.union_all(shapes[at], grid_size=1e-3) if len(at) > 1 else shapes[at[0]] for at in groups
    )
    return MultiPolygon([polygon for geometry in united for polygon in polygons_in(geometry)])


def longest_diameter_um(geometry: BaseGeometry) -> float:
    hull = shapely.get_coordinates(geometry.convex_hull)
    return max(float(np.hypot(*(hull - corner).T).max()) for corner in hull)


def group_nearby(geometries: Sequence[BaseGeometry], distance_um: float) -> list[list[int]]:
    """Group the indices of areas that touch, or are under `distance_um` apart, through any chain."""
    if not geometries:
        return []
    shapes = np.array(geometries, object)
    links = shapely.STRtree(shapes).query(shapes, predicate="intersects").T.tolist()
    if distance_um:
        # Listing every near pair would grow with the square of their density. Those that start in one
        # small square are near for certain, so only whole squares need to be compared.
        starts = shapely.get_coordinates(shapely.point_on_surface(shapes)) // (distance_um / 1.5)
        _, first, square = np.unique(starts, axis=0, return_index=True, return_inverse=True)
        links += enumerate(first[square.ravel()].tolist())
        rings, owner = shapely.get_parts(shapely.boundary(shapes), return_index=True)
        order = np.argsort(square.ravel()[owner], kind="stable")
        edges = shapely.multilinestrings(rings[order], indices=square.ravel()[owner][order])
        near = shapely.STRtree(edges).query(edges, predicate="dwithin", distance=np.nextafter(distance_um, 0))
        links += first[near.T].tolist()
    return connected_groups(len(shapes), links)


def connected_groups(count: int, links: Iterable[Sequence[int]]) -> list[list[int]]:
    """Group the numbers below `count` that are linked through any chain of pairs."""
    parent = list(range(count))

    def root(member: int) -> int:
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    for first, second in links:
        parent[root(first)] = root(second)
    groups: dict[int, list[int]] = {}
    for member in range(count):
        groups.setdefault(root(member), []).append(member)
    return list(groups.values())
