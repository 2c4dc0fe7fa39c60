"""From ridge scores to probabilities, by Platt's method on the examples' leave-one-out scores.

People tag incompletely, so an example that merely lacks a label may show it. As in Elkan and Noto (2008), such an
example is taken to have been given a label that it shows with some probability, which is estimated for each label.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats
from lookalike.methods.auto.fusion import sigmoid

_MIDDLE = 0.4
_PRIOR, _STRENGTH = (
    np.array([10.0, 0.0]),
    np.array([0.1, 0.5]),
)  # of slope and offset; it rules a label with few examples
_LEAST_DILIGENCE = 0.2


@dataclass(frozen=True, eq=False)
class Calibration:
    slope: Doubles
    offset: Doubles

    @classmethod
    def fit(cls, scores: Floats, present: NDArray[np.bool_], absent: NDArray[np.bool_]) -> "Calibration":
        """All are (examples, labels)."""
        x, unsaid = scores.astype(np.float64) - _MIDDLE, ~(present | absent)
        diligence = _diligence(scores, present, unsaid)
        weights = np.tile(_PRIOR, (scores.shape[1], 1))
        for _ in range(25):
            p = sigmoid(weights[:, 0] * x + weights[:, 1])
            missed = (1 - diligence) * p / (1 - diligence * p + 1e-9)
            error, spread = p - np.where(unsaid, missed, present), p * (1 - p)
            gradient = np.column_stack([(error * x).sum(axis=0), error.sum(axis=0)]) + _STRENGTH * (weights - _PRIOR)
            moments = [(spread * power).sum(axis=0) for power in (x * x, x, 1)]
            hessian = np.array([moments[:2], moments[1:]]).transpose(2, 0, 1) + np.diag(_STRENGTH)
            step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
            weights -= step / np.maximum(1, np.abs(step / [3, 1]).max(axis=1, keepdims=True))
            if np.abs(step).max() < 0.02:
                break
        return cls(np.maximum(weights[:, 0], 1), weights[:, 1])

    def __call__(self, scores: Floats) -> Doubles:
        return sigmoid(self.slope * (scores - _MIDDLE) + self.offset)


def _diligence(scores: Floats, present: NDArray[np.bool_], unsaid: NDArray[np.bool_]) -> Doubles:
    """For each label, the share that has it among the examples that most clearly show it."""
    order = np.argsort(-scores, axis=0, kind="stable")
    clearest = np.arange(len(scores))[:, None] < np.maximum(present.sum(axis=0) // 2, 3)
    given, lacking = ((np.take_along_axis(each, order, axis=0) & clearest).sum(axis=0) for each in (present, unsaid))
    return np.asarray(np.maximum((given + 2) / (given + lacking + 2), _LEAST_DILIGENCE))
