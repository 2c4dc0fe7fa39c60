"""Finding, loading and saving a photo's XMP sidecars."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from lookalike.errors import PhotoError
from lookalike.keywords.merging import Contents
from lookalike.keywords.saving import about, check_unchanged, check_writable, rewriting, status
from lookalike.keywords.xmp import BLANK, Packet
from lookalike.photos.opening import PHOTO, RAW, VIDEO, suffixes_of

MAX_SIDECAR_BYTES = 32 * 2**20


class Sidecar:
    """A sidecar as it was when this object was made. It need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._subject = f"the sidecar {path.name}"
        with about(self._subject):
            self._seen = status(path)
            self._packet = Packet(self._load() or BLANK)
            self.contents = self._packet.contents()

    @property
    def exists(self) -> bool:
        return self._seen is not None

    def check(self) -> None:
        with about(self._subject):
            check_writable(self.path, self._seen)

    def save(self, contents: Contents) -> None:
        if contents.record and not self.exists:
            contents = replace(contents, record=replace(contents.record, created=True))
        with about(self._subject):
            self._packet.update(contents)
            if self.contents.record and self.contents.record.created and self._packet.is_blank():
                check_unchanged(self.path, self._seen)
                self.path.unlink()
            else:
                with rewriting(self.path, self._seen) as scratch:
                    scratch.write_bytes(self._packet.to_bytes())

    def _load(self) -> bytes:
        if self._seen is None:
            return b""
        if not stat.S_ISREG(self._seen.st_mode):  # a link could lead to any of the user's files
            raise PhotoError("it is a link, or otherwise not an ordinary file")
        if self._seen.st_size > MAX_SIDECAR_BYTES:
            raise PhotoError(f"it is larger than the limit of {MAX_SIDECAR_BYTES // 2**20} MiB")
        return self.path.read_bytes()


def long_sidecar(photo: Path) -> Sidecar:
    """`photo.jpg.xmp`"""
    return _sidecar(photo.parent, photo.name)


def short_sidecar(photo: Path) -> Sidecar:
    """`photo.xmp`"""
    return _sidecar(photo.parent, photo.stem)


def has_twin(photo: Path) -> bool:
    """Whether `photo.xmp` may belong to another file, such as `photo.cr2`. Listing a large folder would be slower."""
    suffixes = suffixes_of(RAW, PHOTO, VIDEO)
    others = (suffix for suffix in suffixes if suffix != photo.suffix.lower())
    return any(os.path.lexists(photo.with_suffix(case(suffix))) for suffix in others for case in (str.lower, str.upper))


def _sidecar(folder: Path, stem: str) -> Sidecar:
    paths = [folder / f"{stem}.xmp", folder / f"{stem}.XMP"]
    return Sidecar(next(filter(os.path.lexists, paths), paths[0]))
