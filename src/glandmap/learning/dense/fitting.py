"""The training loop, which resumes where it was interrupted."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from glandmap.files import atomic_file
from glandmap.learning.dense.networks import Classifier
from glandmap.learning.dense.plan import Plan
from glandmap.progress import track

_WARM_UP_SHARE = 0.08
_LONGEST_GRADIENT = 2.0
_SECONDS_BETWEEN_CHECKPOINTS = 60


def fit(
    classifier: Classifier, loss: Callable[[], Tensor], plan: Plan, device: str, checkpoint: Path
) -> None:
    """Lower `loss`, which draws a new batch each time. A later call goes on from `checkpoint`."""
    torch.backends.cudnn.benchmark = True
    classifier.bfloat16 = plan.bfloat16
    groups = classifier.trunk.parameters(), [*classifier.head.parameters(), *classifier.organ.parameters()]
    rates = plan.learning_rate, plan.learning_rate * plan.head_haste
    optimiser = torch.optim.AdamW(
        [{"params": group} for group in groups], betas=(0.9, 0.99), weight_decay=plan.weight_decay, fused=True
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
        for group, rate in zip(optimiser.param_groups, rates, strict=True):
            group["lr"] = rate * _rate_share((step + 0.5) / plan.steps)
        optimiser.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_(classifier.parameters(), _LONGEST_GRADIENT)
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


def _rate_share(progress: float) -> float:
    """Rise, then fall to zero, which averages out the noise of the last steps."""
    return min(progress / _WARM_UP_SHARE, (1 - progress) / (1 - _WARM_UP_SHARE))
