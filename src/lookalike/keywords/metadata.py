"""The XMP, IPTC and EXIF in a photo's own file, wherever its format keeps them. No pixels are decoded."""

import re
import struct
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image, TiffTags
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from lookalike.keywords.record import NOT_XML
from lookalike.photos.opening import MAX_METADATA, RAW, kind_of, open_image, photo_errors

_RAW_HEAD = 2**20  # bytes within which the raw formats that are not TIFF keep their XMP
_DAMAGE = (OSError, SyntaxError, ValueError, TypeError, KeyError, EOFError, struct.error, zlib.error)
_JXL_CONTAINER = b"\0\0\0\x0cJXL "  # a bare JPEG XL codestream has no place for metadata
_KEYWORDS = 25  # in IPTC's record 2
# Each XMP property, with the IPTC datasets and then the EXIF tags that managers show in its place.
_OLDER_FIELDS = {
    "title": ((5,), (Tag.XPTitle,)),
    "description": ((120,), (Tag.ImageDescription, Tag.UserComment, Tag.XPComment)),
    "creator": ((80, 122, 118), (Tag.Artist, Tag.XPAuthor)),
    "rights": ((116,), (Tag.Copyright,)),
    "Rating": ((), (Tag.Rating,)),
}
_EXIF_TAGS = (Tag.XPKeywords, *(tag for _, tags in _OLDER_FIELDS.values() for tag in tags))


@dataclass(frozen=True)
class Metadata:
    xmp: bytes = b""
    iptc: bytes = b""
    exif: Mapping[int, str] = field(default_factory=dict)
    is_writable: bool = False  # keywords can be embedded in this format

    @property
    def iptc_keywords(self) -> list[str]:
        return _datasets(self.iptc, _KEYWORDS)

    @property
    def windows_keywords(self) -> list[str]:
        return [word.strip() for word in self.exif.get(Tag.XPKeywords, "").split(";") if word.strip()]

    def older_fields(self) -> Iterator[tuple[str, list[str]]]:
        """What IPTC or EXIF says, under the name that XMP has for it."""
        for name, (datasets, tags) in _OLDER_FIELDS.items():
            found = [_datasets(self.iptc, each) for each in datasets] + [[self.exif.get(tag, "")] for tag in tags]
            if values := next(filter(any, found), None):
                yield name, values


def read_metadata(photo: Path) -> Metadata:
    """Raises `PhotoError` for a file that is no photo. Damage to one kind of metadata does not hide the others."""
    with photo_errors():
        if kind_of(photo) == RAW and photo.is_file():
            with photo.open("rb") as file:
                return _in_raw(file)
        with open_image(photo) as image, photo.open("rb") as file:
            if image.format == "PNG":
                return Metadata(**_in_png(file), is_writable=True)
            if image.format == "TIFF":
                return Metadata(**_in_tiff(file), is_writable=True)
            if image.format == "RAW":  # under another name
                return _in_raw(file)
            if image.format == "GIF":
                return Metadata(_scanned(file, b"XMP DataXMP", MAX_METADATA))
            info = image.info
            iptc = info.get("photoshop", {}).get(0x0404, b"")
            is_writable = image.format in ("JPEG", "WEBP", "AVIF", "HEIF") or file.read(8) == _JXL_CONTAINER
            return Metadata(info.get("xmp") or b"", iptc, _exif_of(info.get("exif") or b""), is_writable)


def _in_raw(file: BinaryIO) -> Metadata:
    found = _in_tiff(file)
    found["xmp"] = found.get("xmp") or _scanned(file, b"", _RAW_HEAD)
    return Metadata(**found)


def _scanned(file: BinaryIO, marker: bytes, within: int) -> bytes:
    """XMP is made to be found in a file of any format. `Packet` finds its end."""
    file.seek(0)
    head = file.read(within)
    start = re.search(marker + rb"(<\?xpacket begin|<x:xmpmeta)", head)
    return head[start.start(1) :] if start else b""


