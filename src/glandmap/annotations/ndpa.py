"""Hamamatsu NDPA: outlines in nanometres from the centre of the glass, which only the slide can place."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from glandmap.annotations.drawing import Drawing, Mark, Space, areas_and_open_marks, stated
from glandmap.annotations.polygons import Points, ellipse, lined, outlined, points
from glandmap.annotations.xml import number
from glandmap.errors import FileError, blaming
from glandmap.geometry import UM_PER_CM

NM_PER_UM = 1000
_OFFSET_TAGS = 65422, 65423  # the scan's centre, in nm from the centre of the glass


def read_ndpa(root: Element) -> Drawing:
    views = root.findall("ndpviewstate")
    marks = []
    for view in views:
        for annotation in view.iterfind("annotation"):
            colour = stated(annotation.get("color"))
            names = stated(view.findtext("title"), view.findtext("details")) or colour or ("unnamed",)
            marks.append(Mark(_drawn_um(annotation), names, view.findtext("title", ""), colour))
    areas, open_marks = areas_and_open_marks(marks)
    return Drawing("NDPA", areas, Space.GLASS, len(views) - len(areas), open_marks=open_marks)


def _drawn_um(annotation: Element) -> BaseGeometry:
    if annotation.get("type") == "circle":
        radius = points([(number(annotation.findtext("radius")),) * 2])[0] / NM_PER_UM
        return ellipse(_points_um([annotation])[0], *np.diag(radius))
    corners = _points_um(annotation.findall("pointlist/point"))
    return lined(corners) if annotation.findtext("closed", "1").strip() == "0" else outlined(corners)


def _points_um(elements: list[Element]) -> Points:
    return points([[number(element.findtext(axis)) for axis in "xy"] for element in elements]) / NM_PER_UM


def placed_on(drawing: Drawing, slide: Path) -> Drawing:
    """Return the drawing in the level-0 pixels of its NDPI slide."""
    import tifffile

    try:
        with blaming(slide, "read"), tifffile.TiffFile(slide) as tiff:
            page = tiff.pages.first
            centre_um = np.array([page.tags[code].value for code in _OFFSET_TAGS], float) / NM_PER_UM
            mpp = np.array([UM_PER_CM / side for side in page.get_resolution(tifffile.RESUNIT.CENTIMETER)])
            centre_px = np.array([page.imagewidth, page.imagelength]) / 2
    except (tifffile.TiffFileError, LookupError, ValueError, ZeroDivisionError) as error:
        raise FileError(slide, "is not an NDPI slide, so NDPA outlines cannot be placed on it") from error
    marks = [
        replace(
            mark, geometry=shapely.transform(mark.geometry, lambda um: (um - centre_um) / mpp + centre_px)
        )
        for mark in drawing.marks
    ]
    return replace(drawing, marks=marks, space=Space.SCANNED_BOX, mpp=float(np.sqrt(mpp.prod())))
