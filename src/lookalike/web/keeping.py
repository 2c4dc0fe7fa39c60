"""The work already done on the photos that people review.

They are the doubtful ones, which take every step of the method. With their features and matches kept, answering one
again costs little more than matching it with the new examples, and teaching it costs no pass of a network.
"""

from collections.abc import Container, Sequence
from functools import partial
from threading import Event

from lookalike.features.extractor import Extractor, Features, working_size
from lookalike.library.photos import Scanned
from lookalike.methods.query import Query, Render, Searched
from lookalike.photos.reading import read_photo

KEPT = 128  # photos, at up to about 2 MB each: two sheets of Review, and the least sure of the others


class Interrupted(Exception):
    """Something more urgent needs the core."""


class Resumable(Query):
    """It keeps all that it has worked out, so it can be stopped before any costly step, and asked again."""

    def __init__(self, ref: Scanned, extractors: Sequence[Extractor]) -> None:
        read = partial(read_photo, ref.image, working_size(extractors))
        super().__init__(ref, read, summary=ref.summary_for(extractors))
        self.extractors, self.stop = extractors, Event()
        self.doubt = 0.0  # how far its last answer was from the line between yes and no
        self._searched: dict[tuple[str, str], Searched] = {}

    def features(self, extractor: Extractor, view: str = "", render: Render | None = None) -> Features:
        if self.stop.is_set():
            raise Interrupted
        return super().features(extractor, view, render)

    def searched(self, extractor: Extractor, view: str) -> Searched:
        return self._searched.setdefault((extractor.name, view), {})

    def whole_features(self) -> dict[str, Features]:
        """Those that need no extracting, by extractor. A summary has all of a backbone that gives no local ones."""
        outputs, size = (self._summary.outputs, self._summary.size) if self._summary else ({}, (0, 0))
        names = outputs.keys() - {each.name for each in self.extractors if each.dim}
        return {name: Features.of_whole(size, outputs[name]) for name in names} | self.known.copy()


class Kept:
    """Queries, by the ids of their photos. Threads may share it."""

    def __init__(self) -> None:
        self.queries: dict[str, Resumable] = {}

    def query(self, id: str, ref: Scanned, extractors: Sequence[Extractor]) -> Resumable:
        """The one that is kept, or else a new one."""
        kept = self.queries.get(id)
        return kept if kept and kept.extractors == extractors else Resumable(ref, extractors)

    def keep(self, id: str, query: Resumable, wanted: Container[str]) -> None:
        """The surest make room, unless they are `wanted`."""
        self.queries[id] = query
        while len(held := self.queries.copy()) > KEPT:
            self.queries.pop(max(held, key=lambda id: (id not in wanted, held[id].doubt)), None)
