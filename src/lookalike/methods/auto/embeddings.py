"""What a photo's embeddings say of each class, by two linear models that are fitted to the examples in closed form.

Which label? The cosine to each label's mean, after whitening what varies within labels, as in Fisher's discriminant.
Is it there at all? Ridge regression, beside the response that the label's own examples get when each is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Arrays, Floats, Numbers
from lookalike.features.extractor import Outputs, unit
from lookalike.features.networks.backbone import Backbone
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Examples
from lookalike.methods.auto.concepts import Concepts
from lookalike.methods.auto.precision import STRIDE, Precision, solve
from lookalike.methods.auto.statements import Signals, Statements
from lookalike.workers import fan_out

# Each output's share of a cosine. How a thing looks tells it from its like; for the ridge, what it is counts for more.
_SHARES = {
    ("visual", "embedding"): (0.27, 0.1),
    ("visual", "units"): (0.13, 0.25),
    ("semantic", "embedding"): (0.6, 0.65),
}
_WIDEST = 768  # a longer output is folded to this, with signs, which keeps its cosines
_NOISE = 0.03  # the scatter within labels, along one direction, at which that direction counts half
_PENALTY = 1.0  # the ridge's
_USUAL_TIGHTNESS = 0.55  # the cosine between two photos of one thing, where the gallery cannot tell
_COPY = 0.93  # examples of the same labels that are this alike count as one
_BLOCK = 512  # examples that are compared with each other at a time


@dataclass(frozen=True, eq=False)
class Embedder:
    """Some backbones' outputs side by side, each about the mean of ordinary photos and of length 1."""

    backbones: Sequence[Backbone]
    ordinary: Arrays  # by "backbone output", folded

    def vectors(self, outputs: Mapping[str, Outputs]) -> Floats:
        """From each backbone's outputs, for one photo or for many."""
        parts = (folded(outputs[name][part]) - self.ordinary[f"{name} {part}"] for name, part, _ in self._parts)
        return np.concatenate([unit(each) for each in parts], axis=-1)

    def of_examples(self, examples: Examples) -> Floats:
        """Their `vectors`. Whole blocks give the same bits however many examples follow."""
        vectors = np.empty((len(examples), len(self.shares[1])), np.float32)

        def fill(start: int) -> None:
            rows = slice(start, start + STRIDE)
            kinds = (examples.kinds[each.name] for each in self.backbones)
            vectors[rows] = self.vectors({e.extractor.name: e.extractor.unpack(e.packed[rows]) for e in kinds})

        fan_out(fill, range(0, len(examples), STRIDE))
        return vectors

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        """Of each column of `vectors`, for the whitening and for the ridge."""
        lengths = [len(self.ordinary[f"{name} {part}"]) for name, part, _ in self._parts]
        shares = np.array([each for *_, each in self._parts], np.float32)
        first, second = np.repeat(shares / shares.sum(axis=0), lengths, axis=0).T
        return first.copy(), second.copy()

    @cached_property
    def _parts(self) -> list[tuple[str, str, tuple[float, float]]]:
        return [(e.name, part, of) for e in self.backbones for (role, part), of in _SHARES.items() if role == e.role]


def folded(output: NDArray[np.float16]) -> Floats:
    length = output.shape[-1]
    if length <= _WIDEST:
        return output.astype(np.float32)
    signs = np.where(np.arange(length) * 0.618034 % 1 < 0.5, 1, -1).astype(np.float32)
    return np.asarray((output * signs).reshape(*output.shape[:-1], -1, _WIDEST).sum(axis=-2))


