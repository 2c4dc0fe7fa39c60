"""scikit-learn estimators, for `Pipeline`, `cross_val_score` and `GridSearchCV`. docs/estimators.md has examples."""

from lookalike.estimators.classifier import ImageClassifier
from lookalike.estimators.embedder import ImageEmbedder
from lookalike.estimators.photos import forget_features
from lookalike.estimators.tagger import ImageTagger

__all__ = ["ImageClassifier", "ImageEmbedder", "ImageTagger", "forget_features"]
