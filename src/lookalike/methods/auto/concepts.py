"""What a loose label's examples have in common, found among everyday words.

Three photos of dogs also share a lawn, and say little of a fourth on a sofa. The word that fits all three best does.
The words' embeddings ship with the package, so this needs no text model.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Numbers
from lookalike.features.extractor import unit

VOCABULARY = Path(__file__).with_name("concepts.npy")
_CONCEPT, _THING = 0.2, 0.45  # the tightness up to which a word counts in full, and from which a label is narrower
_WORTH = 6  # the examples that count for as much as their word
_SOFTNESS = 0.012  # a word whose cosine is this much under the best one's counts 1 / e as much
_SCALE = 4.5  # of a cosine to a word, which is small beside one to a photo


@dataclass(frozen=True, eq=False)
class Concepts:
    labels: Numbers  # (k,) the loose ones
    directions: Floats  # (k, d) in the semantic backbone's embedding
    shares: Floats  # (k,) beside the ridge

    @classmethod
    def of(cls, means: Floats, counts: Floats, tightness: Floats, denies: NDArray[np.bool_]) -> Self:
        """`means` are of all classes, and end with the semantic backbone's embedding. The rest is of the labels.

        A word gives way to each other label that it fits as well, and to each such example that is said to lack it.
        """
        looseness = np.clip((_THING - tightness) / (_THING - _CONCEPT), 0, 1) * (counts > 0)
        labels, words = np.flatnonzero(looseness), _vocabulary()
        cosines = (means := means[:, -words.shape[1] :])[labels] @ words.T
        directions = unit(np.exp((cosines - cosines.max(axis=1, keepdims=True)) / _SOFTNESS) @ words)
        fits = directions @ means.T
        fits = np.clip(2 * fits / fits[np.arange(len(labels)), labels, None].clip(1e-6) - 1, 0, 1)
        misled = fits[:, : len(counts)].sum(axis=1) - 1 + (fits[:, len(counts) :] * denies.T[labels]).sum(axis=1)
        return cls(labels, directions, looseness[labels] / (1 + counts[labels] / _WORTH + misled.clip(0)))

    def blended(self, response: Floats, expected: Floats, vector: Floats) -> Floats:
        """The ridge's response for each label, averaged with its word's."""
        cosines = self.directions @ vector[-self.directions.shape[1] :]
        by_words, blended = _SCALE * np.sqrt(expected[self.labels].clip(0.02)) * cosines, response.copy()
        blended[self.labels] += self.shares * (by_words - response[self.labels])
        return blended


@cache
def _vocabulary() -> Floats:
    return unit(np.load(VOCABULARY).astype(np.float32))
