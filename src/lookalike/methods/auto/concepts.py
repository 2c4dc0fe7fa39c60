"""Tags that have enough examples to learn what they share, such as "sky" or "dog", from the embedding alone."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats
from lookalike.features.networks.backbone import Backbone
from lookalike.gallery.examples import Examples
from lookalike.methods.auto.calibration import Calibration
from lookalike.methods.auto.catalogue import Catalogue
from lookalike.methods.auto.fusion import sigmoid
from lookalike.methods.auto.ridge import Ridge
from lookalike.methods.model import Query
from lookalike.workers import serial_algebra

_FEWEST, _ENOUGH, _MOST_LABELS = 5, 20, 256  # distinct examples with and without a label; and labels in all
_TIGHT = 0.7  # examples whose class tokens are this alike show one particular thing
_BLOCK = 4096  # a larger gallery is dealt into blocks, whose scores are averaged
_LEEWAY, _SOFTNESS, _PROBES = 0.2, 0.025, 500


@dataclass(frozen=True, eq=False)
class Concepts:
    backbone: Backbone
    tokens: Floats  # of all examples
    labels: NDArray[np.intp]  # (c,) places among the gallery's
    trusted: NDArray[np.bool_]  # (c,) whose scores count
    sufficient: NDArray[np.bool_]  # (c,) that need not be looked for as particular things too
    blocks: tuple[Ridge, ...]
    held_out: Floats  # (examples, c)
    calibration: Calibration
    unfamiliar: float  # the calibration says nothing of a photo that is less like every example than this

    @classmethod
    @serial_algebra()
    def fit(cls, catalogue: Catalogue) -> "Concepts | None":
        examples, backbone, tokens = catalogue.examples, catalogue.backbone, catalogue.tokens
        counts = np.array([len(members) for members in examples.members.values()])
        order = np.argsort(-counts, kind="stable")
        labels = order[np.minimum(counts, len(examples) - counts)[order] >= _FEWEST][:_MOST_LABELS]
        if backbone is None or tokens is None or not len(labels):
            return None
        present, absent = _labellings(examples, [examples.labels[label] for label in labels])
        dealt = np.array([record.id for record in examples.records]) % math.ceil(len(examples) / _BLOCK)
        blocks, held_out, twins = [], np.zeros(present.shape, np.float32), np.arange(len(examples))
        for block in np.unique(dealt):
            own = np.flatnonzero(dealt == block)
            ridge = Ridge.fit(
                examples, backbone, own, present[own].astype(np.float32), f"ridge-{backbone.name}-{block}"
            )
            held_out[own], twins[own] = ridge.held_out, own[ridge.twin]
            blocks.append(ridge)

        distinct = np.unique(twins)
        present, absent, kept = present[distinct], absent[distinct], tokens[distinct]
        tight = np.array([np.median(_closest(_spread(kept[own], _ENOUGH), _ENOUGH)) >= _TIGHT for own in present.T])
        many = present.sum(axis=0) >= _ENOUGH
        trusted = (np.minimum(present.sum(axis=0), (~present).sum(axis=0)) >= _FEWEST) & (many | ~tight)
        calibration = Calibration.fit(held_out[distinct], present, absent)
        unfamiliar = float(np.percentile(_closest(kept, _PROBES), 10)) - _LEEWAY
        sufficient = trusted & many & ~tight
        return cls(backbone, tokens, labels, trusted, sufficient, tuple(blocks), held_out, calibration, unfamiliar)

    def probabilities(self, query: Query, left_out: int | None = None) -> Doubles:
        """For each of `labels`. With `left_out`, the query is that example."""
        embedding = self.backbone.pack(query.features(self.backbone).outputs)
        cosines = self.tokens @ self.backbone.unpack(embedding)["embedding"].astype(np.float32)
        if left_out is None:
            scores = np.mean([block.predict(embedding) for block in self.blocks], axis=0)
        else:
            scores, cosines[left_out] = self.held_out[left_out], -1
        return self.trusted * sigmoid((cosines.max() - self.unfamiliar) / _SOFTNESS) * self.calibration(scores)


def _labellings(examples: Examples, names: list[str]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """(examples, names): which are known to be present, and which to be absent."""
    columns = {name: column for column, name in enumerate(names)}
    present, absent = np.zeros((2, len(examples), len(names)), bool)
    for name, column in columns.items():
        present[examples.members[name], column] = True
    for number, record in enumerate(examples.records):
        absent[number] = record.labelling.complete
        for name in record.labelling.absent & columns.keys():
            absent[number, columns[name]] = True
    return present, absent & ~present


def _spread(tokens: Floats, most: int) -> Floats:
    return tokens[np.linspace(0, len(tokens) - 1, min(most, len(tokens))).astype(int)]


def _closest(tokens: Floats, most: int) -> Floats:
    """For some of the tokens, the cosine to the nearest other."""
    return np.partition(_spread(tokens, most) @ tokens.T, -2, axis=1)[:, -2] if len(tokens) > 1 else np.ones(1, "f4")
