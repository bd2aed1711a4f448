"""A two-class decision forest as plain arrays, to be stored without pickling and run without the GIL."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glandmap.compiled import kernel
from glandmap.errors import UnusableError
from glandmap.glands.vocabulary import Image
from glandmap.parallel import map_threads

_LEAF = -1
_ROWS_A_JOB = 4096


@dataclass(frozen=True, eq=False)
class Forest:
    """Every tree's nodes, depth first, so that a split's left child is the next node.

    A split goes to the node `right` if its `feature` is above its `value`. A leaf has the feature −1, and its
    `value` is the probability of the second class.
    """

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]
    value: NDArray[np.float32]
    right: NDArray[np.int32]

    def __post_init__(self) -> None:
        # The kernel checks no index. Children that follow their parent also make every walk end.
        nodes = self.feature.size
        sound = (
            all(array.dtype == np.int32 for array in (self.roots, self.feature, self.right))
            and self.value.dtype == np.float32
            and self.feature.shape == self.value.shape == self.right.shape == (nodes,)
            and self.roots.ndim == 1
            and self.roots.size > 0
            and ((self.roots >= 0) & (self.roots < nodes)).all()
            and np.where(
                self.feature == _LEAF,
                (self.value >= 0) & (self.value <= 1),
                (self.feature >= 0) & (self.right > np.arange(nodes)) & (self.right < nodes),
            ).all()
        )
        if not sound:
            raise UnusableError("the forest is damaged")

    @classmethod
    def from_sklearn(cls, fitted: Any) -> "Forest":
        """Copy a fitted scikit-learn forest of two classes whose trees were grown depth first."""
        trees = [estimator.tree_ for estimator in fitted.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        feature = np.concatenate([np.maximum(tree.feature, _LEAF) for tree in trees])
        value = np.concatenate(
            [np.where(tree.feature < 0, tree.value[:, 0, 1], tree.threshold) for tree in trees]
        )
        right = np.concatenate([tree.children_right + root for tree, root in zip(trees, roots, strict=True)])
        return cls(
            roots.astype(np.int32), feature.astype(np.int32), value.astype(np.float32), right.astype(np.int32)
        )

    def probability(self, samples: Image, *, workers: int | None = None) -> Image:
        """Return the mean over the trees of the second class's probability, for each row."""
        if self.feature.max() >= samples.shape[1]:
            raise UnusableError("the forest splits on a feature that the samples lack")

        def walk(rows: Image) -> Image:
            return _walk(
                np.ascontiguousarray(rows, np.float32), self.roots, self.feature, self.value, self.right
            )

        return np.concatenate(
            list(map_threads(walk, np.array_split(samples, len(samples) // _ROWS_A_JOB + 1), workers))
        )


@kernel
def _walk(
    samples: Image,
    roots: NDArray[np.int32],
    feature: NDArray[np.int32],
    value: Image,
    right: NDArray[np.int32],
) -> Image:
    # A tree at a time: neighbouring samples take the same path, so it stays cached and well predicted.
    mean = np.zeros(len(samples), np.float32)
    for root in roots:
        for row in range(len(samples)):
            node = root
            while feature[node] != _LEAF:
                node = right[node] if samples[row, feature[node]] > value[node] else node + 1
            mean[row] += value[node] / len(roots)
    return mean
