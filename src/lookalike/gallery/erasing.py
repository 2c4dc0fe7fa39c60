"""Destroying every trace of what a change removed. Each step can be done again, so the next change finishes it."""

import shutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookalike.errors import GalleryError
from lookalike.files import load_arrays, save_arrays
from lookalike.gallery import database, derived
from lookalike.gallery.columns import Column, Part
from lookalike.gallery.database import Header, read_extents, write_header
from lookalike.gallery.index import purged_index

Opening = Callable[..., AbstractContextManager[tuple[sqlite3.Connection, Header]]]  # `Store.open`
_QUICK_TO_REWRITE = 16 << 20  # bytes of reduced copies: about 300 examples
_LITTER = "SELECT start, stop FROM extents WHERE example ISNULL AND name = ?"  # the rows of removed examples


def clear_away(folder: Path, header: Header, opening: Opening) -> None:
    """Rows go by writing new files where that is cheap or due, and else by overwriting them."""
    if header.erased == header.removals:
        if _strays(folder, header):
            with opening(write=True) as (db, header):
                _delete_strays(db, folder, header)
        return
    with suppress(GalleryError), opening(write=True) as (db, header):  # a full disk leaves the other way
        copies = read_extents(db, folder, header)[header.columns[0]]
        live = (copies.stops - copies.starts).sum()
        if live < copies.rows and (live < _QUICK_TO_REWRITE or live < 0.75 * copies.rows):
            write_header(db, rewrite(db, folder, header, {}))
    with opening(write=True, vacuum=True) as (db, header), database.as_damage(folder):
        for path, column in _delete_strays(db, folder, header).items():
            is_known = db.execute("SELECT 1 FROM extents WHERE name = ?", (path.name,)).fetchone()
            everything = [(0, path.stat().st_size // column.row_bytes)]
            column.erase(path, _litter(db, path.name) if is_known else everything)
        extents = read_extents(db, folder, header)
        for column, each in extents.items():
            if litter := _litter(db, column.name):
                column.erase(each.path, litter)
            if each.path.exists() and each.path.stat().st_size > each.rows * column.row_bytes:
                column.append(each.path, each.rows, ())  # cuts off what a killed writer left
        db.execute("DELETE FROM extents WHERE example ISNULL")
        purge_derived(folder, extents[header.columns[0]].ids)
    with opening(write=True) as (db, now):
        write_header(db, replace(now, erased=max(now.erased, header.removals)))


def rewrite(
    db: sqlite3.Connection, folder: Path, header: Header, instead: Mapping[Column, Mapping[int, Part]]
) -> Header:
    """Write the next generation's files, with these parts in place of the stored ones, and return the header to save.

    The old extents stay under their file's name for as long as that file does, so that it can still be erased from.
    """
    for column, old in read_extents(db, folder, header).items():
        db.execute("UPDATE extents SET name = ? WHERE name = ?", (old.path.name, column.name))
        parts = (instead.get(column, {}).get(part.id, part) for part in column.read(old))
        database.write_extents(db, column, column.append(column.path(folder, header.generation + 1), 0, parts))
    return replace(header, generation=header.generation + 1)


def purge_derived(folder: Path, ids: NDArray[np.int64]) -> None:
    """All that is derived goes, whatever its name, except a large index's codes of these examples."""
    folder = folder / derived.FOLDER
    for path in list(folder.iterdir()) if folder.is_dir() and not folder.is_symlink() else ():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
            continue
        stored = load_arrays(path) if path.match("index-*.npz") and path.is_file() and not path.is_symlink() else None
        kept = purged_index(stored, ids)
        if kept is None or not (kept is stored or save_arrays(path, kept)):
            path.unlink(missing_ok=True)


def _litter(db: sqlite3.Connection, name: str) -> list[tuple[int, int]]:
    litter = db.execute(_LITTER, (name,)).fetchall()
    if not all(0 <= start <= stop for start, stop in litter):
        raise ValueError(f"the extents of {name} do not fit it")
    return litter


def _strays(folder: Path, header: Header) -> dict[Path, Column]:
    """The column files of other generations."""
    found = {path: column for column in header.columns for path in folder.glob(f"{column.name}.[0-9]*.bin")}
    return {path: column for path, column in found.items() if path != column.path(folder, header.generation)}


def _delete_strays(db: sqlite3.Connection, folder: Path, header: Header) -> dict[Path, Column]:
    """Return those that stay: Windows keeps a file that a reader has mapped, though it may be written to."""
    for path in _strays(folder, header):
        with suppress(PermissionError):
            path.unlink()
    staying = _strays(folder, header)
    names = [each.name for each in header.columns] + [path.name for path in staying]
    db.execute(f"DELETE FROM extents WHERE name NOT IN ({', '.join('?' * len(names))})", names)
    return staying
