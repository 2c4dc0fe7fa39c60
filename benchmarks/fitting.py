"""Maximum likelihood for the two halves of `auto`'s fusion."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from benchmarks.episodes import Question
from lookalike.methods.auto.fusion import Fusion, log_shares, sigmoid, term, weighted, with_odds

SHARES = {"taught": 0.52, "untaught": 0.23, "unrelated": 0.25}  # of the photos that the probabilities expect
_NOISE = 0.03  # the share of labels taken to be wrong, so that a mislabelled photo cannot bend the weights
_SHRINKAGE = 5e-4


def fit(questions: Sequence[Question], which: Sequence[str], whether: Sequence[str]) -> Fusion:
    ranking = fit_which([each for each in questions if each.right.any() and len(each.right) > 1], which)
    return Fusion(ranking, fit_whether(questions, ranking, whether))


def fit_which(questions: Sequence[Question], names: Sequence[str]) -> dict[str, float]:
    x = np.vstack([np.column_stack([term(name, each.signals) for name in names]) for each in questions])
    sizes = np.array([len(each.right) for each in questions])
    starts, owner = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
    x -= (np.add.reduceat(x, starts) / sizes[:, None])[owner]
    right, weights = np.concatenate([each.right for each in questions]), balanced(questions)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = np.exp(logits - np.logaddexp.reduceat(logits, starts)[owner])
        hit = np.add.reduceat(shares * right, starts)
        likelihood = (1 - _NOISE) * hit + _NOISE / sizes
        slope = (weights * (1 - _NOISE) / likelihood)[owner] * shares * (hit[owner] - right)
        return -weights @ np.log(likelihood), slope

    return _minimised(loss, x, names)


def fit_whether(questions: Sequence[Question], which: dict[str, float], names: Sequence[str]) -> dict[str, float]:
    """Such that its logistic function, times the best label's share, is the chance that that label is right."""
    rows = []
    for each in questions:
        shares = log_shares(weighted(which, each.signals), each.rivals)
        best, signals = np.where(each.answerable, shares, -np.inf).argmax(), with_odds(each.signals, shares)
        rows.append([each.right[best], np.exp(shares[best]), *(term(name, signals)[best] for name in names)])
    table, weights = np.array(rows), balanced(questions)
    right, share = table[:, 0], table[:, 1] * (1 - 1e-3)

    def loss(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shown = sigmoid(logits)
        p = shown * share + 5e-4
        slope = weights * (p - right) / (p * (1 - p)) * share * shown * (1 - shown)
        return -weights @ np.log(np.where(right, p, 1 - p)), slope

    return _minimised(loss, table[:, 2:], names)


def balanced(questions: Sequence[Question]) -> np.ndarray:
    """Each set of photos counts alike, and each kind of question by its share."""
    counts = Counter((each.photos, each.kind) for each in questions)
    weights = np.array([SHARES[each.kind] / counts[each.photos, each.kind] for each in questions])
    return weights / weights.sum()


def _minimised(loss, x: np.ndarray, names: Sequence[str]) -> dict[str, float]:
    spread = x.std(axis=0)
    scale = np.where(spread > 0, spread, 1)

    def objective(w: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = loss(x @ (w / scale))
        return value + _SHRINKAGE * (spread > 0) @ w**2, slope @ x / scale + 2 * _SHRINKAGE * (spread > 0) * w

    found = minimize(objective, np.zeros(len(names)), jac=True, method="BFGS", options={"gtol": 1e-5})
    return {name: round(float(weight), 3) for name, weight in zip(names, found.x / scale, strict=True)}
