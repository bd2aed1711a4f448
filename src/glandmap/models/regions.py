"""What the models that give one probability for each square region have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
from numpy.typing import NDArray

from glandmap.errors import GlandmapError
from glandmap.labels import Cover
from glandmap.models.file import Model
from glandmap.models.scorer import Scores
from glandmap.slides import Tissue

# Against the image's fullest region, so that an image smaller than a region is still one region.
_LEAST_TISSUE_SHARE = 0.1
_NEIGHBOURHOOD = (3, 3)


def sound_regions(shares: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Return the regions that hold enough tissue to be judged, given the share of tissue in each."""
    return (shares > 0) & (shares >= _LEAST_TISSUE_SHARE * shares.max())


class RegionGrid:
    """The scores of one slide's regions. Fill `cancer` and `damaged` for the `wanted` ones.

    A sliver of tissue beside a sound region is no more than that region's edge, and takes its neighbours'
    mean. A small fragment that lies apart is scored itself.
    """

    def __init__(self, tissue: Tissue, region_um: float) -> None:
        shares = tissue.fraction(region_um)
        self._region_um = region_um
        self._sound = sound_regions(shares)
        self._neighbours = _sum_around(self._sound.astype(np.float32))
        self._edges = (shares > 0) & ~self._sound & (self._neighbours > 0)
        self.wanted = (shares > 0) & ~self._edges
        self.cancer = np.full(shares.shape, np.nan, np.float32)
        self.damaged = np.zeros(shares.shape, bool)

    def scores(self) -> Scores:
        around = _sum_around(np.where(self._sound, self.cancer, np.float32(0)))
        cancer = np.divide(around, self._neighbours, out=self.cancer.copy(), where=self._edges)
        return Scores(self._region_um, cancer.clip(0, 1), flags=self.damaged * np.uint8(Cover.UNREADABLE))


def _sum_around(values: NDArray[np.float32]) -> NDArray[np.float32]:
    sums = cv2.boxFilter(values, -1, _NEIGHBOURHOOD, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return np.asarray(sums, np.float32)


@contextmanager
def unpacking(model: Model) -> Iterator[None]:
    """Turn settings or arrays that do not fit together into a plain message."""
    try:
        yield
    except (ValueError, TypeError, IndexError) as error:
        raise GlandmapError(f"the model {model.manifest.name} is damaged: its parts do not fit") from error
