"""From signals to probabilities.

Which label? A softmax over weighted sums of signals. Is it there at all? A logistic function of another such sum.
A term is a product of signals, so that one can set how far another is trusted. `benchmarks/fusion.py` fits the weights.
"""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles
from lookalike.methods.auto.shortlist import Signals


@dataclass(frozen=True)
class Fusion:
    which: Mapping[str, float]
    whether: Mapping[str, float]

    def judge(self, signals: Signals, rivals: NDArray[np.bool_]) -> tuple[Doubles, Doubles]:
        """For each label, the log of its share among its (k, k) rivals, and the logit that the photo shows it."""
        shares = log_shares(weighted(self.which, signals), rivals)
        return shares, weighted(self.whether, with_odds(signals, shares))


@cache
def fusion(stage: str) -> Fusion:
    return Fusion(**json.loads((files(__package__) / "weights.json").read_text())[stage])


def term(name: str, signals: Signals) -> Doubles:
    """`a*b` is the product of two signals, and `1` the constant."""
    ones = np.ones(len(next(iter(signals.values()))))
    return math.prod((signals[each].astype(np.float64) for each in name.split("*") if each != "1"), start=ones)


def weighted(weights: Mapping[str, float], signals: Signals) -> Doubles:
    return np.sum([weight * term(name, signals) for name, weight in weights.items()], axis=0)


def log_shares(logits: Doubles, rivals: NDArray[np.bool_]) -> Doubles:
    contest = np.where(rivals | np.eye(len(logits), dtype=bool), logits, -np.inf)
    return np.asarray(logits - np.logaddexp.reduce(contest, axis=1))


def with_odds(signals: Signals, shares: Doubles) -> Signals:
    """How far a label stands above its rivals, up to 3,000 to 1. With no rivals, that says nothing."""
    odds = np.minimum(shares - np.log(-np.expm1(shares) + 1e-9), 8) / 8
    return {**signals, "odds": np.where(shares < 0, odds, 0.5).astype(np.float32)}


def sigmoid(logits: NDArray[np.floating]) -> Doubles:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, np.float64)))
