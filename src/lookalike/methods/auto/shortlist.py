"""The examples that a photo is compared with closely, and how their labels relate."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats
from lookalike.gallery.examples import Examples
from lookalike.lazy import lazy

Signals = dict[str, Floats]  # each has a value for every row of a shortlist
NONE = -1  # the label of examples that have none: it competes like any other, and is never the answer


@dataclass(frozen=True, eq=False)
class Shortlist:
    examples: Examples
    numbers: NDArray[np.intp]  # (m,) ascending
    labels: NDArray[np.intp]  # (k,) that they carry, as places in `examples.labels`
    members: NDArray[np.bool_]  # (k, m)
    pinned: NDArray[np.bool_]  # (m,) here for their keypoints, or because their label was asked about

    @classmethod
    def of(
        cls, examples: Examples, numbers: NDArray[np.intp], label_sets: Sequence[Sequence[int]], pinned: Sequence[int]
    ) -> "Shortlist":
        """`label_sets` has the labels of every example."""
        columns, held = np.array([(i, label) for i, n in enumerate(numbers) for label in label_sets[n] or [NONE]]).T
        labels, rows = np.unique(held, return_inverse=True)
        members = np.zeros((len(labels), len(numbers)), bool)
        members[rows, columns] = True
        return cls(examples, numbers, labels, members, np.isin(numbers, pinned))

    @lazy
    def allies(self) -> NDArray[np.bool_]:
        """(m, m): the pairs that share a label. All other pairs are rivals."""
        return np.asarray(self.members.T @ self.members)

    def total(self, values: NDArray[np.floating]) -> Floats:
        """For each label, the sum of its examples' (m, ...) values."""
        return np.asarray(self.members.astype(np.float32) @ values, np.float32)

    def best(self, values: NDArray[np.floating]) -> Floats:
        """For each label, the largest of its examples' (m, ...) values."""
        return np.array([values[row].max(axis=0) for row in self.members], np.float32)

    def leaders(self, values: NDArray[np.floating]) -> NDArray[np.intp]:
        """For each label, which example has the largest of the (m,) values."""
        return np.asarray(np.where(self.members, values, -np.inf).argmax(axis=1))
