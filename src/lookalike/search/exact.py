"""Rows of bytes, cut into segments."""

import ctypes
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookalike import workers
from lookalike.search import instructions
from lookalike.search.compiler import Kernel, compiled
from lookalike.search.kernel import LARGEST, MAX_DIM, NO_QUERY, PIECE

MISSING = LARGEST  # the distance of a neighbour that does not exist; its index is −1
_WORTH_A_THREAD = 10**8  # byte products, about a quarter of a millisecond
_START, _STOP, _SLOT, _FIRST, _PLACE = range(PIECE)
_NO_BYTES = ctypes.c_char * 0
_NONE_FOUND = np.array([MISSING, -1], np.int32)


def as_rows(array: ArrayLike, what: str) -> NDArray[np.uint8]:
    rows = np.asarray(array)
    if rows.dtype != np.uint8:
        raise TypeError(f"{what} must be uint8, not {rows.dtype}: quantise them first")
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise ValueError(f"{what} must have the shape (n, dim), not {rows.shape}")
    return np.ascontiguousarray(rows)


@dataclass(frozen=True, eq=False)
class Segments:
    """Segment i is `rows[starts[i]:stops[i]]`. Segments may be empty, overlap, or leave rows out."""

    rows: NDArray[np.uint8]  # (n, dim), C-contiguous
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]

    @classmethod
    def of(cls, arrays: Sequence[ArrayLike]) -> Segments:
        """Copy one or more uint8 arrays of shape (n, dim) end to end."""
        parts = [as_rows(array, "segments") for array in arrays]
        if len(lengths := {part.shape[1] for part in parts}) != 1:
            raise ValueError(f"segments must share one descriptor length, and have {sorted(lengths)}")
        edges = np.cumsum([0, *map(len, parts)], dtype=np.int64)
        return cls(parts[0] if len(parts) == 1 else np.concatenate(parts), edges[:-1], edges[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, segment: int) -> NDArray[np.uint8]:
        return self.rows[self.starts[segment] : self.stops[segment]]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return self.stops - self.starts

    def select(self, which: ArrayLike) -> Segments:
        """The segments with these numbers, in this order, with no copy of the rows."""
        numbers = np.asarray(which, dtype=np.intp)
        return Segments(self.rows, self.starts[numbers], self.stops[numbers])

    @cached_property
    def _work(self) -> _Work:
        return _Work.of(self, None)


class _Work(NamedTuple):
    """What a search needs to know of the segments, whatever its queries."""

    rows: NDArray[np.uint8]
    pieces: NDArray[np.int64]  # the kernel's list, in order of slot
    slots: int
    total: int  # rows to be read

    @classmethod
    def of(cls, segments: Segments, groups: Sequence[ArrayLike] | None) -> _Work:
        rows, pieces = as_rows(segments.rows, "segments"), _pieces(segments, groups)
        if len(pieces) and (pieces.min() < 0 or pieces[:, _STOP].max() > len(rows)):
            raise ValueError("a segment lies outside its rows")
        if len(rows) > LARGEST:
            raise ValueError(f"at most {LARGEST} rows can be searched")
        total = int((pieces[:, _STOP] - pieces[:, _START]).sum())
        return cls(rows, pieces, len(segments if groups is None else groups), total)


class Neighbours(NamedTuple):
    distances: NDArray[np.int32]  # squared, (segments, queries, k), nearest first
    indices: NDArray[np.int32]  # the same shape; ties go to the lowest


class ExactIndex:
    """Exact search in a list of uint8 arrays of shape (n, dim), on all cores.

    >>> index = ExactIndex([np.array([[0, 0], [3, 4]], np.uint8)])
    >>> index.search(np.array([[3, 3]], np.uint8), k=2)
    Neighbours(distances=array([[[ 1, 18]]], dtype=int32), indices=array([[[1, 0]]], dtype=int32))
    """

    def __init__(self, segments: Sequence[ArrayLike]) -> None:
        arrays = list(segments)
        self._segments = Segments.of(arrays) if arrays else None

    def search(self, queries: ArrayLike, k: int = 1) -> Neighbours:
        """Each query's k nearest rows in each segment. A missing one has the index −1 and the distance `MISSING`."""
        segments = Segments.of([as_rows(queries, "queries")]).select([]) if self._segments is None else self._segments
        return _search(segments._work, queries, k, False)[0]


def nearest(segments: Segments, queries: ArrayLike, k: int, groups: Sequence[ArrayLike] | None = None) -> Neighbours:
    """Each query's k nearest rows in each segment, with indices that count within the segment.

    With `groups`, which are lists of segment numbers, each group is searched as if it were one segment, and indices
    count within `segments.rows`. The results are views in which the queries' axis is the contiguous one.
    """
    return _search(segments._work if groups is None else _Work.of(segments, groups), queries, k, False)[0]


def nearest_both_ways(segments: Segments, queries: ArrayLike, k: int) -> tuple[Neighbours, Neighbours]:
    """`nearest`, and for little more the k nearest queries of the segments' rows, end to end, as (1, rows, k)."""
    forward, by_chunk = _search(segments._work, queries, k, True)
    assert by_chunk is not None
    pairs = by_chunk[0] if len(by_chunk) == 1 else np.sort(np.concatenate(by_chunk, axis=1))[:, :k]
    return forward, Neighbours((pairs >> 32).astype(np.int32)[None], pairs.astype(np.int32)[None])


def _search(work: _Work, queries: ArrayLike, k: int, both_ways: bool) -> tuple[Neighbours, NDArray[np.int64] | None]:
    """The second result is the kernel's `backward` for each chunk of queries."""
    rows, pieces, slots, total = work
    queries, k = as_rows(queries, "queries"), operator.index(k)
    n, dim = queries.shape
    if dim != rows.shape[1]:
        raise ValueError(f"the queries have {dim} dimensions and the segments have {rows.shape[1]}")
    kernel = _kernel(instructions.chosen(), dim, k, both_ways)
    shape = kernel.shape

    stride = n + -n % shape.instructions.panel
    backward = np.full((-(-n // shape.chunk) or 1, total, k), NO_QUERY, np.int64) if both_ways else None
    if n <= shape.chunk and total * n * dim < _WORTH_A_THREAD:
        found = _none_found(slots, k, stride)
        _call(kernel, rows, queries, found, backward, (pieces, 0))
    else:
        found = _in_parts(kernel, work, queries, stride, backward)
    found = found.swapaxes(2, 3)
    return Neighbours(found[0, :slots, :n], found[1, :slots, :n]), backward


@cache
def _kernel(cpu: instructions.InstructionSet, dim: int, k: int, both_ways: bool) -> Kernel:
    if k < 1 or dim > MAX_DIM:
        raise ValueError(f"k must be at least 1, with at most {MAX_DIM} dimensions")
    shape = instructions.Shape(cpu, dim, k, both_ways)
    if shape.chunk < cpu.panel:
        raise ValueError(f"{dim} dimensions are too many to search both ways")
    return compiled(shape)


def _in_parts(
    kernel: Kernel, work: _Work, queries: NDArray[np.uint8], stride: int, backward: NDArray[np.int64] | None
) -> NDArray[np.int32]:
    """Threads share the queries when there are many, and otherwise the rows."""
    (rows, pieces, slots, total), k = work, kernel.shape.k
    threads = min(total * queries.size // _WORTH_A_THREAD + 1, workers.threads())
    chunks = range(0, len(queries), kernel.shape.chunk)
    parts, shared = ([pieces], []) if threads == 1 or len(chunks) >= 8 * threads else _share(pieces, threads, slots)
    found = _none_found(slots + len(shared), k, stride)
    run, jobs = partial(_call, kernel, rows, queries, found, backward), [(p, first) for first in chunks for p in parts]
    list(map(run, jobs) if threads == 1 else workers.ordered_map(run, jobs))
    for spare, slot in enumerate(shared, slots):
        both = np.concatenate([found[:, slot], found[:, spare]], axis=1)
        found[:, slot] = np.take_along_axis(both, both[:1].argsort(axis=1, kind="stable")[:, :k], axis=1)
    if backward is not None:
        for pairs, first in zip(backward[1:], chunks[1:], strict=True):
            pairs[pairs != NO_QUERY] += first
    return found


def _none_found(slots: int, k: int, stride: int) -> NDArray[np.int32]:
    """The kernel's distances, and its indices."""
    return _NONE_FOUND.repeat(slots * k * stride).reshape(2, slots, k, stride)


def _call(
    kernel: Kernel,
    rows: NDArray[np.uint8],
    queries: NDArray[np.uint8],
    found: NDArray[np.int32],
    backward: NDArray[np.int64] | None,
    job: tuple[NDArray[np.int64], int],
) -> None:
    """Search the job's pieces for the chunk of queries that starts at its number."""
    (shape, search), (pieces, first), stride = kernel, job, found.shape[3]
    scratch = np.zeros(shape.scratch_words + min(shape.chunk, stride) * (shape.words + 1), np.int32)
    search(
        _address(rows),
        _address(pieces),
        len(pieces),
        _address(queries) + first * shape.dim,
        min(shape.chunk, len(queries) - first),
        distances := _address(found) + 4 * first,
        distances + found.nbytes // 2,
        stride,
        _address(scratch),
        0 if backward is None else _address(backward[first // shape.chunk]),
    )


def _address(array: NDArray[np.integer]) -> int:
    """Of a contiguous array. The first way is a few times quicker, which counts in a small search."""
    if array.flags.writeable:
        return ctypes.addressof(_NO_BYTES.from_buffer(array))
    return array.ctypes.data


def _pieces(segments: Segments, groups: Sequence[ArrayLike] | None) -> NDArray[np.int64]:
    if groups is not None:
        members = [np.asarray(group, np.intp) for group in groups]
        segments = segments.select(np.concatenate(members) if members else [])
    pieces = np.zeros((len(segments), PIECE), np.int64)
    pieces[:, _START], pieces[:, _STOP] = segments.starts, segments.stops
    pieces[1:, _PLACE] = segments.sizes[:-1].cumsum()
    if groups is None:
        pieces[:, _SLOT] = np.arange(len(segments))
    else:
        pieces[:, _SLOT] = np.repeat(np.arange(len(members)), list(map(len, members)))
        pieces[:, _FIRST] = segments.starts
    return pieces


def _share(pieces: NDArray[np.int64], threads: int, slots: int) -> tuple[list[NDArray[np.int64]], list[int]]:
    """Cut the work into parts with equally many rows.

    A part's first slot may be the previous part's last, so it gets a spare slot instead. The second list says which
    slot each spare one belongs to.
    """
    sizes = pieces[:, _STOP] - pieces[:, _START]
    ends = sizes.cumsum()
    cuts = np.unique(np.linspace(0, ends[-1], threads + 1).astype(np.int64))
    parts: list[NDArray[np.int64]] = []
    shared: list[int] = []
    for low, high in pairwise(cuts):
        first, last = ends.searchsorted(low, "right"), ends.searchsorted(high, "left")
        part = pieces[first : last + 1].copy()
        part[0, [_START, _FIRST, _PLACE]] += low - (ends[first] - sizes[first])
        part[-1, _STOP] -= ends[last] - high
        if parts:
            shared.append(int(part[0, _SLOT]))
            part[part[:, _SLOT] == shared[-1], _SLOT] = slots + len(shared) - 1
        parts.append(part)
    return parts, shared
