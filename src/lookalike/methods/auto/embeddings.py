"""What a photo's embeddings say of each class, by two linear models that are fitted to the examples in closed form.

Which label? The cosine to each label's mean, after whitening what varies within labels, as in Fisher's discriminant.
Is it there at all? Ridge regression, beside the response that the label's own examples get when each is left out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Numbers
from lookalike.features.extractor import Outputs, unit
from lookalike.features.networks.backbone import Backbone
from lookalike.methods.auto.statements import Signals, Statements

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
    """Some backbones' outputs as one vector of length 1, about the mean of ordinary photos."""

    backbones: Sequence[Backbone]
    ordinary: Mapping[str, Sequence[float]]  # by "backbone output", folded

    def __call__(self, outputs: Mapping[str, Outputs]) -> tuple[Floats, Floats]:
        """The vectors for the whitening and for the ridge, from each backbone's outputs for one photo or for many."""
        parts = [
            (
                unit(folded(outputs[each.name][name]) - np.array(self.ordinary[f"{each.name} {name}"], np.float32)),
                shares,
            )
            for each in self.backbones
            for (role, name), shares in _SHARES.items()
            if role == each.role
        ]
        first, second = (
            unit(np.concatenate([shares[n] ** 0.5 * part for part, shares in parts], axis=-1)) for n in (0, 1)
        )
        return first, second


def folded(output: NDArray[np.float16]) -> Floats:
    length = output.shape[-1]
    if length <= _WIDEST:
        return output.astype(np.float32)
    signs = np.where(np.arange(length) * 0.618034 % 1 < 0.5, 1, -1).astype(np.float32)
    return np.asarray((output * signs).reshape(*output.shape[:-1], -1, _WIDEST).sum(axis=-2))


@dataclass(frozen=True, eq=False)
class Precision:
    """x ↦ x (rowsᵀ rows + penalty I)⁻¹, through whichever of the two Gram matrices is smaller."""

    rows: Floats | None
    inverse: Floats
    penalty: float

    @classmethod
    def of(cls, rows: Floats, penalty: float) -> Self:
        is_dual = len(rows) < rows.shape[1]
        gram = rows @ rows.T if is_dual else rows.T @ rows
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
        return cls(rows if is_dual else None, np.asarray(inverse, np.float32), penalty)

    def __call__(self, x: Floats) -> Floats:
        if self.rows is None:
            return x @ self.inverse
        return np.asarray((x - x @ self.rows.T @ self.inverse @ self.rows) / np.float32(self.penalty))


@dataclass(frozen=True, eq=False)
class Discriminant:
    """Which class? d is the vectors' length, and c the number of classes."""

    vectors: Floats  # (examples, d)
    means: Floats  # (c, d)
    centre: Floats  # (d,) of the labels' means
    whitening: Precision
    directions: Floats  # (c, d): each mean about the centre, of length 1 once whitened, and whitened again

    @classmethod
    def fit(cls, vectors: Floats, members: Sequence[Numbers], statements: Statements, fitted: Numbers) -> Self:
        means = _means(vectors, members)
        residuals = _means(means, [statements.labels_of[number] for number in fitted])
        residuals -= vectors[fitted]
        whitening, of_labels = Precision.of(residuals[residuals.any(axis=1)], _NOISE), means[: statements.labels]
        del residuals
        centre = of_labels.sum(axis=0) / np.float32(of_labels.any(axis=1).sum() + 1)  # ordinary photos are one more
        directions = whitening(centred := means - centre)
        directions /= np.sqrt(np.einsum("cd,cd->c", directions, centred).clip(1e-12))[:, None]
        return cls(vectors, means, centre, whitening, directions)

    def contrast(self, vector: Floats) -> Floats:
        centred = vector - self.centre
        return np.asarray(self.directions @ centred / max(float(self.whitening(centred) @ centred), 1e-12) ** 0.5)


