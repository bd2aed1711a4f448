"""A cohort cut into labelled regions, with their measurements kept on disk."""

from glandmap.learning.regions.measures import Measure, unpack_map
from glandmap.learning.regions.table import Images, Indices, Regions
from glandmap.learning.regions.truth import LABELS, Marked

__all__ = ["LABELS", "Images", "Indices", "Marked", "Measure", "Regions", "unpack_map"]
