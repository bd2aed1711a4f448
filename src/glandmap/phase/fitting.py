"""Learning textons and forests from marked phase images, one image in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesClassifier

from glandmap import glands
from glandmap.annotations import rasterise
from glandmap.errors import FileError, UnusableError
from glandmap.glands import WORKING_MPP, Forest, Image, Mask, Part
from glandmap.parallel import worker_count
from glandmap.phase.cohort import Core
from glandmap.phase.outlines import Drawing
from glandmap.phase.segmenter import TEXTON_COUNT, Segmenter, describe
from glandmap.progress import track

TREES = 50
FEATURES_A_SPLIT = 11
MIN_LEAF_CELLS = 5
# Neighbouring pixels are near copies, so far fewer samples than the paper's millions teach as much.
TEXTON_SAMPLES = 40_000
FOREST_SAMPLES = 100_000
MIN_CLASS_CELLS = 50
# Glands that cover less of the tissue than this are scribbles, so the rest is not known to be stroma.
MIN_COMPLETE_GLAND_SHARE = 0.05
MIN_MARKED_SHARE = 0.1  # A line of 1 px across a cell is enough.


@dataclass(frozen=True, eq=False)
class Sample:
    """Filter responses from anywhere in an image, and some marked cells of its tissue as flat indices."""

    core: Core
    responses: Image
    cells: NDArray[np.intp]
    is_stroma: Mask


def draw_samples(cores: Sequence[Core]) -> list[Sample]:
    """Sample the annotated cores. If none of them marks stroma, all tissue outside the glands is stroma."""
    annotated = [(core, core.annotations) for core in cores if core.annotations]
    drawn = [
        _draw(core, drawing, len(annotated)) for core, drawing in track(annotated, "Sampling", len(annotated))
    ]
    scribbled, complete = (list(samples) for samples in zip(*drawn, strict=True))
    if any(sample.is_stroma.any() for sample in scribbled):
        return scribbled
    if np.concatenate([~sample.is_stroma for sample in complete]).mean() < MIN_COMPLETE_GLAND_SHARE:
        raise UnusableError("its annotations mark little gland and no stroma; scribble on stroma too")
    return complete


def _draw(core: Core, drawing: Drawing, core_count: int) -> tuple[Sample, Sample]:
    """Return a sample of the marked tissue alone, and one for which unmarked tissue is stroma."""
    random = np.random.default_rng(0)
    image = core.read()
    rows, columns = (
        random.integers(side, size=-(-TEXTON_SAMPLES // core_count)) for side in image.phase.shape
    )
    responses = glands.responses_at(image.phase, (rows, columns))
    tissue = glands.pixels_to_cells(image.tissue)
    marks = drawing.marks(image.frame)
    gland, stroma = (
        rasterise(marks[part], (tissue.shape[0], tissue.shape[1]), glands.CELL_PX * WORKING_MPP)
        for part in (Part.GLAND, Part.STROMA)
    )
    marked = tissue & (np.maximum(gland, stroma) > MIN_MARKED_SHARE)
    if not marked.any():
        raise FileError(drawing.path, f"has marks that miss the tissue of {core.path.name}")

    def sample(candidates: Mask, is_stroma: Mask) -> Sample:
        cells = random.permutation(np.flatnonzero(candidates))[: -(-FOREST_SAMPLES // core_count)].copy()
        return Sample(core, responses, cells, is_stroma.ravel()[cells])

    # Glands drawn inside one large outline of stroma are glands.
    return sample(marked, (gland < 0.5) & (stroma > gland)), sample(tissue, gland < 0.5)


def fit_segmenters(
    samples: Sequence[Sample], subsets: Sequence[Mask], *, workers: int | None = None
) -> list[Segmenter]:
    """Fit a segmenter, textons included, on each subset of the samples. Each image is read once for all."""
    members = [[sample for sample, is_in in zip(samples, subset, strict=True) if is_in] for subset in subsets]
    truths = [np.concatenate([sample.is_stroma for sample in group]) for group in members]
    for is_stroma in truths:
        for name, count in {"stroma": is_stroma.sum(), "gland": (~is_stroma).sum()}.items():
            if count < MIN_CLASS_CELLS:
                raise UnusableError(
                    f"too little tissue is marked as {name} to learn from; mark more, in more images"
                )
    textons = [
        fit_textons(np.concatenate([sample.responses for sample in group]))
        for group in track(members, "Finding textons", len(members))
    ]
    described: list[list[Image]] = [[] for _ in subsets]
    for index, sample in enumerate(track(samples, "Describing texture", len(samples))):
        image = sample.core.read()
        for subset, centres, rows in zip(subsets, textons, described, strict=True):
            if subset[index]:
                descriptors = describe(image, centres, workers=workers)
                rows.append(descriptors.reshape(-1, descriptors.shape[-1])[sample.cells])
    jobs = track(zip(textons, described, truths, strict=True), "Growing trees", len(subsets))
    return [
        Segmenter(centres, Forest.from_sklearn(fit_trees(np.concatenate(rows), is_stroma, workers=workers)))
        for centres, rows, is_stroma in jobs
    ]


def fit_textons(responses: Image) -> Image:
    return KMeans(TEXTON_COUNT, n_init=1, max_iter=50, random_state=0).fit(responses).cluster_centers_


def fit_trees(descriptors: Image, is_stroma: Mask, *, workers: int | None = None) -> ExtraTreesClassifier:
    return ExtraTreesClassifier(
        TREES,
        criterion="entropy",
        max_features=FEATURES_A_SPLIT,
        min_samples_leaf=MIN_LEAF_CELLS,
        class_weight="balanced",  # How much of each class someone scribbled says nothing about the tissue.
        n_jobs=worker_count(workers),
        random_state=0,
    ).fit(descriptors, is_stroma)
