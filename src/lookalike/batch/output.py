"""The output file: written as the run goes, and replaced only where nothing of the user's is lost.

Lines reach the journal before they reach the file. So wherever a run is killed, the file holds what the journal says
it does, and a file that holds anything else was changed by someone else.
"""

import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lookalike.batch.journal import Journal, Written, journal_path, open_journal
from lookalike.batch.learned import edits_are_learned
from lookalike.errors import LookalikeError, PhotoError
from lookalike.gallery.examples import Examples
from lookalike.photos.opening import PHOTO, RAW, SIDECAR, VIDEO, kind_of, open_image, photo_errors
from lookalike.photos.outputs import check_location, check_output, not_ours

_FLUSH_SECONDS, _FLUSH_BYTES, _BLOCK = 0.25, 1 << 20, 1 << 20


def check_place(output: Path, gallery: Path, sources: Iterable[Path]) -> None:
    """Refuse the places that not even `overwrite` allows."""
    real = Path(os.path.realpath(output))
    if real.is_relative_to(os.path.realpath(gallery)):
        raise LookalikeError(f"{output} is inside the gallery: write the answers somewhere else")
    check_location(output)
    if kind_of(real) in (PHOTO, RAW, VIDEO, SIDECAR) or _is_photo(real):
        raise LookalikeError(f"{output} names a photo, video or sidecar: write the answers to a .csv or .jsonl file")
    for source in sources:
        with suppress(OSError, ValueError):
            if Path(os.path.realpath(source)) == real or source.samefile(real):
                raise LookalikeError(f"{output} is also a source: write the answers to another file")


class Output:
    def __init__(self, path: Path, journal: Journal | None) -> None:
        self.path, self.journal = path, journal
        self._lines, self._due = bytearray(), 0.0
        self._size, self._hash = 0, hashlib.sha256()
        self._file: int | None = None

    def write(self, line: bytes) -> None:
        self._lines += line
        if time.monotonic() >= self._due or len(self._lines) > _FLUSH_BYTES:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
        finally:
            if self._file is not None:
                os.close(self._file)

    def _flush(self) -> None:
        lines, self._lines = bytes(self._lines), bytearray()
        if not lines:
            return
        try:
            self._append(lines)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise LookalikeError(f"cannot write {self.path}: {error.strerror}") from error
        self._due = time.monotonic() + _FLUSH_SECONDS

    def _append(self, lines: bytes) -> None:
        if self._file is None:  # not before now, so that a run that answers nothing leaves the earlier answers
            flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._file = os.open(self.path, flags, 0o666)
        self._commit(self._file, lines)
        rest = memoryview(lines)
        while rest:
            rest = rest[os.write(self._file, rest) :]
        self._size += len(lines)
        self._hash.update(lines)

    def finish(self) -> None:
        """From here on, even a missing last line counts as an edit."""
        self._flush()
        if self._file is not None:
            self._commit(self._file, b"")

    def _commit(self, file: int, pending: bytes) -> None:
        if self.journal:
            os.fsync(file)
            if not (self.path.exists() and os.path.samestat(now := os.fstat(file), self.path.stat())) or (
                now.st_size != self._size
            ):
                raise LookalikeError(f"another program changed or moved {self.path} during the run")
            self.journal.commit(Written(self._size, self._hash.hexdigest(), pending))


@contextmanager
def open_output(path: Path, question: str, overwrite: bool, examples: Examples) -> Iterator[Output]:
    """A pipe or a device is only written to, and has no journal."""
    if path.exists() and not path.is_file():
        with _closing(Output(path, None)) as output:
            yield output
        return
    real = Path(os.path.realpath(path))
    is_empty = not real.exists() or not real.stat().st_size
    check_output(path, overwrite, is_ours=lambda file: journal_path(file).exists())
    with open_journal(real, question, overwrite) as journal:
        if not (is_empty or overwrite):
            if (written := journal.written()) is None:
                raise not_ours(path)
            if not (_holds(real, written) or edits_are_learned(real, examples)):
                raise LookalikeError(
                    f"{path} was edited, and the gallery has not learned all of it: --overwrite discards the edits"
                )
        journal.forget(everything=not real.exists())
        with _closing(Output(path.absolute(), journal)) as output:
            yield output


@contextmanager
def _closing(output: Output) -> Iterator[Output]:
    try:
        yield output
        output.finish()
    finally:
        output.close()


def _holds(path: Path, written: Written) -> bool:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(min(_BLOCK, written.size - file.tell())):
            digest.update(block)
        return digest.hexdigest() == written.digest and written.pending.startswith(file.read(len(written.pending) + 1))


def _is_photo(path: Path) -> bool:
    try:
        with photo_errors(), open_image(path):
            return True
    except PhotoError:
        return False
