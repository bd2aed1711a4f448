"""Which sections lay face down. A wrong flip swaps a tumour's side, so the scan is trusted by default."""

from collections.abc import Sequence

import numpy as np

# What the evidence has to outweigh for each flipped section, and for each pair of which only one is flipped.
_FLIP_COST = 0.08
_CHANGE_COST = 0.07
CLEAR_SUPPORT = _FLIP_COST + _CHANGE_COST


def choose_flips(evidence: Sequence[float], fixed: Sequence[bool | None]) -> list[bool]:
    """Return the flips that best explain a whole stack, by the Viterbi algorithm.

    `evidence` says how much better each section fits the next if one of them is mirrored.
    """
    paths: list[tuple[float, list[bool]]] = [(0.0, [])]
    for gain, given in zip([0.0, *evidence], fixed, strict=True):
        paths = [
            max(
                (score - _FLIP_COST * flip + (gain - _CHANGE_COST) * (path[-1:] == [not flip]), [*path, flip])
                for score, path in paths
            )
            for flip in ((False, True) if given is None else (given,))
        ]
    return max(paths)[1]


def flip_support(evidence: Sequence[float], flips: Sequence[bool]) -> list[float]:
    """Return for each section how much worse its neighbours would fit if it lay the other way."""
    support = np.pad(np.where(np.diff(flips), 1, -1) * evidence, 1)
    return (support[:-1] + support[1:]).tolist()
