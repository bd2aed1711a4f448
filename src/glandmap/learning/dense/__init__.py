"""The recipe of the dense network. Training it needs the `train` extra."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from glandmap.errors import needing_extra
from glandmap.files import StrPath
from glandmap.learning.adapt import with_adapted_second_look
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.plan import Plan
from glandmap.models import Model
from glandmap.models.settings import DenseSettings
from glandmap.models.trunk import load_dense_model

__all__ = ["train_dense"]

IMAGENET_BACKBONE = "resnet18.a1_in1k"


def train_dense(
    rows: Sequence[CohortRow],
    *,
    name: str,
    start: StrPath | Model = "default",
    steps: int | None = None,
    device: str = "auto",
    checkpoints: Path,
    workers: int | None = None,
) -> Model:
    """Train a dense model. An interrupted run goes on from its state in `checkpoints`.

    `start` is a dense model, "scratch" (as the bundled models are trained), "imagenet", or "timm:NAME".
    """
    with needing_extra("train", "The method 'dense'"):
        from glandmap.learning.dense.balance import Lessons
        from glandmap.learning.dense.tiles import read_tiles
        from glandmap.learning.dense.training import DenseRun, torch_device

    device = torch_device(device)
    plan, model = _plan(start)
    plan = replace(plan, steps=steps) if steps is not None else plan
    tiles = read_tiles(rows, workers=workers)
    trained = DenseRun(rows, tiles, Lessons.of(tiles, rows), plan, checkpoints, model, device=device).model(
        name
    )
    return with_adapted_second_look(trained, model, rows, workers) if model else trained


def _plan(start: StrPath | Model) -> tuple[Plan, Model | None]:
    if start == "scratch":
        return Plan(), None
    if start == "imagenet":
        return Plan.fine_tuning(IMAGENET_BACKBONE), None
    if isinstance(start, str) and start.startswith("timm:"):
        return Plan.fine_tuning(start.removeprefix("timm:")), None
    model = load_dense_model(start)
    return Plan.fine_tuning(DenseSettings.of(model).architecture), model
