"""A path, a file's bytes, a Pillow image or an array to upright, reduced sRGB pixels.

Every input is reduced in the same two steps: by the largest of 1, 2, 4 and 8 that leaves enough pixels, then to the
exact size by area. A JPEG's decoder does the first step itself, at a fraction of the cost of decoding in full.
"""

import functools
import io
import os
import threading
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from lookalike.errors import PhotoError
from lookalike.photos.opening import check_size, open_image, photo_errors
from lookalike.photos.photo import Box, Photo, PhotoLike, fitted_size

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_CALLERS_FILE = threading.Lock()  # a caller may hand one lazily opened image to several threads
BACKGROUND = "white"
_PQ = 16  # the transfer characteristic of HDR10, in ITU-T H.273


def read_photo(image: PhotoLike, max_size: int, box: Box | None = None) -> Photo:
    """The photo, or the part of it inside `box`, with its longer side at most `max_size`. Raises `PhotoError`."""
    with photo_errors():
        if isinstance(image, Image.Image):
            image = _borrow(image)
        if isinstance(image, np.ndarray):
            image = image_from_array(image)
        if isinstance(image, Image.Image):
            return _reduce(image, max_size, box)
        if not isinstance(image, str | os.PathLike | bytes):
            raise PhotoError(f"a photo is a path, bytes, a Pillow image or an array, not {type(image).__name__}")
        with open_image(image) as opened:
            return _reduce(opened, max_size, box)


def encode_jpeg(pixels: NDArray[np.uint8], quality: int = 90) -> bytes:
    """A JPEG file with no metadata."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


def _borrow(image: Image.Image) -> Image.Image | bytes:
    """A caller's JPEG that is not decoded yet is read from its bytes: `draft` would shrink their image."""
    check_size(*image.size)
    with _CALLERS_FILE:
        if isinstance(image, ImageFile.ImageFile) and image.tile:
            if image.fp is None or getattr(image.fp, "closed", False):
                raise PhotoError("the Pillow image's file was closed before its pixels were loaded")
            if image.format in ("JPEG", "MPO") and image.tell() == 0 and not image.decoderconfig:
                image.fp.seek(0)  # Pillow seeks for itself when it loads
                return image.fp.read()
        image.load()
    return image


def _reduce(image: Image.Image, max_size: int, box: Box | None) -> Photo:
    if image.format == "TIFF":
        image.load()  # Pillow turns a TIFF upright as it loads, and drops the tag
    orientation = _orientation(image)
    stored = image.size
    size = (stored[1], stored[0]) if orientation >= 5 else stored
    whole = Box(0, 0, *size)
    region = whole if box is None else _clip(Box(*box), whole)
    target = fitted_size(region.width, region.height, max_size)
    step = next(step for step in (8, 4, 2, 1) if region.width >= step * target[0] and region.height >= step * target[1])

    drafted = step > 1 and region == whole and image.format in ("JPEG", "MPO") and _draft(image, step)
    flat = flatten(image)
    if drafted:
        flat = _without_slivers(flat, stored, step)
    if orientation in _TURNS:
        flat = flat.transpose(_TURNS[orientation])
    if not drafted and (step > 1 or region != whole):
        flat = _without_slivers(flat.reduce(step, region), (region.width, region.height), step)

    pixels = np.array(flat)
    if flat.size != target:
        import cv2

        pixels = np.asarray(cv2.resize(pixels, target, interpolation=cv2.INTER_AREA), np.uint8)
    return Photo(to_srgb(pixels, flat.mode, image.info.get("icc_profile")), size, region)


