"""A Pillow image for the formats whose pixels another library decodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag


class DecodedFile(ImageFile.ImageFile):
    orientation = 1

    def decode(self) -> Image.Image:
        """As it is stored: not turned."""
        raise NotImplementedError

    def load(self) -> Any:
        if self._im is None:
            decoded = self.decode()
            self.im, self._mode, self._size = decoded.im, decoded.mode, decoded.size
        return Image.Image.load(self)

    def getexif(self) -> Image.Exif:
        exif = Image.Exif()
        exif[Tag.Orientation] = self.orientation
        return exif


def levels(values: NDArray, white: float) -> NDArray[np.uint8]:
    """8 bits, with whatever lies outside black and white clipped."""
    if values.dtype == np.uint8 and white == 255:
        return values
    result = np.empty(values.shape, np.uint8)
    for row, out in zip(values, result, strict=True):  # by rows, so as not to hold it all again in floats
        out[:] = np.rint(np.nan_to_num(row.astype(np.float32) / white).clip(0, 1) * 255)
    return result
