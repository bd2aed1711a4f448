"""The Gleason score and grade group of a mixture of patterns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, TypeVar

from glandmap.errors import UsageError
from glandmap.labels import PATTERNS, Specimen

SMALL_PERCENT = 5.0
_Choice = TypeVar("_Choice", bound=StrEnum)


class Convention(StrEnum):
    """The 2019 consensus statements, which differ on a small higher pattern in a prostatectomy."""

    ISUP = "isup"
    GUPS = "gups"


@dataclass(frozen=True)
class GleasonScore:
    primary: int
    secondary: int
    minor: int | None = None

    @property
    def total(self) -> int:
        return self.primary + self.secondary

    @property
    def grade_group(self) -> int:
        if self.total == 7:
            return 2 if self.primary == 3 else 3
        return {6: 1, 8: 4, 9: 5, 10: 5}[self.total]

    def __str__(self) -> str:
        return f"{self.primary}+{self.secondary}" + (f", minor {self.minor}" if self.minor else "")


def gleason_score(
    shares: Mapping[Any, float],
    specimen: Specimen | str = Specimen.PROSTATECTOMY,
    *,
    convention: Convention | str = Convention.ISUP,
) -> GleasonScore:
    """Score a lesion from the amount of each pattern, in any unit: `{3: 60, 4: 37, 5: 3}` is 3+4, minor 5."""
    specimen = _choice("specimen", (Specimen.PROSTATECTOMY, Specimen.BIOPSY), specimen)
    convention = _choice("convention", tuple(Convention), convention)
    percent = _percentages(shares)
    ranked = sorted(percent, key=lambda pattern: (percent[pattern], pattern), reverse=True)
    primary, *others = ranked
    small = {pattern for pattern in others if percent[pattern] < SMALL_PERCENT}
    if specimen is Specimen.BIOPSY:
        minor = set()
    elif convention is Convention.GUPS:
        # A minor 5 exists only in groups 2 and 3, so both 3 and 4 have to stand in the score.
        minor = small & {5} & set(ranked[2:]) if 3 not in small else set()
    else:
        minor = {pattern for pattern in small if pattern > primary}
    counted = [p for p in others if p not in minor and not (p in small and p < primary)]
    higher = [pattern for pattern in counted if pattern > primary]
    secondary = max(higher) if higher else next(iter(counted), primary)
    # A minor pattern is worth reporting only if it is worse than the score says.
    return GleasonScore(primary, secondary, max((p for p in minor if p > secondary), default=None))


def _percentages(shares: Mapping[Any, float]) -> dict[int, float]:
    by_name = {str(pattern): pattern for pattern in PATTERNS}
    if unknown := [key for key in shares if str(key) not in by_name]:
        raise UsageError(f"Gleason patterns are 3, 4 and 5, not {unknown[0]!r}")
    if not all(math.isfinite(amount) and amount >= 0 for amount in shares.values()):
        raise UsageError(f"the amount of each pattern must be zero or more: {dict(shares)}")
    total = sum(shares.values())
    if not total:
        raise UsageError("a Gleason score needs some pattern 3, 4 or 5")
    # Rounding keeps a share of exactly 5%, or a tie, from turning on floating-point error.
    return {by_name[str(key)]: round(100 * (amount / total), 9) for key, amount in shares.items() if amount}


def _choice(name: str, choices: tuple[_Choice, ...], value: str) -> _Choice:
    for choice in choices:
        if choice == str(value).lower():
            return choice
    raise UsageError(f"{name} must be {' or '.join(choices)}, not {str(value)!r}")
