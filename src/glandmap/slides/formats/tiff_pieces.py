"""Where the tiles or strips of a TIFF picture lie in its file."""

import math
import os
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glandmap.errors import UnusableError

# The pages of one picture at one scale: one with all the colours, or three with one each.
Pages = Sequence[Any]
_PLACES, _PLACE_STEP_PX = 64, 256


class TiffBytes:
    """A file that threads read at any offset."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self._lock = threading.Lock()

    def read(self, offset: int, count: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self._file.fileno(), count, offset)
        with self._lock:  # Windows has no pread.
            self._file.seek(offset)
            return self._file.read(count)

    def close(self) -> None:
        self._file.close()


class Pieces:
    """The stored pieces of one level, row by row. It has one plane of them, or one for each colour."""

    def __init__(self, file: TiffBytes, pages: Pages) -> None:
        self.file = file
        self.page = page = pages[0].keyframe
        self.rows_px = page.tilelength or min(page.rowsperstrip, page.imagelength)
        self.columns_px = page.tilewidth or page.imagewidth
        down, self.across = -(-page.imagelength // self.rows_px), -(-page.imagewidth // self.columns_px)
        count = math.prod(page.chunked)
        if any(min(len(each.dataoffsets), len(each.databytecounts)) < count for each in pages):
            raise UnusableError("is damaged: it lists fewer tiles than its size needs")
        # A picture may be several planes deep. Only the first is used.
        shape, used = (len(pages) * page.shaped[0], -1), np.s_[:, : down * self.across]
        self.offsets = np.array([each.dataoffsets[:count] for each in pages], np.int64).reshape(shape)[used]
        self.sizes = np.array([each.databytecounts[:count] for each in pages], np.int64).reshape(shape)[used]
        self.is_present = self.sizes.any(axis=0).reshape(down, self.across)

    def read(self, index: int) -> list[bytes]:
        """Return one piece from each plane."""
        return [self.file.read(offset, size) for offset, size in self._extents(index)]

    def excerpts(self, index: int, count: int, length: int) -> bytes:
        """Return up to `count` runs of `length` bytes from all over each plane's piece."""
        return b"".join(
            self.file.read(offset + start, min(length, size - start))
            for offset, size in self._extents(index)
            for start in range(0, size, length * (1 + size // (length * count)))
        )

    def _extents(self, index: int) -> Iterator[tuple[int, int]]:
        return zip(self.offsets[:, index].tolist(), self.sizes[:, index].tolist(), strict=True)

    def corner_px(self, index: int) -> tuple[int, int]:
        """Return a piece's first row and column."""
        return index // self.across * self.rows_px, index % self.across * self.columns_px

    def likely_tissue_px(self) -> list[tuple[int, int]]:
        """Return places at which to look for tissue, the likeliest first."""
        places = map(self.corner_px, self.telling(_PLACES))
        steps = range(0, self.rows_px, _PLACE_STEP_PX)
        return [(top + step, left) for top, left in places for step in steps][:_PLACES]

    def telling(self, count: int) -> list[int]:
        """Return up to `count` pieces: by turns the fullest, which hold tissue, and some from all over."""
        present = np.flatnonzero(self.is_present)
        scattered = np.random.default_rng(0).permutation(present)
        fullest = scattered[np.argsort(-self.sizes[0, scattered], kind="stable")]
        by_turns = np.column_stack([fullest[:count], scattered[:count]]).ravel().tolist()
        return list(dict.fromkeys(by_turns))[:count]
