"""`ImageEmbedder`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from lookalike import workers
from lookalike.arrays import Floats
from lookalike.errors import LookalikeError
from lookalike.estimators.base import samples_of
from lookalike.estimators.photos import PhotoReader
from lookalike.features.extractor import Extractor


class ImageEmbedder(TransformerMixin, BaseEstimator):
    """Photos to their embeddings, each of length 1, side by side where `features` names several backbones.

    By default they are those of a new gallery. X is as for `ImageClassifier`, and `fit` learns nothing.
    """

    def __init__(self, features: str | Sequence[str] | None = None, *, weights: str | None = None) -> None:
        self.features, self.weights = features, weights

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string, tags.requires_fit = False, True, False
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        self._backbones()
        return self

    def transform(self, X: Any) -> Floats:
        (reader, backbones), samples = self._backbones(), samples_of(X)

        def embed(number: int) -> NDArray[np.float16]:
            with reader.query(samples[number], f"X[{number}]") as query:
                return np.concatenate([query.features(each).outputs["embedding"] for each in backbones])

        width = sum(each.outputs["embedding"] for each in backbones)
        return np.array(workers.fan_out(embed, range(len(samples))), np.float32).reshape(-1, width)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        names = [f"{each.name}_{n}" for each in self._backbones()[1] for n in range(each.outputs["embedding"])]
        return np.array(names, object)

    def _backbones(self) -> tuple[PhotoReader, list[Extractor]]:
        reader = PhotoReader(self.features, None, self.weights)
        if self.features is not None and (plain := [each.name for each in reader.extractors if not each.outputs]):
            raise LookalikeError(f"{plain[0]} gives local features, and no embedding")
        return reader, [each for each in reader.extractors if each.outputs]
