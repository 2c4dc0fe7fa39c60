"""HEIC and AVIF, with what their decoders leave undone: the crop, the colours, and noticing a cut-short file."""

import io
import struct
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from typing import Any

from PIL import Image, ImageFile
from PIL.AvifImagePlugin import AvifImageFile
from pillow_heif import HeifImageFile

from lookalike.errors import PhotoError
from lookalike.photos.boxes import boxes
from lookalike.photos.opening import without_pillows_limit
from lookalike.photos.photo import Box

_MARGIN = 64  # libheif refuses a frame with more pixels than its crop would have with sides this much longer
_FULL_BOX = 4  # bytes of version and flags


class _Container:
    """What the file says of its primary image."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        meta = next((place for kind, place in boxes(data) if kind == b"meta"), slice(0, 0))
        self._meta = dict(boxes(data, meta, _FULL_BOX))
        if meta.stop > len(data) or self._lacks_pieces():
            raise PhotoError("the file ends early")  # libheif would paint the missing tiles green
        self.properties = list(self._properties())
        sizes = (struct.unpack_from(">4xII", data, place.start) for kind, place in self.properties if kind == b"ispe")
        self.size: tuple[int, int] = next(sizes, (0, 0))

    def _content(self, kind: bytes) -> io.BytesIO:
        return io.BytesIO(self.data[self._meta.get(kind, slice(0, 0))])

    def _lacks_pieces(self) -> bool:
        """Past the end, or in the zeros that an interrupted copy leaves: HEVC data starts with its length."""
        entries = (self.data[place] for _, place in boxes(self.data, self._meta.get(b"iinf", slice(0, 0)), 6))
        pictures = {int.from_bytes(entry[4:6]) for entry in entries if entry[8:12] == b"hvc1"}
        return any(
            end > len(self.data) or (item in pictures and self.data[start : start + 8] == bytes(8))
            for item, start, end in self._pieces()
        )

    def _pieces(self) -> Iterator[tuple[int, int, int]]:
        """Each item's number, with where in the file a piece of it starts and ends."""
        table = self._content(b"iloc")
        version, sizes = _number(table, 4) >> 24, _number(table, 2)
        offset_size, length_size, base_size, index_size = (sizes >> shift & 15 for shift in (12, 8, 4, 0))
        id_size = 4 if version == 2 else 2
        for _ in _counted(table, id_size):
            item = _number(table, id_size)
            is_in_file = not (version and _number(table, 2) & 15)
            table.read(2)
            base = _number(table, base_size)
            for _ in islice(_counted(table, 2), None if offset_size or length_size else 1):
                table.read(index_size if version else 0)
                start, length = base + _number(table, offset_size), _number(table, length_size)
                if is_in_file:
                    yield item, start, start + length

    def _properties(self) -> Iterator[tuple[bytes, slice]]:
        """The primary image's, in the order in which they apply."""
        parts = dict(boxes(self.data, self._meta.get(b"iprp", slice(0, 0))))
        listed = dict(enumerate(boxes(self.data, parts.get(b"ipco", slice(0, 0))), 1))
        primary = int.from_bytes(self._content(b"pitm").read()[_FULL_BOX:])
        table = io.BytesIO(self.data[parts.get(b"ipma", slice(0, 0))])
        version, index_size = _number(table, 1), 1 + (_number(table, 3) & 1)
        for _ in _counted(table, 4):
            item = _number(table, 4 if version else 2)
            indexes = [_number(table, index_size) % 2 ** (8 * index_size - 1) for _ in _counted(table, 1)]
            if item == primary:
                yield from (listed[index] for index in indexes if index in listed)
                return

    def of_kind(self, wanted: bytes) -> list[bytes]:
        return [self.data[place] for kind, place in self.properties if kind == wanted]

    def crop(self) -> Box | None:
        """Of the image as it is stored. One that reaches outside it is ignored, as viewers do."""
        for aperture in self.of_kind(b"clap"):
            numbers = struct.unpack(">IIIIiIiI", aperture[:32])
            width, height, x, y = (top / (bottom or 1) for top, bottom in zip(numbers[::2], numbers[1::2], strict=True))
            left, top = int(x + (self.size[0] - width) / 2), int(y + (self.size[1] - height) / 2)
            box = Box(left, top, left + round(width), top + round(height))
            if 0 <= box.left < box.right <= self.size[0] and 0 <= box.top < box.bottom <= self.size[1]:
                return box
        return None

    def turned(self, box: Box) -> Box:
        """Where a box of the stored image is once that has been turned and mirrored."""
        (width, height), (left, top, right, bottom) = self.size, box
        for kind, place in self.properties:
            for _ in range(self.data[place.start] & 3 if kind == b"irot" else 0):  # quarter turns anticlockwise
                left, top, right, bottom, width, height = top, width - right, bottom, width - left, height, width
            if kind == b"imir" and self.data[place.start] & 1:
                left, right = width - right, width - left
            elif kind == b"imir":
                top, bottom = height - bottom, height - top
        return Box(left, top, right, bottom)

    def uncropped(self) -> bytes:
        """The file with a crop that takes nothing off, for its transparency too."""
        whole = struct.pack(">IIIIiIiI", self.size[0], 1, self.size[1], 1, 0, 1, 0, 1)
        return self.data.replace(b"clap" + self.of_kind(b"clap")[0][:32], b"clap" + whole)


def _number(table: io.BytesIO, size: int) -> int:
    return int.from_bytes(table.read(size))


def _counted(table: io.BytesIO, size: int) -> Iterator[int]:
    """Once for each entry that the next number promises, while there is anything left to read."""
    end = len(table.getvalue())
    for entry in range(_number(table, size)):
        if table.tell() >= end:
            return
        yield entry


class _Cropping(ImageFile.ImageFile):
    """Until it is loaded, its size is that of all that will be decoded."""

    _crop_to: Box | None = None

    def load(self) -> Any:
        super().load()
        if crop := self._crop_to:
            self.im, self._size, self._crop_to = self.im.crop(crop), (crop.width, crop.height), None
        return Image.Image.load(self)


class AvifFile(_Cropping, AvifImageFile):
    def _open(self) -> None:
        assert self.fp
        container = _Container(self.fp.read())
        self.fp = io.BytesIO(container.data)
        super()._open()
        self._crop_to = container.crop() if container.size == self.size else None
        for colours in container.of_kind(b"colr"):
            if colours.startswith(b"nclx") and "icc_profile" not in self.info:  # as pillow-heif gives it
                primaries, curve = struct.unpack_from(">4xHH", colours)
                self.info["nclx_profile"] = {"color_primaries": primaries, "transfer_characteristics": curve}

    def load(self) -> Any:
        """Pillow decodes no frame of over half its limit. That stays as a guard against frames larger than declared."""
        is_large = self.width * self.height > (Image.MAX_IMAGE_PIXELS or 0) // 2
        with without_pillows_limit() if is_large else nullcontext():
            return super().load()


class HeicFile(_Cropping, HeifImageFile):
    def _open(self) -> None:
        assert self.fp
        container = _Container(self.fp.read())
        (width, height), crop = container.size, container.crop()
        if crop and container.of_kind(b"hvcC") and width * height > (crop.width + _MARGIN) * (crop.height + _MARGIN):
            self.fp, self._crop_to = io.BytesIO(container.uncropped()), container.turned(crop)
        else:
            self.fp = io.BytesIO(container.data)
        super()._open()
        if width * height > self.width * self.height:
            self._size = width, height
        self.bytes_per_pixel = 9 if self.mode == "RGB" and self.info["bit_depth"] == 8 and not crop else 20
