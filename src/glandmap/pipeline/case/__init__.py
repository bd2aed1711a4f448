"""From a table of sections to the report of a case, or of each case of a study."""

from glandmap.pipeline.case.run import CaseOutcome, map_case, map_cases, refresh_cases

__all__ = ["CaseOutcome", "map_case", "map_cases", "refresh_cases"]
