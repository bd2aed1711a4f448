"""The steps that bring a stored case from each format version to the next. Its numbers never change."""

from typing import Any

from glandmap.results.case.codes import Code
from glandmap.results.upgrades import rules_to_2, rules_to_3

# Up to version 2 a notice was bare text, of which these words tell the kind.
_TELLING_WORDS = {
    "is assumed, not seen": Code.GAP,
    "The pieces of a level": Code.PIECES,
    "unreadable or out of focus": Code.PARTIAL,
    "unlike the model's training data": Code.UNFAMILIAR,
    "Alignment mirrored": Code.SECTION_MIRRORED,
    "More than one turn fits": Code.TURN_UNCERTAIN,
    "not the stated spacing": Code.ODD_SPACING,
    "The empty row": Code.EMPTY_ROW,
    "listed more than once": Code.REPEATED_FILE,
    "Check their pixel sizes": Code.ODD_SIZE,
}


def _case_to_3(record: dict[str, Any]) -> None:
    rules_to_3(record["settings"]["rules"])
    record["not_assessed_mm2"] = sum(section["not_assessed_mm2"] or 0 for section in record["sections"])
    record["notices"] = [{"code": _code_of(message), "message": message} for message in record["notices"]]


def _code_of(message: str) -> str:
    return next((code.value for words, code in _TELLING_WORDS.items() if words in message), "note")


CASE_UPGRADES = (lambda record: rules_to_2(record["settings"]["rules"]), _case_to_3)
