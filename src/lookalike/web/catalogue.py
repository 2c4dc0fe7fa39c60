"""The library as the server shows it: scanned in the background, with its photos known by ids and never by paths."""

import hashlib
import os
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from starlette.exceptions import HTTPException

from lookalike.api import Library
from lookalike.batch.scanning import Scan
from lookalike.errors import LookalikeError, PhotoError
from lookalike.library.photos import Photos, Scanned
from lookalike.text import printable

_REST = 10  # during a scan, times as long as listing the photos took


class Entry(NamedTuple):
    id: str  # of this picture at this path, so another picture under the same name has another
    name: str  # its path within the scanned folder
    path: str
    digest: str  # as an example of it has
    size: tuple[int, int]
    number: int  # its row in `Contents.photos`


@dataclass(frozen=True, eq=False)
class Contents:
    """The photos at one revision of the library."""

    revision: str
    photos: Photos
    folders: tuple[str, ...]  # that are scanned
    entries: Mapping[str, Entry]  # by id, in order of name
    left_out: int  # links that lead out of the scanned folders
    failures: Mapping[str, tuple[str, str]]  # by path, the name of each file that could not be read, and the cause

    @cached_property
    def by_path(self) -> dict[str, Entry]:
        return {each.path: each for each in self.entries.values()}

    @cached_property
    def listed(self) -> list[Entry]:
        return [*self.entries.values()]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """By digest, where each picture's copies are `listed`."""
        places: dict[str, list[int]] = {}
        for place, each in enumerate(self.listed):
            places.setdefault(each.digest, []).append(place)
        return places

    @cached_property
    def distinct(self) -> dict[str, Entry]:
        """By digest, the first of each picture's copies."""
        return {digest: self.listed[places[0]] for digest, places in self.places.items()}

    def entry(self, id: str) -> Entry:
        if id not in self.entries:
            raise HTTPException(404, f"the library has no photo with the id {id!r}")
        return self.entries[id]

    def ref(self, entry: Entry) -> Scanned:
        """Only while the file is the one that was scanned, and so the one that the user has seen."""
        (record,) = self.photos.records([entry.number])
        if record is None or (ref := record.ref).stamp() != ref.scanned or _leads_out(record.path, self.folders):
            raise PhotoError("it is out of reach, or has changed since it was scanned")
        return ref


class Catalogue:
    """With a `folder`, that is scanned and shown. Without one, all that the library was ever given is."""

    def __init__(self, library: Library, folder: Path | None = None) -> None:
        self.library, self._folder = library, folder and str(folder.resolve())
        sources = [self._folder] if self._folder else library.sources()
        self.name = printable(Path(sources[0] if len(sources) == 1 else library.path.resolve()).name)
        self.is_scanning = True  # looking again for changes does not count, unless it finds some
        self.done = self.total = 0
        self.error: str | None = None  # what stopped the scanning
        self._contents: Contents | None = None
        self._trips = 0  # how often the folders that are out of reach have changed
        self._due = 0.0  # when the photos may be listed again during a scan
        self._listing, self._stop = threading.Lock(), threading.Event()
        self._scanner = threading.Thread(target=self._keep_scanning, name="lookalike-scan", daemon=True)

    def start(self) -> None:
        self._scanner.start()

    def close(self) -> None:
        self._stop.set()
        if self._scanner.is_alive():
            self._scanner.join()

    def revision(self, photos: Photos) -> str:
        """It also changes when a drive goes away or comes back, which changes nothing in the library."""
        return f"{photos.revision}.{self._trips}"

    def contents(self) -> Contents:
        with self._listing:
            photos, started = self.library.photos(), time.monotonic()
            is_due = not self.is_scanning or started >= self._due
            if self._contents is None or (self._contents.revision != self.revision(photos) and is_due):
                self._contents = self._list(photos)
                self._due = started + _REST * (time.monotonic() - started)
            return self._contents

    def _list(self, photos: Photos) -> Contents:
        revision = self.revision(photos)
        folders = (self._folder,) if self._folder else tuple(filter(os.path.isdir, self.library.sources()))

        def name_of(path: str) -> str | None:
            """Among several folders it begins with its own."""
            if (folder := next((each for each in folders if _is_under(path, each)), None)) is None:
                return None if self._folder else printable(path)
            return printable(path[len(folder) if len(folders) == 1 else folder.rfind(os.sep) :].lstrip(os.sep))

        known = self._contents.by_path if self._contents and self._contents.folders == folders else {}
        entries, left_out = [], 0
        for record in filter(None, photos.records(photos.numbers.tolist())):
            if (old := known.get(record.path)) and old.digest == record.digest:
                entries.append(old._replace(number=record.number))
            elif (name := name_of(record.path)) and _leads_out(record.path, folders):
                left_out += 1
            elif name:
                id = hashlib.sha256(os.fsencode(record.path) + record.digest.encode()).hexdigest()[:16]
                entries.append(Entry(id, name, record.path, record.digest, record.size, record.number))
        failures = {path: (name, printable(why)) for path, why in photos.failures().items() if (name := name_of(path))}
        by_id = {each.id: each for each in sorted(entries, key=lambda each: each.name)}
        return Contents(revision, photos, folders, by_id, left_out, failures)

    def _keep_scanning(self) -> None:
        unreadable = 0  # every round counts these among its files
        away: Mapping[str, int] = {}

        def report(scan: Scan) -> None:
            nonlocal unreadable, away
            if scan.stage == "done":
                self._due, self._trips, away = 0, self._trips + (scan.away != away), scan.away
                _ = self.contents().distinct  # so that no request has to wait for it
                self.is_scanning, unreadable = scan.done < scan.total, len(scan.failures)
            elif scan.total > unreadable:
                self.is_scanning = True
            self.done, self.total = scan.done, scan.total

        try:
            self.library.scan(*filter(None, [self._folder]), watch=True, stop=self._stop, progress=report)
        except LookalikeError as error:
            self.error = printable(str(error))
        finally:
            self.is_scanning = False


def _is_under(path: str, folder: str) -> bool:
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def _leads_out(path: str, folders: Sequence[str]) -> bool:
    """Whether it is in one of the folders only by a link. A photo that was scanned by its own name is in none."""
    is_in, is_really_in = (any(_is_under(p, each) for each in folders) for p in (path, os.path.realpath(path)))
    return is_in and not is_really_in
