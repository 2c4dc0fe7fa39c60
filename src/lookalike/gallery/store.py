"""A gallery folder: snapshots to read, checked for damage, and changes that happen wholly or not at all."""

import hashlib
import os
import sqlite3
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lookalike.errors import GalleryError
from lookalike.features.extractor import Extractor
from lookalike.files import cache_folder
from lookalike.gallery import database, derived
from lookalike.gallery.columns import Column, Extents, columns_of
from lookalike.gallery.database import Header, Records, read_extents, read_header, write_header
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Described, Example, Examples, file_name
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box

_QUICK_TO_CHECK = 32 << 20  # bytes: about 100 examples, and 20 ms


def notes_folder() -> Path:
    """For what this user knows of galleries, which is no part of them."""
    return cache_folder() / "galleries"


@dataclass(frozen=True)
class Stamp:
    """What the file system says of a gallery's files. A large gallery is read through only when that has changed."""

    note: Path  # holds the text of the last stamp with which the gallery was known to be whole
    text: str
    is_large: bool

    @classmethod
    def of(cls, folder: Path, header: Header) -> "Stamp":
        paths = [folder / database.FILE, *(e.path(folder, header.generation) for e in columns_of(header.extractors))]
        found = [path.lstat() for path in paths if path.exists()]
        text = repr([header.revision, *((e.st_size, e.st_mtime_ns, e.st_ctime_ns, e.st_ino) for e in found)])
        note = notes_folder() / f"{hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:32]}.checked"
        return cls(note, text, sum(each.st_size for each in found) > _QUICK_TO_CHECK)

    def is_noted(self) -> bool:
        with suppress(OSError):
            return self.is_large and self.note.read_bytes() == self.text.encode()
        return False

    def take_note(self) -> None:
        if self.is_large:
            with suppress(OSError):
                self.note.parent.mkdir(parents=True, exist_ok=True)
                self.note.write_bytes(self.text.encode())


