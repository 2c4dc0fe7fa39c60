"""`--method auto`."""

from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from lookalike.arrays import Doubles
from lookalike.gallery.examples import Examples
from lookalike.methods.answers import Identification, Tagging
from lookalike.methods.auto.catalogue import Catalogue
from lookalike.methods.auto.concepts import Concepts
from lookalike.methods.auto.look import Look
from lookalike.methods.auto.looking import all_looks, best_look
from lookalike.methods.auto.shortlist import NONE
from lookalike.methods.model import Model, Query, Verb
from lookalike.settings import AUTO_CONFIDENCE, Settings
from lookalike.workers import serial_algebra


class Auto(Model):
    def __init__(self, examples: Examples, settings: Settings) -> None:
        super().__init__(examples, settings)
        self.catalogue = Catalogue(examples, settings)
        self.extractors = self.catalogue.extractors
        self.threshold = AUTO_CONFIDENCE if settings.min_confidence is None else settings.min_confidence
        self._left_out: int | None = None

    @cached_property
    def concepts(self) -> Concepts | None:
        return Concepts.fit(self.catalogue)

    @cached_property
    def things(self) -> Catalogue | None:
        """The labels that `tag` looks for as `identify` does."""
        wanted = np.ones(len(self.examples.labels), bool)
        if self.concepts:
            wanted[self.concepts.labels] = ~self.concepts.sufficient
        return self.catalogue.of_labels(wanted) if wanted.any() else None

    def prepare(self, verb: Verb) -> None:
        if catalogue := self.things if verb == "tag" else self.catalogue:
            catalogue.prepare()

    def without(self, number: int) -> Self:
        """Nothing is fitted again, so it serves only for asking about that example."""
        smaller = copy(self)
        smaller.catalogue, smaller._left_out = self.catalogue.without(number), number
        if things := vars(self).get("things"):
            smaller.things = things.without(number)
        return smaller

    @serial_algebra()
    def label_scores(self, query: Query) -> tuple[Doubles, float]:
        scores = self.scores_of(best_look(self.catalogue, query))
        return scores, float(scores.max())

    def identify(self, query: Query) -> Identification:
        return self.identified(query, self.label_scores(query)[0])

    @serial_algebra()
    def tag(self, query: Query) -> Tagging:
        return self.tagged(query)[0]

    def identified(self, query: Query, scores: Doubles) -> Identification:
        return self.identification(query, scores, scores.max(), bool(scores.max() >= self.threshold))

    def tagged(self, query: Query) -> tuple[Tagging, Doubles, list[Look]]:
        looks = all_looks(self.things, query) if self.things and len(self.things.usable) else []
        scores = np.zeros(len(self.examples.labels))
        if self.concepts:
            scores[self.concepts.labels] = self.concepts.probabilities(query, self._left_out)
        scores = np.max([scores, *map(self.scores_of, looks)], axis=0)
        return self.tagging(query, scores, scores >= self.threshold), scores, looks

    def scores_of(self, look: Look) -> Doubles:
        """A probability for each of the gallery's labels: 0 for those that were not shortlisted."""
        scores, labels = np.zeros(len(self.examples.labels)), look.shortlist.labels
        scores[labels[labels != NONE]] = look.probabilities[labels != NONE]
        return scores
