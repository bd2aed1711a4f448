"""Synthetic cohorts: small marked slides, and features planted straight into the cache."""

import numpy as np
from PIL import Image

from glandmap.labels import Label
from glandmap.learning import Options, read_cohort
from glandmap.learning.regions import LABELS, Measure, Regions
from glandmap.learning.regions.cache import store
from glandmap.learning.regions.truth import TRUTH
from glandmap.tables import write_csv
from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES
from tests.support.annotations import feature, qupath, square
from tests.support.components import synthetic_tissue, write_slide

REGION_UM = 120
HALF_MM2 = 0.24**2
PAPER_COLUMNS = [FEATURE_NAMES.index(name) for name in PAPER_FEATURES]


def benign_tissue(seed, side_px=480):
    return synthetic_tissue(side_px, side_px, nuclei_per_mm2=1500, seed=seed)[0]


def cancer_tissue(seed, side_px=480):
    return synthetic_tissue(side_px, side_px, nuclei_per_mm2=7000, seed=seed + 1000)[0]


def marked_slide(folder, seed):
    """Write 2 x 4 regions, the left half crowded with nuclei and outlined as pattern 4. Return its row."""
    write_slide(folder / f"{seed}.tif", np.hstack([cancer_tissue(seed), benign_tissue(seed)]))
    (folder / f"{seed}.geojson").write_text(qupath(feature("G4", square(0, 0, 480))))
    return {"path": f"{seed}.tif", "annotations": f"{seed}.geojson", "patient": f"P{seed}"}


def write_cohort(folder, rows, name="cohort.csv"):
    write_csv(folder / name, rows)
    return folder / name


def prepared(table, *measures, **options):
    regions = Regions(read_cohort(table), Options(cache=table.parent, workers=1, **options))
    regions.prepare(measures)
    return regions


def planted_cohort(folder, slides, cells=None):
    """Each slide is (features, is_cancer), and its own patient unless `cells` gives its columns."""
    rows = []
    for number, (samples, _) in enumerate(slides):
        Image.new("RGB", (len(samples), 1), (255, number, 0)).save(folder / f"{number}.png")
        row = {"path": f"{number}.png", "label": "benign", "mpp": 480, "patient": f"P{number}"}
        rows.append(row | (cells[number] if cells else {}))
    table = write_cohort(folder, rows)
    regions = Regions(read_cohort(table), Options(cache=folder))
    paths = regions.cache_paths(Measure.TRUTH), regions.cache_paths(Measure.TEXTURE)
    for (samples, is_cancer), truth_path, texture_path in zip(slides, *paths, strict=True):
        truth = np.zeros(len(samples), TRUTH)
        truth["column"], truth["size"], truth["tissue_mm2"] = range(len(samples)), 1, 0.23
        truth["label"] = np.where(is_cancer, LABELS.index(Label.G3), LABELS.index(Label.BENIGN))
        store(truth_path, truth)
        store(texture_path, np.float32(samples))
    return table


def noisy_slides(count, regions=40, *, effect=0.0, seed=0):
    """Return slides of normal features, on which cancer raises the paper's first feature by `effect`."""
    random = np.random.default_rng(seed)
    slides = []
    for _ in range(count):
        samples, is_cancer = random.normal(size=(regions, len(FEATURE_NAMES))), random.random(regions) < 0.4
        samples[is_cancer, PAPER_COLUMNS[0]] += effect
        slides.append((samples, is_cancer))
    return slides
