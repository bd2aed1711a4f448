"""From a table of sections to the report of a case, or of each case of a study."""

from glandmap.pipeline.case.run import map_case, map_cases, refresh_cases
from glandmap.results.case.study import CaseOutcome

__all__ = ["CaseOutcome", "map_case", "map_cases", "refresh_cases"]
