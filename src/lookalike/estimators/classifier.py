"""`ImageClassifier`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from lookalike.errors import LookalikeError
from lookalike.estimators.base import ImageEstimator, label_of
from lookalike.photos.labels import Labelling


@dataclass(eq=False, repr=False, kw_only=True)
class ImageClassifier(ClassifierMixin, ImageEstimator):
    """One class for each photo, as `lookalike identify` gives.

    The parameters are the fields of `lookalike.settings.Settings`, with `max_size` and `weights` as for `learn`.
    X holds paths, PIL images or arrays of pixels; or, with `features="precomputed"`, (n, dim) arrays of descriptors.
    `unknown` is what `predict` gives for an unknown photo. Without it, `predict` gives the best class for every photo.
    """

    unknown: Any = None

    def fit(self, X: Any, y: ArrayLike) -> Self:
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes, columns = np.unique(y, return_inverse=True)
        if self.unknown is None and self.min_confidence is not None:
            raise LookalikeError("min_confidence needs `unknown`, the value to predict below it")
        if self.unknown is not None and isinstance(self.unknown, str) != isinstance(classes[0], str):
            raise LookalikeError(f"unknown must be text or a number as the classes are, not {self.unknown!r}")
        self._fit(X, [Labelling(frozenset([label_of(column)])) for column in columns])
        self.model_.prepare("identify")
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        answers = self._ask(X, lambda query: self.model_.identify(query))
        best = self.classes_[[int(each.candidates[0].label) for each in answers]]
        if self.unknown is None:
            return np.asarray(best)
        return np.where([each.label is None for each in answers], self.unknown, best)

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The (photos, classes) scores or, for two classes, the second's score less the first's."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The scores as shares of their sum: for `auto`, each class's probability, given that it is one of them."""
        scores = self._scores(X) + np.finfo(np.float64).tiny
        return np.asarray(scores / scores.sum(axis=1, keepdims=True))

    def confidence(self, X: Any) -> NDArray[np.float64]:
        """The method's confidence in each photo's best class."""
        return np.array(self._ask(X, lambda query: self.model_.label_scores(query)[1]))

    def _scores(self, X: Any) -> NDArray[np.float64]:
        return np.reshape(self._ask(X, lambda query: self.model_.label_scores(query)[0]), (-1, len(self.classes_)))
