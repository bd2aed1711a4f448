"""From outlines to grids and back, both exact."""

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import Points, polygons_in


def rasterise(geometry: BaseGeometry, shape: tuple[int, int], cell_um: float) -> NDArray[np.float32]:
    """Return the share of each cell that a valid geometry covers, on a grid that starts at (0, 0)."""
    shares = np.zeros(shape, np.float32)
    window, covered = rasterise_window(geometry, shape, cell_um)
    shares[window] = covered
    return shares


def rasterise_window(
    geometry: BaseGeometry, shape: tuple[int, int], cell_um: float
) -> tuple[tuple[slice, slice], NDArray[np.float64]]:
    """Return the part of the grid around the geometry, and the shares in it.

    By Green's theorem, each piece of an edge adds its signed height to every cell on its right, and part
    of it to its own cell. A running sum along the rows then gives the areas.
    """
    rings = shapely.get_rings(shapely.orient_polygons(np.array(polygons_in(geometry), dtype=object)))
    if not len(rings):
        return (slice(0), slice(0)), np.zeros((0, 0))
    vertices, ring_of = shapely.get_coordinates(rings, return_index=True)
    vertices /= cell_um
    low = np.clip(np.floor(vertices.min(axis=0)), 0, shape[::-1]).astype(int)
    high = np.clip(np.ceil(vertices.max(axis=0)), 0, shape[::-1]).astype(int)
    size = columns, rows = high - low
    in_ring = ring_of[:-1] == ring_of[1:]
    starts, ends = _split_at_grid_lines(vertices[:-1][in_ring] - low, vertices[1:][in_ring] - low, size)
    starts, ends = np.clip(starts, 0, size), np.clip(ends, 0, size)
    heights, middles = starts[:, 1] - ends[:, 1], (starts + ends) / 2
    column, row = middles.astype(int).T
    passed_on = heights * (middles[:, 0] - column)
    steps = np.zeros((rows + 1, columns + 2))
    np.add.at(steps, (row, column), heights - passed_on)
    np.add.at(steps, (row, column + 1), passed_on)
    shares = steps.cumsum(axis=1, out=steps).round(9, out=steps).clip(0, 1, out=steps)
    return (slice(low[1], high[1]), slice(low[0], high[0])), shares[:rows, :columns]


def _split_at_grid_lines(starts: Points, ends: Points, size: NDArray[np.int_]) -> tuple[Points, Points]:
    """Cut edges into pieces that each lie in one cell, or outside the grid."""
    every = np.arange(len(starts))
    edges, fractions = [every, every], [np.zeros(len(starts)), np.ones(len(starts))]
    for start, end, limit in zip(starts.T, ends.T, size, strict=True):
        first = np.maximum(np.floor(np.minimum(start, end)) + 1, 0)
        last = np.minimum(np.ceil(np.maximum(start, end)) - 1, limit)
        counts = np.maximum(last - first + 1, 0).astype(int)
        edge = np.repeat(every, counts)
        lines = first[edge] + np.arange(len(edge)) - (counts.cumsum() - counts)[edge]
        edges.append(edge)
        fractions.append((lines - start[edge]) / (end - start)[edge])
    edge, fraction = np.concatenate(edges), np.concatenate(fractions)
    order = np.lexsort((fraction, edge))
    edge, fraction = edge[order], fraction[order]
    cuts = starts[edge] + fraction[:, None] * (ends - starts)[edge]
    in_edge = edge[:-1] == edge[1:]
    return cuts[:-1][in_edge], cuts[1:][in_edge]


def trace_mask(mask: NDArray[np.bool_]) -> list[Polygon]:
    """Return valid polygons along the edges of the set pixels. Those that meet at a corner stay apart."""
    import cv2

    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    polygons = []
    for index, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        piece = (pieces[top : top + height, left : left + width] == index).astype(np.uint8)
        # Contours run through pixel centres. At twice the size, each centre rounds to a pixel's corner.
        doubled = cv2.resize(piece, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
        contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        *holes, shell = (
            (ring[:, 0] + 1) // 2 + (left, top) for ring in sorted(contours, key=cv2.contourArea)
        )
        polygons.append(Polygon(shell, holes))
    return list(shapely.remove_repeated_points(np.array(polygons, dtype=object)))
