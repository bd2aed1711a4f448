"""What a dense model learns: first the labels, then to give its own answer in any stain and at any turn."""

import torch
from torch import Tensor
from torch.nn import functional

from glandmap.learning.dense.batches import Batches
from glandmap.learning.dense.networks import Classifier
from glandmap.learning.targets import BENIGN, GRADED

_PATTERN_LOSS_WEIGHT = 0.5
_ORGAN_LOSS_WEIGHT = 0.5
_PATTERN_STEADYING_WEIGHT = 0.05
# Cells without a label, such as glass beside the tissue, are steadied too, with this much say.
_UNMARKED_WEIGHT = 0.1


def label_loss(classifier: Classifier, batches: Batches, crop_count: int) -> Tensor:
    """All marked tissue teaches detection. Only graded cancer teaches patterns."""
    halo_px = classifier.trunk.halo_px
    rgb, targets, organs, site_logits = (
        batches.mosaics(crop_count, halo_px) if halo_px else batches.fields(crop_count)
    )
    logits, other_organ = classifier(rgb).split([4, 1], 1)
    logits = logits + site_logits
    benign, graded = targets[:, BENIGN], targets[:, GRADED]
    cancer = targets.sum(1) - benign
    detection = cancer * _bounded_loss(logits[:, 0]) + benign * _bounded_loss(-logits[:, 0])
    grading = _mean(-logits[:, 1:].log_softmax(1), graded)
    organ = _mean(-functional.logsigmoid(torch.cat([-other_organ, other_organ], 1)), organs)
    loss = detection.sum() / (targets.sum() + 1) + _PATTERN_LOSS_WEIGHT * grading
    return loss + _ORGAN_LOSS_WEIGHT * organ if batches.has_other_organs else loss


def steadying_loss(student: Classifier, teacher: Classifier, batches: Batches, crop_count: int) -> Tensor:
    """Match, on changed tissue, the logits that a fixed teacher gives the unchanged tissue at a random turn.

    Labels stop teaching once a cell is on their side. A logit is a target wherever it lies.
    """
    halo_px = student.trunk.halo_px
    plain, changed, tissue = (
        batches.paired_mosaics(crop_count, halo_px) if halo_px else batches.paired_fields(crop_count)
    )
    turns, mirrored = int(torch.randint(4, ())), [3] * int(torch.randint(2, ()))
    with torch.no_grad():
        wanted = teacher(plain.flip(mirrored).rot90(turns, (2, 3))).rot90(-turns, (2, 3)).flip(mirrored)
    logits = student(changed)
    tissue = tissue + _UNMARKED_WEIGHT
    cancer = tissue * wanted[:, 0].sigmoid()
    cancer_and_organ = functional.smooth_l1_loss(logits[:, ::4], wanted[:, ::4], reduction="none", beta=2)
    detection = cancer_and_organ.sum(1)
    # A shift of all three patterns' logits changes nothing, so only their spread counts.
    errors = logits[:, 1:4] - wanted[:, 1:4]
    grading = (errors - errors.mean(1, keepdim=True)).square().sum(1)
    return _mean(detection, tissue) + _PATTERN_STEADYING_WEIGHT * _mean(grading, cancer)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)


def _bounded_loss(logit: Tensor) -> Tensor:
    """Generalised cross-entropy with q = 0.5 (Zhang and Sabuncu, 2018), which gives up on a wrong label."""
    return 2 * (1 - torch.exp(0.5 * functional.logsigmoid(logit)))
