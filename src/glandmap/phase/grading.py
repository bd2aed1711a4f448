"""Grading the cancer regions of a phase image into a report."""

from pathlib import Path

import numpy as np
import shapely

from glandmap import glands
from glandmap.annotations import LabelSource, Shape
from glandmap.errors import FileError, UsageError
from glandmap.files import StrPath, refuse_overwriting, write_file
from glandmap.glands import FEATURE_NAMES, WORKING_MPP, GlandMap, Image
from glandmap.labels import Label
from glandmap.models import Model, load_model
from glandmap.phase import pictures
from glandmap.phase.grader import WEIGHTS, Grader, load_grader
from glandmap.phase.image import Calibration, PhaseImage, image_name, read_phase
from glandmap.phase.label_images import read_gland_map
from glandmap.phase.outlines import Drawing
from glandmap.phase.regions import Region, measure_regions
from glandmap.phase.segmenter import load_segmenter
from glandmap.results.file_names import REPORT
from glandmap.results.folder import Writer, write_folder
from glandmap.results.pages import render_page
from glandmap.slides import write_ome_pyramid
from glandmap.tables import write_csv

# g is a mean over 40 px, so its map is stored at every fourth.
G_STRIDE_PX = 4
_TABLE, _G_MAP, _INDEX = "features.csv", "anisotropy.ome.tif", "grades.json"


def grade(
    path: StrPath,
    folder: StrPath,
    *,
    regions: StrPath | None = None,
    all_cancer: bool = False,
    points: StrPath | None = None,
    model: StrPath | Model | None = None,
    gland_labels: StrPath | None = None,
    grader: StrPath | Model | None = None,
    calibration: Calibration | None = None,
    labels: LabelSource = None,
    notice: str = "",
    workers: int | None = None,
) -> list[Region]:
    """Measure and grade each outline of cancer in `regions`, or with `all_cancer` the whole image.

    Glands come from the label image `gland_labels`, or else from `model`. The grader is `grader`, or else the
    one in `model`, or else the bundled one. `notice` heads the report.
    """
    if (regions is None) != all_cancer or (points and all_cancer):
        raise UsageError(
            "the grader knows no benign class: outline the cancer with --regions, or give --all-cancer"
        )
    if model is None and gland_labels is None:
        raise UsageError("give --model to find the glands, or a label image with --glands")
    for name in (_TABLE, _G_MAP, REPORT, _INDEX):
        refuse_overwriting(Path(folder, name), filter(None, (path, regions, points, gland_labels)))
    chosen = load_grader(grader) if grader else _default_grader(model)
    image = read_phase(path, calibration)
    drawing = Drawing(Path(regions), Path(points) if points else None, labels) if regions else None
    outlines = _outlines(image, drawing)
    if gland_labels:
        gland_map = read_gland_map(Path(gland_labels), image)
    elif model:
        gland_map = load_segmenter(model).segment(image, workers=workers)
    g = glands.anisotropy(image.phase)
    graded = [region.graded(chosen) for region in measure_regions(outlines, gland_map, g)]

    sampled = (slice(G_STRIDE_PX // 2, None, G_STRIDE_PX),) * 2
    tissue_g = np.where(image.tissue[sampled], g[sampled], np.nan)
    rows = [region.row(image_name(image.path)) for region in graded]
    summary = {"format_version": 1, "grader": chosen.manifest.name, "regions": rows}
    writers: dict[str, Writer] = {
        _TABLE: lambda file: write_csv(file, rows),
        _G_MAP: lambda file: write_ome_pyramid(file, tissue_g, G_STRIDE_PX * WORKING_MPP),
        REPORT: lambda file: write_file(file, _report(image, gland_map, tissue_g, graded, chosen, notice)),
    }
    # People type grades into the table to train on it, and this keeps a file that was edited.
    write_folder(Path(folder, _INDEX), summary, writers, workers=workers)
    return graded


def _default_grader(model: StrPath | Model | None) -> Grader:
    return load_grader(model) if model and WEIGHTS in load_model(model).arrays else load_grader()


def _outlines(image: PhaseImage, drawing: Drawing | None) -> list[Shape]:
    if drawing is None:
        bounds = image.frame.bounds
        return [Shape("whole image", Label.CANCER, shapely.box(0, 0, bounds.width, bounds.height))]
    if outlines := drawing.cancer_regions(image.frame):
        return outlines
    raise FileError(drawing.path, "outlines no cancer, and the grader knows no benign class")


def _report(
    image: PhaseImage, gland_map: GlandMap, g: Image, regions: list[Region], grader: Grader, notice: str
) -> str:
    g_picture, colour_bar, g_range = pictures.anisotropy_picture(g)
    return render_page(
        "phase/templates/grading.html",
        name=image_name(image.path),
        notice=notice,
        image=image,
        regions=regions,
        grader=grader.manifest,
        ranges=dict(zip(FEATURE_NAMES, grader.ranges.T.tolist(), strict=True)),
        colours=pictures.COLOURS,
        phase_picture=pictures.phase_picture(image),
        gland_picture=pictures.gland_picture(
            image, gland_map, [region.outline.geometry for region in regions]
        ),
        g_picture=g_picture,
        colour_bar=colour_bar,
        g_range=g_range,
    )