def _draft(image: Image.Image, step: int) -> bool:
    return image.draft(None, (image.width // step, image.height // step)) is not None


def _without_slivers(reduced: Image.Image, size: tuple[int, int], step: int) -> Image.Image:
    """Drop a last row or column that stands for less than half a step: it would stretch every coordinate."""
    width, height = ((side + step // 2) // step for side in size)
    return reduced if reduced.size == (width, height) else reduced.crop((0, 0, width, height))


def _orientation(image: Image.Image) -> int:
    if image.format == "PNG":
        image.load()  # its EXIF may follow the pixels, whose errors must not pass for damaged EXIF
    try:
        orientation = image.getexif().get(Tag.Orientation)
    except Exception:  # viewers show a photo with damaged EXIF as it is stored
        return 1
    return orientation if orientation in _TURNS else 1


def _clip(box: Box, whole: Box) -> Box:
    left, top, right, bottom = (round(side) for side in box)
    clipped = Box(max(left, 0), max(top, 0), min(right, whole.right), min(bottom, whole.bottom))
    if clipped.width <= 0 or clipped.height <= 0:
        sides = ",".join(map(str, box))
        raise PhotoError(f"the box {sides} holds no part of the photo, which is {whole.width} × {whole.height}")
    return clipped


def flatten(image: Image.Image) -> Image.Image:
    """Decode `image`. The result is `image` itself where nothing needs changing."""
    _refuse_what_decodes_wrongly(image)
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        image = _deep_grey(image)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("LA" if image.mode == "La" else "RGBA")
        image = Image.new("RGB", image.size, BACKGROUND)
        image.paste(layer, mask=layer)
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if image.mode == "1" else "RGB")


def image_from_array(array: NDArray[np.generic]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise PhotoError(f"the array's shape is {array.shape}, not (height, width) or (height, width, 1 to 4 channels)")
    check_size(array.shape[1], array.shape[0])
    return Image.fromarray(_eight_bits(array))


def _eight_bits(values: NDArray) -> NDArray[np.uint8]:
    kind = values.dtype.kind
    if values.dtype == np.uint8:
        return values
    if kind == "b":
        return values.astype(np.uint8) * np.uint8(255)
    if kind == "u" and values.itemsize == 2:
        return (values >> 8).astype(np.uint8)
    if kind not in "iuf":
        raise PhotoError(f"its pixels are of type {values.dtype}, not numbers")
    low, high = values.min(), values.max()
    if kind == "f" and low >= -0.01 and high <= 1.01:  # resampling overshoots a little
        return np.rint(values.clip(0, 1) * 255).astype(np.uint8)
    if low >= 0 and high <= 255 and (kind != "f" or not (values % 1).any()):
        return values.astype(np.uint8)
    raise PhotoError(
        f"its {values.dtype} pixels run from {low:g} to {high:g}, so white is unknown: "
        "give 8 or 16 unsigned bits, or floats from 0 to 1"
    )


def _deep_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255."""
    values = np.asarray(image)
    tags = getattr(image, "tag_v2", {})
    grey = _eight_bits(values << 4 if tags.get(Tag.BitsPerSample) == (12,) else values)
    if tags.get(Tag.PhotometricInterpretation) == 0:  # zero is white
        grey = 255 - grey
    if "transparency" in image.info:
        grey = np.dstack([grey, _eight_bits(values != image.info["transparency"])])
    return Image.fromarray(grey)


def _refuse_what_decodes_wrongly(image: Image.Image) -> None:
    tags = getattr(image, "tag_v2", {})
    bits = tags.get(Tag.BitsPerSample, ())
    if tags.get(Tag.PlanarConfiguration) == 2 and len(bits) > 1 and bits[0] > 8 and tags.get(Tag.Compression, 1) == 1:
        raise PhotoError("uncompressed 16-bit TIFF with separate colour planes cannot be read: save it interleaved")
    if image.info.get("nclx_profile", {}).get("transfer_characteristics") == _PQ:
        raise PhotoError("HDR photos with the PQ curve cannot be read: export it in standard dynamic range")


def to_srgb(pixels: NDArray[np.uint8], mode: str, profile: bytes | None) -> NDArray[np.uint8]:
    """`pixels` are L, RGB or CMYK, as `mode` says. Like a viewer, this ignores a profile that cannot be applied."""
    transform = _transform(profile, mode) if isinstance(profile, bytes) and mode != "L" else None
    if mode == "RGB" and transform is None:
        return pixels
    image = Image.frombytes(mode, (pixels.shape[1], pixels.shape[0]), pixels.tobytes())
    return np.array(transform.apply(image) if transform else image.convert("RGB"))


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None also for the many profiles that are sRGB under another name, so that those photos cost nothing more."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        colours = np.mgrid[15:256:40, 15:256:40, 15:256:40].reshape(3, 1, -1).T
        if np.abs(np.asarray(transform.apply(Image.fromarray(colours.astype(np.uint8)))) - colours).max() <= 3:
            return None
    return transform
