"""How a slide is cut into component maps."""

from dataclasses import dataclass
from enum import StrEnum

from glandmap.errors import UsageError


class Rule(StrEnum):
    """How thresholds are chosen: to hold across laboratories, or exactly as Han et al. (2020) did."""

    ADAPTIVE = "adaptive"
    PAPER = "paper"


_LIMITS = {"region_um": (60, 1000), "mpp": (0.2, 2), "reduction": (0.1, 1)}


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    """Square regions of `region_um` are classified at `mpp` µm a pixel, then shrunk by `reduction`."""

    region_um: float = 480.0
    mpp: float = 0.5
    reduction: float = 0.25
    rule: Rule = Rule.ADAPTIVE

    def __post_init__(self) -> None:
        for name, (lowest, highest) in _LIMITS.items():
            if not lowest <= (value := getattr(self, name)) <= highest:
                raise UsageError(f"{name} must be from {lowest} to {highest}, not {value}")
        if self.rule not in list(Rule):
            raise UsageError(f"rule must be {' or '.join(Rule)}, not {self.rule}")

    @property
    def region_px(self) -> int:
        """The side of a whole region before the reduction."""
        return round(self.region_um / self.mpp)

    @property
    def map_px(self) -> int:
        """The side of a whole region's map."""
        return round(self.region_px * self.reduction)

    @property
    def map_mpp(self) -> float:
        return self.region_um / self.map_px


DEFAULT_SETTINGS = MapSettings()
