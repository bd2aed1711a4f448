"""The training loop, which resumes where it was interrupted."""

import time
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from glandmap.files import atomic_file
from glandmap.learning.dense.batches import Batches
from glandmap.learning.dense.networks import Network, standardised
from glandmap.learning.dense.plan import Plan
from glandmap.learning.targets import BENIGN, GRADED
from glandmap.progress import track

_WARM_UP_SHARE = 0.08
_PATTERN_LOSS_WEIGHT = 0.5
_SECONDS_BETWEEN_CHECKPOINTS = 30


class Classifier(nn.Module):
    """A trunk and its linear head. Gives the logits of cancer and of each pattern, along the second axis."""

    def __init__(self, trunk: Network) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = nn.Linear(trunk.channels, 4)

    def forward(self, rgb: Tensor) -> Tensor:
        return self.head(self.trunk(standardised(rgb))).permute(0, 3, 1, 2)


def fit(classifier: Classifier, batches: Batches, plan: Plan, device: str, checkpoint: Path) -> None:
    """Train `classifier` in place. Its state is kept in `checkpoint`, from which a later call goes on."""
    on_gpu = device == "cuda"
    torch.backends.cudnn.benchmark = True
    classifier.to(device, memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(
        classifier.parameters(), betas=(0.9, 0.99), weight_decay=plan.weight_decay, fused=on_gpu
    )
    done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        classifier.load_state_dict(state["classifier"])
        done = state["steps"]
        if done < plan.steps:
            optimiser.load_state_dict(state["optimiser"])
    saved_at = time.monotonic()
    for step in track(range(done, plan.steps), "Training", plan.steps - done):
        # A seed for each step makes a resumed run draw the batches that an unbroken one would.
        torch.manual_seed(plan.seed << 32 | step)
        optimiser.param_groups[0]["lr"] = plan.learning_rate * _rate_share((step + 0.5) / plan.steps)
        batch = batches.mosaics(plan.batch_crops, classifier.trunk.halo_px)
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            logits = classifier(batch.rgb)
        optimiser.zero_grad()
        _loss(logits + batch.site_logits, batch.targets).backward()
        optimiser.step()
        if step + 1 == plan.steps or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS:
            state = {
                "steps": step + 1,
                "classifier": classifier.state_dict(),
                "optimiser": optimiser.state_dict(),
            }
            with atomic_file(checkpoint) as scratch:
                torch.save(state, scratch)
            saved_at = time.monotonic()
    classifier.eval()


def _rate_share(progress: float) -> float:
    """Rise, then fall to zero, which averages out the noise of the last steps."""
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    """All marked tissue teaches detection. Only graded cancer teaches patterns."""
    benign, graded = targets[:, BENIGN], targets[:, GRADED]
    cancer = targets.sum(1) - benign
    detection = cancer * _bounded_loss(logits[:, 0]) + benign * _bounded_loss(-logits[:, 0])
    grading = -graded * logits[:, 1:].log_softmax(1)
    return detection.sum() / (targets.sum() + 1) + _PATTERN_LOSS_WEIGHT * grading.sum() / (graded.sum() + 1)


def _bounded_loss(logit: Tensor) -> Tensor:
    """Generalised cross-entropy with q = 0.5 (Zhang and Sabuncu, 2018), which gives up on a wrong label."""
    return 2 * (1 - torch.exp(0.5 * functional.logsigmoid(logit)))
