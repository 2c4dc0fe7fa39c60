"""The public `Library`."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from lookalike import workers
from lookalike.api.gallery import Gallery
from lookalike.batch.libraries import with_libraries
from lookalike.batch.retrieval import write_report
from lookalike.batch.scanning import Scan, Scanning, layout_of
from lookalike.errors import LibraryError, LookalikeError, PhotoError
from lookalike.features import feature_names
from lookalike.features.extractor import Extractor, new_extractors
from lookalike.features.networks.backbone import Backbone
from lookalike.library.photos import Photos
from lookalike.library.schema import Layout
from lookalike.library.sources import SourceChanges
from lookalike.library.store import Store
from lookalike.methods.answers import Failure, Identification
from lookalike.methods.query import Query
from lookalike.methods.retrieval import signature
from lookalike.methods.retrieval.answers import Group, Groups, Hits, Searches
from lookalike.methods.retrieval.grouping import discover
from lookalike.methods.retrieval.searching import Searcher
from lookalike.photos.outputs import IN_APPLE_LIBRARY, in_apple_library
from lookalike.photos.photo import Box, PhotoRef
from lookalike.photos.reports import report_path
from lookalike.photos.sources import Source, some_photos
from lookalike.settings import spelt_out

PathLike = str | os.PathLike[str]
_ASKED = 3  # photos of a group, most of which a gallery must give one label


class Library:
    """An index of photos that stay where they are. Threads may share one, and read it while it is being scanned.

    `weights` is a folder with the networks' weights, for use without the Hugging Face Hub.
    """

    def __init__(self, path: PathLike, weights: PathLike | None = None) -> None:
        self.path = Path(path).expanduser()
        self._weights = None if weights is None else Path(weights).expanduser()
        self._store = Store(self.path.absolute())
        self._grouped: tuple[str, list[Group]] = "", []  # at that revision

    def __repr__(self) -> str:
        return f"Library({str(self.path)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Library, (self.path, self._weights)

    def __fspath__(self) -> str:
        """So that it is a source, as its path is."""
        return str(self.path)

    @spelt_out
    def scan(
        self,
        *sources: Source,
        forget: PathLike | Sequence[PathLike] = (),
        features: str | Sequence[str] | None = None,
        cluster: str | None = None,
        watch: bool = False,
        stop: threading.Event | None = None,
        progress: Callable[[Scan], None] | None = None,
    ) -> Scan:
        """Add these folders, tables or photos to the library's sources, and bring it up to date with all of them.

        `forget` drops the sources, and the missing photos, in a folder. `features` is for a new library. With `watch`
        it scans again and again. Setting `stop`, or raising from `progress`, ends it early. All that `progress` was
        told is kept.
        """
        changes, layout = SourceChanges.of(self._store, sources, forget, watch), self._layout(features)
        if self._store.header() is None:
            self._prepare(layout.extractors)
            self._create(layout)
            layout = self._layout(features)  # another scan may have made it first
        prepare = partial(self._prepare, layout.extractors)
        return Scanning(self._store, layout, prepare, cluster, progress, stop or threading.Event(), watch).run(changes)

    @spelt_out
    def search(
        self,
        *sources: Source,
        words: str | None = None,
        box: Sequence[int] | None = None,
        top: int | None = None,
        min_confidence: float | None = None,
    ) -> Searches:
        """The photos that show the same thing as each photo given, or as its `box`, or that `words` describe.

        Hits below `min_confidence`, which is 0.5, are left out. `top` gives that many, however unsure.
        """
        return Searches(self.searches(*sources, words=words, box=box, top=top, min_confidence=min_confidence))

    def searches(
        self,
        *sources: Source,
        words: str | None = None,
        box: Sequence[int] | None = None,
        top: int | None = None,
        min_confidence: float | None = None,
        passed_over: Counter[str] | None = None,
    ) -> Iterator[Hits | Failure]:
        """`search` for one query after another. `passed_over` gains a count of the other files found."""
        if bool(sources) == (words is not None):
            raise LookalikeError("search for photos or for --words" + (", not both at once" if sources else ""))
        if words is not None and box is not None:
            raise LookalikeError("--box is a part of a photo, and words have none")
        searcher = Searcher.of(photos := self._searchable(), top, min_confidence, self._weights)
        if words is not None:
            return iter([Hits(None, searcher.by_words(words), None, words, self._thumbnail)])

        def answer(ref: PhotoRef) -> Hits | Failure:
            try:
                query = Query.read(ref, photos.extractors)
            except PhotoError as error:
                return Failure(ref.name, str(error), box=ref.box)
            return Hits(ref.name, searcher.by_photo(query), ref.box, None, self._thumbnail)

        refs = some_photos(with_libraries(sources), Counter() if passed_over is None else passed_over, Box.of(box))
        return workers.ordered_map(answer, refs)

    @spelt_out
    def discover(
        self,
        gallery: Gallery | PathLike | None = None,
        *,
        report: PathLike | None = None,
        overwrite: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> Groups:
        """Groups of photos that show the same thing, largest first. Photos that are like no other are in none.

        With a `gallery`, a group that it knows has its `label`. `report` is a page of thumbnails to write.
        `progress` is called after each step of the work, with how many there are.
        """
        photos, page = self._searchable(), None if report is None else report_path(report, overwrite)
        if gallery is not None:
            gallery = gallery if isinstance(gallery, Gallery) else Gallery(gallery, self._weights)
            gallery.examples()  # one that is missing is said before the work
        revision, found = self._grouped
        if revision != photos.revision:
            paths = [tuple(r.path for r in photos.records(each) if r) for each in discover(photos, progress)]
            kept = (each for each in paths if len(each) > 1)
            found = [Group(number, each, None, self._thumbnail) for number, each in enumerate(kept, 1)]
            self._grouped = photos.revision, found
        groups = Groups(_taught(found, photos, gallery) if gallery and gallery.examples().labels else found)
        if page:
            write_report(groups, len(photos), page, overwrite)
        return groups

    def create(self, features: str | Sequence[str] | None = None, max_size: int | None = None) -> None:
        """Make an empty library, unless there is one already. `max_size` is for one that goes with such a gallery."""
        if self._store.header() is None:
            self._create(layout_of(new_extractors(features, max_size, self._weights)))

    def extractors(self) -> tuple[Extractor, ...]:
        """Those that `scan` describes photos with."""
        return self._layout(None).extractors

    def sources(self) -> list[str]:
        """The absolute paths that `scan` looks at."""
        return [each.path for each in self._store.sources()]

    def photos(self) -> Photos:
        """A snapshot of the photos."""
        photos = self._store.snapshot()
        if photos.layout != layout_of(_current(photos.extractors)):
            raise LibraryError(f"{self.path} was scanned by another version of lookalike: run `lookalike scan` again")
        return photos

    def _searchable(self) -> Photos:
        photos = self.photos()
        if not signature.backbones(photos.extractors):
            raise LibraryError(f"{self.path} has no network's features: scan into a new library, without --features")
        return photos

    def _thumbnail(self, path: str) -> bytes | None:
        photos = self.photos()
        return None if (number := photos.find(path)) is None else photos.thumbnail(number)

    def _create(self, layout: Layout) -> None:
        if in_apple_library(self.path):
            raise LibraryError(f"cannot make the library {self.path}: it is {IN_APPLE_LIBRARY}")
        self._store.create(layout)

    def _layout(self, features: str | Sequence[str] | None) -> Layout:
        """With the library's own kinds of feature, which `features` may repeat, or else those for a new one."""
        if (header := self._store.header()) is None:
            return layout_of(new_extractors(features, None, self._weights))
        held = [each.name for each in header.extractors]
        if features is not None and set(feature_names(features)) != set(held):
            raise LibraryError(
                f"the library {self.path} was made with {','.join(held)}: leave --features out, or scan into a new one"
            )
        return layout_of(_current(header.extractors))

    def _prepare(self, extractors: Sequence[Extractor]) -> None:
        for extractor in extractors:
            extractor.prepare(self._weights)


def _taught(groups: list[Group], photos: Photos, gallery: Gallery) -> Iterator[Group]:
    asked = [group.spread(_ASKED + 1)[:_ASKED] for group in groups]  # its least typical may be a stray
    answers = gallery.answers("identify", (_as_scanned(photos, path) for paths in asked for path in paths))
    for group, paths in zip(groups, asked, strict=True):
        votes = Counter(each.label for each in islice(answers, len(paths)) if isinstance(each, Identification))
        yield replace(group, label=next((label for label, count in votes.items() if 2 * count > len(paths)), None))


def _as_scanned(photos: Photos, path: str) -> PhotoRef:
    """Its thumbnail stands in for a file that is out of reach, or has changed."""
    if (number := photos.find(path)) is None or (record := photos.records([number])[0]) is None:
        return PhotoRef(Path(path), path)
    return ref if (ref := record.ref).stamp() == ref.scanned else PhotoRef(photos.thumbnail(number) or b"", path)


def _current(extractors: Sequence[Extractor]) -> list[Extractor]:
    return [each.current if isinstance(each, Backbone) else each for each in extractors]
