"""The settings of one training run."""

from dataclasses import dataclass

from glandmap.errors import UsageError

MPP = 2.0
STRIDE_PX = 16
COMPACT = "compact"


@dataclass(frozen=True)
class Plan:
    """The defaults are the recipe of the bundled models. `architecture` is "compact" or a timm model."""

    architecture: str = COMPACT
    steps: int = 8000
    batch_crops: int = 256
    learning_rate: float = 4e-3
    weight_decay: float = 0.2
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_crops) < 1:
            raise UsageError("training needs at least one step and one crop a batch")

    @classmethod
    def fine_tuning(cls, architecture: str) -> "Plan":
        """A short, gentle run for a network that has learnt already. It suits a laptop."""
        return cls(architecture, steps=600, batch_crops=36, learning_rate=3e-4, weight_decay=0.05)
