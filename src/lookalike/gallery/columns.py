"""The bulky parts of examples, as flat files of fixed-width rows that are appended to and memory-mapped.

SQLite says how many rows of each file count. Rows are synced to disk before the transaction that counts them commits,
so whatever a crash leaves beyond that count is never read, and is overwritten by the next writer. It also holds a
checksum of each example's rows.
"""

import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookalike.errors import GalleryError
from lookalike.features.extractor import Extractor
from lookalike.gallery.examples import Described
from lookalike.search.exact import Segments

COPIES = "copies"
UNKNOWN = -1  # in place of a checksum, as format 1 has none


@dataclass(frozen=True, eq=False)
class Extents:
    """Where examples lie in one column's file, in order of id."""

    path: Path
    rows: int  # how many of the file's count
    ids: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    checksums: NDArray[np.int64]


@dataclass(frozen=True)
class Part:
    """One example's rows in one column."""

    id: int
    content: bytes
    checksum: int  # its CRC-32 when it was first stored


@dataclass(frozen=True)
class Column:
    name: str
    dtype: np.dtype[Any]
    width: int
    rows_of: Callable[[Described], ArrayLike] = field(compare=False)

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def path(self, folder: Path, generation: int) -> Path:
        return folder / f"{self.name}.{generation:d}.bin"

    def part(self, id: int, described: Described) -> Part:
        content = np.asarray(self.rows_of(described), self.dtype).tobytes()
        return Part(id, content, zlib.crc32(content))

    def map(self, extents: Extents) -> Segments:
        """A segment for each example. The rows have the column's own dtype."""
        self._check(extents.path, extents.rows)
        shape = extents.rows, self.width
        rows = np.memmap(extents.path, self.dtype, "r", shape=shape) if extents.rows else np.empty(shape, self.dtype)
        return Segments(np.asarray(rows), extents.starts, extents.stops)

    def read(self, extents: Extents) -> Iterator[Part]:
        """As much of each part as the file holds, if there is one."""
        self._check(extents.path, 0)
        with extents.path.open("rb") if extents.path.exists() else io.BytesIO() as file:
            rows = file.seek(0, os.SEEK_END) // self.row_bytes
            starts, stops = (np.minimum(each, rows) * self.row_bytes for each in (extents.starts, extents.stops))
            for id, start, stop, checksum in np.c_[extents.ids, starts, stops, extents.checksums].tolist():
                file.seek(start)
                yield Part(id, file.read(stop - start), checksum)

    def damaged(self, extents: Extents) -> list[int]:
        """The ids of the examples whose rows are not as they were stored."""
        parts = zip(self.read(extents), ((extents.stops - extents.starts) * self.row_bytes).tolist(), strict=True)
        return [part.id for part, size in parts if len(part.content) != size or not self._is_whole(part)]

    def _is_whole(self, part: Part) -> bool:
        """With no checksum to go by, rows are doubted where they are blank or are not numbers."""
        if part.checksum != UNKNOWN:
            return zlib.crc32(part.content) == part.checksum
        if self.name == COPIES:
            return part.content[:2] + part.content[-2:] == b"\xff\xd8\xff\xd9"
        if not part.content or self.name == "dense-sift.descriptors":  # which are blank wherever the photo is
            return True
        if not (any(part.content[: self.row_bytes]) and any(part.content[-self.row_bytes :])):
            return False
        return self.dtype.kind == "u" or bool(np.isfinite(np.frombuffer(part.content, self.dtype)).all())

    def append(self, path: Path, rows: int, parts: Iterable[Part]) -> Extents:
        """Write after the first `rows` rows, and return where the parts lie."""
        placed = []
        with self._writing(path, rows) as file:
            file.truncate(file.seek(rows * self.row_bytes))
            for part in parts:
                start, rows = rows, rows + file.write(part.content) // self.row_bytes
                placed.append((part.id, start, rows, part.checksum))
        return Extents(path, rows, *np.array(placed, np.int64).reshape(-1, 4).T)

    def erase(self, path: Path, extents: Sequence[tuple[int, int]]) -> None:
        with self._writing(path, max((stop for _, stop in extents), default=0)) as file:
            for start, stop in extents:
                file.seek(start * self.row_bytes)
                file.write(bytes((stop - start) * self.row_bytes))

    @contextmanager
    def _writing(self, path: Path, rows: int) -> Iterator[BinaryIO]:
        self._check(path, rows)
        is_new = not path.exists()
        with path.open("xb" if is_new else "r+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if is_new and os.name == "posix":
            folder = os.open(path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    def _check(self, path: Path, rows: int) -> None:
        if path.is_symlink() or (path.exists() and not path.is_file()):
            raise GalleryError(f"{path} is not an ordinary file, and a gallery may hold only its own files")
        if rows and not (path.is_file() and 0 < rows * self.row_bytes <= path.stat().st_size):
            raise GalleryError(f"{path} is missing or cut short: `lookalike repair` rebuilds what it can")


def _feature_part(extractor: Extractor, part: str, described: Described) -> Any:
    features = described.features[extractor.name]
    return extractor.pack(features.outputs) if part == "embedding" else getattr(features, part)


def columns_of(extractors: Sequence[Extractor]) -> list[Column]:
    """The copies come first."""
    copies = Column(COPIES, np.dtype("u1"), 1, lambda described: np.frombuffer(described.copy, np.uint8))
    return [copies, *feature_columns(*extractors)]


def feature_columns(*extractors: Extractor) -> list[Column]:
    columns = []
    for each in extractors:
        parts = (
            ("descriptors", "u1", each.dim),
            ("keypoints", "<f4", each.dim and 4),
            ("embedding", "<f2", sum(each.outputs.values())),
        )
        columns += [
            Column(f"{each.name}.{part}", np.dtype(dtype), width, partial(_feature_part, each, part))
            for part, dtype, width in parts
            if width
        ]
    return columns
