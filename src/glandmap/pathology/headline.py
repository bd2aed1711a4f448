"""Which cancer may set the headline grade of a slide or a case."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from glandmap.labels import Label

SPECK_BELOW_MM2 = 1.0
SPECK_BELOW_PERCENT = 5.0


class Extent(NamedTuple):
    """A lesion's area or volume, its greatest area on one section, and whether a person confirmed it."""

    amount: float
    largest_mm2: float
    confirmed: bool


def find_specks(lesions: Sequence[Extent]) -> list[bool]:
    """Tell which lesions of a prostatectomy are too slight to set its grade on the model's word alone."""
    limit = sum(lesion.amount for lesion in lesions) * SPECK_BELOW_PERCENT / 100
    slight = [lesion.largest_mm2 < SPECK_BELOW_MM2 and lesion.amount < limit for lesion in lesions]
    # A cancer that is all crumbs has no main lesion for them to be specks beside.
    return [
        is_slight and not lesion.confirmed and not all(slight)
        for lesion, is_slight in zip(lesions, slight, strict=True)
    ]


def is_mostly_graded(amounts: Iterable[tuple[Label, float]]) -> bool:
    """Tell whether over half of some cancer has a pattern. A grade of less would not speak for the whole."""
    return sum(amount if label.patterns else -amount for label, amount in amounts) > 0
