"""Keywords inside the photo's own file: read with Pillow, written with ExifTool."""

import hashlib
import html
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from PIL import ImageFile

from lookalike.errors import LookalikeError, PhotoError
from lookalike.keywords.fields import FIELDS, SUBJECT, keys
from lookalike.keywords.merging import Contents
from lookalike.keywords.record import NOT_XML
from lookalike.keywords.saving import about, check_writable, rewriting
from lookalike.keywords.xmp import Packet
from lookalike.photos.opening import open_image, photo_errors
from lookalike.photos.reading import read_photo

_CONFIG = Path(__file__).with_name("exiftool.config")
_IPTC_KEYWORDS = (2, 25)
_PATIENCE = 600  # seconds


def find_exiftool() -> str:
    if program := shutil.which("exiftool"):
        return program
    raise LookalikeError("embedded keywords are written with ExifTool, which is not installed: see exiftool.org")


class Embedded:
    """The photo's own metadata, as it was when this object was made."""

    def __init__(self, photo: Path) -> None:
        with photo_errors(), open_image(photo) as image:
            self._path = photo.resolve()  # so that a link stays a link
            self._seen = self._path.stat()
            if image.format == "PNG" and "xmp" not in image.info:
                image.load()  # its XMP may follow the pixels
            self.can_hold_keywords = image.format not in ("GIF", "BMP")
            self.iptc = frozenset(_iptc_keywords(image))
            packet = image.info.get("xmp")
        self._damage = None
        try:
            self.contents = Packet(packet).contents() if isinstance(packet, bytes) and packet.strip() else Contents()
        except PhotoError as error:  # no reason not to use a sidecar
            self.contents, self._damage = Contents(), error

    def check(self) -> None:
        find_exiftool()
        with about("keywords cannot be embedded"):
            if self._damage:
                raise PhotoError(f"its XMP cannot be read: {self._damage}")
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
        for field in FIELDS:
            if contents.lists[field] != self.contents.lists[field]:
                yield from (f"-XMP-{field.prefix}:{field.name}={_escaped(i)}" for i in contents.lists[field] or [""])
        yield f"-XMP-lookalike:Record={_escaped(contents.record.to_text() if contents.record else '')}"
        if record := self.contents.record:  # Lightroom repeats our keywords in IPTC whenever it saves
            retracted = keys(map(SUBJECT.item, record.claims)) - keys(contents.lists[SUBJECT])
            yield from (f"-IPTC:Keywords-={_escaped(word)}" for word in sorted(self.iptc) if keys([word]) <= retracted)


def _iptc_keywords(image: ImageFile.ImageFile) -> Iterator[str]:
    from PIL import IptcImagePlugin

    try:
        values = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS) or []
    except (OSError, SyntaxError, TypeError):  # damaged, which need not hide the XMP
        return
    for value in filter(None, [values] if isinstance(values, bytes) else values):
        try:
            text = value.decode()  # often UTF-8 without saying so
        except UnicodeDecodeError:
            text = value.decode("cp1252", errors="replace")
        if text := NOT_XML.sub("", text).strip():
            yield text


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
