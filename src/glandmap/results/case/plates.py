"""Each section as it lies in the case: turned, cut out of its glass, and with its lesions coloured."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.pathology.case import Placed, Pose
from glandmap.results.case.assembly import Case
from glandmap.results.drawing import Picture
from glandmap.results.slide_report import _pin_um

PLATE_PX = 760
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
    pins = defaultdict(list)
    for tumour in case.tumours:
        for focus in tumour.foci:
            pins[focus.placed].append((tumour.lesion.number, _pin_um(focus.lesion)))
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
    """Show a raster that starts at its slide's corner in a region of the case."""
    if mpp > 1.5 * cell_um:
        values = cv2.GaussianBlur(values, (0, 0), 0.4 * mpp / cell_um)
    linear, shift = pose.matrix_um[:, :2], pose.matrix_um[:, 2]
    first_centre = (linear @ (cell_um / 2, cell_um / 2) + shift - (region.left, region.top)) / mpp - 0.5
    matrix = np.column_stack([linear * cell_um / mpp, first_centre])
    return cv2.warpAffine(values, matrix, region.shape_at(mpp)[::-1], borderMode=cv2.BORDER_REPLICATE)


def _draw(case: Case, placed: Placed, region: RegionUm) -> Picture:
    section = placed.section
    rows, columns = section.overview.shape[:2]
    slide = Picture(
        section.overview, RegionUm(0, 0, columns * section.overview_mpp, rows * section.overview_mpp)
    )
    # Half muted: with so many small pictures, the stain's colour helps the eye to tell them apart.
    slide = replace(slide, rgb=np.asarray(cv2.addWeighted(slide.muted().rgb, 0.4, slide.rgb, 0.35, 64)))
    if probabilities := case.findings[placed].probabilities:
        slide = slide.with_hatching(probabilities)
    mpp = max(region.width, region.height) / PLATE_PX
    picture = Picture(posed(slide.rgb, section.overview_mpp, placed.pose, region, mpp), region)
    around = region.grown(mpp)
    glass = shapely.box(around.left, around.top, around.left + around.width, around.top + around.height)
    cut_out = picture.filled([(glass - placed.gland, (255, 255, 255))], 1)
    return cut_out.stroked([(placed.gland, _EDGE_COLOUR)], 1).with_lesions(placed.lesions)
