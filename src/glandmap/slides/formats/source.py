"""What every format's reader returns."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from glandmap.errors import FileError, UnusableError, blaming
from glandmap.files import StrPath
from glandmap.notices import Notice
from glandmap.slides.levels import Level
from glandmap.slides.scale import PixelSize

# For a picture that can only be decoded whole. At this size it takes 750 MB.
LARGEST_WHOLE_PICTURE_PX = 250_000_000
# Half a metre at 0.25 µm/px.
LARGEST_SIDE_PX = 2_000_000


@dataclass(frozen=True)
class Scan:
    """One scene's levels, from fine to coarse. `number` is its place among the file's scenes, from 1."""

    levels: Sequence[Level]
    pixel_size: PixelSize | None
    number: int = 1


@dataclass(frozen=True)
class Source:
    """An open file, its largest scene first. It holds nothing that could identify a patient."""

    format: str
    scans: Sequence[Scan]
    close: Callable[[], None] = lambda: None
    origin_px: tuple[int, int] = (0, 0)
    qupath_corner_px: tuple[int, int] = (0, 0)
    notices: Sequence[Notice] = ()

    @property
    def pixel_size(self) -> PixelSize | None:
        return self.scans[0].pixel_size


@contextmanager
def reading(path: StrPath) -> Iterator[None]:
    """Turn whatever goes wrong in a parser into a `FileError`."""
    try:
        yield
    except UnusableError as error:
        raise FileError(path, str(error)) from None
    except ImportError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            with blaming(path, "read"):
                raise
        # Parsers fail on damaged files in every way, and their messages can quote a patient's details.
        raise FileError(path, "is damaged or cut off, and cannot be read as an image") from None


def refuse_large_picture(rows: int, columns: int) -> None:
    if rows * columns > LARGEST_WHOLE_PICTURE_PX:
        raise UnusableError(
            f"holds {columns:,} × {rows:,} pixels in one piece, over the limit of "
            f"{LARGEST_WHOLE_PICTURE_PX:,}; save it as a tiled TIFF"
        )
