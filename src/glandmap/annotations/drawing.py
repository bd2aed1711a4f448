"""What each format's reader returns: areas as the file has them, before they have labels or a scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from shapely.geometry.base import BaseGeometry


class Space(Enum):
    """What a file's coordinates count."""

    SCANNED_BOX = auto()  # level-0 pixels from the corner of the scanned box
    QUPATH = auto()  # the same, but in a plain TIFF that lacks its first tiles, from those that it has
    WHOLE_PLANE = auto()  # level-0 pixels from the corner of OpenSlide's whole plane
    MASK = auto()  # pixels of an image that covers the slide, at any scale
    GLASS = auto()  # µm from the centre of the glass: they have no place until the slide is known


@dataclass(frozen=True)
class Mark:
    """One area, line or point. `names` holds each text that may be its class, the most particular first.

    `hints`, such as its colour, give it a label only when no name does.
    """

    geometry: BaseGeometry
    names: tuple[str, ...]
    title: str = ""
    hints: tuple[str, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """`marks` are areas. `open_marks` are lines and points, and `stray_holes` are holes in nothing."""

    format: str
    marks: Sequence[Mark]
    space: Space = Space.SCANNED_BOX
    left_out: int = 0  # points, lines, rulers and the like
    mpp: float | None = None
    mask_size_px: tuple[int, int] | None = None
    mask_counts_px: Mapping[str, int] | None = None
    open_marks: Sequence[Mark] = ()
    stray_holes: Sequence[Mark] = ()


def areas_and_open_marks(marks: Sequence[Mark]) -> tuple[list[Mark], list[Mark]]:
    drawn = [mark for mark in marks if not mark.geometry.is_empty]
    return [mark for mark in drawn if mark.geometry.area], [mark for mark in drawn if not mark.geometry.area]


def stated(*texts: object) -> tuple[str, ...]:
    """Return the texts that say something, without the words that tools write for "nothing"."""
    stripped = (str(text).strip() for text in texts)
    return tuple(text for text in stripped if text not in ("", "None", "null"))


def hex_colour(red: int, green: int, blue: int) -> str:
    return f"#{red & 255:02x}{green & 255:02x}{blue & 255:02x}"
