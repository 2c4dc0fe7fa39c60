"""The boxes of ISO base media files, which HEIC, AVIF and JPEG XL are."""

from collections.abc import Iterator

_MOST = 100_000  # in one place, which is far more than any photo has


def boxes(data: bytes, within: slice | None = None, skip: int = 0) -> Iterator[tuple[bytes, slice]]:
    """Each box's kind and the place of its content, from `skip` bytes into the file or the box that it is `within`."""
    at, end = (within.start + skip, min(within.stop, len(data))) if within else (skip, len(data))
    for _ in range(_MOST):
        size, kind, header = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        size = size or end - at
        if size < header or at + header > end:
            return
        yield kind, slice(at + header, at + size)
        at += size
