"""The gallery's SQLite file: its schema, transactions on it, and its rows read back. Nothing in them is trusted."""

import json
import operator
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookalike.errors import GalleryError, LookalikeError
from lookalike.features import EXTRACTORS, feature_names
from lookalike.features.extractor import LARGEST_SIZE, Extractor, extractor_class
from lookalike.gallery.columns import COPIES, Column, columns_of
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Example, Examples, FeatureSet
from lookalike.photos.labels import SEPARATOR, Labelling
from lookalike.photos.opening import MAX_PIXELS
from lookalike.photos.photo import Box
from lookalike.search.exact import Segments

FILE = "gallery.sqlite"
FORMAT = 1
_APPLICATION = int.from_bytes(b"LkLk")
_BUSY_SECONDS = 300
_JUNK = {".DS_Store", "Thumbs.db", "desktop.ini"}
_JOURNAL_MARK = bytes.fromhex("d9d505f920a163d7")
_IDENTITY = "application_id", "user_version"
_OBJECTS = "SELECT type, name, sql FROM sqlite_master"
_STATISTICS = "sqlite_stat1", "sqlite_stat4"
# The text of these statements is part of the format: a gallery whose own differs is refused.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE gallery (id TEXT NOT NULL, revision TEXT NOT NULL, generation INTEGER NOT NULL, extractors TEXT NOT NULL);
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, complete INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, frame_width INTEGER NOT NULL, frame_height INTEGER NOT NULL,
    box_left INTEGER NOT NULL, box_top INTEGER NOT NULL, box_right INTEGER NOT NULL, box_bottom INTEGER NOT NULL,
    UNIQUE (digest, box_left, box_top, box_right, box_bottom));
CREATE TABLE labels (
    example INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE, label TEXT NOT NULL, present INTEGER NOT NULL,
    PRIMARY KEY (example, label)) WITHOUT ROWID;
CREATE TABLE columns (name TEXT PRIMARY KEY, rows INTEGER NOT NULL);
CREATE TABLE extents (
    example INTEGER REFERENCES examples ON DELETE SET NULL, name TEXT NOT NULL,
    start INTEGER NOT NULL, stop INTEGER NOT NULL);
CREATE INDEX extents_of_example ON extents (example)
"""
_TOKEN = re.compile("[0-9a-f]{32}")
_WORD = re.compile(r"[\w-]{0,128}", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LABELS = f"SELECT group_concat(present || label, '{SEPARATOR}') FROM labels WHERE example = id"
_EXTENTS = (
    "SELECT group_concat(example), group_concat(start), group_concat(stop) FROM extents NOT INDEXED"
    " WHERE name = ? AND example NOTNULL"
)


def exists(folder: Path) -> bool:
    """False where a gallery could be made. Anything else in its place is refused."""
    try:
        with os.scandir(folder) as listing:
            is_plain = {each.name: each.is_file(follow_symlinks=False) for each in listing if each.name not in _JUNK}
    except FileNotFoundError:
        return False
    except OSError as error:
        raise GalleryError(f"{folder} is not a gallery: {error.strerror}") from None
    if is_plain and FILE not in is_plain:
        raise GalleryError(f"{folder} is not a gallery: it holds other files, and no {FILE}")
    for name in FILE, f"{FILE}-journal", f"{FILE}-wal", f"{FILE}-shm":
        if not is_plain.get(name, True):
            raise GalleryError(f"{folder / name} is not an ordinary file, and a gallery may hold only its own files")
    if f"{FILE}-journal" in is_plain:
        _check_journal(folder / f"{FILE}-journal")
    return bool(is_plain)


def _check_journal(path: Path) -> None:
    """A journal that ends in SQLite's mark names another file, which SQLite would read and then delete."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(-len(_JOURNAL_MARK), os.SEEK_END)
        if file.read() == _JOURNAL_MARK:
            raise GalleryError(f"{path} points outside the gallery, so lookalike did not write it")


