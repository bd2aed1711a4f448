"""Pictures of a slide, with outlines and maps drawn over them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.polygons import polygons_in
from glandmap.geometry import UM_PER_MM, RegionUm
from glandmap.labels import Cover
from glandmap.models import ProbabilityMap
from glandmap.pathology import Lesion, Suspicious
from glandmap.results.palette import HATCH_COLOURS, SUSPICIOUS_COLOUR, Colour, label_colour
from glandmap.slides.pixels import halved

_FRACTION_BITS = 4
_HATCH_PERIOD_PX = 8
# From probability 0 to 1, ever darker.
HEAT_COLOURS: tuple[Colour, ...] = (
    (226, 230, 236),
    (158, 190, 222),
    (84, 130, 190),
    (44, 70, 144),
    (16, 16, 70),
)


@dataclass(frozen=True, eq=False)
class Picture:
    """RGB pixels that show exactly `region`. Each method returns a new picture."""

    rgb: NDArray[np.uint8]
    region: RegionUm

    @classmethod
    def from_raster(cls, rgb: NDArray[np.uint8], mpp: float, region: RegionUm, longest_px: int) -> Self:
        """Show a region of a picture of the whole slide, which starts at the slide's corner."""
        target_mpp = max(region.width, region.height) / longest_px
        top, left = (max(0, math.floor(start / mpp)) for start in (region.top, region.left))
        part = rgb[
            top : math.ceil((region.top + region.height) / mpp),
            left : math.ceil((region.left + region.width) / mpp),
        ]
        region_in_part = replace(region, left=region.left - left * mpp, top=region.top - top * mpp)
        # Interpolation alone would alias below half size.
        while target_mpp >= 2 * mpp and min(part.shape[:2]) > 1:
            part, mpp = halved(part), 2 * mpp
        return cls(_sample(part, mpp, region_in_part, region.shape_at(target_mpp), cv2.INTER_LINEAR), region)

    def muted(self) -> Self:
        """Fade the stain, whose pink and purple would fight the overlay's colours."""
        to_grey = np.tile([0.299, 0.587, 0.114], (3, 1))
        fade = np.column_stack([0.8 * (0.3 * np.eye(3) + 0.7 * to_grey), np.full(3, 0.2 * 255)])
        return replace(self, rgb=np.asarray(cv2.transform(self.rgb, fade), np.uint8))

    def filled(self, areas: Iterable[tuple[BaseGeometry, Colour]], opacity: float) -> Self:
        paint = self.rgb.copy()
        for geometry, colour in areas:
            cv2.fillPoly(paint, self._rings(geometry), colour, shift=_FRACTION_BITS)
        cv2.addWeighted(paint, opacity, self.rgb, 1 - opacity, 0, dst=paint)
        return replace(self, rgb=paint)

    def stroked(self, areas: Iterable[tuple[BaseGeometry, Colour]], width_px: int) -> Self:
        rgb = self.rgb.copy()
        for geometry, colour in areas:
            cv2.polylines(rgb, self._rings(geometry), True, colour, width_px, cv2.LINE_AA, _FRACTION_BITS)
        return replace(self, rgb=rgb)

    def with_lesions(self, lesions: Iterable[Lesion], *, fill: bool = True) -> Self:
        """Colour lesions by pattern: filled for an overview, or as lines that leave the tissue visible."""
        parts = [
            (part, label_colour(label)) for lesion in lesions for label, part in lesion.all_parts.items()
        ]
        if fill:
            return self.filled(parts, 0.7).stroked(((part, (30, 30, 30)) for part, _ in parts), 1)
        return self.stroked(((part, (255, 255, 255)) for part, _ in parts), 3).stroked(parts, 2)

    def with_suspicious(self, foci: Iterable[Suspicious]) -> Self:
        """Ring each focus, widely enough to be seen at any scale, and leave its tissue visible."""
        margin_um = 4 * self.region.width / self.rgb.shape[1]
        rings = [focus.whole_outline.buffer(margin_um, quad_segs=4) for focus in foci]
        edged = self.stroked(((ring, (30, 30, 30)) for ring in rings), 4) if rings else self
        return edged.stroked(((ring, SUSPICIOUS_COLOUR) for ring in rings), 2)

    def with_hatching(self, probabilities: ProbabilityMap) -> Self:
        """Hatch what was not assessed, and, the other way, tissue that is unfamiliar to the model."""
        if probabilities.cover.max() <= Cover.TISSUE:
            return self
        rgb, cover = self.rgb.copy(), self._cells(probabilities.cover, probabilities.cell_um)
        for kind, colour in HATCH_COLOURS.items():
            rows, columns = np.nonzero(cover == kind.value)
            on_line = (columns - rows if kind is Cover.UNFAMILIAR else columns + rows) % _HATCH_PERIOD_PX < 2
            rgb[rows[on_line], columns[on_line]] = colour
        return replace(self, rgb=rgb)

    def as_heat_map(self, probabilities: ProbabilityMap) -> Self:
        """Show the probability of cancer in place of the slide, and white where nothing was scored."""
        cancer = self._cells(probabilities.cancer, probabilities.cell_um)
        stops = np.linspace(0, 254, len(HEAT_COLOURS))
        ramp = [
            np.interp(np.arange(256), stops, channel, right=255) for channel in np.transpose(HEAT_COLOURS)
        ]
        levels = np.nan_to_num(cancer * 254, nan=255).astype(np.uint8)
        return replace(self, rgb=np.column_stack(ramp).astype(np.uint8).take(levels, axis=0))

    def percent(self, x_um: float, y_um: float) -> tuple[float, float]:
        """Return a place as percentages of the picture's width and height."""
        region = self.region
        return 100 * (x_um - region.left) / region.width, 100 * (y_um - region.top) / region.height

    @property
    def scale_bar(self) -> tuple[float, str]:
        """A round length of at most a quarter of the width: its percentage of the width, and its caption."""
        limit_um = self.region.width / 4
        decade = 10 ** math.floor(math.log10(limit_um))
        length_um = max(step * decade for step in (1, 2, 5) if step * decade <= limit_um)
        caption = f"{length_um / UM_PER_MM:g} mm" if length_um >= UM_PER_MM else f"{length_um:g} µm"
        return 100 * length_um / self.region.width, caption

    def _cells(self, values: NDArray[Any], cell_um: float) -> NDArray[Any]:
        return _sample(values, cell_um, self.region, self.rgb.shape[:2], cv2.INTER_NEAREST)

    def _rings(self, geometry: BaseGeometry) -> list[NDArray[np.int32]]:
        corner = (self.region.left, self.region.top)
        px_per_um = np.divide(self.rgb.shape[1::-1], (self.region.width, self.region.height))
        # OpenCV puts a pixel's centre, not its corner, at whole coordinates.
        return [
            np.round(((shapely.get_coordinates(ring) - corner) * px_per_um - 0.5) * 2**_FRACTION_BITS).astype(
                np.int32
            )
            for polygon in polygons_in(geometry)
            for ring in shapely.get_rings(polygon)
        ]


def _sample(
    values: NDArray[Any], cell_um: float, region: RegionUm, shape: tuple[int, ...], interpolation: int
) -> NDArray[Any]:
    rows, columns = shape
    across, down = region.width / columns / cell_um, region.height / rows / cell_um
    to_source = np.array(
        [
            [across, 0, region.left / cell_um + (across - 1) / 2],
            [0, down, region.top / cell_um + (down - 1) / 2],
        ]
    )
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(values, to_source, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE)
