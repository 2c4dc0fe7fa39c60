"""Adding to and taking from the folders, tables and photos that a library is scanned from."""
# ruff: noqa: PTH110, PTH112 (`Path` raises where access is denied)

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookalike.errors import LibraryError, LookalikeError
from lookalike.library.listing import is_bare
from lookalike.library.photos import is_library
from lookalike.library.store import Store
from lookalike.photos import coco
from lookalike.photos.opening import PHOTO, RAW, TABLE, kind_of
from lookalike.photos.sources import Source, find_photos, no_photos

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class SourceChanges:
    added: dict[str, str]  # kinds, by path
    forgotten: tuple[Path, ...]

    @classmethod
    def of(
        cls, store: Store, given: Sequence[Source], forget: PathLike | Sequence[PathLike], may_be_empty: bool
    ) -> SourceChanges:
        """Whatever is wrong with them is said before anything changes."""
        if not (given or is_library(store.folder) or is_bare(str(store.folder))):
            raise LibraryError(
                f"{store.folder} is not a library: name one before the photos, as in `scan index photos`"
            )
        is_new = store.header() is None
        sources = [] if is_new else store.sources()
        # By where each is now: a folder may have moved, and left a link behind.
        known = {_full_path(each.path) if each.kind == "folder" else each.path: each.path for each in sources}
        if not (added := dict(_kinds(given, known, may_be_empty))) and is_new:
            raise LibraryError(f"there is no library at {store.folder}: give `scan` a folder of photos to make one")
        forgotten = tuple(
            _to_forget(each, known.values(), [] if is_new else [file.path for file in store.files().values()])
            for each in ([forget] if isinstance(forget, str | os.PathLike) else forget)
        )
        return cls(added, forgotten)

    def apply(self, store: Store) -> None:
        """Forgotten photos go in the scan that follows, which may yet find them under another source."""
        sources, files = (store.sources(), store.files()) if self.forgotten else ([], {})
        with store.change() as change:
            for folder in self.forgotten:
                change.remove_sources([each.id for each in sources if _is_within(each.path, folder)])
                change.update({id: e._replace(source=0) for id, e in files.items() if _is_within(e.path, folder)})
            for path, kind in self.added.items():
                change.add_source(path, kind)


def _as_entry(typed: PathLike) -> Path:
    """With the links to its folder followed, but not itself, if it is one."""
    if not os.fspath(typed):  # as from an unset shell variable
        raise LookalikeError("a source's path is empty")
    path = Path(typed).expanduser()
    return Path(os.path.normpath(Path(os.path.realpath(path.parent)) / path.name))


def _full_path(typed: PathLike) -> str:
    """A folder has one name, however it is reached. A link to a file is a photo of its own."""
    return os.path.realpath(path) if os.path.isdir(path := _as_entry(typed)) else str(path)


def _is_within(path: str, folder: Path) -> bool:
    return f"{path}{os.sep}".startswith(f"{str(folder).rstrip(os.sep)}{os.sep}")


def _kinds(given: Any, known: dict[str, str], may_be_empty: bool) -> Iterator[tuple[str, str]]:
    """One that is new must be there, and hold some photo. One that is known may be on a drive that is away."""
    if isinstance(given, list | tuple):
        for each in given:
            yield from _kinds(each, known, may_be_empty)
    elif not isinstance(given, str | os.PathLike):
        for ref in find_photos(given):
            if ref.path is None:
                raise LookalikeError(f"a library holds only photos that are files, and {ref.name} is none")
            yield from _kinds(ref.path, known, may_be_empty)
    elif os.path.exists(path := Path(_full_path(given))) or known.keys().isdisjoint(
        [str(path), os.path.realpath(path)]
    ):
        if is_library(path):
            raise LookalikeError(f"{os.fspath(given)} is a library: scan the folders that its photos are in")
        if not os.path.lexists(path) and kind_of(path) not in (PHOTO, RAW):
            raise LookalikeError(f"{os.fspath(given)}: no such file or folder")
        passed_over: Counter[str] = Counter()
        if not (next(find_photos(path, passed_over), None) or may_be_empty or str(path) in known):
            raise no_photos([given], passed_over)
        is_table = kind_of(path) == TABLE or path.suffix.lower() == coco.SUFFIX
        yield known.get(str(path), str(path)), "folder" if os.path.isdir(path) else "table" if is_table else "photo"


def _to_forget(typed: PathLike, sources: Collection[str], photos: Collection[str]) -> Path:
    for path in _as_entry(typed), Path(os.path.realpath(_as_entry(typed))):
        if any(_is_within(each, path) for each in sources):
            return path
        if any(_is_within(each, path) for each in photos):
            if path.is_file() or not (is_bare(str(path)) or os.path.ismount(path)):
                raise LibraryError(f"cannot forget {os.fspath(typed)}: it is part of a source, and is still there")
            return path
    listed = ", ".join(sorted(sources)[:5]) + (", …" if len(sources) > 5 else "")
    raise LibraryError(f"the library has nothing in {os.fspath(typed)}" + (listed and f": its sources are {listed}"))
