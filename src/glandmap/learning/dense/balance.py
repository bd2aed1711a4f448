"""Keeping a site's look, or one large patient, from standing in for the class."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from glandmap.learning.cohort import CohortRow
from glandmap.learning.dense.tiles import Tiles
from glandmap.learning.targets import BENIGN, GRADED

# A site's class weighs as its size to this power: between one vote each and one vote a tile.
_BALANCE_POWER = 0.6
# A site that has one class alone would otherwise explain all of it, and teach nothing.
_SHARE_OF_OVERALL_PRIOR = 0.2


def drawing_weights(
    tiles: Tiles, rows: Sequence[CohortRow], usable: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Return each tile's chance of being drawn, half of it benign. `usable` says which rows may train."""
    kinds = tiles.targets.sum(axis=(2, 3)).argmax(1)
    strata = defaultdict(list)
    for tile in np.flatnonzero(usable[tiles.row]):
        strata[_site(rows[tiles.row[tile]]), kinds[tile]].append(tile)
    weights = np.zeros(len(kinds))
    for members in strata.values():
        patients = [rows[row].patient or rows[row].fingerprint for row in tiles.row[members]]
        tile_counts = Counter(patients)
        votes = np.array([tile_counts[patient] ** -0.5 for patient in patients])
        weights[members] = votes * votes.sum() ** (_BALANCE_POWER - 1)
    for half in (kinds == BENIGN, kinds != BENIGN):
        weights[half] /= 2 * weights[half].sum() or 1
    return weights


def site_logits(tiles: Tiles, rows: Sequence[CohortRow], weights: NDArray[np.float64]) -> NDArray[np.float32]:
    """Return, for each tile, the four logits that its site alone gives away.

    They are added to the network's own in training, and never after, so that it gains nothing by recognising
    the site (logit adjustment: Menon et al., 2021).
    """
    amounts = tiles.targets.sum(axis=(2, 3)) * weights[:, np.newaxis] + 1e-12
    sites = np.array([_site(rows[row]) for row in tiles.row])
    overall = _priors(amounts)
    logits = np.zeros((len(sites), 4), np.float32)
    for site in np.unique(sites):
        own = (1 - _SHARE_OF_OVERALL_PRIOR) * _priors(
            amounts[sites == site]
        ) + _SHARE_OF_OVERALL_PRIOR * overall
        logits[sites == site] = logit(own[0]) - logit(overall[0]), *np.log(own[1:] / overall[1:])
    return logits


def _priors(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the share of cancer, then that of each pattern within graded cancer."""
    total = amounts.sum(0)
    return np.append(1 - total[BENIGN] / total.sum(), total[GRADED] / total[GRADED].sum())


def _site(row: CohortRow) -> str:
    return f"{row.groups.get('source')} {row.groups.get('site')}"
