"""Keywords inside the photo's own file, which ExifTool writes."""

import hashlib
import html
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from lookalike.errors import LookalikeError, PhotoError
from lookalike.keywords.fields import FIELDS, SUBJECT, key, keys
from lookalike.keywords.merging import Contents
from lookalike.keywords.metadata import read_metadata
from lookalike.keywords.saving import about, check_writable, rewriting
from lookalike.keywords.xmp import BLANK, Packet, Properties, standard_properties
from lookalike.photos.opening import photo_errors
from lookalike.photos.reading import read_photo

_CONFIG = Path(__file__).with_name("exiftool.config")
_PATIENCE = 600  # seconds


def find_exiftool() -> str:
    if program := shutil.which("exiftool"):
        return program
    raise LookalikeError("embedded keywords are written with ExifTool, which is not installed: see exiftool.org")


class Embedded:
    """The photo's own metadata, as it was when this object was made."""

    def __init__(self, photo: Path) -> None:
        with photo_errors():
            self._path = photo.resolve()  # so that a link stays a link
            self._seen = self._path.stat()
        self._metadata = read_metadata(photo)
        self.is_writable = self._metadata.is_writable
        self._damage = None
        try:
            self._packet = Packet(self._metadata.xmp if self._metadata.xmp.strip(b"\0 \r\n\t") else BLANK)
            self.contents = self._packet.contents()
        except PhotoError as error:  # no reason not to use a sidecar
            self._packet, self.contents, self._damage = Packet(BLANK), Contents(), error

    @property
    def can_hold_keywords(self) -> bool:
        """A file is replaced whole so that no crash leaves half of it, which would part it from its hard links."""
        return self.is_writable and self._seen.st_nlink < 2

    @property
    def older_keywords(self) -> list[str]:
        return self._metadata.iptc_keywords + self._metadata.windows_keywords

    def properties(self) -> Properties:
        return standard_properties(self._metadata.older_fields()) | self._packet.properties()

    def check(self) -> None:
        find_exiftool()
        with about("keywords cannot be embedded"):
            if self._damage:
                raise PhotoError(f"its XMP cannot be read: {self._damage}")
            if self._seen.st_nlink > 1:
                raise PhotoError("it has another hard link, which replacing it would break")
            check_writable(self._path, self._seen)

    def save(self, contents: Contents) -> None:
        """The original is replaced only once its copy is seen to have the keywords and the same pixels."""
        with about("keywords cannot be embedded"), rewriting(self._path, self._seen) as scratch:
            scratch.write_bytes(_run_exiftool(self._path, list(self._assignments(contents))))
            if _spelling_aside(Embedded(scratch).contents) != _spelling_aside(contents):
                raise PhotoError("ExifTool's copy does not hold them")
            if _pixel_digest(scratch) != _pixel_digest(self._path):
                raise PhotoError("ExifTool's copy has other pixels")

    def _assignments(self, contents: Contents) -> Iterator[str]:
        for field, before in self.contents.lists.items():
            if (items := contents.lists.get(field, ())) != before:
                yield from (f"-XMP-{field.prefix}:{field.name}={_escaped(item)}" for item in items or [""])
        yield f"-XMP-lookalike:Record={_escaped(contents.record.to_text() if contents.record else '')}"
        if record := self.contents.record:  # Lightroom repeats our keywords in IPTC, and Windows in EXIF
            retracted = keys(map(SUBJECT.item, record.claims)) - keys(contents.lists[SUBJECT])
            iptc, windows = self._metadata.iptc_keywords, self._metadata.windows_keywords
            yield from (f"-IPTC:Keywords-={_escaped(word)}" for word in iptc if key(word) in retracted)
            if keys(windows) & retracted:
                yield f"-XPKeywords={_escaped(';'.join(word for word in windows if key(word) not in retracted))}"


def _escaped(text: str) -> str:
    """Plain ASCII on one line, for ExifTool's `-E`, so that no system's command line alters it."""
    return "".join(c if " " <= c <= "~" else f"&#{ord(c)};" for c in html.escape(text, quote=False))


def _run_exiftool(photo: Path, assignments: list[str]) -> bytes:
    """The photo goes in and out through pipes, so ExifTool sees no file name and opens none of the user's files."""
    command = [find_exiftool(), "-config", str(_CONFIG), "-q", "-E", *assignments, "-o", "-", "-"]
    with photo.open("rb") as file:
        try:
            done = subprocess.run(command, stdin=file, capture_output=True, timeout=_PATIENCE)
        except subprocess.TimeoutExpired:
            raise PhotoError("ExifTool did not finish") from None
    if done.returncode or not done.stdout:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["nothing"]
        raise PhotoError(f"ExifTool says {lines[-1].removesuffix(' - -')!r}")
    return done.stdout


def _spelling_aside(contents: Contents) -> object:
    return contents.record, [keys(contents.lists[field]) for field in FIELDS]


def _pixel_digest(path: Path) -> bytes:
    return hashlib.sha256(read_photo(path, sys.maxsize).pixels.data).digest()
