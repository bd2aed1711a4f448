"""The settings of one training run."""

from dataclasses import dataclass, replace

from glandmap.errors import UsageError

MPP = 2.0
STRIDE_PX = 16
COMPACT = "compact"


@dataclass(frozen=True)
class Plan:
    """The defaults are the recipe of the bundled models. `architecture` is "compact" or a timm model.

    After `steps` on the labels, `steadying_share` times as many go to giving one answer in every stain.
    """

    architecture: str = COMPACT
    steps: int = 8000
    batch_crops: int = 256
    learning_rate: float = 4e-3
    weight_decay: float = 0.2
    steadying_share: float = 0.3
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_crops) < 1:
            raise UsageError("training needs at least one step and one crop a batch")

    @classmethod
    def fine_tuning(cls, architecture: str) -> "Plan":
        """A short, gentle run for a network that has learnt already. It suits a laptop."""
        return cls(
            architecture, steps=600, batch_crops=36, learning_rate=3e-4, weight_decay=0.05, steadying_share=0
        )

    @property
    def steadying(self) -> "Plan | None":
        """The second stage. Its targets are so smooth that small batches do."""
        if not (steps := round(self.steps * self.steadying_share)):
            return None
        gentle = replace(self, learning_rate=3e-4, weight_decay=0, steadying_share=0)
        return replace(gentle, steps=steps, batch_crops=min(25, self.batch_crops), seed=self.seed + 1)
