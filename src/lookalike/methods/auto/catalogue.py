"""The examples as `auto` searches them, and which of them a photo is compared with closely."""

from collections.abc import Mapping
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats
from lookalike.features.extractor import Features
from lookalike.features.networks.backbone import Backbone
from lookalike.gallery.examples import Examples
from lookalike.gallery.index import FeatureIndex
from lookalike.methods.auto.embedding import mean_patch
from lookalike.methods.auto.shortlist import Shortlist
from lookalike.settings import Settings

SHORTLIST = 64  # a gallery up to this size is compared whole
_BY_EMBEDDING, _BY_EACH_KIND, _LABELS = 48, 12, 8


class Catalogue:
    def __init__(self, examples: Examples, settings: Settings) -> None:
        self.examples = examples
        held = [examples.kind(name).extractor for name in settings.features or examples.kinds]
        networks = [each for each in held if isinstance(each, Backbone)]
        self.backbone = max(networks, key=lambda each: each.dim, default=None)
        self.local = tuple(each for each in held if not isinstance(each, Backbone))
        self.extractors = tuple(each for each in held if each is self.backbone or each in self.local)
        self.indexes = {each.name: FeatureIndex(examples, each.name, settings.exact) for each in self.extractors}
        place = {label: number for number, label in enumerate(examples.labels)}
        self.label_sets = [[place[label] for label in each.labelling.present] for each in examples.records]
        self.usable = np.arange(len(examples))
        self.embeddings = examples.kinds[(self.backbone or held[0]).name].packed
        self.tokens = self.backbone.unpack(self.embeddings)["embedding"].astype(np.float32) if self.backbone else None
        self._subjects: dict[int, Floats] = {}

    def prepare(self) -> None:
        for index in self.indexes.values() if len(self.usable) > SHORTLIST else ():
            index.prepare()

    def without(self, number: int) -> Self:
        smaller = copy(self)
        smaller.usable = self.usable[self.usable != number]
        return smaller

    def of_labels(self, wanted: NDArray[np.bool_]) -> Self:
        """Only these labels count. An example with none of them is kept only if it is known to show none."""
        smaller, records = copy(self), self.examples.records
        names = {label for label, kept in zip(self.examples.labels, wanted, strict=True) if kept}
        smaller.label_sets = [[label for label in labels if wanted[label]] for labels in self.label_sets]
        telling = [each.labelling.complete or not names.isdisjoint(each.labelling.absent) for each in records]
        smaller.usable = np.array([n for n in self.usable if smaller.label_sets[n] or telling[n]], np.intp)
        return smaller

    def subject(self, number: int) -> Floats:
        """The mean patch of an example's subject."""
        assert self.backbone
        if number not in self._subjects:
            cells = self.backbone.unpack(self.embeddings[number])["layout"].reshape(-1, 4).astype(np.float32)
            self._subjects[number] = mean_patch(self.examples.features(number, self.backbone.name), cells)
        return self._subjects[number]

    def cosines(self, features: Mapping[str, Features]) -> Floats | None:
        """Between the photo's class token and every example's."""
        if self.backbone is None or self.tokens is None:
            return None
        return np.asarray(
            self.tokens
            @ self.backbone.unpack(self.backbone.pack(features[self.backbone.name].outputs))["embedding"].astype(
                np.float32
            )
        )

    def shortlist(self, features: Mapping[str, Features], thorough: bool, label: int | None = None) -> Shortlist:
        """The nearest by embedding and, if `thorough`, by each kind of local feature. `label` is always among them."""
        cosines, large = self.cosines(features), len(self.usable) > SHORTLIST
        order = self.usable if cosines is None else self._best_first(cosines)
        picked, pinned = [] if large else [order], []
        if large and cosines is not None:
            picked += [order[:_BY_EMBEDDING], self._first_of_each_label(order)]
        for name, index in self.indexes.items() if large and thorough else ():
            order = self._best_first(index.votes(features[name]))
            picked.append(order[: SHORTLIST // len(self.indexes) if cosines is None else _BY_EACH_KIND])
            pinned += list(order[: _BY_EACH_KIND // 2])
        if label is not None:
            pinned += [number for number in order if label in self.label_sets[number]][:_LABELS]
        numbers = np.unique(np.concatenate([*picked, np.array(pinned, np.intp)]))
        return Shortlist.of(self.examples, numbers, self.label_sets, pinned)

    def _best_first(self, merit: Floats) -> NDArray[np.intp]:
        return self.usable[np.argsort(-merit[self.usable], kind="stable")]

    def _first_of_each_label(self, order: NDArray[np.intp]) -> NDArray[np.intp]:
        """So that a label with hundreds of examples cannot crowd out its rivals."""
        first: dict[tuple[int, ...], int] = {}
        for number in order:
            first.setdefault(tuple(sorted(self.label_sets[number])), number)
            if len(first) == _LABELS:
                break
        return np.array(list(first.values()), np.intp)
