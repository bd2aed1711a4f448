"""Train, validate and calibrate the bundled models, `default` and `open`.

    uv run --extra train python -m recipes.bundled_models all.csv --work work

The table is a cohort with the columns `source` and `site` (docs/model.md names its data). Each model is
trained once on all its sources, and once more for each part that is left out to measure it. An interrupted
run goes on from the checkpoints in the work folder, which also gets each of those models, for `benchmarks`.
"""

import argparse
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import compress
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glandmap.learning.cohort import CohortRow, read_cohort
from glandmap.learning.dense.plan import Plan
from glandmap.learning.dense.tiles import read_tiles
from glandmap.learning.dense.training import DenseRun
from glandmap.learning.folds import assign_folds
from glandmap.models import MODEL_SUFFIX, Model
from glandmap.models.file import BUNDLED_FOLDER
from glandmap.progress import showing_progress
from recipes import model_card
from recipes.calibration import Calibration, score_images

Rows = NDArray[np.bool_]

PANDA_FOLDS = 3


def parts_of(rows: Sequence[CohortRow]) -> dict[str, Rows]:
    """Return the parts of the cohort that can be left out: two whole sources, and folds of PANDA's slides."""
    source = np.array([row.groups["source"] for row in rows])
    panda = [row for row in rows if row.groups["source"] == "panda"]
    fold = np.full(len(rows), -1)
    strata = [row.label.is_cancer * (1 + (row.groups["site"] == "radboud")) for row in panda]
    fold[source == "panda"] = assign_folds([row.patient for row in panda], PANDA_FOLDS, strata=strata)
    parts = {name: source == name for name in ("zurich", "tolkach")}
    return parts | {f"panda-{number}": fold == number for number in range(PANDA_FOLDS)}


def finish(name: str, whole: DenseRun, left_out: dict[str, DenseRun], parts: dict[str, Rows]) -> Model:
    """Return the model trained on everything, calibrated and measured by the runs that left a part out."""
    model = whole.model(name)
    models = {part: model if run is whole else run.model(name) for part, run in left_out.items()}
    scored = {part: score_images(models[part], list(compress(whole.rows, parts[part]))) for part in parts}
    images = [image for part in scored.values() for image in part]

    @cache
    def calibration(without: str = "") -> Calibration:
        return Calibration.fit([image for image in images if image.source != without])

    # Each source is measured under a calibration that has not seen it.
    measured = {part: [calibration(image.source).apply(image) for image in scored[part]] for part in scored}
    for part in parts:
        calibrated = calibration(scored[part][0].source).fold_into(models[part])
        calibrated.save(whole.checkpoints / f"{name}-without-{part}{MODEL_SUFFIX}")
    model = model_card.describe(calibration().fold_into(model), measured)
    print(name, calibration(), *model.manifest.accuracy, sep="\n")
    return model


def _fit(run: DenseRun) -> None:
    run.fit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="folder for checkpoints")
    parser.add_argument("--output", type=Path, default=BUNDLED_FOLDER)
    parser.add_argument("--steps", type=int, default=Plan.steps)
    parser.add_argument("--jobs", type=int, default=1, help="runs that share the GPU at a time")
    parser.add_argument(
        "--fit-only", action="store_true", help="stop at the checkpoints; the rest needs no GPU"
    )
    arguments = parser.parse_args()

    rows = read_cohort(arguments.cohort)
    parts = parts_of(rows)
    default = DenseRun(
        rows, read_tiles(rows), np.ones(len(rows), bool), Plan(steps=arguments.steps), arguments.work
    )
    without_panda = np.array([row.groups["source"] != "panda" for row in rows])
    wholes = {"default": default, "open": replace(default, usable=without_panda)}
    left_out = {
        name: {
            part: replace(whole, usable=whole.usable & ~members) if (whole.usable & members).any() else whole
            for part, members in parts.items()
        }
        for name, whole in wholes.items()
    }
    runs = {run.checkpoint: run for name in wholes for run in (wholes[name], *left_out[name].values())}
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        list(pool.map(_fit, runs.values()))
    if not arguments.fit_only:
        for name, whole in wholes.items():
            finish(name, whole, left_out[name], parts).save(arguments.output / f"{name}{MODEL_SUFFIX}")


if __name__ == "__main__":
    with showing_progress():
        main()
