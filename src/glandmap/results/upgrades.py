"""The steps that bring a stored result from each format version to the next. Its numbers never change."""

from typing import Any

from glandmap.results.slide_notices import trust_notices


def rules_to_2(rules: dict[str, Any]) -> None:
    """Version 1 kept every focus that was no speck."""
    rules["evidence_mm2"] = 0.0


def rules_to_3(rules: dict[str, Any]) -> None:
    """Version 2 had one least area for foci and patterns, and took no tissue for a repeat of other tissue."""
    rules.update(patch_mm2=rules["speck_mm2"], cores=None, levels=1)


def _result_to_3(record: dict[str, Any]) -> None:
    rules_to_3(record["rules"])
    # Version 2 does not say which lesions a reviewer confirmed, and let every one set the grade.
    for lesion in record["lesions"]:
        lesion["confirmed"] = bool((record.get("review") or {}).get("confirmed_percent"))
    notices = trust_notices(
        status=record["status"],
        message=record["message"],
        inconclusive=record.get("inconclusive", False),
        tissue_mm2=record["tissue_mm2"],
        unfamiliar_mm2=record["unfamiliar_mm2"],
    )
    scores = (each["score"] for each in record["lesions"] if each["grade_group"] == record["grade_group"])
    record.update(
        mapped_in_format=2,
        notices=[notice.model_dump() for notice in notices],
        score=next(scores, None),
        specimen_recognised=False,
        levels=1,
        suspicious=[],
    )


RESULT_UPGRADES = (lambda record: rules_to_2(record["rules"]), _result_to_3)
