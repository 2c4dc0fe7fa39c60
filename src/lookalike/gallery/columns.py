"""The bulky parts of examples, as flat files of fixed-width rows that are appended to and memory-mapped.

SQLite says how many rows of each file count. Rows are synced to disk before the transaction that counts them commits,
so whatever a crash leaves beyond that count is never read, and is overwritten by the next writer.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookalike.errors import GalleryError
from lookalike.features.extractor import Extractor
from lookalike.gallery.examples import Described

COPIES = "copies"


@dataclass(frozen=True)
class Column:
    name: str
    dtype: np.dtype[Any]
    width: int
    part_of: Callable[[Described], ArrayLike]

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def path(self, folder: Path, generation: int) -> Path:
        return folder / f"{self.name}.{generation:d}.bin"

    def rows_of(self, described: Described) -> NDArray[Any]:
        return np.ascontiguousarray(self.part_of(described), self.dtype).reshape(-1, self.width)

    def map(self, path: Path, rows: int) -> NDArray[Any]:
        if not rows:
            return np.empty((0, self.width), self.dtype)
        self._check(path, rows)
        return np.asarray(np.memmap(path, self.dtype, "r", shape=(rows, self.width)))

    def append(self, path: Path, rows: int, parts: Iterable[NDArray[Any]]) -> list[int]:
        """Write after the first `rows` rows, and return the edges of the parts."""
        edges = [rows]
        with self._writing(path, rows) as file:
            file.truncate(file.seek(rows * self.row_bytes))
            for part in parts:
                file.write(part.tobytes())
                edges.append(edges[-1] + len(part))
        return edges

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
            raise GalleryError(f"{path} is missing or cut short: restore the whole gallery folder from a copy")


def _feature_part(extractor: Extractor, part: str, described: Described) -> Any:
    features = described.features[extractor.name]
    return extractor.pack(features.outputs) if part == "embedding" else getattr(features, part)


def columns_of(extractors: Sequence[Extractor]) -> list[Column]:
    columns = [Column(COPIES, np.dtype("u1"), 1, lambda described: np.frombuffer(described.copy, np.uint8))]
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
