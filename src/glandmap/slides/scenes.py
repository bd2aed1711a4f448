"""Laying a file's scenes side by side, so that they are one slide."""

import math
from collections.abc import Sequence

from glandmap.geometry import PixelFrame, Scene
from glandmap.slides.formats import Source
from glandmap.slides.scale import PixelSize

# Wider than the 3 mm across which foci join.
_SMALLEST_GAP_UM = 3500
# A scene that starts on this grid is reduced and scored exactly as it would be alone.
_GRID_PX = 1024


def slide_frame(source: Source, pixel_size: PixelSize) -> PixelFrame:
    """Return the frame of all the scenes. Its pixels and its corner are those of the largest."""
    base = source.scans[0].levels[0]
    size = base.x.size, base.y.size
    if len(source.scans) == 1:
        return PixelFrame(*size, pixel_size.x, pixel_size.y, source.origin_px, source.qupath_corner_px)
    scales = [_relative_pixel(scan.pixel_size, source.pixel_size) for scan in source.scans]
    sizes = [
        (math.ceil(scan.levels[0].x.size * across), math.ceil(scan.levels[0].y.size * down))
        for scan, (across, down) in zip(source.scans, scales, strict=True)
    ]
    # As a power of two the gap survives a slightly corrected pixel size, and so do a reviewer's edits.
    gap_px = 2 ** math.ceil(math.log2(_SMALLEST_GAP_UM / min(pixel_size.x, pixel_size.y)))
    corners = _shelved(sizes, gap_px)
    scenes = tuple(
        Scene(
            number=scan.number,
            left_um=left * pixel_size.x,
            top_um=top * pixel_size.y,
            width_px=scan.levels[0].x.size,
            height_px=scan.levels[0].y.size,
            mpp_x=across * pixel_size.x,
            mpp_y=down * pixel_size.y,
        )
        for scan, (left, top), (across, down) in zip(source.scans, corners, scales, strict=True)
    )
    width, height = (max(c[axis] + s[axis] for c, s in zip(corners, sizes, strict=True)) for axis in (0, 1))
    return PixelFrame(width, height, pixel_size.x, pixel_size.y, scenes=scenes)


def _relative_pixel(own: PixelSize | None, largest: PixelSize | None) -> tuple[float, float]:
    return (own.x / largest.x, own.y / largest.y) if own and largest else (1, 1)


def _shelved(sizes: Sequence[tuple[int, int]], gap_px: int) -> list[tuple[int, int]]:
    """Return each scene's corner. They go in rows of equal number, so that many make a block, not a line."""

    def after(edge: int) -> int:
        return math.ceil((edge + gap_px) / _GRID_PX) * _GRID_PX

    a_row = math.ceil(math.sqrt(len(sizes)))
    corners, top = [], 0
    for first in range(0, len(sizes), a_row):
        row, left = sizes[first : first + a_row], 0
        for width, _ in row:
            corners.append((left, top))
            left = after(left + width)
        top = after(top + max(height for _, height in row))
    return corners
