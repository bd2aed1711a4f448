"""Measuring and grading the regions that are outlined as cancer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from glandmap import glands
from glandmap.annotations import Shape
from glandmap.annotations.raster import rasterise_window
from glandmap.errors import UnusableError
from glandmap.geometry import UM2_PER_MM2
from glandmap.glands import FEATURE_NAMES, WORKING_MPP, GlandMap, Image
from glandmap.phase.grader import Grader


@dataclass(frozen=True)
class Region:
    """What is known of one outline. `message` says why its features, or its probability, are missing."""

    number: int
    outline: Shape = field(repr=False)
    gland_count: int | None = None
    features: Mapping[str, float] = field(default_factory=dict)
    pattern_4_probability: float | None = None
    message: str = ""

    def graded(self, grader: Grader) -> "Region":
        if not self.features:
            return self
        if self.outline.label and 5 in self.outline.label.patterns:
            return replace(self, message="outlined as holding pattern 5, which the grader does not know")
        try:
            return replace(self, pattern_4_probability=grader.pattern_4_probability(self.features))
        except UnusableError as error:
            return replace(self, message=str(error))

    def row(self, core: str) -> dict[str, object]:
        """Return the region as a row of the table that training and validation read."""
        return {
            "core": core,
            "region": self.number,
            "grade": self.outline.label,
            **{name: self.features.get(name) for name in FEATURE_NAMES},
            "area_mm2": self.outline.geometry.area / UM2_PER_MM2,
            "glands": self.gland_count,
            "pattern_4_probability": self.pattern_4_probability,
            "message": self.message,
        }


def measure_regions(outlines: Iterable[Shape], gland_map: GlandMap, g: Image) -> list[Region]:
    regions = []
    for number, outline in enumerate(outlines, 1):
        window, shares = rasterise_window(outline.geometry, (g.shape[0], g.shape[1]), WORKING_MPP)
        try:
            features, gland_count = glands.region_features(gland_map, g, shares > 0.5, window)
            regions.append(Region(number, outline, gland_count, features))
        except UnusableError as error:
            regions.append(Region(number, outline, message=str(error)))
    return regions
