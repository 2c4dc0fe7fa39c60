"""Finding, loading and saving a photo's XMP sidecars."""

import os
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from lookalike.errors import PhotoError
from lookalike.keywords import seeding
from lookalike.keywords.merging import Contents
from lookalike.keywords.saving import about, check_unchanged, check_writable, rewriting, status
from lookalike.keywords.xmp import BLANK, Packet, Properties
from lookalike.photos.opening import PHOTO, RAW, VIDEO, kind_of, suffixes_of

MAX_SIDECAR_BYTES = 32 * 2**20
_SUFFIXES = suffixes_of(RAW, PHOTO, VIDEO)


class Sidecar:
    """A sidecar as it was when this object was made. It need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._is_needless = False
        self._subject = f"the sidecar {path.name}"
        with about(self._subject):
            self._seen = status(path)
            self._data = self._load()
            self._packet = Packet(self._data or BLANK)
            self.contents = self._packet.contents()

    @property
    def exists(self) -> bool:
        return self._seen is not None

    @property
    def is_ours(self) -> bool:
        """Whether lookalike made it, or would."""
        return self.contents.record.created if self.contents.record else not self._data

    def own_properties(self) -> Properties:
        return seeding.own(self._packet, self.contents.record.copies if self.contents.record else {})

    def seeded(self, contents: Contents, hidden: Properties) -> Contents:
        """Give a sidecar of ours, in memory, copies of the `hidden` properties. `contents` gains the record of them."""
        if not self.is_ours or not (record := contents.record or self.contents.record):
            return contents
        packet = self._packet = Packet(self._data or BLANK)
        copies = seeding.follow(packet, record.copies, hidden)
        self._is_needless = contents == Contents() and seeding.adds_nothing(packet, copies, hidden)
        return replace(contents, record=contents.record and replace(record, created=True, copies=copies))

    def check(self) -> None:
        with about(self._subject):
            check_writable(self.path, self._seen)

    def save(self, contents: Contents) -> None:
        with about(self._subject):
            if self._is_needless:
                check_unchanged(self.path, self._seen)
                self.path.unlink()
                return
            self._packet.update(contents)
            _check_size(len(data := self._packet.to_bytes()))
            with rewriting(self.path, self._seen) as scratch:
                scratch.write_bytes(data)

    def _load(self) -> bytes:
        if self._seen is None:
            return b""
        if not stat.S_ISREG(self._seen.st_mode):  # a link could lead to any of the user's files
            raise PhotoError("it is a link, or otherwise not an ordinary file")
        _check_size(self._seen.st_size)
        return self.path.read_bytes()


def long_sidecar(photo: Path) -> Sidecar:
    """`photo.jpg.xmp`"""
    return _sidecar(photo.parent, photo.name)


def short_sidecar(photo: Path) -> Sidecar:
    """`photo.xmp`"""
    return _sidecar(photo.parent, photo.stem)


def rivals(photo: Path) -> list[Path]:
    """The other files that `photo.xmp` may belong to. Listing a large folder would be slower.

    Lightroom gives it to a camera's own raw file before a DNG, and to either before any other.
    """
    cases = str.lower, str.upper, str.title
    others = [photo.with_suffix(case(suffix)) for suffix in _SUFFIXES for case in cases]
    others += [photo.with_suffix("")] if Path(photo.stem).suffix.lower() in _SUFFIXES else []  # a.cr2, for a.cr2.jpg
    found = [other for other in others if other != photo and os.path.lexists(other) and _rank(other) <= _rank(photo)]
    return [other for other in found if not _is_respelling(other, photo)]


def _is_respelling(other: Path, photo: Path) -> bool:
    """On some drives `a.JPG` is `a.jpg`."""
    with suppress(OSError):
        return other.name.lower() == photo.name.lower() and os.path.samestat(other.lstat(), photo.lstat())
    return False


def _rank(file: Path) -> int:
    return 2 if kind_of(file) != RAW else 1 if file.suffix.lower() == ".dng" else 0


def _check_size(size: int) -> None:
    if size > MAX_SIDECAR_BYTES:
        raise PhotoError(f"it is larger than the limit of {MAX_SIDECAR_BYTES // 2**20} MiB")


def _sidecar(folder: Path, stem: str) -> Sidecar:
    paths = [folder / f"{stem}.xmp", folder / f"{stem}.XMP"]
    return Sidecar(next(filter(os.path.lexists, paths), paths[0]))
