"""`ImageTagger`."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from lookalike.errors import LookalikeError
from lookalike.estimators.base import ImageEstimator, label_of
from lookalike.evaluation.metrics import average_precisions, mean_of_known
from lookalike.methods.answers import Tagging
from lookalike.photos.labels import Labelling


class ImageTagger(ClassifierMixin, ImageEstimator):
    """Any number of labels for each photo, as `lookalike tag` gives.

    The parameters and X are as for `ImageClassifier`. y is a (photos, labels) matrix of 0 and 1, such as
    `MultiLabelBinarizer` makes, and results have the same columns.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        truth = _indicator(y)
        if not truth.any():
            raise LookalikeError("y gives no photo a label")
        self._fit(X, [Labelling(frozenset(map(label_of, np.flatnonzero(row))), complete=True) for row in truth])
        self.model_.prepare("tag")
        self.classes_ = np.arange(truth.shape[1])
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        rows = [[label_of(column) in each.tags for column in self.classes_] for each in self._taggings(X)]
        return np.array(rows, np.int64).reshape(-1, len(self.classes_))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The (photos, labels) scores. A label that no photo had in `fit` scores 0."""
        rows = [[each.scores.get(label_of(column), 0) for column in self.classes_] for each in self._taggings(X)]
        return np.array(rows, np.float64).reshape(-1, len(self.classes_))

    @available_if(lambda self: self.method == "auto")
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The (photos, labels) probabilities, which `auto`'s scores are."""
        return self.decision_function(X)

    def score(self, X: Any, y: Any) -> float:
        """Mean average precision, over the labels that some photo has."""
        return mean_of_known(average_precisions(_indicator(y), self.decision_function(X)))

    def _taggings(self, X: Any) -> list[Tagging]:
        return self._ask(X, lambda query: self.model_.tag(query))


def _indicator(y: Any) -> NDArray[np.bool_]:
    cells = np.asarray(y.toarray() if sparse.issparse(y) else y, object)
    if cells.ndim != 2 or not ((cells == 0) | (cells == 1)).all():
        raise LookalikeError("y must be a (photos, labels) matrix of 0 and 1: MultiLabelBinarizer makes one")
    return cells.astype(bool)
