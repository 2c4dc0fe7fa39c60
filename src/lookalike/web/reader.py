"""The gallery's answers for the library's photos, kept up to date in the background.

Answers are kept by digest, so copies share one, and a moved photo keeps its own. After a change to the gallery an old
answer stands, as a stale one, until its turn comes: first the photos on screen, and always the likeliest to change.
"""

import asyncio
import heapq
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, Literal, NamedTuple

import numpy as np

from lookalike import workers
from lookalike.api import Gallery
from lookalike.errors import LookalikeError, PhotoError
from lookalike.gallery.edits import Foreknown
from lookalike.gallery.examples import Examples
from lookalike.methods.answers import Failure, Identification, Tagging
from lookalike.methods.model import Model
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box, PhotoRef, Unreadable
from lookalike.settings import AUTO_CONFIDENCE
from lookalike.text import printable
from lookalike.web.catalogue import Contents, Entry
from lookalike.web.keeping import Interrupted, Kept
from lookalike.web.work import Work

Question = Literal["identify", "tag"]
Answer = Identification | Tagging | Failure
_RETRY = 30.0  # seconds after which what stopped the answering may have passed
_SCORES = 32  # of a photo's tags that are kept, beyond those that it was given; the others count as 0
_NEWEST = 32  # examples by whose likeness the photos are put in order
_TICK = 0.03  # seconds between looks at what should be running


class Reading(NamedTuple):
    revision: str
    answer: Answer
    time: float


class _Outdated(Exception):
    """The gallery has changed, and nobody has asked about it yet."""


@dataclass(eq=False)
class _Round:
    """One question, at one state of the library and of the gallery."""

    contents: Contents
    examples: Examples
    question: Question
    changed: set[str]  # the labels that the gallery's latest change was about
    due: OrderedDict[str, Entry]  # by digest
    began: float = field(default_factory=time.monotonic)
    in_sight: Sequence[Entry] = ()
    soon: Sequence[Entry] = ()
    is_awaited: bool = False
    is_ordered: bool = False
    model: Model | None = None
    error: str | None = None