def _in_tiff(file: BinaryIO) -> dict[str, Any]:
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    found: dict[str, Any] = {}
    with suppress(*_DAMAGE):
        header = file.read(8)
        tags = ImageFileDirectory_v2(header + file.read(8) if b"+" in header[2:4] else header)  # BigTIFF's is longer
        file.seek(tags.next)
        tags.load(file)
        for name, tag in ("xmp", Tag.XMLPacket), ("iptc", Tag.ImageResources), ("iptc", Tag.IPTCNAA):
            if tag in tags:
                tags.tagtype[tag] = TiffTags.UNDEFINED  # bytes, whatever the writer called them
                found[name] = b"".join(value) if isinstance(value := tags[tag], tuple) else value
        found["exif"] = _exif_texts(tags)
    return found


def _in_png(file: BinaryIO) -> dict[str, Any]:
    """These chunks may follow the pixels, where Pillow sees them only by decoding."""
    found: dict[str, Any] = {}
    file.seek(8)
    while len(header := file.read(8)) == 8 and header[4:] != b"IEND":
        size, kind = int.from_bytes(header[:4]), header[4:]
        following = file.tell() + size + 4
        with suppress(*_DAMAGE):
            if kind == b"eXIf":
                found["exif"] = _exif_of(file.read(min(size, MAX_METADATA)))
            elif kind in (b"tEXt", b"zTXt", b"iTXt"):
                found |= _in_png_text(kind, file.read(min(size, MAX_METADATA)))
        file.seek(following)
    return found


def _in_png_text(kind: bytes, chunk: bytes) -> dict[str, Any]:
    name, _, text = chunk.partition(b"\0")
    profile = re.fullmatch(rb"Raw profile type (iptc|8bim|xmp|exif|APP1)", name)
    if not profile and name != b"XML:com.adobe.xmp":
        return {}
    is_packed = kind == b"zTXt" or (kind == b"iTXt" and text[:1] == b"\1")
    text = {b"tEXt": text, b"zTXt": text[1:], b"iTXt": text[2:].split(b"\0", 2)[-1]}[kind]
    if is_packed:
        text = zlib.decompressobj().decompress(text, MAX_METADATA)
    if not profile:
        return {"xmp": text}
    data = bytes.fromhex(text.decode().strip().split("\n", 2)[-1])  # after a line of name and one of length
    if profile[1] in (b"exif", b"APP1"):
        return {"exif": _exif_of(data)}
    return {"xmp" if profile[1] == b"xmp" else "iptc": data}


def _exif_of(data: bytes) -> dict[int, str]:
    with suppress(*_DAMAGE):
        exif = Image.Exif()
        exif.load(data)
        return _exif_texts({**exif, **exif.get_ifd(IFD.Exif)})
    return {}


def _exif_texts(tags: Mapping[int, Any]) -> dict[int, str]:
    return {tag: _cleaned(_exif_text(tag, tags[tag])) for tag in _EXIF_TAGS if tag in tags}


def _exif_text(tag: int, value: object) -> str:
    if not isinstance(value, bytes):
        return _decoded(str(value).encode("latin-1", errors="replace"))  # Pillow took its bytes for Latin-1
    if tag != Tag.UserComment:
        return value.decode("utf-16-le", errors="replace")
    if value.startswith(b"UNICODE"):
        return value[8:].decode("utf-16-be" if value[8:9] == b"\0" else "utf-16-le", errors="replace")
    return _decoded(value[8:]) if value.startswith(b"ASCII") else ""  # cameras keep data of their own there too


def _datasets(iptc: bytes, number: int) -> list[str]:
    """The texts of one dataset of record 2. `iptc` may be wrapped in Photoshop's resources."""
    wrapper = re.search(rb"8BIM\x04\x04.*?....(?=\x1c[\x01\x02])", iptc, re.DOTALL) if iptc[:4] == b"8BIM" else None
    at, texts = wrapper.end() if wrapper else 0, []
    while iptc[at : at + 1] == b"\x1c":
        name, size, at = iptc[at + 1 : at + 3], int.from_bytes(iptc[at + 3 : at + 5]), at + 5
        if size >= 0x8000:  # the length of the length
            size, at = int.from_bytes(iptc[at : at + size - 0x8000]), at + size - 0x8000
        if name == bytes([2, number]):
            texts.append(_cleaned(_decoded(iptc[at : at + size])))
        at += size
    return list(filter(None, texts))


def _decoded(value: bytes) -> str:
    try:
        return value.decode()  # often UTF-8 without saying so
    except UnicodeDecodeError:
        return value.decode("cp1252", errors="replace")


def _cleaned(text: str) -> str:
    return NOT_XML.sub("", text).strip()
