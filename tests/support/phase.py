"""Shapes and files for the phase tests."""

import numpy as np
import shapely
import tifffile

from glandmap.annotations import Outline, write_qupath
from glandmap.geometry import PixelFrame
from glandmap.glands import FEATURE_NAMES, WORKING_MPP
from glandmap.tables import write_csv


def discs(shape, *circles):
    """Return a mask of discs, each given as (row, column, radius)."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    return np.any(
        [np.hypot(rows - row, columns - column) <= radius for row, column, radius in circles], axis=0
    )


def relative_to_mean_field(phase):
    return phase - np.angle(np.exp(1j * phase.astype(float)).mean())


def rms(error):
    return np.sqrt(np.mean(np.square(error)))


def write_tiff(path, image, mpp=WORKING_MPP, **options):
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
    tifffile.imwrite(path, image, **{"photometric": "minisblack"} | scale | options)
    return path


def write_outlines(path, *named_shapes_px):
    """Write (name, geometry in pixels) pairs as QuPath does."""
    write_qupath(path, [Outline(*pair) for pair in named_shapes_px], PixelFrame(1, 1, 1, 1))
    return path


def in_pixels(geometry_um):
    return shapely.transform(geometry_um, lambda xy: xy / WORKING_MPP)


def write_feature_table(path, *, count=40, signal=1.5, seed=0):
    """Write random features, of which `area_cv` alone depends on the grade."""
    random = np.random.default_rng(seed)
    rows = []
    for index in range(count):
        features = dict(zip(FEATURE_NAMES, random.normal(size=11), strict=True))
        features["area_cv"] += signal * (index % 2)
        rows.append({"core": f"c{index}", "region": 1, "grade": 3 + index % 2, **features})
    write_csv(path, rows)
    return path
