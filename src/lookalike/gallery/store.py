"""A gallery folder: snapshots to read, and changes that happen wholly or not at all."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from lookalike.errors import GalleryError
from lookalike.features.extractor import Extractor
from lookalike.gallery import database
from lookalike.gallery.columns import COPIES, Column, columns_of
from lookalike.gallery.database import Header, Records, read_columns, read_examples, read_header, stored_rows
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Described, Example, Examples
from lookalike.photos.labels import Labelling, clean_label
from lookalike.photos.photo import Box
from lookalike.search.exact import Segments

_QUICK_TO_REWRITE = 16 << 20  # bytes of reduced copies: about 300 examples
_LITTER = "SELECT start, stop FROM extents WHERE example ISNULL"  # the rows of removed examples


class Store:
    """Safe to use from several threads and processes at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._derived = Derived(folder / "derived")
        self._records = Records(folder)
        self._latest: Examples | None = None

    def header(self) -> Header | None:
        """None where there is no gallery yet."""
        if not database.exists(self.folder):
            return None
        with database.transaction(self.folder) as db:
            return read_header(db, self.folder) if database.is_ready(db, self.folder) else None

    def create(self, extractors: Sequence[Extractor]) -> Header:
        """Make an empty gallery, unless there is one already."""
        if not database.exists(self.folder):
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise GalleryError(f"cannot make the gallery {self.folder}: {error.strerror}") from error
        with database.transaction(self.folder, write=True) as db:
            if not database.is_ready(db, self.folder):
                database.create_tables(db)
                stored = json.dumps([(each.name, asdict(each)) for each in extractors])
                db.execute("INSERT INTO gallery VALUES (?, ?, 1, ?)", (uuid.uuid4().hex, uuid.uuid4().hex, stored))
                db.executemany("INSERT INTO columns VALUES (?, 0)", [(each.name,) for each in columns_of(extractors)])
            return read_header(db, self.folder)

    def snapshot(self) -> Examples:
        """The examples as they are now. It is the same object for as long as the gallery does not change."""
        with self._open() as (db, header):
            latest = self._latest
            if latest is None or latest.revision != header.revision:
                self._latest = latest = read_examples(db, self.folder, header, self._records.read(db), self._derived)
            return latest

    @contextmanager
    def change(self) -> Iterator["Change"]:
        """One transaction. When the block ends, its changes are on disk."""
        with self._open(write=True) as (db, header):
            change = Change(db, self.folder, header, self._records)
            yield change
            change.finish()
            is_tidy = not db.execute(f"{_LITTER} LIMIT 1").fetchone() and not self._strays(header)
        if is_tidy:
            return
        try:
            self._clear_away()
        except GalleryError as error:  # the change itself stands, and the next one tries this again
            if change.has_removed:
                raise GalleryError(f"forgotten, but not erased until the next learn or forget: {error}") from error

    def tidy(self) -> None:
        """Finish erasing what an interrupted change removed, where the gallery can be written."""
        with suppress(GalleryError), self.change():
            pass

    @contextmanager
    def _open(self, write: bool = False) -> Iterator[tuple[sqlite3.Connection, Header]]:
        if database.exists(self.folder):
            with database.transaction(self.folder, write) as db:
                if database.is_ready(db, self.folder):
                    yield db, read_header(db, self.folder)
                    return
        raise GalleryError(f"there is no gallery at {self.folder}: `lookalike learn` makes one")

    def _clear_away(self) -> None:
        """Destroy the bytes of removed examples: by writing new files where that is cheap or due, else in place."""
        with suppress(GalleryError), self._open(write=True) as (db, header):  # a full disk leaves the other way
            columns = read_columns(db, self.folder, header)
            live, size = columns[COPIES].sizes.sum(), len(columns[COPIES].rows)
            if db.execute(_LITTER).fetchone() and (live < _QUICK_TO_REWRITE or live < 0.75 * size):
                self._rewrite(db, header, columns)
        with self._open(write=True) as (db, header), database.as_damage(self.folder):
            for path in self._strays(header):
                with suppress(PermissionError):  # Windows keeps a file that a reader has mapped
                    path.unlink()
            for column in columns_of(header.extractors):
                if litter := db.execute(f"{_LITTER} AND name = ?", (column.name,)).fetchall():
                    if not all(0 <= start <= stop for start, stop in litter):
                        raise ValueError(f"the extents of {column.name} do not fit it")
                    column.erase(column.path(self.folder, header.generation), litter)
            db.execute("DELETE FROM extents WHERE example ISNULL")

    def _rewrite(self, db: sqlite3.Connection, header: Header, columns: dict[str, Segments]) -> None:
        ids = [id for (id,) in db.execute("SELECT id FROM examples ORDER BY id")]
        db.execute("DELETE FROM extents")
        for column in columns_of(header.extractors):
            parts = map(columns[column.name].__getitem__, range(len(ids)))
            _record_extents(db, column, ids, column.append(column.path(self.folder, header.generation + 1), 0, parts))
        db.execute("UPDATE gallery SET generation = generation + 1")

    def _strays(self, header: Header) -> set[Path]:
        """The column files of other generations."""
        columns = columns_of(header.extractors)
        found = {path for column in columns for path in self.folder.glob(f"{column.name}.[0-9]*.bin")}
        return found - {column.path(self.folder, header.generation) for column in columns}


