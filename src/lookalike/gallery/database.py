"""The gallery's SQLite file: its schema, transactions on it, and its rows read back. Nothing in them is trusted."""

import json
import operator
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from lookalike.errors import GalleryError, LookalikeError
from lookalike.features import EXTRACTORS, feature_names
from lookalike.features.extractor import LARGEST_SIZE, Extractor, extractor_class
from lookalike.gallery.columns import COPIES, Column, Extents, columns_of
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Example, Examples, FeatureSet
from lookalike.photos.labels import SEPARATOR, Labelling, clean_label
from lookalike.photos.opening import MAX_PIXELS
from lookalike.photos.photo import Box
from lookalike.search.exact import Segments

FILE = "gallery.sqlite"
FORMAT = 2
_APPLICATION = int.from_bytes(b"LkLk")
_BUSY_SECONDS = 300
_JUNK = {".DS_Store", "Thumbs.db", "desktop.ini"}
_JOURNAL_MARK = bytes.fromhex("d9d505f920a163d7")
_IDENTITY = "application_id", "user_version"
_OBJECTS = "SELECT type, name, sql FROM sqlite_master"
_CODES_OF_DAMAGE = sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CONSTRAINT
_STATISTICS = "sqlite_stat1", "sqlite_stat4"
# The text of these statements is part of the format: a gallery whose own differs is refused.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
CREATE TABLE gallery (
    id TEXT NOT NULL, revision TEXT NOT NULL, generation INTEGER NOT NULL, extractors TEXT NOT NULL,
    pending TEXT NOT NULL, chosen INTEGER NOT NULL, removals INTEGER NOT NULL, erased INTEGER NOT NULL,
    checksum INTEGER NOT NULL);
CREATE TABLE examples (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, digest TEXT NOT NULL, complete INTEGER NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, frame_width INTEGER NOT NULL, frame_height INTEGER NOT NULL,
    box_left INTEGER NOT NULL, box_top INTEGER NOT NULL, box_right INTEGER NOT NULL, box_bottom INTEGER NOT NULL,
    places TEXT NOT NULL, checksum INTEGER NOT NULL,
    UNIQUE (digest, box_left, box_top, box_right, box_bottom));
CREATE TABLE labels (
    example INTEGER NOT NULL REFERENCES examples ON DELETE CASCADE, label TEXT NOT NULL, present INTEGER NOT NULL,
    PRIMARY KEY (example, label)) WITHOUT ROWID;
CREATE TABLE columns (name TEXT PRIMARY KEY, rows INTEGER NOT NULL);
CREATE TABLE extents (
    example INTEGER REFERENCES examples ON DELETE SET NULL, name TEXT NOT NULL,
    start INTEGER NOT NULL, stop INTEGER NOT NULL, checksum INTEGER NOT NULL);