class Store:
    """Safe to use from several threads and processes at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records = Records(folder)
        self._derived: dict[tuple[str, int], Derived] = {}  # the one that holds nothing of any forgotten example
        self._latest: tuple[Stamp, Header, Examples] | None = None

    def header(self) -> Header | None:
        """None where there is no gallery yet."""
        if not database.exists(self.folder):
            return None
        with database.transaction(self.folder) as db:
            return self._header(db, write=False)

    def create(self, extractors: Sequence[Extractor], chosen: bool = False) -> Header:
        """Make an empty gallery, unless there is one already."""
        if not database.exists(self.folder):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise GalleryError(f"cannot make the gallery {self.folder}: {error.strerror}") from error
        with database.transaction(self.folder, write=True) as db:
            if (header := self._header(db, write=True)) is None:
                database.create_tables(db)
                header = Header(uuid.uuid4().hex, uuid.uuid4().hex, 1, tuple(extractors), chosen=chosen)
                write_header(db, header)
            return header

    def snapshot(self, wait: bool = True) -> Examples:
        """The examples as they are now. It is the same object for as long as the gallery does not change."""
        with self.open() as (db, header):
            stamp, latest = Stamp.of(self.folder, header), self._latest
            if latest and latest[0] == stamp:
                return latest[2]
            if not (wait and stamp.is_large and not stamp.is_noted()):
                extents = read_extents(db, self.folder, header)
                self._check(db, header, extents, stamp)
                if latest and (latest[1].revision, latest[1].generation) == (header.revision, header.generation):
                    examples = latest[2]
                else:
                    records = self.records.read(db)
                    examples = database.map_examples(self.folder, header, extents, records, self._derived_of(header))
                self._latest = stamp, header, examples
                return examples
        with suppress(GalleryError), database.transaction(self.folder, write=True):
            pass  # a writer at work changes the stamp, and notes the new one when it is done
        return self.snapshot(wait=False)

    @contextmanager
    def change(self) -> Iterator["Change"]:
        """One transaction. When the block ends, its changes are on disk, and what it removed is erased."""
        with self.open(write=True) as (db, header):
            change = Change(db, self.folder, header, self.records)
            yield change
            change.finish()
        from lookalike.gallery.erasing import clear_away

        try:
            clear_away(self.folder, change.header, self.open)
        except GalleryError as error:  # the change itself stands, and the next one tries this again
            if change.header.removals > header.removals:
                raise GalleryError(f"forgotten, but not erased until the next learn or forget: {error}") from error

    def tidy(self) -> None:
        """Finish erasing what an interrupted change removed, where the gallery can be written."""
        with suppress(GalleryError), self.change():
            pass

    @contextmanager
    def open(self, write: bool = False, vacuum: bool = False) -> Iterator[tuple[sqlite3.Connection, Header]]:
        missing = GalleryError(f"there is no gallery at {self.folder}: `lookalike learn` makes one")
        if not database.exists(self.folder):
            raise missing
        with database.transaction(self.folder, write, vacuum) as db:
            if (header := self._header(db, write)) is None:
                raise missing
            was_whole = write and ((stamp := Stamp.of(self.folder, header)).is_noted() or not stamp.is_large)
            yield db, header
            after = read_header(db, self.folder) if was_whole else None
        if after and after.extractors == header.extractors:  # an added kind has yet to be checked
            with suppress(OSError):  # the next writer may have replaced the files already
                Stamp.of(self.folder, after).take_note()

    def _header(self, db: sqlite3.Connection, write: bool) -> Header | None:
        if (format := database.format_of(db, self.folder)) is None:
            return None
        if format == database.FORMAT:
            database.require_tables(db, self.folder)
        else:
            from lookalike.gallery import migration

            (migration.migrate if write else migration.adapt)(db, self.folder)
        return read_header(db, self.folder)

    def _check(self, db: sqlite3.Connection, header: Header, extents: dict[Column, Extents], stamp: Stamp) -> None:
        """Embeddings are checked every time: they are small, and every answer rests on all of them."""
        if not (is_noted := stamp.is_noted()):
            database.require_integrity(db, self.folder)
        for column in columns_of(header.extractors):
            if (not is_noted or column.name.endswith(".embedding")) and (ids := column.damaged(extents[column])):
                raise GalleryError(
                    f"{extents[column].path} is damaged or cut short, for {len(ids):,} of its examples:"
                    " `lookalike repair` rebuilds what it can"
                )
        if not is_noted:
            stamp.take_note()

    def _derived_of(self, header: Header) -> Derived:
        key = header.id, header.removals
        found = self._derived.get(key) or Derived(self.folder / derived.FOLDER, partial(_is_still, self.folder, key))
        self._derived = {key: found}
        return found


@contextmanager
def _is_still(folder: Path, key: tuple[str, int]) -> Iterator[bool]:
    """Whether nothing has been removed since. Its lock keeps that true until the block ends."""
    with ExitStack() as stack:
        header = None
        with suppress(GalleryError):
            _, header = stack.enter_context(Store(folder).open())
        yield header is not None and (header.id, header.removals) == key


class Change:
    """What can be done inside `Store.change()`."""

    def __init__(self, db: sqlite3.Connection, folder: Path, header: Header, records: Records) -> None:
        self.db, self.folder, self._records = db, folder, records
        self.header = self._before = header  # it is saved at the end
        self._added: dict[int, Described] = {}

    def examples(self) -> list[Example]:
        return self._records.read(self.db)

    def find(self, digest: str, box: Box) -> Example | None:
        return next((each for each in self._records.read(self.db, digest) if each.box == box), None)

    def add(self, described: Described) -> Example:
        new = replace(described.example, id=0, name=file_name(described.example.name))
        new = replace(new, id=database.insert_example(self.db, new))
        self._added[new.id] = described.completed(self.header.extractors)
        return self.relabel(new, new.labelling)

    def relabel(self, example: Example, labelling: Labelling) -> Example:
        database.write_labels(self.db, example := replace(example, labelling=labelling))
        self.revise()
        return example

    def remove(self, example: Example) -> None:
        self._added.pop(example.id, None)
        self.db.execute("DELETE FROM examples WHERE id = ?", (example.id,))
        self.erase()

    def revise(self) -> None:
        """Say that answers may differ after this change."""
        if self.header.revision == self._before.revision:
            self.header = replace(self.header, revision=uuid.uuid4().hex)

    def erase(self) -> None:
        """Say that no trace of what this change takes out may stay in the folder."""
        self.header = replace(self.header, removals=self._before.removals + 1)
        self.revise()

    def append(self, column: Column, described: Mapping[int, Described]) -> None:
        """Store these examples' rows, by id, after the column's others."""
        path, rows = (
            column.path(self.folder, self.header.generation),
            database.stored_rows(self.db, self.folder, column),
        )
        database.write_extents(
            self.db, column, column.append(path, rows, map(column.part, described, described.values()))
        )

    def finish(self) -> None:
        for column in columns_of(self.header.extractors) if self._added else ():
            self.append(column, self._added)
        if self.header != self._before:
            write_header(self.db, self.header)