@contextmanager
def as_damage(folder: Path) -> Iterator[None]:
    """For code that works on what the rows say."""
    try:
        yield
    except (LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise GalleryError(f"the gallery {folder} is damaged: {error}") from error


@contextmanager
def transaction(folder: Path, write: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing. The rollback journal is used, because a write-ahead log fails on network drives."""
    try:
        uri = f"{(folder / FILE).absolute().as_uri()}?mode={'rwc' if write else 'rw'}"
        with closing(sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)) as db:
            db.execute("PRAGMA trusted_schema = OFF")
            if write:
                db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GalleryError(f"cannot {'change' if write else 'read'} the gallery {folder}: {cause}") from error


def is_ready(db: sqlite3.Connection, folder: Path) -> bool:
    """False for a file with no tables yet, as an interrupted first `learn` leaves."""
    (application,), (version,) = (db.execute(f"PRAGMA {name}").fetchone() for name in _IDENTITY)
    if application == _APPLICATION and version > FORMAT:
        raise GalleryError(f"{folder} is a gallery of format {version}, and this lookalike reads {FORMAT}: upgrade it")
    # A view or a trigger would be someone else's code. SQLite's own bookkeeping is all that may be added.
    found = {row for row in db.execute(_OBJECTS) if not (row[0] == "table" and row[1] in _STATISTICS)}
    if found and application != _APPLICATION:
        raise GalleryError(f"{folder} is not a gallery: its {FILE} belongs to another program")
    if found and found != _expected_objects():
        raise GalleryError(f"the gallery {folder} is damaged: its tables are not those of format {FORMAT}")
    return bool(found)


@cache
def _expected_objects() -> set[tuple[str, str, str | None]]:
    with closing(sqlite3.connect(":memory:")) as db:
        create_tables(db)
        return set(db.execute(_OBJECTS))


def create_tables(db: sqlite3.Connection) -> None:
    for statement in _SCHEMA.split(";"):  # executescript would commit
        db.execute(statement)


@dataclass(frozen=True)
class Header:
    id: str  # the same for the gallery's whole life
    revision: str  # new at every change
    generation: int  # which set of column files is current
    extractors: tuple[Extractor, ...]

    def require(self, extractors: Sequence[Extractor]) -> None:
        """Descriptors made with other settings must never be mixed in."""
        if set(extractors) != set(self.extractors):
            raise self._mismatch()

    def require_options(self, features: str | Sequence[str] | None, max_size: int | None) -> None:
        """`learn` may repeat the options that the gallery was made with, but not change them."""
        if features is not None and set(feature_names(features)) != {each.name for each in self.extractors}:
            raise self._mismatch()
        if max_size is not None and max_size not in {each.max_size for each in self.extractors}:
            raise self._mismatch()

    def _mismatch(self) -> GalleryError:
        held = ", ".join(f"{each.name} at {each.max_size} px" for each in self.extractors)
        return GalleryError(f"the gallery was made with {held}: leave those options out, or learn a new gallery")


def read_header(db: sqlite3.Connection, folder: Path) -> Header:
    with as_damage(folder):
        identity, revision, generation, stored = db.execute("SELECT * FROM gallery").fetchone()
        extractors = tuple(_extractor(name, settings, folder) for name, settings in json.loads(stored))
        if not (_TOKEN.fullmatch(identity) and _TOKEN.fullmatch(revision) and 0 < operator.index(generation) < 2**62):
            raise ValueError("its id or revision is not one that lookalike gives")
        if not 0 < len(extractors) == len({each.name for each in extractors}):
            raise ValueError("its kinds of feature are missing or repeated")
        return Header(identity, revision, generation, extractors)


def _extractor(name: str, settings: dict[str, Any], folder: Path) -> Extractor:
    kind = extractor_class(name) if name in EXTRACTORS else None
    types = {each.name: each.type for each in fields(kind)} if kind else {}
    if kind is None or not types.keys() >= dict(settings).keys():
        raise GalleryError(f"{folder} holds {name!r} features of a kind that this lookalike does not know: upgrade it")
    for setting, value in dict(settings).items():
        expected: Any = int | float if types[setting] is float else types[setting]
        if not (isinstance(value, expected) and _is_tame(value)):
            raise ValueError(f"the {setting} of {name} cannot be {value!r:.40}")
    try:
        return kind(**settings)
    except LookalikeError as error:
        raise ValueError(error) from None


def _is_tame(value: object) -> bool:
    """A setting is a number that fits a C int, or a word, which cannot be a path. Its extractor may ask for more."""
    if isinstance(value, str):
        return bool(_WORD.fullmatch(value))
    return value is None or (isinstance(value, int | float) and 0 <= value < 2**31)


class Records:
    """Reads examples' rows. What was checked and built for the last full reading is used again where it still holds."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[Any, ...], Example] = {}

    def read(self, db: sqlite3.Connection, digest: str | None = None) -> list[Example]:
        """Every example in order of id, or those of one photo."""
        where, values = ("", ()) if digest is None else ("WHERE digest = ?", (digest,))
        rows = db.execute(f"SELECT *, ({_LABELS}) FROM examples {where} ORDER BY id", values)
        with as_damage(self._folder):
            built = {row: self._built.get(row) or _record(*row) for row in rows}
        if digest is None:
            self._built = built
        return list(built.values())


def _record(id: int, name: str, digest: str, complete: int, *rest: Any) -> Example:
    *numbers, marked = rest
    width, height, frame_width, frame_height, left, top, right, bottom = map(operator.index, numbers)
    box_fits = 0 <= left < right <= width and 0 <= top < bottom <= height and width * height <= MAX_PIXELS
    frame_fits = 0 < frame_width <= LARGEST_SIZE and 0 < frame_height <= LARGEST_SIZE
    if not (isinstance(name, str) and isinstance(digest, str) and box_fits and frame_fits):
        raise ValueError(f"example {id} has an impossible name or size")
    labels: dict[str, list[str]] = {"0": [], "1": []}
    for each in marked.split(SEPARATOR) if marked else ():
        if len(each) < 2 or _CONTROL.search(each):
            raise ValueError(f"example {id} has an impossible label")
        labels[each[0]].append(each[1:])
    labelling = Labelling(frozenset(labels["1"]), frozenset(labels["0"]), bool(complete))
    return Example(
        name, labelling, digest, (width, height), Box(left, top, right, bottom), (frame_width, frame_height), id
    )


def stored_rows(db: sqlite3.Connection, folder: Path, column: Column) -> int:
    """How many rows of the column's file count."""
    with as_damage(folder):
        return operator.index(db.execute("SELECT rows FROM columns WHERE name = ?", (column.name,)).fetchone()[0])


def read_columns(db: sqlite3.Connection, folder: Path, header: Header) -> dict[str, Segments]:
    """Each column's rows, mapped, with a segment for each example. The rows have the column's own dtype."""
    ids = _integers(db, folder, "SELECT group_concat(id) FROM examples")
    ids.sort()
    columns = {}
    for column in columns_of(header.extractors):
        count = stored_rows(db, folder, column)
        with as_damage(folder):
            extents = _integers(db, folder, _EXTENTS, column.name).reshape(3, -1)
            examples, starts, stops = np.ascontiguousarray(extents[:, extents[0].argsort()])
            edges = np.r_[0, np.c_[starts, stops].ravel(), count]
            if not np.array_equal(examples, ids) or (edges[1:] < edges[:-1]).any():
                raise ValueError(f"the extents of {column.name} do not fit it")
            columns[column.name] = Segments(column.map(column.path(folder, header.generation), count), starts, stops)
    return columns


def _integers(db: sqlite3.Connection, folder: Path, query: str, *values: str) -> NDArray[np.int64]:
    """The numbers in a row of comma-separated lists, which is several times as quick as a Python tuple for each."""
    with as_damage(folder):
        lists = db.execute(query, values).fetchone()
        return np.array(json.loads(f"[{','.join(filter(None, lists))}]"), np.int64)


def read_examples(
    db: sqlite3.Connection, folder: Path, header: Header, records: Sequence[Example], derived: Derived
) -> Examples:
    columns, kinds = read_columns(db, folder, header), {}
    nothing = Segments(np.empty((0, 0), np.uint8), *np.zeros((2, len(records)), np.int64))
    with as_damage(folder):
        for each in header.extractors:
            descriptors, keypoints = (
                columns.get(f"{each.name}.{part}", nothing) for part in ("descriptors", "keypoints")
            )
            if len(keypoints.rows) != len(descriptors.rows):
                raise ValueError(f"the keypoints of {each.name} do not fit its descriptors")
            packed = np.asarray(_embeddings(columns.get(f"{each.name}.embedding"), len(records)), np.float16)
            kinds[each.name] = FeatureSet(
                each, descriptors, np.asarray(keypoints.rows, np.float32).reshape(-1, 4), packed
            )
    return Examples(tuple(records), kinds, columns[COPIES], header.revision, derived)


def _embeddings(stored: Segments | None, examples: int) -> NDArray[Any]:
    if stored is None:
        return np.empty((examples, 0))
    if (stored.sizes != 1).any():
        raise ValueError("an example does not have one embedding")
    return stored.rows if len(stored.rows) == examples else stored.rows[stored.starts]  # mapped, unless it has gaps
