"""What a piece of a slide can be."""

from enum import IntEnum, StrEnum

PATTERNS = (3, 4, 5)


class Cover(IntEnum):
    """What lies on the glass. The last two are tissue too, flagged while it is scored."""

    GLASS = 0
    TISSUE = 1
    INK = 2
    UNREADABLE = 3
    BLURRED = 4
    UNFAMILIAR = 5


class Specimen(StrEnum):
    """The kind of specimen, which selects the reporting rules. `AUTO` asks for it to be recognised."""

    AUTO = "auto"
    PROSTATECTOMY = "prostatectomy"
    BIOPSY = "biopsy"


class Label(StrEnum):
    """The twelve tissue types of Han et al. (2020), the score 3+5 that they lack, and ungraded cancer."""

    G3 = "G3"
    G4 = "G4"
    G5 = "G5"
    G3_4 = "G3+4"
    G3_5 = "G3+5"
    G4_3 = "G4+3"
    G4_5 = "G4+5"
    G5_4 = "G5+4"
    G5_3 = "G5+3"
    EPE = "EPE"
    CANCER = "cancer"
    ATROPHY = "atrophy"
    PIN = "PIN"
    BENIGN = "benign"

    @property
    def is_cancer(self) -> bool:
        return self not in (Label.ATROPHY, Label.PIN, Label.BENIGN)

    @property
    def patterns(self) -> tuple[int, ...]:
        """The Gleason patterns that the label names, the commonest first."""
        return tuple(int(character) for character in self.value if character.isdigit())

    @property
    def nominal_shares(self) -> dict[int, float]:
        """The share of each pattern: two thirds and one third for a mixed label, none if ungraded."""
        shares = (2 / 3, 1 / 3) if len(self.patterns) == 2 else (1.0,)
        return dict(zip(self.patterns, shares, strict=False))
