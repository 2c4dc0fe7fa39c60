"""WebP, whose decoder allocates two canvases as soon as it sees the header."""

import os
from typing import BinaryIO

from PIL.WebPImagePlugin import WebPImageFile

from lookalike.errors import PhotoError
from lookalike.photos.opening import blaming_memory, check_size

_CANVASES = 8  # bytes a pixel


def open_webp(stream: BinaryIO) -> WebPImageFile:
    header = stream.read(30)
    if stream.seek(0, os.SEEK_END) < 8 + int.from_bytes(header[4:8], "little"):
        raise PhotoError("the file ends early")
    width, height = _size(header)
    check_size(width, height)
    stream.seek(0)
    with blaming_memory(width * height * _CANVASES):
        return WebPImageFile(stream)


def _size(header: bytes) -> tuple[int, int]:
    if header[12:16] == b"VP8X":
        return int.from_bytes(header[24:27], "little") + 1, int.from_bytes(header[27:30], "little") + 1
    if header[12:16] == b"VP8L":
        bits = int.from_bytes(header[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    return int.from_bytes(header[26:28], "little") & 0x3FFF, int.from_bytes(header[28:30], "little") & 0x3FFF
