"""From scores to tags: one threshold a label, which a score must exceed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles
from lookalike.gallery.examples import Examples

PROBES = 300
SILENT_WEIGHT = 0.5  # of an example that neither has a label nor is said to lack it


def best_f1_threshold(scores: Doubles, positive: NDArray[np.bool_], weights: Doubles) -> float:
    """The cut with the best weighted F1, halfway between two scores. A score of 0 never passes it."""
    values, rank = np.unique(-scores, return_inverse=True)
    values = -values
    hits, passed = (np.bincount(rank, each).cumsum() for each in (weights * positive, weights))
    best = int(np.argmax(np.where(values > 0, 2 * hits / (passed + hits[-1]), 0)))
    if best + 1 == len(values):
        return float(np.nextafter(values[best], 0))
    return float(values[best] / 2 + values[best + 1] / 2)


def label_thresholds(scores: Doubles, positive: NDArray[np.bool_], weights: Doubles) -> Doubles:
    """A threshold for each column of (examples, labels) held-out scores. A weight of 0 leaves an entry out.

    A label with no positive that scored, such as one with a single example, must beat every negative of its own, and
    the threshold that is best for the other labels together. So must a label whose scores say so little that its best
    F1 comes from tagging most photos, mostly wrongly.
    """
    usable = weights > 0
    fitted = (positive & usable & (scores > 0)).any(axis=0)

    def threshold(labels: NDArray[np.intp] | int) -> float:
        kept = usable[:, labels]
        return best_f1_threshold(scores[:, labels][kept], positive[:, labels][kept], weights[:, labels][kept])

    pooled = threshold(np.flatnonzero(fitted)) if fitted.any() and not fitted.all() else 0.0
    thresholds = np.where(usable, scores, 0).max(axis=0, initial=pooled)
    for label in np.flatnonzero(fitted):
        cut, weight, right = threshold(int(label)), weights[:, label], positive[:, label]
        passed = scores[:, label] > cut
        if weight[passed & ~right].sum() <= max(weight[~right].sum() / 2, weight[passed & right].sum()):
            thresholds[label] = cut
    return np.asarray(thresholds)


@dataclass(frozen=True, eq=False)
class Probes:
    """The examples that thresholds are fitted on. Each costs one search, so a large gallery gives only a sample."""

    numbers: list[int]
    positive: NDArray[np.bool_]  # (probes, labels)
    weights: NDArray[np.float64]  # the same shape: how many examples each entry stands for


def choose_probes(examples: Examples) -> Probes:
    """Examples of rare labels are likelier to be chosen, and weigh less to make up for it."""
    rarity = np.full(len(examples), 1 / len(examples))
    for members in examples.members.values():
        rarity[members] = np.maximum(rarity[members], 1 / len(members))
    share = (rarity / rarity.sum() + 1 / len(examples)) / 2
    chance = np.minimum(1, PROBES * share) if len(examples) > PROBES else np.ones(len(examples))
    numbers = np.flatnonzero(np.random.default_rng(0).random(len(examples)) < chance)
    said = [examples.records[number].labelling for number in numbers]
    positive = np.array([[label in each.present for label in examples.labels] for each in said])
    absent = np.array([[each.complete or label in each.absent for label in examples.labels] for each in said])
    return Probes(numbers.tolist(), positive, np.where(positive | absent, 1, SILENT_WEIGHT) / chance[numbers, None])
