"""Keeping a site's look, or one large patient, from standing in for the class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from glandmap.errors import GlandmapError
from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.tiles import Tiles
from glandmap.learning.targets import BENIGN, GRADED

# A site's class weighs as its size to this power: between one vote each and one vote a tile.
_BALANCE_POWER = 0.6
# A site that has one class alone would otherwise explain all of it, and teach nothing. An all-benign site
# holds the very mimics that detection must learn, so there the site is trusted less than in grading.
_SHARE_OF_OVERALL_PRIOR = np.array([0.5, 0.2, 0.2, 0.2])


class Lessons(NamedTuple):
    """For each tile: its chance of being drawn, its site's number, and what it teaches.

    A tile that is not `labelled` teaches only which organ it is.
    """

    weights: NDArray[np.float64]
    sites: NDArray[np.intp]
    site_logits: NDArray[np.float32]
    other_organ: NDArray[np.bool_]
    labelled: NDArray[np.bool_]

    @classmethod
    def of(cls, tiles: Tiles, rows: Sequence[CohortRow]) -> Self:
        """Every row is taken for a labelled prostate."""
        weights = drawing_weights(tiles, rows)
        if not np.isclose(weights.sum(), 1):
            raise GlandmapError("training needs both benign tissue and cancer, and these images lack one")
        every = np.ones(len(weights), bool)
        return cls(weights, site_numbers(tiles, rows), site_logits(tiles, rows, weights), ~every, every)


def drawing_weights(tiles: Tiles, rows: Sequence[CohortRow]) -> NDArray[np.float64]:
    """Return each tile's chance of being drawn, half of it benign."""
    kinds = tiles.targets.sum(axis=(2, 3)).argmax(1)
    strata = defaultdict(list)
    for tile, row in enumerate(tiles.row):
        strata[_site(rows[row]), kinds[tile]].append(tile)
    weights = np.zeros(len(kinds))
    for members in strata.values():
        votes = patient_votes([rows[row] for row in tiles.row[members]])
        weights[members] = votes * votes.sum() ** (_BALANCE_POWER - 1)
    for half in (kinds == BENIGN, kinds != BENIGN):
        weights[half] /= 2 * weights[half].sum() or 1
    return weights


def patient_votes(row_of_each_tile: Sequence[CohortRow]) -> NDArray[np.float64]:
    """Return each tile's say, so that a patient has the square root of their number of tiles."""
    patients = [row.patient or row.fingerprint for row in row_of_each_tile]
    tile_counts = Counter(patients)
    return np.array([tile_counts[patient] ** -0.5 for patient in patients])


def site_numbers(tiles: Tiles, rows: Sequence[CohortRow]) -> NDArray[np.intp]:
    return np.unique([_site(rows[row]) for row in tiles.row], return_inverse=True)[1]


def site_logits(tiles: Tiles, rows: Sequence[CohortRow], weights: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return, for each tile, the four logits that its site alone gives away.

    They are added to the network's own in training, and never after, so that it gains nothing by recognising
    the site (logit adjustment: Menon et al., 2021).
    """
    amounts = tiles.targets.sum(axis=(2, 3)) * weights[:, np.newaxis] + 1e-12
    sites = site_numbers(tiles, rows)
    overall = _priors(amounts)
    logits = np.zeros((len(sites), 4), np.float32)
    for site in np.unique(sites):
        own = _priors(amounts[sites == site])
        own += _SHARE_OF_OVERALL_PRIOR * (overall - own)
        logits[sites == site] = logit(own[0]) - logit(overall[0]), *np.log(own[1:] / overall[1:])
    return logits


def _priors(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the share of cancer, then that of each pattern within graded cancer."""
    total = amounts.sum(0)
    return np.append(1 - total[BENIGN] / total.sum(), total[GRADED] / total[GRADED].sum())


def _site(row: CohortRow) -> str:
    return f"{row.groups.get('source')} {row.groups.get('site')}"
