"""Refitting a dense model's heads to one laboratory's outlines, without torch and without forgetting."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from glandmap.errors import GlandmapError
from glandmap.files import StrPath
from glandmap.learning.cohort import CohortRow
from glandmap.learning.provenance import fingerprint_arrays, training_sources
from glandmap.learning.targets import BENIGN, GRADED, TARGET_LAYERS, cell_targets, choose_tiles
from glandmap.models import Model
from glandmap.models.fields import FIELD_CELLS, Field
from glandmap.models.head import SCREEN, Head
from glandmap.models.second_look import SecondLook, with_second_look
from glandmap.models.settings import SECOND_LOOK, DenseSettings
from glandmap.models.trunk import Block, Trunk, load_dense_model
from glandmap.parallel import map_threads
from glandmap.pipeline import run_all
from glandmap.slides import find_tissue, open_slide

Floats = NDArray[np.floating]

MAX_TILES = 2000
MAX_FIELDS = 2000
_MIN_TILES_AN_IMAGE = 8
_MAX_CELLS = 100_000
# The old head's answers have the say of this many of the user's patients, within these bounds on the ratio.
_MEMORY_PATIENTS = 8
_MEMORY_BOUNDS = (1.0, 4.0)
_REPLAYED_CELLS = (6000, 2000, 2000, 2000)  # benign, then each pattern
# A class of this many marked cells (0.1 mm²) has half its full say.
_HALF_SAY_CELLS = 100
_RIDGE = 0.01


def adapt_model(
    rows: Sequence[CohortRow], *, name: str, start: StrPath | Model = "default", workers: int | None = None
) -> Model:
    """Return `start` with its heads refitted on a sample of the marked tissue of `rows`."""
    model = load_dense_model(start)
    head = _refitted(model, SCREEN, rows, workers)
    origin = (
        f"Its head was refitted from {model.manifest.name} on {len(rows)} marked images, so that model's "
        "measured accuracy no longer applies. Run `glandmap evaluate` on other patients."
    )
    manifest = model.manifest.model_copy(
        update={
            "name": name,
            "training_data": training_sources(rows, model),
            "accuracy": (),
            "limits": (origin, *model.manifest.limits),
        }
    )
    arrays = {**model.arrays, **head.arrays(), **fingerprint_arrays(rows, model)}
    return with_adapted_second_look(Model(manifest, arrays, model.networks), model, rows, workers)


def with_adapted_second_look(
    model: Model, start: Model, rows: Sequence[CohortRow], workers: int | None
) -> Model:
    """Give `model` the second look of `start`, if it has one. Left as it was, it would undo the lesson."""
    if not (settings := DenseSettings.of(start).second_look):
        return model
    head = _refitted(start, SECOND_LOOK, rows, workers)
    return with_second_look(
        model, start.networks[SECOND_LOOK], head, settings.model_copy(update={"accuracy_without": ()})
    )


def _refitted(model: Model, head_name: str, rows: Sequence[CohortRow], workers: int | None) -> Head:
    sample = partial(_sample_cells, model, head_name, len(rows))
    samples = run_all(sample, rows, workers=workers, description="Sampling marked tissue")
    marked = [cells for cells in samples if cells.size]
    if not marked:
        raise GlandmapError("no tissue is marked on these images, so there is nothing to adapt to")
    targets, features = np.hsplit(np.vstack(marked), [TARGET_LAYERS])
    patients = len({row.patient or row.fingerprint for row in rows})
    memory = float(np.clip(_MEMORY_PATIENTS / patients, *_MEMORY_BOUNDS))
    return refit_head(Head.of(model, head_name), features, targets, memory=memory)


def refit_head(head: Head, features: Floats, targets: Floats, *, memory: float) -> Head:
    """Fit the user's cells, (cells, channels) with targets (cells, 5), and the old head's answers to its own.

    The old training cells are gone, so cells drawn from their stored statistics stand in for them.
    `memory` is their weight, against 1 for the user's cells.
    """
    replayed = _replay(head)
    cells = np.vstack([features, replayed]).astype(np.float32)
    old_logits = head.logits(cells)
    # The change is fitted on whitened features, where one penalty suits every direction.
    centre = features.mean(0)
    design = np.column_stack([(cells - centre) @ head.whitening, np.ones(len(cells), np.float32)])
    is_user = np.arange(len(cells)) < len(features)

    remembered = head.probabilities(replayed).T * (memory / len(replayed))
    cancer = targets.sum(1) - targets[:, BENIGN]
    detection = np.vstack(
        [
            _balanced(np.column_stack([cancer, targets[:, BENIGN]])),
            np.column_stack([remembered[:, 0], memory / len(replayed) - remembered[:, 0]]),
        ]
    )
    # Against a benign logit fixed at 0, a softmax is the logistic function.
    logits = np.column_stack([old_logits[:, 0], np.zeros(len(cells))])
    cancer_change = _fit_change(design, logits, detection) @ [1, -1]

    # The user's cells choose only among the patterns that the user marked, so they cannot unteach another.
    unmarked = targets[:, GRADED].sum(0) == 0
    logits = np.where(is_user[:, None] & unmarked, -1e4, old_logits[:, 1:])
    pattern_change = _fit_change(
        design, logits, np.vstack([_balanced(targets[:, GRADED]), 2 * remembered[:, 1:]])
    )

    change = np.column_stack([cancer_change, pattern_change])
    weight_change = head.whitening @ change[:-1]
    return replace(
        head, weight=head.weight + weight_change, bias=head.bias + change[-1] - centre @ weight_change
    )


def _sample_cells(model: Model, head_name: str, image_count: int, row: CohortRow, workers: int) -> Floats:
    """Return this image's share of the cells, one row each: its targets, then its features."""
    trunk = _trunk_of(model)
    with open_slide(row.path, mpp=row.mpp) as slide:
        slide.refuse_coarser_than(trunk.mpp)
        tissue = find_tissue(slide, workers=workers)
        targets = cell_targets(row, tissue, trunk.cell_um)

        def marked_in(block: Block) -> Floats:
            features: Floats | None
            if head_name == SCREEN:
                features = trunk.run(slide, tissue, block).features
            else:
                field = Field(block[0].start, block[1].start)
                block, features = field.block, _second_look_of(model).features(slide, tissue, field)
            if features is None:
                return np.empty((0, TARGET_LAYERS + len(Head.of(model, head_name).weight)))
            marks = targets[:, *block]
            return np.dstack([*marks, features[: marks.shape[1], : marks.shape[2]]])[marks.sum(0) >= 0.5]

        if head_name == SCREEN:
            blocks = choose_tiles(targets, max(_MIN_TILES_AN_IMAGE, MAX_TILES // image_count))
        else:
            blocks = choose_tiles(targets, max(1, MAX_FIELDS // image_count), FIELD_CELLS)
        cells = np.vstack(list(map_threads(marked_in, blocks, workers)) or [np.empty(0)])
    return np.random.default_rng(0).permutation(cells)[: max(1, _MAX_CELLS // image_count)]


@lru_cache(maxsize=1)
def _trunk_of(model: Model) -> Trunk:
    return Trunk(model, device="cpu")


@lru_cache(maxsize=1)
def _second_look_of(model: Model) -> SecondLook:
    return SecondLook(model)


def _replay(head: Head) -> NDArray[np.float32]:
    random = np.random.default_rng(0)
    classes = zip(head.class_mean, head.class_covariance, _REPLAYED_CELLS, strict=True)
    draws = [random.multivariate_normal(*statistics, check_valid="ignore") for statistics in classes]
    return np.vstack(draws).astype(np.float32)


def _balanced(targets: Floats) -> Floats:
    """Give each class the same say, unless it is barely marked."""
    return targets / (targets.sum(0) + _HALF_SAY_CELLS) / targets.shape[1]


def _fit_change(design: Floats, logits: Floats, weights: Floats) -> Floats:
    """Return the change (features, classes) to `logits` that minimises a weighted softmax loss."""
    taught = weights.any(1)
    # With the classes along the first axis, sums over them run down long rows, several times sooner.
    design, logits, weights = design[taught], logits[taught].T.copy(), weights[taught].T.copy()
    shape, say = (len(logits), design.shape[1]), weights.sum(0)

    def loss(flat: Floats) -> tuple[float, Floats]:
        change = flat.reshape(shape)
        log_probability = special.log_softmax(logits + change.astype(np.float32) @ design.T, axis=0)
        error = np.exp(log_probability) * say - weights
        gradient = error.astype(np.float32) @ design + _RIDGE * change
        return -np.sum(weights * log_probability) + _RIDGE / 2 * (flat @ flat), gradient.ravel()

    # NumPy and SciPy each bring a pool of threads, and the two would spin against each other.
    with threadpool_limits(1, "blas"):
        fitted = optimize.minimize(loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B")
    return fitted.x.reshape(shape).T
