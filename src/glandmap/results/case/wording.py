"""Sections and lesions by their numbers, in a sentence."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Protocol

_MOST_NAMED = 12


class _Numbered(Protocol):
    @property
    def number(self) -> int: ...


def number_ranges(numbers: Iterable[int]) -> str:
    """Write rising numbers as "1–3, 5"."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def name_sections(sections: Sequence[_Numbered]) -> str:
    return _named("section", sections)


def name_lesions(lesions: Sequence[_Numbered]) -> str:
    others = len(lesions) - _MOST_NAMED
    return _named("lesion", lesions[:_MOST_NAMED]) + (f" and {others:,} more" if others > 0 else "")


def _named(noun: str, things: Sequence[_Numbered]) -> str:
    return f"{noun}{'s' * (len(things) > 1)} {number_ranges(thing.number for thing in things)}"
