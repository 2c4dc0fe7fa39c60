"""What a file is; a photo's file as a Pillow image whose header has been checked; and any failure as its cause."""

import importlib
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import BinaryIO

from PIL import Image, ImageFile

from lookalike import workers
from lookalike.errors import PhotoError
from lookalike.photos.photo import Unreadable

PHOTO = "photos"
TABLE = "tables"
RAW = "raw files"
VIDEO = "videos"
SIDECAR = "sidecars"

_SUFFIXES = {
    PHOTO: "jpg jpeg jpe jfif mpo png webp heic heif hif avif tif tiff gif bmp",
    TABLE: "csv tsv",
    RAW: "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f",
    VIDEO: "3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts webm wmv",
    SIDECAR: "aae dop pp3 thm xmp",
}
_KINDS = {f".{suffix}": kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
MAX_PIXELS = 300_000_000
MAX_BYTES = 2 * 2**30

# Only these formats' own classes are called, so no other plugin is loaded or run.
_READERS = (
    (rb"\xff\xd8\xff", "PIL.JpegImagePlugin", "JpegImageFile"),
    (rb"\x89PNG", "PIL.PngImagePlugin", "PngImageFile"),
    (rb"RIFF....WEBP", "PIL.WebPImagePlugin", "WebPImageFile"),
    (rb"....ftyp(avi[fs]|m[is]f1(....)+avi[fs])", "PIL.AvifImagePlugin", "AvifImageFile"),
    (rb"....ftyp(he[iv][cxms]|m[is]f1)", "pi_heif", "HeifImageFile"),
    (rb"II[*+]\0|MM\0[*+]", "PIL.TiffImagePlugin", "TiffImageFile"),
    (rb"GIF8[79]a", "PIL.GifImagePlugin", "GifImageFile"),
    (rb"BM", "PIL.BmpImagePlugin", "BmpImageFile"),
)
_NO_RAW = "raw files cannot be read: export it as JPEG or TIFF"


def kind_of(path: PurePath) -> str:
    """A plural that can follow a count: "videos", ".pdf files"."""
    suffix = path.suffix.lower()
    return _KINDS.get(suffix) or (f"{suffix} files" if suffix else "files with no extension")


def suffixes_of(*kinds: str) -> list[str]:
    return [f".{suffix}" for kind in kinds for suffix in _SUFFIXES[kind].split()]


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()


@contextmanager
def photo_errors() -> Iterator[None]:
    """Decoders raise nearly every type of exception on damaged files."""
    try:
        yield
    except PhotoError:
        raise
    except MemoryError:
        raise PhotoError("there is not enough memory to decode it") from None
    except Image.DecompressionBombError:
        raise PhotoError("it has more pixels than can be read in this format: save it as JPEG, PNG or TIFF") from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise PhotoError(cause_of(error)) from None
        detail = " ".join(str(error).split()) or type(error).__name__
        if re.search("truncated|end of file|not enough (image )?data", detail, re.IGNORECASE):
            raise PhotoError("the file ends early") from error
        raise PhotoError(f"the file is damaged or of an unsupported kind ({detail})") from error


@contextmanager
def open_image(file: str | os.PathLike[str] | bytes) -> Iterator[ImageFile.ImageFile]:
    """The format is told from the content, so a misnamed photo is read. No pixels are decoded yet."""
    with _open_stream(file) as stream:
        size = stream.seek(0, os.SEEK_END)
        if size == 0:
            raise PhotoError("the file is empty")
        if size > MAX_BYTES:
            raise PhotoError(f"the file has {size:,} bytes, and the limit is {MAX_BYTES:,}")
        stream.seek(0)
        prefix = stream.read(48)
        stream.seek(0)
        with _without_pillows_limit():
            image = _reader(prefix)(stream)
        check_size(*image.size)
        if image.format == "TIFF":
            _prepare_tiff(image, prefix)
        yield image


@workers.shared
@contextmanager
def _without_pillows_limit() -> Iterator[None]:
    """It refuses a 200-megapixel phone photo. It is lifted only while a header is read, which `check_size` follows."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def check_size(width: int, height: int) -> None:
    if width * height == 0:
        raise PhotoError("it has no pixels")
    if width * height > MAX_PIXELS:
        raise PhotoError(f"it has {width} × {height} pixels, and the limit is {MAX_PIXELS // 10**6} megapixels")


def _open_stream(file: str | os.PathLike[str] | bytes) -> BinaryIO:
    if isinstance(file, bytes):
        return io.BytesIO(file)
    if isinstance(file, Unreadable):
        raise PhotoError(file.cause)
    path = Path(file)
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):  # opening a pipe would wait for ever
        raise PhotoError("it is a folder, not a photo" if stat.S_ISDIR(mode) else "it is not an ordinary file")
    if kind_of(path) == RAW:
        raise PhotoError(_NO_RAW)
    return path.open("rb")


def _reader(prefix: bytes) -> type[ImageFile.ImageFile]:
    for signature, module, name in _READERS:
        if re.match(signature, prefix, re.DOTALL):
            return getattr(importlib.import_module(module), name)
    raise PhotoError("it is not a JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP image")


def _prepare_tiff(image: ImageFile.ImageFile, prefix: bytes) -> None:
    from PIL.ExifTags import Base as Tag

    tags = getattr(image, "tag_v2", {})
    if prefix[8:10] == b"CR" or Tag.DNGVersion in tags or tags.get(Tag.NewSubfileType, 0) & 1:
        raise PhotoError(_NO_RAW)  # most raw formats are TIFF, with a small preview as the first image
    check_size(tags.get(Tag.TileWidth, 1), tags.get(Tag.TileLength, 1))
    # Pillow applies its own pixel limit again when it allocates a TIFF's memory, unless that is done for it.
    image.im = Image.new(image.mode, (tags[Tag.ImageWidth], tags[Tag.ImageLength]), None).im
