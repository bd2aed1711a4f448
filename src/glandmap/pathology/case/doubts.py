"""Which sections may lie the wrong way round, although their anatomy cannot show it.

Cancer never moves a section. But a tumour that changes sides from one section to the next, where a mirrored
section would fit the gland as well, leaves its side in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import cv2
import numpy as np

from glandmap.geometry import UM2_PER_MM2
from glandmap.pathology.case.likeness import Floats, Sketch, transformed

# Cancer goes on in the next section if there is some within this many pixels of a sketch, about 2 mm.
_REACH = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_LEAST_SHARE_OF_PIXEL = 0.1
_LEAST_MM2 = 1.0
# Of the cancer that does not go on.
_LEAST_SHARE_EXPLAINED = 0.3


@dataclass(frozen=True, eq=False)
class Rival:
    """Another way for a section to lie on its neighbour: a 2 × 2 matrix about its centre in the case."""

    matrix: Floats

    @property
    def mirrors(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A section as it was posed. `rivals` fit the next section's anatomy about as well as that pose.

    `leaning` is the mirror image that its anatomy favours, though too little to act on.
    """

    sketch: Sketch
    mirrored: bool
    flip_given: bool
    rotation_given: bool
    rivals: Sequence[Rival]
    leaning: Rival | None

    def allows(self, rival: Rival) -> bool:
        return not (self.flip_given if rival.mirrors else self.rotation_given)


def find_doubts(sections: Sequence[Candidate]) -> list[Rival | None]:
    """Return the other way in which each section may well lie, if there is one."""
    doubts: list[Rival | None] = [None] * len(sections)
    for _, run in groupby(range(len(sections)), lambda index: bool(sections[index].sketch.cancer.any())):
        indices = list(run)
        doubts[indices[0] : indices[-1] + 1] = _against_the_rest([sections[index] for index in indices])
    for index, section in enumerate(sections):
        if doubts[index] is None and section.leaning:
            neighbours = [*sections[max(0, index - 1) : index], *sections[index + 1 : index + 2]]
            if sum(_gain_mm2(each.sketch, section.sketch, section.leaning) for each in neighbours) >= 0:
                doubts[index] = section.leaning
    return doubts


def _against_the_rest(run: Sequence[Candidate]) -> list[Rival | None]:
    """Each break in a run of sections with cancer changes camps. The smaller camp is the one in doubt."""
    breaks = [_break(before, after) for before, after in pairwise(run)]
    if not (rival := next(filter(None, breaks), None)):
        return [None] * len(run)
    camps = np.cumsum([False, *(each is not None for each in breaks)]) % 2
    # The user's word outweighs all others, and a section that alignment mirrored has no say.
    trust = np.bincount(camps, [int(not each.mirrored) if each.allows(rival) else len(run) for each in run])
    # A rival moves the section after its break, so those before it would have to move the other way.
    moves = Rival(rival.matrix.T), rival
    return [
        moves[camp] if trust[camp] == trust.min() and section.allows(rival) else None
        for section, camp in zip(run, camps, strict=True)
    ]


def _break(before: Candidate, after: Candidate) -> Rival | None:
    rivals = [rival for rival in before.rivals if before.allows(rival) or after.allows(rival)]
    gains_mm2 = {rival: _gain_mm2(before.sketch, after.sketch, rival) for rival in rivals}
    return max((rival for rival in rivals if gains_mm2[rival] > 0), key=gains_mm2.__getitem__, default=None)


def _gain_mm2(fixed: Sketch, moving: Sketch, rival: Rival) -> float:
    """Return how much more cancer would go on from one section to the other, or 0 if it is hardly any."""
    there, back = rival.matrix, rival.matrix.T
    gained, lost, loose = np.minimum(_changes_mm2(fixed, moving, there), _changes_mm2(moving, fixed, back))
    more, less = max(gained, lost), min(gained, lost)
    is_clear = more - 2 * less > _LEAST_MM2 and (lost > gained or gained > _LEAST_SHARE_EXPLAINED * loose)
    return float(gained - lost) if is_clear else 0.0


def _changes_mm2(own: Sketch, other: Sketch, matrix: Floats) -> Floats:
    """Return the cancer that would gain and lose a counterpart if the other moved, and all that has none."""
    near, near_if_moved = (
        cv2.dilate(cancer, _REACH) > _LEAST_SHARE_OF_PIXEL
        for cancer in (other.cancer, transformed(other.cancer, matrix))
    )
    parts = near_if_moved & ~near, near & ~near_if_moved, ~near
    return np.array([own.cancer[part].sum() for part in parts]) * own.um_per_px**2 / UM2_PER_MM2