CREATE INDEX extents_of_example ON extents (example)
"""
_TOKEN = re.compile("[0-9a-f]{32}")
_WORD = re.compile(r"[\w-]{0,128}", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LABELS = f"SELECT group_concat(present || label, '{SEPARATOR}') FROM labels WHERE example = id"
_EXTENTS = (
    "SELECT group_concat(example), group_concat(start), group_concat(stop), group_concat(checksum)"
    " FROM extents NOT INDEXED WHERE name = ? AND example NOTNULL"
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
        raise damaged(folder, error) from error


def damaged(folder: Path, cause: object) -> GalleryError:
    return GalleryError(f"{folder / FILE} is damaged ({cause}): restore the whole gallery folder from a copy")


def uri(path: PurePath, mode: str) -> str:
    """Separators are escaped too, or SQLite would take the server of a Windows network path for a host, and refuse."""
    return f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"


@contextmanager
def transaction(folder: Path, write: bool = False, vacuum: bool = False) -> Iterator[sqlite3.Connection]:
    """All or nothing. The rollback journal is used, because a write-ahead log fails on network drives.

    `vacuum` then writes the file anew: even with secure_delete, a row that has moved can leave a copy in its old page.
    """
    try:
        address = uri((folder / FILE).absolute(), "rwc" if write else "rw")
        with closing(sqlite3.connect(address, _BUSY_SECONDS, isolation_level=None, uri=True)) as db:
            db.executescript("PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY")
            if write:
                db.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
            db.execute("COMMIT")
            if vacuum:
                db.execute("VACUUM")
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged text
        raise damaged(folder, "its tables cannot be read") from error
    except (sqlite3.Error, OSError) as error:
        # A lock, a full disk or a permission has a code of its own. Text that cannot be decoded has none.
        if isinstance(error, sqlite3.Error) and getattr(error, "sqlite_errorcode", 1) & 0xFF in _CODES_OF_DAMAGE:
            raise damaged(folder, str(error).splitlines()[0]) from error
        cause = getattr(error, "strerror", None) or error
        raise GalleryError(f"cannot {'change' if write else 'read'} the gallery {folder}: {cause}") from error


def format_of(db: sqlite3.Connection, folder: Path) -> int | None:
    """None for a file with no tables yet, as an interrupted first `learn` leaves."""
    (application,), (version,) = (db.execute(f"PRAGMA {name}").fetchone() for name in _IDENTITY)
    if application == _APPLICATION and version > FORMAT:
        raise GalleryError(f"{folder} is a gallery of format {version}, and this lookalike reads {FORMAT}: upgrade it")
    if not db.execute(_OBJECTS).fetchone():
        if any(folder.glob("*.bin")):
            raise damaged(folder, "it is empty, though examples are stored beside it")
        return None
    if application != _APPLICATION:
        raise GalleryError(f"{folder} is not a gallery: its {FILE} belongs to another program")
    return int(version)


def require_tables(db: sqlite3.Connection, folder: Path, schema: str = _SCHEMA) -> None:
    """A view or a trigger would be someone else's code. SQLite's own bookkeeping is all that may be added."""
    found = {row for row in db.execute(_OBJECTS) if not (row[0] == "table" and row[1] in _STATISTICS)}
    if found != _expected_objects(schema):
        raise damaged(folder, "its tables are not those of its format")


def require_integrity(db: sqlite3.Connection, folder: Path) -> None:
    if db.execute("PRAGMA main.integrity_check(1)").fetchone() != ("ok",):
        raise damaged(folder, "it fails SQLite's integrity check")


@cache
def _expected_objects(schema: str) -> set[tuple[str, str, str | None]]:
    with closing(sqlite3.connect(":memory:")) as db:
        create_tables(db, schema)
        return set(db.execute(_OBJECTS))


def create_tables(db: sqlite3.Connection, schema: str = _SCHEMA) -> None:
    for statement in schema.split(";"):  # executescript would commit
        db.execute(statement)


def _checksum(values: Sequence[object]) -> int:
    return zlib.crc32(ascii(values).encode())


@dataclass(frozen=True)
class Header:
    id: str  # the same for the gallery's whole life
    revision: str  # new at every change to the examples
    generation: int  # which set of column files is current
    extractors: tuple[Extractor, ...]
    pending: tuple[Extractor, ...] = ()  # being added by `upgrade`: their columns hold the first examples alone
    chosen: bool = False  # the user named the kinds of feature
    removals: int = 0  # how many changes have left something to erase
    erased: int = 0  # and of how many of them nothing is left

    @property
    def columns(self) -> list[Column]:
        return columns_of(self.extractors + self.pending)

    def require(self, extractors: Sequence[Extractor]) -> None:
        """Descriptors made with other settings must never be mixed in. Kinds may have been added since."""
        if not set(extractors) <= set(self.extractors):
            raise self._mismatch()

    def require_options(self, features: str | Sequence[str] | None, max_size: int | None) -> None:
        """`learn` may repeat the options that the gallery was made with, but not change them."""
        if features is not None and set(feature_names(features)) != {each.name for each in self.extractors}:
            raise self._mismatch()
        if max_size is not None and max_size not in {each.max_size for each in self.extractors}:
            raise self._mismatch()

    def _mismatch(self) -> GalleryError:
        held = ", ".join(f"{each.name} at {each.max_size} px" for each in self.extractors)
        return GalleryError(
            f"the gallery was made with {held}: leave those options out, or add features with `lookalike upgrade`"
        )


def read_header(db: sqlite3.Connection, folder: Path) -> Header:
    with as_damage(folder):
        *row, checksum = db.execute("SELECT * FROM gallery").fetchone()
        if checksum not in (None, _checksum(row)):  # format 1 has none
            raise ValueError("its settings fail their checksum")
        identity, revision, generation, held, coming, chosen, removals, erased = row
        extractors, pending = (
            tuple(_extractor(name, settings, folder) for name, settings in json.loads(each)) for each in (held, coming)
        )
        if not (_TOKEN.fullmatch(identity) and _TOKEN.fullmatch(revision) and 0 < operator.index(generation) < 2**62):
            raise ValueError("its id or revision is not one that lookalike gives")
        if not extractors or len(extractors + pending) != len({each.name for each in extractors + pending}):
            raise ValueError("its kinds of feature are missing or repeated")
        counts = map(operator.index, (removals, erased))
        return Header(identity, revision, generation, extractors, pending, bool(chosen), *counts)


def write_header(db: sqlite3.Connection, header: Header) -> None:
    kinds = (json.dumps([(e.name, asdict(e)) for e in each]) for each in (header.extractors, header.pending))
    row = [header.id, header.revision, header.generation, *kinds, int(header.chosen), header.removals, header.erased]
    db.execute("DELETE FROM gallery")
    db.execute("INSERT INTO gallery VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", (*row, _checksum(row)))
    db.executemany("INSERT OR IGNORE INTO columns VALUES (?, 0)", [(each.name,) for each in header.columns])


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
    *numbers, places, checksum, marked = rest
    width, height, frame_width, frame_height, left, top, right, bottom = map(operator.index, numbers)
    box_fits = 0 <= left < right <= width and 0 <= top < bottom <= height and width * height <= MAX_PIXELS
    frame_fits = 0 < frame_width <= LARGEST_SIZE and 0 < frame_height <= LARGEST_SIZE
    if not (type(name) is type(digest) is type(places) is str and box_fits and frame_fits):
        raise ValueError(f"example {id} has an impossible name or size")
    labels: dict[str, list[str]] = {"0": [], "1": []}
    for each in marked.split(SEPARATOR) if marked else ():
        if len(each) < 2 or _CONTROL.search(each):
            raise ValueError(f"example {id} has an impossible label")
        labels[each[0]].append(each[1:])
    labelling = Labelling(frozenset(labels["1"]), frozenset(labels["0"]), bool(complete))
    box, frame = Box(left, top, right, bottom), (frame_width, frame_height)
    example = Example(name, labelling, digest, (width, height), box, frame, id, tuple(places.split()))
    if checksum not in (None, _checksum([*_row(example), sorted(labels["1"]), sorted(labels["0"])])):
        raise ValueError(f"example {id} fails its checksum")
    return example


def _row(each: Example) -> tuple[Any, ...]:
    numbers = map(int, (each.labelling.complete, *each.size, *each.frame, *each.box))
    return each.id, each.name, each.digest, *numbers, " ".join(each.places)


def insert_example(db: sqlite3.Connection, example: Example) -> int:
    """Return its id, which is a new one unless it has its own. `write_labels` must follow."""
    row = example.id or None, *_row(example)[1:]
    return db.execute("INSERT INTO examples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", row).lastrowid or 0


def write_labels(db: sqlite3.Connection, example: Example) -> None:
    labelling = example.labelling
    rows = {clean_label(label): label in labelling.present for label in labelling.present | labelling.absent}
    db.execute("DELETE FROM labels WHERE example = ?", (example.id,))
    db.executemany("INSERT INTO labels VALUES (?, ?, ?)", [(example.id, *row) for row in rows.items()])
    checksum = _checksum([*_row(example), *(sorted(each for each in rows if rows[each] == side) for side in (1, 0))])
    db.execute(
        "UPDATE examples SET complete = ?, checksum = ? WHERE id = ?", (labelling.complete, checksum, example.id)
    )


def stored_rows(db: sqlite3.Connection, folder: Path, column: Column) -> int:
    """How many rows of the column's file count."""
    with as_damage(folder):
        return operator.index(db.execute("SELECT rows FROM columns WHERE name = ?", (column.name,)).fetchone()[0])


