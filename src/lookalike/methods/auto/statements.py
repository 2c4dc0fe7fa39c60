"""What each example says of each label. An example bears only on the labels that it speaks of.

Signals are worked out for *classes*: first the labels, and then each counter-example as a class of its own. A
counter-example is one of which the user said that it lacks some label, or that it shows none.
An example made of words is in no class: it has nothing to match.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Numbers
from lookalike.gallery.examples import Example, Examples
from lookalike.methods.query import Query
from lookalike.photos.photo import Box

Signals = dict[str, Floats]  # each has a value for every class


@dataclass(frozen=True, eq=False)
class Statements:
    examples: Examples
    members: list[Numbers]  # the photos of each class; a label may have none
    words: list[Numbers]  # each label's examples that are made of words
    labels_of: list[list[int]]  # of each example that is a photo
    counters: Numbers  # the counter-examples; number j is class `labels + j`
    denies: NDArray[np.bool_]  # (counters, labels)
    presumed: NDArray[np.bool_]  # those denials that are of a label taught after "none of these" was said
    sizes: set[tuple[int, int]]  # of the examples' photos
    by_digest: dict[str, list[int]]
    _shared: dict[int, tuple[Numbers, Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, examples: Examples) -> Statements:
        records, place = examples.records, {label: number for number, label in enumerate(examples.labels)}
        said = [each.labelling for each in records]
        every = [sorted(place[label] for label in each.present) for each in said]
        is_words = np.array([each.is_words for each in records])
        labels_of = [[] if worded else labels for labels, worded in zip(every, is_words, strict=True)]
        counters = [n for n, each in enumerate(said) if each.absent & place.keys() or each.shows_nothing]
        counters = [number for number in counters if not is_words[number]]
        denies = np.array([_lacking(examples, records[n]) for n in counters], bool).reshape(-1, len(place))
        presumed = np.array([said[n].shows_nothing for n in counters], bool)[:, None] & ~denies
        members, words = list(examples.members.values()), [np.empty(0, np.intp)] * len(place)
        for label in {label for number in np.flatnonzero(is_words) for label in every[number]}:
            members[label], words[label] = (members[label][is_words[members[label]] == side] for side in (False, True))
        by_digest: dict[str, list[int]] = {}
        for number, each in enumerate(records):
            by_digest.setdefault(each.digest, []).append(number)
        sizes = {each.size for each in records}
        return cls(
            examples,
            [*members, *np.array(counters, np.intp)[:, None]],
            words,
            labels_of,
            np.array(counters, np.intp),
            denies | presumed,
            presumed,
            sizes,
            by_digest,
        )

    @property
    def labels(self) -> int:
        return len(self.examples.labels)

    def exclusion(self, rivals: Numbers) -> Floats:
        """(labels, rivals): how far each of these classes excludes each label. Sharing examples lessens it."""
        exclusion = np.ones((self.labels, len(rivals)), np.float32)
        for column, rival in enumerate(rivals.tolist()):
            if rival >= self.labels:
                exclusion[:, column] = self.denies[rival - self.labels]
            else:
                labels, shares = self._sharing(rival)
                exclusion[labels, column] = 1 - shares
        return exclusion

    def _sharing(self, label: int) -> tuple[Numbers, Floats]:
        """The labels that share examples with this one, and in what part of the rarer one's."""
        if label not in self._shared:
            examples, name = self.examples, self.examples.labels[label]
            shared = Counter(each for n in examples.members[name] for each in examples.records[n].labelling.present)
            shares = [count / min(shared[name], len(examples.members[each])) for each, count in shared.items()]
            self._shared[label] = (
                np.array([bisect_left(examples.labels, e) for e in shared]),
                np.array(shares, np.float32),
            )
        return self._shared[label]

    def of_photo(self, query: Query, usable: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Three rows of labels: those that the user gave this very region, gave any part of it, and said it lacks."""
        given, within, lacking = said = np.zeros((3, self.labels), bool)
        for box, present, absent in self.about(query, usable):
            asked = query.identity(self.examples.extractors)[1]
            given[present] |= box == asked
            within[present] |= asked.holds(box)
            lacking |= absent & box.holds(asked)
        return said

    def about(self, query: Query, usable: NDArray[np.bool_]) -> Iterator[tuple[Box, list[int], NDArray[np.bool_]]]:
        """Each box of this very photo that the user spoke of, the labels that it has, and whether it lacks each."""
        if query.size in self.sizes:
            for number in filter(
                usable.__getitem__, self.by_digest.get(query.identity(self.examples.extractors)[0], ())
            ):
                example = self.examples.records[number]
                yield example.box, self.labels_of[number], _lacking(self.examples, example)


def _lacking(examples: Examples, example: Example) -> NDArray[np.bool_]:
    """A complete list of labels speaks of those that there were at the time."""
    said, records = example.labelling, examples.records
    return np.array(
        [
            label in said.absent or (said.complete and label not in said.present and records[own[0]].id < example.id)
            for label, own in examples.members.items()
        ]
    )