@dataclass(frozen=True, eq=False)
class Ridge:
    """Is the label there? It has no intercept, so an ordinary photo's response is about 0."""

    coefficients: Floats  # (labels, d)
    expected: Floats  # (labels,) the response to expect of a label's photos
    precision: Precision
    means: Floats  # (labels, d)
    counters: Floats  # (counter-examples, d)

    @classmethod
    def fit(
        cls, vectors: Floats, members: Sequence[Numbers], statements: Statements, fitted: Numbers, usual: Floats
    ) -> Self:
        """`usual` is the share of an example's own response that another photo is taken to get, for each label."""
        members = members[: statements.labels]
        precision, counts = Precision.of(vectors[fitted], _PENALTY), np.array([len(each) for each in members])
        coefficients, means = precision(vectors), _means(vectors, members)
        leverage = np.einsum("nd,nd->n", coefficients, vectors)
        coefficients = _means(coefficients, members)
        coefficients *= counts[:, None]
        expected = usual[: len(members)] * np.einsum("kd,kd->k", coefficients, means)
        for label in np.flatnonzero(counts > 1).tolist():
            own = members[label]
            left_out = (vectors[own] @ coefficients[label] - leverage[own]) / (1 - leverage[own])
            expected[label] = ((len(own) - 1) * left_out.mean() + expected[label]) / len(own)
        expected[counts == 0] = 1
        return cls(coefficients, expected, precision, means, vectors[statements.counters])

    def corrected(self, denies: NDArray[np.bool_], tightness: Floats) -> Self:
        """With each label fitted to the counter-examples that deny it too, by Woodbury's identity."""
        solved = self.precision(self.counters)
        gram, change = solved @ self.counters.T + np.eye(len(solved)), np.zeros_like(self.coefficients)
        patterns, pattern_of = np.unique(denies.T, axis=0, return_inverse=True)
        for number, own in enumerate(patterns):
            errors = self.counters[own] @ self.coefficients[pattern_of == number].T
            change[pattern_of == number] = -np.linalg.solve(gram[np.ix_(own, own)], errors).T @ solved[own]
        expected = self.expected + tightness[: len(change)] * np.einsum("kd,kd->k", change, self.means)
        return replace(self, coefficients=self.coefficients + change, expected=expected)


@dataclass(frozen=True, eq=False)
class LabelModel:
    embedder: Embedder
    discriminant: Discriminant
    ridge: Ridge
    members: list[Numbers]  # the distinct examples of each class
    tightness: Floats  # (c,) the cosine to expect between two of a class's photos
    scarcity: Floats  # (c,) 1 over its distinct examples

    @classmethod
    def fit(cls, embedder: Embedder, statements: Statements, usable: NDArray[np.bool_]) -> Self:
        """To the labelled examples that are `usable`. `corrected` adds the counter-examples."""
        vectors, for_ridge = embedder({name: kind.outputs for name, kind in statements.examples.kinds.items()})
        is_fitted, labels = _distinct(vectors, statements, usable), statements.labels
        members = [*(each[is_fitted[each]] for each in statements.members[:labels]), *statements.members[labels:]]
        discriminant = Discriminant.fit(vectors, members, statements, np.flatnonzero(is_fitted))

        # A label's first example says nothing of how its photos vary. The other labels' average stands in for that.
        counts = np.array([max(len(each), 1) for each in members], np.float32)
        alike = (counts * np.einsum("cd,cd->c", discriminant.means, discriminant.means) - 1) * (counts > 1)
        usual = float((alike / (counts - 1).clip(1)).sum() + _USUAL_TIGHTNESS) / (int((counts > 1).sum()) + 1)
        prior = np.full(len(counts), usual, np.float32)
        prior[counts == 1] = max(usual, _USUAL_TIGHTNESS)  # it may be a particular thing among loose concepts
        ridge = Ridge.fit(for_ridge, members, statements, np.flatnonzero(is_fitted), prior)
        return cls(embedder, discriminant, ridge, members, (alike + prior) / counts, np.reciprocal(counts))

    def corrected(self, statements: Statements) -> Self:
        """A counter-example that has labels of its own is in the ridge already."""
        denies = statements.denies & np.array([not statements.labels_of[n] for n in statements.counters], bool)[:, None]
        return replace(self, ridge=self.ridge.corrected(denies, self.tightness)) if denies.any() else self

    def signals(self, outputs: Mapping[str, Outputs]) -> tuple[Signals, Floats]:
        """For one photo: the signals, and its cosine to every example."""
        (vector, for_ridge), counters = self.embedder(outputs), (0, len(self.ridge.counters))
        signals = {
            "contrast": self.discriminant.contrast(vector),
            "similarity": self.discriminant.means @ vector,
            "response": np.pad(self.ridge.coefficients @ for_ridge, counters),
            "expected": np.pad(self.ridge.expected, counters),
            "tightness": self.tightness,
            "scarcity": self.scarcity,
        }
        return signals, self.discriminant.vectors @ vector


def _means(rows: Floats, groups: Sequence[Numbers | Sequence[int]]) -> Floats:
    """Of each group of rows. That of an empty group is 0."""
    means = rows[[each[0] if len(each) else 0 for each in groups]]
    for mean, group in zip(means, groups, strict=True):
        if len(group) != 1:
            mean[:] = rows[group].sum(axis=0) / max(len(group), 1)
    return means


def _distinct(vectors: Floats, statements: Statements, usable: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The usable labelled examples, less each that nearly repeats an earlier one. A burst of photos is one view."""
    groups: dict[tuple[int, ...], list[int]] = {}
    for number, labels in enumerate(statements.labels_of):
        if labels and usable[number]:
            groups.setdefault(tuple(labels), []).append(number)
    kept = np.zeros(len(vectors), bool)
    for group in groups.values():
        kept[group] = True
        for start in range(0, len(group) - 1, _BLOCK):
            block = vectors[group[start : start + _BLOCK]]
            kept[group[start : start + _BLOCK]] = ~np.tril(block @ block.T > _COPY, -1).any(axis=1)
    return kept
