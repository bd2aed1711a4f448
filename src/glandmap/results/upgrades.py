"""The steps that bring a stored result or case from each format version to the next."""

from typing import Any


def _ask_no_evidence(holder_of_rules: dict[str, Any]) -> None:
    """Version 1 kept every focus that was no speck."""
    holder_of_rules["rules"]["evidence_mm2"] = 0.0


RESULT_UPGRADES = (_ask_no_evidence,)
CASE_UPGRADES = (lambda record: _ask_no_evidence(record["settings"]),)
