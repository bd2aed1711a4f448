"""Between a torch classifier and the model file."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from glandmap.labels import Label
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.batches import Batches
from glandmap.learning.dense.networks import STANDARDISATION, Classifier, make_network, standardised
from glandmap.learning.dense.plan import COMPACT, FIELD_CROP, MPP, STRIDE_PX
from glandmap.learning.dense.stem import widen_stem
from glandmap.learning.onnx_export import export_network, export_transformer
from glandmap.learning.provenance import fingerprint_arrays, training_sources
from glandmap.learning.targets import BENIGN, GRADED
from glandmap.models import Manifest, Model
from glandmap.models.familiarity import Familiarity
from glandmap.models.head import Head
from glandmap.models.settings import DenseSettings

_TRUNK = "trunk."
_UNMEASURED = "Its probabilities are not calibrated. Run `glandmap evaluate` on other patients."
_STATISTICS_BATCH_CROPS = 64
_QUANTISATION_CROPS = 192
_SECOND_LOOK_SAMPLE_CROPS = 640


def pack(
    classifier: Classifier,
    batches: Batches,
    rows: Sequence[CohortRow],
    *,
    name: str,
    architecture: str,
    sample_crops: int = 1536,
    start: Model | None = None,
) -> Model:
    """Make the model file of a trained classifier. Its statistics come from `sample_crops` training crops."""
    trunk = classifier.trunk
    rgb, features, targets = _sample(classifier, batches, sample_crops)
    head = _head(classifier, features, targets, batches)
    familiarity = Familiarity.fit(features, targets.sum(-1))
    settings = DenseSettings(
        architecture=architecture,
        stride_px=STRIDE_PX,
        halo_px=trunk.halo_px,
        unfamiliar_distance=round(familiarity.limit, 3),
    )
    graded = (Label.G3, Label.G4, Label.G5) if targets[..., GRADED].any() else (Label.CANCER,)
    manifest = Manifest(
        name=name,
        kind="dense",
        classes=(Label.BENIGN, *graded),
        mpp=MPP,
        window_um=(STRIDE_PX + 2 * trunk.halo_px) * MPP,
        preprocessing="RGB at the model's scale, balanced against the glass, mirrored past the edges",
        settings=settings.model_dump(exclude_none=True),
        training_data=training_sources(rows, start),
        licence=start.manifest.licence if start else "not stated",
        limits=(_UNMEASURED,),
    )
    exported = export_network(trunk, STANDARDISATION, rgb, any_size=True)
    int8 = widen_stem(exported.int8) if architecture == COMPACT else exported.int8
    weights = {_TRUNK + key: value.numpy(force=True) for key, value in trunk.state_dict().items()}
    return Model(
        manifest,
        head.arrays() | familiarity.arrays() | weights | fingerprint_arrays(rows, start),
        {"trunk_float": exported.float32, "trunk_int8": int8},
    )


def pack_second_look(classifier: Classifier, batches: Batches) -> tuple[bytes, Head]:
    """Return the network and the head of a trained transformer."""
    _, features, targets = _sample(classifier, batches, _SECOND_LOOK_SAMPLE_CROPS)
    network = export_transformer(classifier.trunk, STANDARDISATION, FIELD_CROP.side_px)
    return network, _head(classifier, features, targets, batches)


def unpack(model: Model) -> Classifier:
    """Rebuild the classifier of a dense model, to train it further."""
    classifier = Classifier(make_network(DenseSettings.of(model).architecture))
    head = Head.of(model)
    state = {key: array for key, array in model.arrays.items() if key.startswith(_TRUNK)}
    state |= {"head.weight": head.weight.T, "head.bias": head.bias}
    organ = np.zeros(len(head.weight) + 1, np.float32) if head.organ is None else head.organ
    state |= {"organ.weight": organ[np.newaxis, :-1], "organ.bias": organ[-1:]}
    classifier.load_state_dict({key: torch.tensor(array) for key, array in state.items()})
    return classifier


def _head(
    classifier: Classifier, features: NDArray[np.float32], targets: NDArray[np.float32], batches: Batches
) -> Head:
    organ = torch.cat([classifier.organ.weight[0], classifier.organ.bias]).numpy(force=True)
    return Head(
        classifier.head.weight.numpy(force=True).T,
        classifier.head.bias.numpy(force=True),
        *_class_statistics(features.reshape(-1, features.shape[-1]), targets.reshape(-1, targets.shape[-1])),
        organ=organ if batches.has_other_organs else None,
    )


@torch.no_grad()
def _sample(
    classifier: Classifier, batches: Batches, crop_count: int
) -> tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]:
    """Return some pictures with their halo, and many crops' features and targets as (crops, cells, n)."""
    torch.manual_seed(0)
    pictures, features, targets = [], [], []
    for done in range(0, crop_count, _STATISTICS_BATCH_CROPS):
        rgb, target, *_ = batches.crops(min(_STATISTICS_BATCH_CROPS, crop_count - done))
        rgb = functional.pad(rgb, [classifier.trunk.halo_px] * 4, "reflect")
        features.append(classifier.trunk(standardised(rgb)).flatten(1, 2))
        targets.append(target.flatten(2).mT)
        if done < _QUANTISATION_CROPS:
            pictures.append((rgb * 255).round().byte().permute(0, 2, 3, 1))
    picture_array, feature_array, target_array = (
        torch.cat(parts).numpy(force=True) for parts in (pictures, features, targets)
    )
    return picture_array, feature_array, target_array


def _class_statistics(
    features: NDArray[np.float32], targets: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    cancer = targets.sum(1) - targets[:, BENIGN]
    # The trace of weight on all cancer gives an unmarked pattern the statistics of cancer at large.
    weights = np.vstack([targets[:, BENIGN], targets[:, GRADED].T + 1e-6 * cancer]).clip(1e-12)
    means = [np.average(features, axis=0, weights=weight) for weight in weights]
    covariances = [np.cov(features.T, aweights=weight, ddof=0) for weight in weights]
    return np.array(means, np.float32), np.array(covariances, np.float32)