@dataclass(frozen=True, eq=False)
class Classes:
    """What the models of all steps share. n examples of length d, in c classes, of which the first are the labels."""

    vectors: Floats  # (n, d)
    members: list[Numbers]  # the distinct examples of each class
    labels: int
    counts: Floats  # (c,)
    means: Floats  # (c, d)
    fitted: Numbers  # the distinct labelled examples

    @classmethod
    def of(cls, vectors: Floats, statements: Statements, is_fitted: NDArray[np.bool_]) -> Self:
        labels = statements.labels
        members = [*(each[is_fitted[each]] for each in statements.members[:labels]), *statements.members[labels:]]
        means = vectors[[each[0] if len(each) else 0 for each in members]]
        for mean, own in zip(means, members, strict=True):
            if len(own) != 1:
                mean[:] = vectors[own].sum(axis=0) / max(len(own), 1)
        counts = np.array([len(each) for each in members], np.float32)
        return cls(vectors, members, labels, counts, means, np.flatnonzero(is_fitted))

    @cached_property
    def pairs(self) -> tuple[Numbers, Numbers]:
        """Each label, once beside each of its distinct examples."""
        members = self.members[: self.labels]
        return np.repeat(np.arange(self.labels), [len(each) for each in members]), np.concatenate(members)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Which class?"""

    means: Floats  # (c, d)
    centre: Floats  # (d,) of the labels' means
    whitening: Precision
    scales: Floats  # (c,) 1 over the length of each mean about the centre, once whitened

    @classmethod
    def fit(cls, classes: Classes, residuals: Floats, shares: Floats, derived: Derived | None) -> Self:
        means, width = classes.means[:, : len(shares)], len(shares)
        taught = np.count_nonzero(classes.counts[: classes.labels])
        centre = means[: classes.labels].sum(axis=0) / np.float32(taught + 1)  # ordinary photos are one more
        whitening, (squares,) = solve(residuals[:, :width], _NOISE / shares, [means], derived, f"whitening-{width}")
        whitened = whitening(centre)
        lengths = np.sqrt((squares - 2 * (means @ whitened) + centre @ whitened).clip(1e-6))
        return cls(means, centre, whitening, (classes.counts > 0) / lengths)

    def contrast(self, vector: Floats) -> Floats:
        whitened = self.whitening(centred := vector[: len(self.centre)] - self.centre)
        length = max(float(whitened @ centred), 1e-12) ** 0.5
        return np.asarray((self.means @ whitened - self.centre @ whitened) * self.scales / length)


@dataclass(frozen=True, eq=False)
class Ridge:
    """Is the label there? It has no intercept, so an ordinary photo's response is about 0."""

    means: Floats  # (c, d)
    counts: Floats  # (labels,)
    precision: Precision
    expected: Floats  # (labels,) the response to expect of a label's photos
    correction: Floats  # (labels, counter-examples)

    @classmethod
    def fit(cls, classes: Classes, usual: Floats, shares: Floats, derived: Derived | None) -> Self:
        """`usual` is the share of an example's own response that another photo is taken to get, for each label."""
        labels, width = classes.labels, len(shares)
        vectors, means, counts = classes.vectors[:, :width], classes.means[:, :width], classes.counts[:labels]
        several = np.flatnonzero(counts > 1)
        accompanied = np.unique(np.concatenate([several[:0], *(classes.members[label] for label in several)]))
        probes, leverage = [means[:labels], _taken(vectors, accompanied)], np.zeros(len(vectors), np.float32)
        rows = _taken(vectors, classes.fitted)
        precision, (squares, leverage[accompanied]) = solve(rows, _PENALTY / shares, probes, derived, f"ridge-{width}")
        own, mean_leverage = counts * squares, np.zeros(labels, np.float32)
        mean_leverage[several] = [leverage[classes.members[label]].mean() for label in several]
        left_out = (own - mean_leverage) / (1 - mean_leverage)
        expected = ((counts - 1) * left_out + usual[:labels] * own) / counts.clip(1)
        return cls(means, counts, precision, expected, np.zeros((labels, len(means) - labels), np.float32))

    def corrected(self, denies: NDArray[np.bool_], tightness: Floats) -> Self:
        """With each label fitted to the counter-examples that deny it too, by Woodbury's identity."""
        labels, correction = len(self.counts), np.zeros_like(self.correction)
        products, gram = np.split(self.means @ self.precision(self.means[labels:]).T, [labels])
        errors, gram = self.counts[:, None] * products, gram + np.eye(len(gram))
        patterns, pattern_of = np.unique(denies.T, axis=0, return_inverse=True)
        for number, own in enumerate(patterns):
            block = np.ix_(pattern_of == number, own)
            correction[block] = np.linalg.solve(gram[np.ix_(own, own)], errors[block].T).T
        expected = self.expected - tightness[:labels] * (correction * products).sum(axis=1)
        return replace(self, correction=correction, expected=expected)

    def response(self, vector: Floats) -> Floats:
        products, labels = self.means @ self.precision(vector), len(self.counts)
        return np.asarray(self.counts * products[:labels] - self.correction @ products[labels:])


