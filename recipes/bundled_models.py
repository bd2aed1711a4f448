"""Train, calibrate and measure the bundled models, `default` and `open`.

    uv run --extra train python -m recipes.bundled_models DATA --work work --screens SCREENS

DATA holds all.csv, tcga.csv and other.csv (docs/model.md names their images). A second look is trained
twice with half of the material left out, which measures it, and is then finished on all of it. An interrupted
run goes on from the checkpoints in the work folder, which also gets the halves' models, for `benchmarks`.
"""

import argparse
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

import numpy as np

from glandmap.learning.dense.packing import pack_second_look
from glandmap.learning.dense.plan import TRANSFORMER, Plan
from glandmap.learning.dense.training import DenseRun
from glandmap.models import MODEL_SUFFIX, Model, load_model, without_second_look
from glandmap.models.file import BUNDLED_FOLDER
from glandmap.models.head import SCREEN, Head
from glandmap.models.second_look import with_second_look
from glandmap.models.settings import SECOND_LOOK, SecondLookSettings
from glandmap.progress import showing_progress
from recipes import model_card
from recipes.calibration import Calibration, ScoredImage, score_images
from recipes.material import HALVES, Material, Rows

SETTINGS = SecondLookSettings(mpp=1, say=0.7, budget_fields=700)
LOOK = Plan(TRANSFORMER, 1600, 16, learning_rate=3e-5, head_haste=30, weight_decay=0.05, steadying_share=0)
LAST_LOOK = replace(LOOK, steps=1500, learning_rate=2.5e-5, steadying_share=0.4, seed=1)
SCREEN_PLAN = Plan(steps=3000, batch_crops=36, learning_rate=1e-3, weight_decay=0.1)
# Without PANDA there is less to learn from.
STEP_SHARES = {"default": 1, "open": 0.6}


class Recipe:
    """The training runs of one model, and what is made of them."""

    def __init__(self, name: str, material: Material, work: Path, screens: Path, bfloat16: bool) -> None:
        self.name, self.material, self.work = name, material, work
        self.usable = (material.sources != "panda") | (name == "default")

        def run(rows: Rows, plan: Plan, **origin: object) -> DenseRun:
            plan = replace(plan, steps=round(plan.steps * STEP_SHARES[name]), bfloat16=bfloat16)
            return DenseRun(material.rows, material.tiles, material.lessons(rows), plan, work, **origin)

        self.halves = {half: run(self.usable & ~material.half(half), LOOK) for half in HALVES}
        self.look = run(self.usable, LAST_LOOK, after=list(self.halves.values()))
        self.screen = run(self.usable, SCREEN_PLAN, start=load_model(screens / f"{name}{MODEL_SUFFIX}"))

    def finish(self) -> Model:
        """Return the model, calibrated and measured by what the halves say of the images they left out."""
        material, screen = self.material, self.screen.model(self.name)
        has_one_label = material.labelled & np.array([row.label is not None for row in material.rows])
        looks = {half: pack_second_look(run.fit(), run.batches) for half, run in self.halves.items()}
        scored = {
            half: self.score(_alone(screen, *look), material.half(half) & has_one_label)
            for half, look in looks.items()
        }
        prostates = [image for image in chain(*scored.values()) if image.source in (*HALVES, "panda")]
        measured = []
        for half in HALVES:
            # A laboratory is measured under a calibration that has not seen it.
            calibration = Calibration.to_labels([image for image in prostates if image.source != half])
            measured += calibration.apply(scored[half])
            model = self.calibrated(screen, *looks[half], calibration)
            model.save(self.work / f"{self.name}-without-{half}{MODEL_SUFFIX}")
        look = pack_second_look(self.look.fit(), self.look.batches)
        model = self.calibrated(screen, *look, Calibration.to_labels(prostates))
        unseen = [self.score(each, ~self.usable) for each in (model, without_second_look(model))]
        return model_card.describe(model, measured, *unseen)

    def calibrated(self, screen: Model, network: bytes, head: Head, of_look: Calibration) -> Model:
        """The screen is made to agree with the second look, on prostates that have no label."""
        unlabelled = ~self.material.labelled & (self.material.sources == "tcga")
        teacher = of_look.apply(self.score(_alone(screen, network, head), unlabelled))
        of_screen = Calibration.to_teacher(self.score(screen, unlabelled), teacher)
        model = with_second_look(screen, network, head, SETTINGS)
        return of_screen.fold_into(of_look.fold_into(model, SECOND_LOOK), SCREEN)

    def score(self, model: Model, rows: Rows) -> list[ScoredImage]:
        return score_images(model, list(compress(self.material.rows, rows)))


def _alone(screen: Model, network: bytes, head: Head) -> Model:
    """Return a model whose probabilities are its second look's alone."""
    return with_second_look(screen, network, head, SETTINGS.model_copy(update={"say": 1}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="folder for checkpoints")
    parser.add_argument(
        "--screens", type=Path, required=True, help="folder of the models whose screens go on"
    )
    parser.add_argument("--output", type=Path, default=BUNDLED_FOLDER)
    parser.add_argument("--bfloat16", action="store_true", help="for a processor with AVX-512 BF16 or AMX")
    arguments = parser.parse_args()

    material = Material.read(arguments.data)
    for name in STEP_SHARES:
        model = Recipe(name, material, arguments.work, arguments.screens, arguments.bfloat16).finish()
        model.save(arguments.output / f"{name}{MODEL_SUFFIX}")
        print(name, *model.manifest.accuracy, sep="\n")


if __name__ == "__main__":
    with showing_progress():
        main()
