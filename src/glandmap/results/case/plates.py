"""Each section as it lies in the case: turned, cut out of its glass, and with its lesions coloured."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.pathology.case import Placed, Pose
from glandmap.results.case.assembly import Case
from glandmap.results.drawing import Picture
from glandmap.results.palette import SUSPICIOUS_COLOUR
from glandmap.results.slide_report import pin_um

PLATE_PX = 760
# More numbers would hide the lesions that they name.
MOST_PINNED = 20
_MOST_PINS_EACH = 3
# Of a plate's width: a suspicious focus is often smaller than a pixel.
_RING_SHARE = 0.012
_MARGIN_SHARE = 0.04
_EDGE_COLOUR = (150, 140, 155)

Pin = tuple[int, tuple[float, float]]


@dataclass(frozen=True)
class Plate:
    """`pins` has each lesion's number, with its place as percentages of the picture."""

    picture: Picture
    pins: list[Pin]


def draw_plates(case: Case) -> dict[int, Plate]:
    """Return a plate for each section's number. All have one scale, and whole sections one frame."""
    region = region_around(case.stack)
    region = region.grown(_MARGIN_SHARE * max(region.width, region.height))
    pins: defaultdict[Placed, list[Pin]] = defaultdict(list)
    for tumour in case.foremost(MOST_PINNED):
        for placed, foci in groupby(tumour.foci, lambda focus: focus.placed):
            pins[placed] += [
                (tumour.lesion.number, pin_um(each.lesion)) for each in islice(foci, _MOST_PINS_EACH)
            ]
    plates = {}
    for placed in case.stack:
        picture = _draw(case, placed, region)
        plates[placed.number] = Plate(
            picture, [(number, picture.percent(*at)) for number, at in pins[placed]]
        )
    return plates


def region_around(stack: Sequence[Placed]) -> RegionUm:
    outlines = [each for placed in stack for each in (placed.gland, *(one.outline for one in placed.lesions))]
    left, top, right, bottom = shapely.total_bounds(outlines)
    return RegionUm(left, top, right - left, bottom - top)


def posed(values: NDArray[Any], cell_um: float, pose: Pose, region: RegionUm, mpp: float) -> NDArray[Any]:
    """Show a picture that starts at its slide's corner in a region of the case."""
    if mpp > 1.5 * cell_um:
        values = cv2.GaussianBlur(values, (0, 0), 0.4 * mpp / cell_um)
    return _warped(values, cell_um, pose, region, mpp, cv2.INTER_LINEAR)


def _warped(
    values: NDArray[Any], cell_um: float, pose: Pose, region: RegionUm, mpp: float, interpolation: int
) -> NDArray[Any]:
    linear, shift = pose.matrix_um[:, :2], pose.matrix_um[:, 2]
    first_centre = (linear @ (cell_um / 2, cell_um / 2) + shift - (region.left, region.top)) / mpp - 0.5
    matrix, size = np.column_stack([linear * cell_um / mpp, first_centre]), region.shape_at(mpp)[::-1]
    return cv2.warpAffine(values, matrix, size, flags=interpolation, borderMode=cv2.BORDER_REPLICATE)


def _draw(case: Case, placed: Placed, region: RegionUm) -> Picture:
    section, mpp = placed.section, max(region.width, region.height) / PLATE_PX
    stained = Picture(posed(section.overview, section.overview_mpp, placed.pose, region, mpp), region)
    # Half muted: in so many small pictures, the stain's colour helps the eye to find its way.
    rgb = np.asarray(cv2.addWeighted(stained.muted().rgb, 0.4, stained.rgb, 0.35, 64), np.uint8)
    if found := case.findings[placed].probabilities:
        cover = _warped(found.cover, found.cell_um, placed.pose, region, mpp, cv2.INTER_NEAREST)
        from_corner = Picture(rgb, replace(region, left=0, top=0))
        rgb = from_corner.with_hatching(replace(found, cover=cover, cell_um=mpp)).rgb
    glass = placed.gland.envelope.buffer(region.width + region.height) - placed.gland
    cut_out = Picture(rgb, region).filled([(glass, (255, 255, 255))], 1)
    rings = shapely.buffer(
        shapely.get_parts(placed.pose.apply(section.suspicious)), _RING_SHARE * region.width
    )
    edged = cut_out.stroked([(placed.gland, _EDGE_COLOUR)], 1).with_lesions(placed.lesions)
    return edged.stroked(((ring, SUSPICIOUS_COLOUR) for ring in rings), 3)