@dataclass(frozen=True, eq=False)
class LabelModel:
    """The linear models of one step."""

    embedder: Embedder
    classes: Classes
    discriminant: Discriminant
    ridge: Ridge
    lengths: Floats  # (c,) of the means
    tightness: Floats  # (c,) the cosine to expect between two of a class's photos
    scarcity: Floats  # (c,) 1 over its distinct examples
    concepts: Concepts | None = None  # with a semantic backbone

    @classmethod
    def fit(cls, classes: Classes, residuals: Floats, derived: Derived | None, embedder: Embedder) -> Self:
        """To the labelled examples. `corrected` adds the counter-examples and the concepts."""
        discriminant = Discriminant.fit(classes, residuals, embedder.shares[0], derived)
        squares = np.einsum("cd,d,cd->c", discriminant.means, embedder.shares[0], discriminant.means)

        # A label's first example says nothing of how its photos vary. The other labels' average stands in for that.
        counts, scarcity = classes.counts, (classes.counts > 0) / classes.counts.clip(1)
        alike = (counts * squares - 1) * (counts > 1)
        usual = float((alike / (counts - 1).clip(1)).sum() + _USUAL_TIGHTNESS) / (int((counts > 1).sum()) + 1)
        prior = np.full(len(counts), usual, np.float32)
        prior[counts == 1] = max(usual, _USUAL_TIGHTNESS)  # it may be a particular thing among loose concepts
        ridge = Ridge.fit(classes, prior, embedder.shares[1], derived)
        return cls(embedder, classes, discriminant, ridge, np.sqrt(squares), (alike + prior) * scarcity, scarcity)

    @property
    def members(self) -> list[Numbers]:
        return self.classes.members

    def corrected(self, statements: Statements) -> Self:
        """A counter-example that has labels of its own is in the ridge already."""
        denies = statements.denies & np.array([not statements.labels_of[n] for n in statements.counters], bool)[:, None]
        ridge, concepts = self.ridge.corrected(denies, self.tightness) if denies.any() else self.ridge, None
        if self.embedder.backbones[-1].role == "semantic":
            concepts = Concepts.of(ridge.means, ridge.counts, self.tightness[: statements.labels], statements.denies)
        return replace(self, ridge=ridge, concepts=concepts)

    def signals(self, vector: Floats) -> Signals:
        """For one of the embedder's `vectors`."""
        nothing, response = np.zeros(self.ridge.correction.shape[1], np.float32), self.ridge.response(vector)
        if self.concepts:
            response = self.concepts.blended(response, self.ridge.expected, vector)
        return {
            "contrast": self.discriminant.contrast(vector),
            "similarity": self.discriminant.means @ self._weighted(vector),
            "response": np.concatenate([response, nothing]),
            "expected": np.concatenate([self.ridge.expected, nothing]),
            "tightness": self.tightness,
            "scarcity": self.scarcity,
        }

    def cosines(self, vector: Floats, examples: Numbers | slice = slice(None)) -> Floats:
        return np.asarray(self.classes.vectors[examples, : len(self.embedder.shares[0])] @ self._weighted(vector))

    def nearness(self, vector: Floats) -> Floats:
        """Each label's nearest example's cosine, as a share of the cosine to expect between two of its photos."""
        (labels, examples), nearest = self.classes.pairs, np.zeros(self.classes.labels, np.float32)
        np.maximum.at(nearest, labels, self.cosines(vector)[examples])
        return nearest / self.tightness[: len(nearest)].clip(1e-6, _USUAL_TIGHTNESS)  # examples may be of one outing

    def likeness(self, others: Numbers) -> Floats:
        """(labels, others): the cosines between the labels' means and these classes'."""
        means, labels = self.discriminant.means, self.classes.labels
        lengths = np.outer(self.lengths[:labels], self.lengths[others]).clip(1e-6)
        return np.asarray(means[:labels] @ self._weighted(means[others]).T / lengths)

    def _weighted(self, vectors: Floats) -> Floats:
        return vectors[..., : len(self.embedder.shares[0])] * self.embedder.shares[0]


def label_models(
    embedders: Sequence[Embedder],
    vectors: Floats,
    statements: Statements,
    usable: NDArray[np.bool_],
    derived: Derived | None = None,
) -> list[LabelModel]:
    """One for each embedder. Each adds columns to the one before, and `vectors` are the examples' by the last."""
    shares, groups = embedders[-1].shares[0], dict[tuple[int, ...], list[int]]()
    for number, labels in enumerate(statements.labels_of):
        if labels and usable[number]:
            groups.setdefault(tuple(labels), []).append(number)
    is_fitted = np.zeros(len(vectors), bool)
    distinct = [_distinct(vectors, shares, group) for group in groups.values()]
    is_fitted[[number for group in distinct for number in group]] = True
    classes = Classes.of(vectors, statements, is_fitted)
    return fan_out(partial(LabelModel.fit, classes, _residuals(vectors, distinct), derived), embedders)


def _distinct(vectors: Floats, shares: Floats, group: list[int]) -> list[int]:
    """Less each example that nearly repeats an earlier one. A burst of photos is one view."""
    if len(group) == 1:
        return group
    blocks = (vectors[group[start : start + _BLOCK]] for start in range(0, len(group), _BLOCK))
    repeats = np.concatenate([np.tril(block * shares @ block.T > _COPY, -1).any(axis=1) for block in blocks])
    return [number for number, is_repeat in zip(group, repeats, strict=True) if not is_repeat]


def _residuals(vectors: Floats, groups: Sequence[list[int]]) -> Floats:
    """Rows with the same Gram matrix as each example less its group's mean, in order of example.

    By Welford's update, each is of an example and the earlier ones alone, so a new example only adds a row.
    """
    numbers = sorted(number for group in groups for number in group[1:])
    rows, row_of = vectors[numbers], {number: row for row, number in enumerate(numbers)}
    for first, *others in groups:
        mean = vectors[first]
        for count, number in enumerate(others, 2):
            mean = mean + (row := rows[row_of[number]] - mean) / count
            rows[row_of[number]] = row * (1 - 1 / count) ** 0.5
    return rows


def _taken(vectors: Floats, numbers: Numbers) -> Floats:
    """Those rows, which are in order. Most often they are all, and need no copy."""
    return vectors if len(numbers) == len(vectors) else vectors[numbers]
