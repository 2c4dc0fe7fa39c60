"""JPEG XL. imagecodecs gives only the samples, so the header (ISO/IEC 18181-1) is read here for what they mean."""

import io
from contextlib import suppress

import imagecodecs
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from lookalike import workers
from lookalike.errors import PhotoError
from lookalike.photos.boxes import boxes
from lookalike.photos.colours import BT709, LINEAR, PRIMARIES, Colours
from lookalike.photos.decoded import DecodedFile, levels
from lookalike.photos.opening import MAX_METADATA

_HEADER = 8192  # bytes, which is more than a header with `_MOST_CHANNELS` of the longest names has
_MOST_CHANNELS = 4  # beside the colours
_SHAPES = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT, _BLACK, _SENSOR = 0, 2, 4, 5  # kinds of channel
_RGB, _XYB, _CUSTOM = 0, 2, 2


class JxlFile(DecodedFile):
    format = "JXL"

    def _open(self) -> None:
        assert self.fp
        self._data = data = self.fp.read()
        parts = {} if data[0] == 0xFF else self._parts()
        self._is_from_jpeg = b"jbrd" in parts
        self._header = header = _Header(parts.get(b"jxlc", data)[2:_HEADER])
        self._size, self._mode, self.orientation, self.colours = header.size, "RGB", header.orientation, header.colours
        self.bytes_per_pixel = 8 * (3 + header.channels)  # libjxl may keep each band as integers and as floats
        exif = parts.get(b"Exif", b"")
        self.info |= {"xmp": parts.get(b"xml ", b""), "exif": exif[4 + int.from_bytes(exif[:4]) :]}

    def _parts(self) -> dict[bytes, bytes]:
        """Metadata, unpacked, and the start of the codestream."""
        parts: dict[bytes, bytes] = {}
        for kind, place in boxes(self._data):
            content = self._data[place.start : min(place.stop, place.start + MAX_METADATA)]
            if kind == b"jxlp":  # a numbered piece of the codestream
                kind, content = b"jxlc", parts.get(b"jxlc", b"") + content[4:_HEADER]
            elif kind == b"brob" and content[:4] in (b"xml ", b"Exif") and content[:4] not in parts:
                kind, packed, content = content[:4], content[4:], b""
                with suppress(RuntimeError):
                    content = bytes(imagecodecs.brotli_decode(packed, out=MAX_METADATA))
            if kind in (b"jxlc", b"jbrd", b"xml ", b"Exif"):
                parts[kind] = content[:_HEADER] if kind == b"jxlc" else content
        return parts

    def decode(self) -> Image.Image:
        header = self._header
        if self._is_from_jpeg and header.has_profile:  # only the JPEG, rebuilt, gives the profile
            with suppress(RuntimeError):  # it cannot be once its metadata has been edited
                jpeg = JpegImageFile(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(self._data, numthreads=1)))
                self.info["icc_profile"] = jpeg.info.get("icc_profile")
                jpeg.load()
                return jpeg
        values = imagecodecs.jpegxl_decode(self._data, 0, keeporientation=True, numthreads=workers.threads())
        if values.ndim == 3 and values.shape[:2] != self.size[::-1]:  # grey, and planes that are not transparency
            values = values[0]
        return Image.fromarray(levels(values, 1 if values.dtype.kind == "f" else 2**header.bits - 1))


class _Header:
    """The fields in the order in which they are packed. One that is not needed is read only to get past it."""

    def __init__(self, data: bytes) -> None:
        self._left = int.from_bytes(data, "little")
        self.size = self._dimensions()
        self.orientation, self.bits, self.channels, self.has_profile, self.colours = 1, 8, 0, False, Colours()
        if self._take(1):  # everything is as usual
            return
        if self._take(1):
            self.orientation = 1 + self._take(3)
            self._pass_sizes_and_timing()
        self.bits = self._depth()
        self._take(1)
        self.channels = self._choice((0, 0), (1, 0), (2, 4), (1, 12))
        if self.channels > _MOST_CHANNELS or _BLACK in [self._channel() for _ in range(self.channels)]:
            raise PhotoError(f"JPEG XL in CMYK, or with over {_MOST_CHANNELS} extra channels, cannot be read")
        is_lossy = self._take(1)
        if not self._take(1):
            self.has_profile, space = bool(self._take(1)), self._enum()
            if not self.has_profile and space != _XYB:
                self.colours = self._colours(space)
            elif is_lossy:
                self.colours = Colours(curve=LINEAR)  # what libjxl gives in place of a profile's colours

    def _take(self, bits: int) -> int:
        self._left, value = self._left >> bits, self._left & (2**bits - 1)
        return value

    def _choice(self, *ways: tuple[int, int]) -> int:
        """The standard's U32: two bits choose an offset and a number of bits to add to it."""
        offset, bits = ways[self._take(2)]
        return offset + self._take(bits)

    def _enum(self) -> int:
        return self._choice((0, 0), (1, 0), (2, 4), (18, 6))

    def _dimensions(self) -> tuple[int, int]:
        is_small = self._take(1)

        def side() -> int:
            return 8 * (self._take(5) + 1) if is_small else self._choice((1, 9), (1, 13), (1, 18), (1, 30))

        height, shape = side(), self._take(3)
        return height * _SHAPES[shape - 1][0] // _SHAPES[shape - 1][1] if shape else side(), height

    def _pass_sizes_and_timing(self) -> None:
        if self._take(1):  # the size to show it at
            self._dimensions()
        if self._take(1):  # a preview's
            ways = ((16, 0), (32, 0), (1, 5), (33, 9)) if self._take(1) else ((1, 6), (65, 8), (321, 10), (1345, 12))
            self._choice(*ways)
            if not self._take(3):
                self._choice(*ways)
        if self._take(1):  # an animation's rate and loops
            self._choice((100, 0), (1000, 0), (1, 10), (1, 30))
            self._choice((1, 0), (1001, 0), (1, 8), (1, 10))
            self._choice((0, 0), (0, 3), (0, 16), (0, 32))
            self._take(1)

    def _depth(self) -> int:
        if not self._take(1):
            return self._choice((8, 0), (10, 0), (12, 0), (1, 6))
        bits = self._choice((32, 0), (16, 0), (24, 0), (1, 6))
        self._take(4)  # how many are the exponent's
        return bits

    def _channel(self) -> int:
        if self._take(1):
            return _ALPHA
        kind = self._enum()
        self._depth()
        self._choice((0, 0), (3, 0), (4, 0), (1, 3))  # its scale
        self._take(8 * self._choice((0, 0), (0, 4), (16, 5), (48, 10)))  # its name
        self._take({_ALPHA: 1, _SPOT: 64}.get(kind, 0))
        if kind == _SENSOR:
            self._choice((1, 0), (0, 2), (3, 4), (19, 8))
        return kind

    def _colours(self, space: int) -> Colours:
        if self._enum() == _CUSTOM:  # white, which is shown as white whatever it is
            self._coordinates(2)
        named = self._enum() if space == _RGB else 1
        primaries = self._coordinates(6) if named == _CUSTOM else PRIMARIES.get(named, BT709)
        return Colours(primaries, gamma=1e7 / self._take(24)) if self._take(1) else Colours(primaries, self._enum())

    def _coordinates(self, count: int) -> tuple[float, ...]:
        packed = [self._choice((0, 19), (2**19, 19), (2**20, 20), (2**21, 21)) for _ in range(count)]
        return tuple((-(each + 1) // 2 if each % 2 else each // 2) / 1e6 for each in packed)
