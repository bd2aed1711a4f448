"""Segmenting a phase image into files."""

from pathlib import Path

import shapely

from glandmap.annotations import Outline, trace_mask, write_qupath
from glandmap.errors import FileError
from glandmap.files import StrPath, refuse_overwriting, write_file
from glandmap.glands import WORKING_MPP, GlandMap, Part
from glandmap.phase.image import Calibration, read_phase, resized_labels
from glandmap.phase.pictures import COLOURS, PALETTE, gland_picture
from glandmap.phase.segmenter import Segmenter
from glandmap.results.pages import encode_image
from glandmap.slides import write_ome_pyramid


def segment(
    path: StrPath,
    folder: StrPath,
    *,
    segmenter: Segmenter,
    calibration: Calibration | None = None,
    overwrite: bool = False,
    workers: int | None = None,
) -> GlandMap:
    """Write `labels.ome.tif` on the image's own pixels, `glands.geojson` for QuPath, and `glands.png`."""
    labels, outlines, picture = (
        Path(folder, name) for name in ("labels.ome.tif", "glands.geojson", "glands.png")
    )
    for output in (labels, outlines, picture):
        refuse_overwriting(output, [path])
        if output.exists() and not overwrite:
            raise FileError(
                output, "exists and may hold your corrections; use another folder, or --overwrite"
            )
    image = read_phase(path, calibration)
    gland_map = segmenter.segment(image, workers=workers)
    write_file(picture, encode_image(gland_picture(image, gland_map), "png"))
    write_qupath(outlines, _gland_outlines(gland_map), image.frame)
    parts = resized_labels(gland_map.parts, image.frame.bounds.shape_at(image.frame.mpp))
    write_ome_pyramid(labels, parts, image.frame.mpp, palette=PALETTE, workers=workers)
    return gland_map


def _gland_outlines(gland_map: GlandMap) -> list[Outline]:
    # Straightening the pixels' staircase leaves outlines that can be edited by hand.
    polygons = (shapely.simplify(polygon, 1.0) for polygon in trace_mask(gland_map.glands > 0))
    return [
        Outline(
            "gland",
            shapely.transform(polygon, lambda xy: xy * WORKING_MPP),
            COLOURS[Part.GLAND],
            f"Gland {number}",
        )
        for number, polygon in enumerate(polygons, 1)
    ]
