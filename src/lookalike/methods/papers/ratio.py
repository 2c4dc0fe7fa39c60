"""The two ratios that Amato and Falchi's methods share."""

import numpy as np
from numpy.typing import NDArray

from lookalike.search import MISSING


def sigma(nearest: NDArray[np.int32], second: NDArray[np.int32]) -> NDArray[np.float64]:
    """σ = d1 / d2. It is 1, which matches nothing, where d2 is 0 or does not exist."""
    usable = (second > 0) & (second != MISSING)
    return np.divide(np.sqrt(nearest), np.sqrt(second), out=np.ones(nearest.shape), where=usable)


def confidence(scores: NDArray[np.float64]) -> float:
    """1 − (second best score) / (best score), and 0 where the best is 0."""
    second, best = np.sort(np.append(scores, [0, 0]))[-2:]
    return float(1 - second / best) if best > 0 else 0.0
