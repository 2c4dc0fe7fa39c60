"""What is left to review: the photos that the gallery does not speak for, each with its answer, least sure first."""

import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from lookalike.gallery.examples import Examples
from lookalike.methods.answers import Failure, Identification, Tagging
from lookalike.photos.labels import Labelling
from lookalike.web.catalogue import Contents, Entry
from lookalike.web.reader import Reading

_UNANSWERED = 2  # further from the line than any score


@dataclass(frozen=True)
class Said:
    """What the gallery says of the photos that are its examples, by digest."""

    revision: str
    wholes: Mapping[str, Labelling]
    labels: Mapping[str, set[str]]  # of the whole or of any box

    @classmethod
    def of(cls, examples: Examples) -> Said:
        labels: dict[str, set[str]] = {}
        for each in examples.records:
            labels.setdefault(each.digest, set()).update(each.labelling.present)
        wholes = {each.digest: each.labelling for each in examples.records if each.box == (0, 0, *each.size)}
        return cls(examples.revision, wholes, labels)

    def settles(self, digest: str, tag: str | None = None) -> bool:
        """Whether it says what the photo is, or whether it shows `tag`."""
        if digest not in self.labels:
            return False
        said = self.wholes.get(digest, Labelling())
        return said.complete or (bool(said.present) if tag is None else tag in self.labels[digest] | said.absent)


class Guess(NamedTuple):
    """Whether a photo shows one label. The label is empty while there is no answer that names a present one."""

    label: str
    chosen: bool
    score: float
    stale: bool

    @classmethod
    def of(cls, reading: Reading | None, examples: Examples, tag: str | None = None) -> Guess:
        answer = reading and reading.answer
        is_stale = bool(examples.labels) and not (reading and reading.revision == examples.revision)
        if isinstance(answer, Identification) and (label := answer.candidates[0].label) in examples.members:
            return cls(label, answer.label is not None, answer.confidence, is_stale)
        if isinstance(answer, Tagging) and tag and (tag in answer.scores or not is_stale):
            return cls(tag, tag in answer.tags, answer.scores.get(tag, 0), is_stale)
        return cls("", False, 0, is_stale)


class Listing(NamedTuple):
    entries: list[Entry]  # those asked for
    total: int  # that there are to ask for
    stale: int
    counts: Counter[str]  # of each answer given, where the empty one is "unknown" or "without the tag"
    failures: dict[str, str]  # by digest, why a photo that was scanned could not be answered for


class Worklist:
    """For one state of the library and the gallery, and one tag or none. A look costs only the new answers."""

    def __init__(self, contents: Contents, examples: Examples, said: Said, tag: str | None, line: float) -> None:
        self.contents, self.examples, self.tag, self._line = contents, examples, tag, line
        count = len(contents.entries)
        self._open = np.ones(count, bool)
        self._open[[n for d in said.labels if said.settles(d, tag) for n in contents.places.get(d, ())]] = False
        self.settled = count - int(self._open.sum())
        self._doubts = np.full(count, _UNANSWERED, float)
        self._stale, self._failed = np.full(count, bool(examples.labels)), np.zeros(count, bool)
        self._given, self._codes = np.zeros(count, int), dict[str | None, int]({None: 0})
        self._failures: dict[str, str] = {}
        self._lock, self._seen = threading.Lock(), 0.0

    def listing(self, readings: Mapping[str, Reading], answer: str | None, wanted: slice) -> Listing:
        """Of the photos that were given this `answer`, or of all. The `readings` must not change meanwhile."""
        with self._lock:
            self._note(readings)
            listed = self._open & ~self._failed
            chosen = np.flatnonzero(listed if answer is None else listed & (self._given == self._codes.get(answer, -1)))
            places = chosen[np.argsort(self._doubts[chosen], kind="stable")[wanted]]
            tally = zip(self._codes, np.bincount(self._given[listed]).tolist(), strict=False)
            return Listing(
                [self.contents.listed[place] for place in places],
                len(chosen),
                int((listed & self._stale).sum()),
                Counter({label: count for label, count in tally if count and label is not None}),
                self._failures.copy(),
            )

    def _note(self, readings: Mapping[str, Reading]) -> None:
        new = [*takewhile(lambda digest: readings[digest].time >= self._seen, reversed([*readings]))]
        for digest in filter(self.contents.places.__contains__, new):
            guess, answer = Guess.of(readings[digest], self.examples, self.tag), readings[digest].answer
            given = guess.label if guess.chosen else "" if guess.label else None
            self._failures.pop(digest, None)
            if isinstance(answer, Failure):
                self._failures[digest] = answer.error
            for place in self.contents.places[digest]:
                self._doubts[place] = abs(guess.score - self._line) if guess.label else _UNANSWERED
                self._given[place] = self._codes.setdefault(given, len(self._codes))
                self._stale[place], self._failed[place] = guess.stale, isinstance(answer, Failure)
        self._seen = readings[new[0]].time if new else self._seen