class Reader:
    """Use it from the event loop. `readings` are in the order that they were made."""

    def __init__(self, gallery: Gallery, work: Work, options: Mapping[str, Any]) -> None:
        self._gallery, self._work, self._options = gallery, work, options
        self.line: float = AUTO_CONFIDENCE if options.get("min_confidence") is None else options["min_confidence"]
        self.readings: dict[Question, dict[str, Reading]] = {"identify": {}, "tag": {}}
        self._rounds: dict[Question, _Round] = {}
        self._wanted: _Round | None = None
        self._said: tuple[Mapping[int, Labelling] | None, set[str]] = None, set()  # by each example; `changed`
        self.kept = Kept()
        self._task: asyncio.Task[None] | None = None

    @property
    def error(self) -> str | None:
        """What stopped the answering."""
        return self._wanted.error if self._wanted else None

    def renew(
        self,
        contents: Contents,
        examples: Examples,
        question: Question,
        in_sight: Sequence[Entry] = (),
        soon: Sequence[Entry] = (),
        is_awaited: bool = False,
    ) -> int:
        """Answer whatever is missing or stale, these photos first. Return how many there are.

        Unless they are `in_sight`, or all of them are awaited, they leave a core free.
        """
        if not examples.labels:
            self._wanted = None
            return 0
        now = self._wanted = self._round(contents, examples, question)
        now.in_sight, now.soon = self._likeliest_first(now, in_sight), soon
        now.is_awaited = is_awaited
        if now.due and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._run())
        return 0 if now.error else len(now.due)

    def close(self) -> None:
        self._wanted = None

    def region(self, contents: Contents, id: str, box: Box | None = None) -> PhotoRef:
        """To teach or to search with, under the name that the page shows. One that is out of reach fails when read."""
        entry, extractors = contents.entry(id), self._gallery.examples().extractors
        try:
            ref = contents.ref(entry)
        except PhotoError as error:
            return PhotoRef(Unreadable(Path(entry.path), str(error)), entry.name)
        if box:
            return PhotoRef(ref.image, entry.name, box=box)
        known = self.kept.query(id, ref, extractors).whole_features()
        return Foreknown(ref.image, entry.name, digest=entry.digest, features=known)

    def _round(self, contents: Contents, examples: Examples, question: Question) -> _Round:
        last, readings = self._rounds.get(question), self.readings[question]
        if last and last.contents is contents and last.examples.revision == examples.revision:
            if last.error and time.monotonic() - last.began > _RETRY:
                last.began, last.error = time.monotonic(), None
            return last
        said, (before, changed) = {each.id: each.labelling for each in examples.records}, self._said
        if before is not None and (changes := said.items() ^ before.items()):
            changed = {label for _, each in changes for label in each.present | each.absent}
        self._said = said, changed
        due = OrderedDict(contents.distinct)
        for digest, (revision, answer, _) in readings.items():
            if revision == examples.revision and not isinstance(answer, Failure):  # whose file may be back
                due.pop(digest, None)
        self._rounds = {key: e for key, e in self._rounds.items() if e.examples.revision == examples.revision}
        self._rounds[question] = _Round(contents, examples, question, changed, due)
        return self._rounds[question]

    def _likeliest_first(self, now: _Round, entries: Sequence[Entry]) -> Sequence[Entry]:
        """Those that had a label that has just changed, or look like its examples."""
        if not (now.changed and entries):
            return entries
        readings, members = self.readings[now.question], now.examples.members
        had = [(each := readings.get(entry.digest)) and getattr(each.answer, "label", None) for entry in entries]
        urgency = np.array([label in now.changed for label in had], np.float32) / 2
        newest = sorted({number for label in now.changed for number in members.get(label, ())})[-_NEWEST:]
        for name, kind in now.examples.kinds.items() if newest else ():
            if kind.outputs and (vectors := now.contents.photos.vectors.get(f"{name}.embedding")) is not None:
                rows = vectors[[each.number for each in entries]].astype(np.float32)
                with workers.serial_algebra():
                    urgency += (rows @ kind.outputs["embedding"][newest].astype(np.float32).T).max(axis=1)
                break
        return [entries[place] for place in np.argsort(-urgency, kind="stable").tolist()]

    async def _run(self) -> None:
        """Keep the most urgent photos running, on as many cores as there is room for, and stop any others."""
        running: dict[str, tuple[tuple[_Round, bool], Event, asyncio.Task[None]]] = {}  # by digest
        while ((now := self._wanted) and now.due and not now.error) or running:
            chosen = await self._chosen(now) if now and now.due and not now.error else {}
            last = self._last_in_sight(now) if now else None
            for digest, (how, stop, _) in running.items():
                if how != (now, digest == last) or digest not in chosen:
                    stop.set()
            for digest, entry in chosen.items():
                if now and now is self._wanted and digest not in running and len(running) < len(chosen):
                    task = asyncio.create_task(self._answer(now, entry, stop := Event(), digest == last))
                    running[digest] = (now, digest == last), stop, task
            if tasks := [task for *_, task in running.values()]:
                await asyncio.wait(tasks, timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
            else:
                await asyncio.sleep(_TICK)
            running = {digest: each for digest, each in running.items() if not each[2].done()}

    def _last_in_sight(self, now: _Round) -> str | None:
        """The digest of the one photo that the user is still waiting for, if it can have every core."""
        left = {each.digest for each in now.in_sight if each.digest in now.due}
        is_free = self._work.room(0, True) == workers.threads() > 1 and not self._work.is_pool_taken()
        return left.pop() if is_free and len(left) == 1 else None

    async def _chosen(self, now: _Round) -> dict[str, Entry]:
        """By digest, the photos that should be running."""
        if now.model is None:
            try:
                now.model = await self._work.promptly(partial(self._gallery.model, now.question, **self._options))
            except LookalikeError as error:
                now.error = printable(str(error))
                return {}
        if not now.is_ordered and not any(each.digest in now.due for each in (*now.in_sight, *now.soon)):
            order = await self._work.aside(partial(self._likeliest_first, now, [*now.due.values()]))
            now.due, now.is_ordered = OrderedDict((e.digest, e) for e in order if e.digest in now.due), True

        def candidates() -> Iterator[tuple[Entry, int]]:
            watched, others = self._work.room(0, True), self._work.room(not now.is_awaited, False)
            yield from ((each, watched) for each in now.in_sight)
            yield from ((each, others) for tier in (now.soon, now.due.values()) for each in tier)

        chosen: dict[str, Entry] = {}
        for entry, room in candidates():
            if len(chosen) >= room:
                break
            if entry.digest in now.due:
                chosen.setdefault(entry.digest, entry)
        return chosen

    async def _answer(self, now: _Round, entry: Entry, stop: Event, spreads: bool) -> None:
        try:
            answer = await self._work.aside(partial(self._read, now, entry, stop), spreads)
        except Interrupted:
            pass
        except _Outdated:
            self._wanted = None if self._wanted is now else self._wanted
        except Exception as error:
            now.error = printable(str(error) or repr(error))  # or it would be tried for ever
            if not isinstance(error, LookalikeError):
                raise
        else:
            readings = self.readings[now.question]
            readings.pop(entry.digest, None)
            readings[entry.digest] = Reading(now.examples.revision, answer, time.monotonic())
            now.due.pop(entry.digest, None)

    def _read(self, now: _Round, entry: Entry, stop: Event) -> Answer:
        assert now.model
        if self._gallery.examples().revision != now.examples.revision:
            raise _Outdated
        try:
            query = self.kept.query(entry.id, now.contents.ref(entry), now.examples.extractors)
            query.stop = stop
            try:
                answer = now.model.answer(now.question, query)
                assert isinstance(answer, Identification | Tagging)
                scores = answer.scores.values() if isinstance(answer, Tagging) else [answer.confidence]
                query.doubt = min(abs(each - self.line) for each in scores)
            finally:
                self.kept.keep(entry.id, query, {each.id for each in (*now.in_sight, *now.soon)})
        except PhotoError as error:
            return Failure(entry.path, str(error))
        if isinstance(answer, Tagging):
            kept = {*answer.tags, *heapq.nlargest(_SCORES, answer.scores, answer.scores.__getitem__)}
            return replace(answer, scores={label: answer.scores[label] for label in kept})
        return answer
