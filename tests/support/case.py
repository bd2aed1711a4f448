"""Synthetic serial sections whose volumes, places and turns are known."""

import re
from html import unescape

import cv2
import numpy as np
import shapely
from PIL import Image
from shapely import affinity

from glandmap.annotations import Outline, rasterise, write_qupath
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.pathology import Rules, find_lesions
from glandmap.pathology.case import Section
from glandmap.pathology.shapes import multipolygon
from glandmap.tables import write_csv
from tests.support.results import disc, painted_result
from tests.support.slides import GLASS, stained

MPP = 125
SIDE_PX = 400
CENTRE_UM = (25_000, 25_000)


def ellipse(x_mm, y_mm, across_mm, down_mm):
    """Return an ellipse of these half axes, placed from the middle of the slide."""
    return affinity.scale(disc(25 + x_mm, 25 + y_mm, 1), across_mm, down_mm)


OVAL = ellipse(0, 0, 19, 14)
SMALL_OVAL = affinity.scale(disc(6, 4.5, 1), 5.7, 4.2)
# Neither a turn nor a flip maps this onto itself.
LOPSIDED = shapely.union_all([ellipse(0, 0, 15, 12), ellipse(12, -8, 6, 6), ellipse(-3, 11, 3, 6)])


def ellipsoid_section(centre_mm, half_axes_mm, position_mm):
    """Return the section of an ellipsoid and its exact area in mm², or None and 0."""
    (x, y, z), (a, b, c) = centre_mm, half_axes_mm
    left = 1 - ((position_mm - z) / c) ** 2
    return (ellipse(x, y, a * left**0.5, b * left**0.5), np.pi * a * b * left) if left > 0 else (None, 0)


def mounted(geometry, turn_deg=0, flip=False, shift_mm=(0, 0)):
    """Mount a section so that mirroring it, and then turning it clockwise by `turn_deg`, puts it right."""
    geometry = affinity.rotate(geometry, -turn_deg, CENTRE_UM)
    geometry = affinity.scale(geometry, -1 if flip else 1, 1, origin=CENTRE_UM)
    return affinity.translate(geometry, 1000 * shift_mm[0], 1000 * shift_mm[1])


def picture(gland, seed=0):
    share = rasterise(gland, (SIDE_PX, SIDE_PX), MPP)[..., None]
    tissue = cv2.blur(stained(SIDE_PX, SIDE_PX, seed=seed), (2, 2))
    return np.rint(share * tissue + (1 - share) * GLASS).astype(np.uint8)


def section(outlines=None, *, gland=OVAL, seed=0, given=None, **mounting):
    """`outlines` maps labels to geometries. `given` holds the user's flip and rotation_deg."""
    gland = multipolygon(mounted(gland, **mounting))
    moved = {Label(label): mounted(outline, **mounting) for label, outline in (outlines or {}).items()}
    return Section(gland, find_lesions(moved, Rules()), picture(gland, seed), MPP, **(given or {}))


def write_section(folder, name, outlines=(), *, gland=OVAL, seed=0, **mounting):
    """Write a coarse picture and its outlines, as pairs of name and geometry. Return the table's row."""
    Image.fromarray(picture(mounted(gland, **mounting), seed)).save(folder / f"{name}.png", compress_level=0)
    drawn = [
        Outline(label, mounted(outline, **mounting), (0, 0, 0)) for label, outline in outlines if outline
    ]
    write_qupath(folder / f"{name}.geojson", drawn, PixelFrame(SIDE_PX, SIDE_PX, MPP, MPP))
    return {"path": f"{name}.png", "annotations": f"{name}.geojson", "mpp": MPP}


def write_table(folder, rows, name="case.csv"):
    write_csv(folder / name, rows)
    return folder / name


def painted_section(folder, name, tumours=(), *, doubtful=(), **changes):
    """Save a mapped section of 12 × 9 mm whose map is painted. The model doubts the `doubtful` outlines."""
    result = painted_result(tumours, tissue=SMALL_OVAL, specimen="prostatectomy")
    if doubtful:
        result = result.with_outlines(result.outlines, {Label.G3: shapely.union_all(doubtful)})
    result.model_copy(update=changes).save(folder / name)
    return {"path": name}


def page_of(folder):
    return (folder / "report.html").read_text(encoding="utf-8")


def words_of(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]+>", " ", html, flags=re.DOTALL)).split())


def rows_of(html, heading):
    """Return the words in each cell of the table under a heading."""
    table = html.split(f"<h2>{heading}</h2>")[1].split("</table>")[0].split("<tbody>")[1]
    return [
        [words_of(cell) for cell in re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
        for row in table.split("</tr>")[:-1]
    ]


def codes(case):
    return [notice.code for notice in case.notices]
