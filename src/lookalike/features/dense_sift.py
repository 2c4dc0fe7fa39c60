"""SIFT on a regular grid, as in Zhang, Liu, Sun and Wang (2010)."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from lookalike.arrays import Pixels
from lookalike.features.extractor import Extractor, Features
from lookalike.features.sift import Sift

_PATCH_PER_SIZE = 6  # OpenCV's descriptor is 4 cells wide, each 1.5 times the keypoint's size


@dataclass(frozen=True)
class DenseSift(Extractor):
    name: ClassVar[str] = "dense-sift"
    dim: ClassVar[int] = Sift.dim
    largest_distance: ClassVar[float] = Sift.largest_distance

    max_size: int = 300
    step: int = 8
    patch: int = 16

    def describe(self, pixels: Pixels) -> Features:
        """Upright patches that lie wholly inside the photo. A photo of one flat grey has none."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        height, width = grey.shape
        half = self.patch // 2
        centres = [
            (x, y) for y in range(half, height - half + 1, self.step) for x in range(half, width - half + 1, self.step)
        ]
        if not centres or grey.min() == grey.max():
            return Features(np.empty((0, self.dim), np.uint8), np.empty((0, 4), np.float32), (width, height))
        points = [cv2.KeyPoint(x, y, self.patch / _PATCH_PER_SIZE, 0) for x, y in centres]
        _, descriptors = cv2.SIFT.create(0, 3, 0.04, 10, 1.6, cv2.CV_8U).compute(grey, points)
        keypoints = np.array([(x + 0.5, y + 0.5, self.patch, 0) for x, y in centres], np.float32)
        return Features(np.asarray(descriptors, np.uint8), keypoints, (width, height))