def read_extents(db: sqlite3.Connection, folder: Path, header: Header) -> dict[Column, Extents]:
    """Of every column, the pending ones too."""
    ids = _integers(db, folder, "SELECT group_concat(id) FROM examples")
    ids.sort()
    found, whole = {}, columns_of(header.extractors)
    for column in header.columns:
        count = stored_rows(db, folder, column)
        with as_damage(folder):
            table = _integers(db, folder, _EXTENTS, column.name).reshape(4, -1)
            examples, starts, stops, checksums = np.ascontiguousarray(table[:, table[0].argsort()])
            edges = np.r_[0, np.c_[starts, stops].ravel(), count]
            expected = ids if column in whole else ids[: len(examples)]
            if not np.array_equal(examples, expected) or (edges[1:] < edges[:-1]).any():
                raise ValueError(f"the extents of {column.name} do not fit it")
            found[column] = Extents(column.path(folder, header.generation), count, examples, starts, stops, checksums)
    return found


def write_extents(db: sqlite3.Connection, column: Column, extents: Extents) -> None:
    """Add these to the column's."""
    rows = np.c_[extents.ids, extents.starts, extents.stops, extents.checksums].tolist()
    db.executemany("INSERT INTO extents VALUES (?, ?, ?, ?, ?)", [(id, column.name, *rest) for id, *rest in rows])
    db.execute("UPDATE columns SET rows = ? WHERE name = ?", (extents.rows, column.name))


def _integers(db: sqlite3.Connection, folder: Path, query: str, *values: str) -> NDArray[np.int64]:
    """The numbers in a row of comma-separated lists, which is several times as quick as a Python tuple for each."""
    with as_damage(folder):
        lists = db.execute(query, values).fetchone()
        return np.array(json.loads(f"[{','.join(filter(None, lists))}]"), np.int64)


def map_examples(
    folder: Path, header: Header, extents: dict[Column, Extents], records: Sequence[Example], derived: Derived
) -> Examples:
    columns, kinds = {each.name: each.map(extents[each]) for each in columns_of(header.extractors)}, {}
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
