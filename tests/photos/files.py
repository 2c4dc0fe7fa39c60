"""Photos' files, made in memory."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image, ImageCms


def saved(image, format, **options):
    file = io.BytesIO()
    if format == "HEIF":
        pillow_heif.from_pillow(image).save(file, **options)
    elif format == "JXL":
        file.write(imagecodecs.jpegxl_encode(np.asarray(image), **options))
    else:
        image.save(file, format, **options)
    return file.getvalue()


def difference(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    assert a.shape == b.shape
    return np.abs(a - b).mean()


def tagged(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def red_and_blue_swapped():
    """An ICC profile."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


def png_header(width, height):
    """A PNG that claims this size, and has one pixel."""
    data = bytearray(saved(Image.new("RGB", (1, 1)), "PNG"))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def blank_webp(width, height):
    """A whole file of a few dozen bytes, because a pixel of the only colour takes no bits."""
    data = bytearray(saved(Image.new("RGB", (1, 1)), "WEBP", lossless=True))
    data[21:25] = struct.pack("<I", width - 1 | height - 1 << 14)
    return bytes(data)
