"""Files that start as TIFF does: ordinary ones, those whose samples Pillow cannot read, and most raw formats."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import TiffImageFile

from lookalike.errors import PhotoError
from lookalike.photos.decoded import DecodedFile, levels
from lookalike.photos.opening import RAW, check_size, kind_of

_FLOAT, _UNCOMPRESSED, _PLANES = 3, 1, 2
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB, _CMYK, _SENSOR = 0, 1, 2, 5, (32803, 34892)
_PREMULTIPLIED, _ALPHA = 1, 2


def open_tiff(stream: BinaryIO) -> ImageFile.ImageFile:
    is_canons = stream.read(10)[8:] == b"CR"
    stream.seek(0)
    tags = Image.Exif()
    tags.load_from_fp(stream)
    stream.seek(0)
    if not tags:
        raise PhotoError("the file ends early")
    is_named_raw = kind_of(Path(getattr(stream, "name", ""))) == RAW
    has_sensor = Tag.DNGVersion in tags or tags.get(Tag.PhotometricInterpretation) in _SENSOR
    starts_with_photo = Tag.ImageWidth in tags and not tags.get(Tag.NewSubfileType, 0) & 1  # not with a preview
    if is_canons or is_named_raw or has_sensor or not starts_with_photo:
        from lookalike.photos.raw import RawFile

        return RawFile(stream)
    width, height = tags[Tag.ImageWidth], tags[Tag.ImageLength]
    tile = tags.get(Tag.TileWidth, 1), tags.get(Tag.TileLength, 1)
    check_size(width, height)
    check_size(*tile)
    if tile[0] * tile[1] > max(4 * width * height, 4096**2):
        raise PhotoError(f"its tiles of {tile[0]} × {tile[1]} pixels are far larger than the picture")
    return _DeepFile(stream) if _is_too_deep(tags) else _OrdinaryFile(stream)


def _is_too_deep(tags: Image.Exif) -> bool:
    """Pillow refuses these, except that it decodes uncompressed 16-bit planes as noise."""
    bits, kind = (np.ravel(tags.get(tag, 1))[0] for tag in (Tag.BitsPerSample, Tag.SampleFormat))
    is_plain_planes = tags.get(Tag.PlanarConfiguration) == _PLANES and tags.get(Tag.Compression, 1) == _UNCOMPRESSED
    return kind == _FLOAT or (tags.get(Tag.SamplesPerPixel, 1) > 1 and bits > (8 if is_plain_planes else 16))


class _OrdinaryFile(TiffImageFile):
    def load_prepare(self) -> None:
        """Pillow applies its own pixel limit again when it allocates a TIFF's memory, unless that is done for it."""
        if self._im is None:
            self.im = Image.new(self.mode, (self.tag_v2[Tag.ImageWidth], self.tag_v2[Tag.ImageLength]), None).im
        super().load_prepare()


class _DeepFile(DecodedFile):
    format = "TIFF"

    def _open(self) -> None:
        import tifffile

        self._page: Any = tifffile.TiffFile(self.fp).pages.first  # type: ignore[arg-type]
        page = self._page
        self._bands = {_WHITE_IS_ZERO: 1, _BLACK_IS_ZERO: 1, _RGB: 3, _CMYK: 4}.get(page.photometric, 0)
        if not self._bands or not self._bands <= page.samplesperpixel <= 5 or page.imagedepth * page.tiledepth > 1:
            raise PhotoError("it is a TIFF of measurements, not a grey, RGB or CMYK picture")
        self._size, self._mode = (page.imagewidth, page.imagelength), "RGB"
        self.orientation = page.tags.valueof(Tag.Orientation, 1)
        self.info["icc_profile"] = page.iccprofile
        self.bytes_per_pixel = 12 + 3 * page.samplesperpixel * page.bitspersample // 8  # packed, unpacked and in place

    def decode(self) -> Image.Image:
        page, bands = self._page, self._bands
        if max(np.add(page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
            raise PhotoError("the file ends early")
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # (plane, height, width, sample)
        values = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
        alpha = page.extrasamples[0] if page.extrasamples and bands < 4 else None
        has_alpha = alpha in (_PREMULTIPLIED, _ALPHA)
        pixels = levels(values[..., : bands + has_alpha], _white(values[..., :bands]))
        if page.photometric == _WHITE_IS_ZERO:
            pixels[..., 0] = 255 - pixels[..., 0]
        mode = {1: "L", 3: "RGB", 4: "CMYK"}[bands] + ("a" if alpha == _PREMULTIPLIED else "A" * has_alpha)
        return Image.frombytes(mode, self.size, pixels.data)


def _white(values: NDArray) -> float:
    """Floats have it at 1, which highlights may pass. A file that mostly lies above that counts in other units."""
    if values.dtype.kind != "f":
        return np.iinfo(values.dtype).max
    high = float(np.max(values, where=np.isfinite(values), initial=0))
    if 1.01 < high <= 255 and all(np.array_equal(row, np.rint(row)) for row in values):
        return 255
    return 1 if high <= 1.01 or np.count_nonzero(values > 1) < values.size / 2 else high
