"""The settings of one training run."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from glandmap.errors import UsageError
from glandmap.learning.targets import TILE_CELLS
from glandmap.models.fields import FIELD_CELLS

MPP = 2.0
STRIDE_PX = 16
COMPACT = "compact"
TRANSFORMER = "vit_small_patch14_dinov2.lvd142m"


class Crop(NamedTuple):
    """A square of 32 µm cells that a network trains on."""

    cells: int
    cell_px: int

    @property
    def side_px(self) -> int:
        return self.cells * self.cell_px


SCREEN_CROP = Crop(TILE_CELLS, STRIDE_PX)
FIELD_CROP = Crop(FIELD_CELLS, 2 * STRIDE_PX)


@dataclass(frozen=True)
class Plan:
    """The defaults suit a GPU. `architecture` is "compact" or a timm model.

    After `steps` on the labels, `steadying_share` times as many go to giving one answer in every stain.
    """

    architecture: str = COMPACT
    steps: int = 8000
    batch_crops: int = 256
    learning_rate: float = 4e-3
    # How many times faster the heads learn than the trunk.
    head_haste: float = 1
    weight_decay: float = 0.2
    steadying_share: float = 0.3
    # Twice as quick on a processor that has the instructions, and far slower on one that has not.
    bfloat16: bool = False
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
    def crop(self) -> Crop:
        return FIELD_CROP if self.architecture == TRANSFORMER else SCREEN_CROP

    @property
    def steadying(self) -> "Plan | None":
        """The second stage. Its targets are so smooth that small batches do."""
        if not (steps := round(self.steps * self.steadying_share)):
            return None
        rate = min(3e-4, self.learning_rate / 2)
        gentle = replace(self, learning_rate=rate, head_haste=1, weight_decay=0, steadying_share=0)
        return replace(gentle, steps=steps, batch_crops=min(25, self.batch_crops), seed=self.seed + 1)
