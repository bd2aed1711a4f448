"""Training a dense model on a cohort, from nothing, from ImageNet or from another dense model."""

import copy
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from glandmap.errors import GlandmapError
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.balance import Lessons
from glandmap.learning.dense.batches import Batches
from glandmap.learning.dense.fitting import fit
from glandmap.learning.dense.losses import label_loss, steadying_loss
from glandmap.learning.dense.networks import Classifier, make_network
from glandmap.learning.dense.packing import pack, unpack
from glandmap.learning.dense.plan import Plan
from glandmap.learning.dense.tiles import Tiles
from glandmap.models import Model
from glandmap.results.fingerprints import fingerprint

_MAX_SAMPLE_CROPS = 1536


@dataclass(frozen=True, eq=False)
class DenseRun:
    """One training run on the rows that its `lessons` draw. Runs that leave out different rows share `tiles`.

    It goes on from the model `start`, or from the mean of the weights that the runs `after` end with.
    """

    rows: Sequence[CohortRow]
    tiles: Tiles
    lessons: Lessons
    plan: Plan
    checkpoints: Path
    start: Model | None = None
    after: Sequence["DenseRun"] = ()
    device: str = "auto"

    def fit(self) -> Classifier:
        """Train, or go on from this very run's checkpoint. A finished run returns at once."""
        states = [run.fit().state_dict() for run in self.after]
        torch.manual_seed(self.plan.seed)
        if self.start:
            classifier = unpack(self.start)
        else:
            classifier = Classifier(make_network(self.plan.architecture, pretrained=True))
        if states:
            classifier.load_state_dict(
                {key: sum(state[key] for state in states) / len(states) for key in states[0]}
            )
        classifier.to(self._device, memory_format=torch.channels_last).train()
        loss = partial(label_loss, classifier, self.batches, self.plan.batch_crops)
        fit(classifier, loss, self.plan, self._device, self.checkpoint)
        # From here on batch normalisation keeps its statistics, which small batches would only blur.
        classifier.eval()
        if plan := self.plan.steadying:
            teacher = copy.deepcopy(classifier)
            loss = partial(steadying_loss, classifier, teacher, self.batches, plan.batch_crops)
            fit(classifier, loss, plan, self._device, self.checkpoint.with_suffix(".steadied.pt"))
        return classifier

    def model(self, name: str) -> Model:
        return pack(
            self.fit(),
            self.batches,
            self._training_rows,
            name=name,
            architecture=self.plan.architecture,
            sample_crops=min(_MAX_SAMPLE_CROPS, self.plan.steps * self.plan.batch_crops),
            start=self.start,
        )

    @property
    def checkpoint(self) -> Path:
        """Named after all that decides the outcome, so that another run's state is never resumed."""
        taught = [_lesson(row) for row in self._training_rows]
        earlier = [run.checkpoint.name for run in self.after]
        recipe = repr(
            (self.plan, self.start and self.start.digest, earlier, taught, self.lessons.weights.tolist())
        )
        return self.checkpoints / f"dense-{hashlib.sha256(recipe.encode()).hexdigest()[:16]}.pt"

    @property
    def _training_rows(self) -> list[CohortRow]:
        return [self.rows[row] for row in np.unique(self.tiles.row[self.lessons.weights > 0])]

    @cached_property
    def _device(self) -> str:
        return torch_device(self.device)

    @cached_property
    def batches(self) -> Batches:
        return Batches(self.tiles, self.lessons, self._device, self.plan.crop)


def _lesson(row: CohortRow) -> tuple[object, ...]:
    outlines = row.annotations and (fingerprint(row.annotations), row.label_map)
    return row.fingerprint, row.mpp, row.label, outlines, row.unmarked, row.patient, row.groups


def torch_device(device: str) -> str:
    """Turn "auto", "cpu" or "cuda" into a device that torch has."""
    available = torch.cuda.is_available()
    if device == "cuda" and not available:
        raise GlandmapError("device 'cuda' needs an NVIDIA GPU and a CUDA build of torch; none was found")
    return "cuda" if available and device != "cpu" else "cpu"
