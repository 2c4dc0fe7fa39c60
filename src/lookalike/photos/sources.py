"""What the user points at, as the photos that it names."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lookalike.errors import LookalikeError
from lookalike.photos import coco, corrections
from lookalike.photos.labels import Labelling, clean_label
from lookalike.photos.opening import PHOTO, RAW, TABLE, kind_of
from lookalike.photos.photo import Box, PhotoLike, PhotoRef, Unreadable
from lookalike.photos.tables import Row, frame_rows, locate, read_rows
from lookalike.photos.walking import walk

type Source = PhotoLike | PhotoRef | Iterable[Source | SourceItem] | Iterable[tuple[PhotoLike, Any]]

_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


@dataclass(frozen=True, eq=False)
class Twinned(PhotoRef):
    """A photo in a folder, which also stands for the raw files of the same name beside it."""

    raws: tuple[Path, ...] = ()


def files_of(ref: PhotoRef) -> tuple[Path, ...]:
    """Every file that holds this photo's keywords."""
    return (*(ref.raws if isinstance(ref, Twinned) else ()), *filter(None, [ref.path]))


@dataclass(frozen=True)
class SourceItem:
    """A photo, with where it was found."""

    ref: PhotoRef
    root: Path | None = None  # the folder given as the source
    row: Row | None = None


def find_photos(source: Source, passed_over: Counter[str] | None = None, box: Box | None = None) -> Iterator[PhotoRef]:
    """Lazily, and always in the same order. `passed_over` gains a count of other files by kind, such as "videos"."""
    return (item.ref for item in find(source, Counter() if passed_over is None else passed_over, box))


@contextmanager
def naming(place: str) -> Iterator[None]:
    try:
        yield
    except LookalikeError as error:
        raise LookalikeError(f"{place}: {error}") from None


def find(source: Source, passed_over: Counter[str], box: Box | None = None) -> Iterator[SourceItem]:
    """`box` is for the photos that have none of their own."""
    for item in _expanded(source, passed_over, itertools.count(1), 0):
        yield replace(item, ref=replace(item.ref, box=box)) if box and not item.ref.box else item


def _expanded(source: Any, passed_over: Counter[str], numbers: Iterator[int], depth: int) -> Iterator[SourceItem]:
    is_batch = isinstance(source, np.ndarray) and (source.ndim == 4 or (source.ndim > 0 and source.dtype.kind in "OU"))
    if isinstance(source, PhotoRef):
        yield SourceItem(source)
    elif isinstance(source, SourceItem):
        yield source
    elif isinstance(source, str | os.PathLike):
        yield from _at_path(os.fspath(source), passed_over)
    elif isinstance(source, bytes | bytearray | memoryview | Image.Image | np.ndarray) and not is_batch:
        image = bytes(source) if isinstance(source, bytearray | memoryview) else source
        yield SourceItem(PhotoRef(image, f"<image {next(numbers)}>"))
    elif hasattr(source, "columns"):
        for row, image in frame_rows(source):
            item = in_row(row)
            yield (
                item
                if image is None
                else replace(item, ref=replace(item.ref, image=image, name=f"<image {next(numbers)}>"))
            )
    elif hasattr(source, "read"):
        raise LookalikeError("an open file is not a source: give its path, or its bytes")
    elif labelling := _labelling_of_pair(source, depth):
        for item in _expanded(source[0], passed_over, numbers, depth + 1):
            yield replace(item, ref=replace(item.ref, labelling=labelling))
    elif isinstance(source, Iterable):
        for each in source:
            yield from _expanded(each, passed_over, numbers, depth + 1)
    else:
        raise LookalikeError(
            f"a source is a path, bytes, an image, an array, a table or a list of these, not {type(source).__name__}"
        )


def _labelling_of_pair(source: object, depth: int) -> Labelling | None:
    """None unless this is a photo with its labels. Text that is named like a photo or a table is a second source.

    A verb's own arguments are at depth 1, so a pair is at 2 or more.
    """
    if not (depth > 1 and isinstance(source, tuple) and len(source) == 2):
        return None
    said = source[1]
    labels = [] if said is None else list(said) if isinstance(said, list | tuple | set | frozenset) else [said]
    if all(isinstance(each, str | Integral) and kind_of(Path(str(each))) not in (PHOTO, RAW, TABLE) for each in labels):
        return Labelling(frozenset(clean_label(str(each)) for each in labels), complete=not labels)
    return None


def _at_path(typed: str, passed_over: Counter[str]) -> Iterator[SourceItem]:
    if not typed:  # as from an unset shell variable; `Path` would take it for the working folder
        raise LookalikeError("a source's path is empty")
    path = Path(typed)
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` raises where access is denied)
        yield from _in_folder(typed, passed_over)
    elif kind_of(path) == TABLE:
        yield from map(in_row, table_rows(path))
    elif path.suffix.lower() == coco.SUFFIX:
        yield from map(SourceItem, coco.read_coco(path))
    elif path.suffix.lower() in _SPREADSHEETS:
        raise LookalikeError(f'{typed} is a spreadsheet: save it as "CSV UTF-8"')
    else:
        yield SourceItem(PhotoRef(path, typed))


def _in_folder(typed: str, passed_over: Counter[str]) -> Iterator[SourceItem]:
    root = Path(typed)
    for name, raws, cause in walk(typed, passed_over):
        path = Path(name)
        if raws:
            yield SourceItem(Twinned(path, name, raws=tuple(map(path.with_name, raws))), root)
        else:
            yield SourceItem(PhotoRef(Unreadable(path, cause) if cause else path, name), root)


def table_rows(table: Path) -> Iterator[Row]:
    return corrections.completed(read_rows(table), partial(read_rows, table))


def in_row(row: Row) -> SourceItem:
    with naming(row.place):
        box = Box.parse(row.cells["box"]) if row.cells.get("box") else corrections.answered_box(row)
    if corrections.has_file(row):
        return SourceItem(PhotoRef(corrections.answer_path(row), corrections.answer_name(row), box=box), row=row)
    return SourceItem(PhotoRef(locate(row.cells["image"], row.table), row.cells["image"], box=box), row=row)


def some_photos(sources: Sequence[Source], passed_over: Counter[str], box: Box | None = None) -> Iterator[PhotoRef]:
    """A folder or table with no photo is a mistake. An empty list is not."""
    refs = find_photos(sources, passed_over, box)
    if (first := next(refs, None)) is not None:
        return itertools.chain([first], refs)
    if next(paths_in(sources), None):
        raise no_photos(sources, passed_over)
    return refs


def paths_in(sources: Sequence[Source], depth: int = 1) -> Iterator[Path]:
    """The sources that are paths, as far as they can be seen without using up an iterator."""
    for each in sources:
        if isinstance(each, str | os.PathLike):
            yield Path(each)
        elif isinstance(each, list | tuple):
            yield from paths_in(each[:1] if _labelling_of_pair(each, depth) else each, depth + 1)


def no_photos(sources: Sequence[Source], passed_over: Counter[str]) -> LookalikeError:
    where = ", ".join(map(str, paths_in(sources))) or "what was given"
    others = ", ".join(f"{kind}: {count}" for kind, count in passed_over.most_common())
    return LookalikeError(f"no photos to use in {where}" + (f" (passed over {others})" if others else ""))