class Change:
    """What can be done inside `Store.change()`."""

    def __init__(self, db: sqlite3.Connection, folder: Path, header: Header, records: Records) -> None:
        self._db, self._folder, self._header, self._records = db, folder, header, records
        self._added: dict[int, Described] = {}
        self.has_removed = False

    def examples(self) -> list[Example]:
        return self._records.read(self._db)

    def find(self, digest: str, box: Box) -> Example | None:
        return next((each for each in self._records.read(self._db, digest) if each.box == box), None)

    def require(self, extractors: Sequence[Extractor]) -> None:
        self._header.require(extractors)

    def add(self, described: Described) -> Example:
        new = described.example
        values = new.name, new.digest, *new.size, *new.frame, *new.box
        cursor = self._db.execute("INSERT INTO examples VALUES (NULL, ?, ?, 0, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        stored = replace(new, id=cursor.lastrowid or 0)
        self._added[stored.id] = described
        return self.relabel(stored, new.labelling)

    def relabel(self, example: Example, labelling: Labelling) -> Example:
        named = labelling.present | labelling.absent
        rows = {clean_label(label): label in labelling.present for label in named}
        self._db.execute("DELETE FROM labels WHERE example = ?", (example.id,))
        self._db.executemany("INSERT INTO labels VALUES (?, ?, ?)", [(example.id, *row) for row in rows.items()])
        self._db.execute("UPDATE examples SET complete = ? WHERE id = ?", (labelling.complete, example.id))
        return replace(example, labelling=labelling)

    def remove(self, example: Example) -> None:
        self._added.pop(example.id, None)
        self.has_removed = True
        self._db.execute("DELETE FROM examples WHERE id = ?", (example.id,))

    def finish(self) -> None:
        db = self._db
        for column in columns_of(self._header.extractors) if self._added else ():
            rows = stored_rows(db, self._folder, column)
            path = column.path(self._folder, self._header.generation)
            edges = column.append(path, rows, map(column.rows_of, self._added.values()))
            _record_extents(db, column, self._added, edges)
        if db.total_changes:
            db.execute("UPDATE gallery SET revision = ?", (uuid.uuid4().hex,))


def _record_extents(db: sqlite3.Connection, column: Column, ids: Iterable[int], edges: list[int]) -> None:
    rows = [(id, column.name, edges[i], edges[i + 1]) for i, id in enumerate(ids)]
    db.executemany("INSERT INTO extents VALUES (?, ?, ?, ?)", rows)
    db.execute("UPDATE columns SET rows = ? WHERE name = ?", (edges[-1], column.name))
