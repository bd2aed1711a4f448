"""Training a model: a segmenter from marked images, and a grader from regions of known pattern."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap import glands
from glandmap.annotations import LabelSource
from glandmap.errors import UnusableError, naming
from glandmap.files import StrPath, refuse_overwriting
from glandmap.glands import FEATURE_NAMES, WORKING_MPP
from glandmap.labels import Label
from glandmap.learning.folds import assign_folds
from glandmap.learning.intervals import Interval, auc_interval
from glandmap.learning.metrics import auc
from glandmap.models import Accuracy, Manifest, Model, TrainingSource
from glandmap.phase.cohort import Core, read_cores
from glandmap.phase.fitting import draw_samples, fit_segmenters
from glandmap.phase.graded import GradedRegions, read_graded_regions
from glandmap.phase.grader import WEIGHTS, grader_arrays
from glandmap.phase.image import Calibration
from glandmap.phase.logistic import Matrix
from glandmap.phase.regions import measure_regions
from glandmap.phase.segmenter import TEXTONS, Segmenter
from glandmap.progress import track
from glandmap.tables import read_table

GRADER_PENALTY = 1.0
# A user's regions are few, so new ones from the same instrument often fall a little outside their range.
RANGE_MARGIN = 0.5
SEGMENTER_LIMIT = "The segmenter suits only the instrument and the preparation that it was trained on."
GRADER_LIMIT = "The grader knows patterns 3 and 4 alone: not benign glands, and not pattern 5."


def train(
    table: StrPath,
    output: StrPath,
    *,
    calibration: Calibration | None = None,
    labels: LabelSource = None,
    workers: int | None = None,
) -> Model:
    """Train and save a model.

    A cohort table gives a segmenter and, if it has enough graded regions, a grader. A table of features gives
    a grader alone.
    """
    refuse_overwriting(output, [table])
    if holds_features(table):
        regions = read_graded_regions(table)
        arrays, accuracy = fit_grader(regions)
        source = TrainingSource(name=Path(table).name, images=len(set(regions.cores)))
        model = phase_model(Path(output).stem, source, arrays, accuracy=[accuracy], limits=[GRADER_LIMIT])
    else:
        cores = read_cores(table, calibration=calibration, labels=labels)
        refuse_overwriting(output, [path for core in cores for path in core.files()])
        with naming(table):
            source = TrainingSource(name=Path(table).name, images=len(cores))
            model = _train_on_images(cores, Path(output).stem, source, workers)
    model.save(output)
    return model


def holds_features(table: StrPath) -> bool:
    return not set(FEATURE_NAMES).isdisjoint(read_table(table).columns)


def _train_on_images(cores: Sequence[Core], name: str, source: TrainingSource, workers: int | None) -> Model:
    samples = draw_samples(cores)
    [segmenter] = fit_segmenters(samples, [np.ones(len(samples), bool)], workers=workers)
    arrays, accuracy, limits = segmenter.arrays(), [], [SEGMENTER_LIMIT]
    if any(core.regions for core in cores):
        try:
            grader, measured = fit_grader(measure_cores([(core, segmenter) for core in cores], workers))
        except UnusableError as error:
            limits.append(f"No grader was fitted: {error}.")
        else:
            arrays, accuracy, limits = arrays | grader, [measured], [*limits, GRADER_LIMIT]
    return phase_model(name, source, arrays, accuracy=accuracy, limits=limits)


def measure_cores(jobs: Sequence[tuple[Core, Segmenter]], workers: int | None) -> GradedRegions:
    """Segment each core that has regions, and measure those of pattern 3 or 4."""
    features, fours, groups, left_out = [], [], [], 0
    for core, segmenter in track(jobs, "Measuring regions", len(jobs)):
        if core.regions is None:
            continue
        image = core.read()
        outlines = core.regions.cancer_regions(image.frame)
        gland_map = segmenter.segment(image, workers=workers)
        for region in measure_regions(outlines, gland_map, glands.anisotropy(image.phase)):
            if region.features and region.outline.label in (Label.G3, Label.G4):
                features.append(list(region.features.values()))
                fours.append(region.outline.label is Label.G4)
                groups.append(core.group)
            else:
                left_out += 1
    return GradedRegions(np.array(features), np.array(fours, bool), np.array(groups), left_out)


def fit_grader(
    regions: GradedRegions, *, unused: Collection[str] = (), margin: float = RANGE_MARGIN
) -> tuple[dict[str, NDArray[Any]], Accuracy]:
    """Return a grader's arrays, and its AUC with each core left out in turn."""
    fit = partial(regions.fit, penalty=GRADER_PENALTY, names=set(FEATURE_NAMES) - set(unused))
    value, interval = auc_with_interval(regions, regions.held_out(fit, assign_folds(regions.cores)))
    tested_on = f"{len(regions.cores)} regions of {len(set(regions.cores))} cores, each core left out in turn"
    accuracy = Accuracy(
        metric="AUC, pattern 4 against 3", tested_on=tested_on, value=value, interval_95=interval.ends
    )
    logistic = fit(np.ones(len(regions.cores), bool))
    return grader_arrays(logistic, regions.features, unused=unused, margin=margin), accuracy


def auc_with_interval(regions: GradedRegions, probability: Matrix) -> tuple[float, Interval]:
    truth = regions.is_pattern_4
    value = auc(truth, probability)
    assert value is not None  # GradedRegions holds both patterns.
    return value, auc_interval(truth, probability, regions.cores, ("pattern 3", "pattern 4"))


def phase_model(
    name: str,
    source: TrainingSource,
    arrays: Mapping[str, NDArray[Any]],
    *,
    accuracy: Iterable[Accuracy] = (),
    limits: Iterable[str] = (),
) -> Model:
    classes = {TEXTONS: ("gland", "stroma"), WEIGHTS: ("pattern 3", "pattern 4")}
    manifest = Manifest(
        name=name,
        kind="phase",
        classes=tuple(chain(*(names for array, names in classes.items() if array in arrays))),
        mpp=WORKING_MPP,
        window_um=2 * glands.HISTOGRAM_SIGMA_PX * WORKING_MPP,
        preprocessing="phase in radians above the background",
        training_data=(source,),
        accuracy=tuple(accuracy),
        limits=tuple(limits),
    )
    return Model(manifest, arrays)
