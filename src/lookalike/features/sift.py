"""Lowe's SIFT, and Arandjelović and Zisserman's RootSIFT, on OpenCV."""

import math
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Pixels
from lookalike.features.extractor import Extractor, Features


@dataclass(frozen=True)
class Sift(Extractor):
    name: ClassVar[str] = "sift"
    dim: ClassVar[int] = 128
    largest_distance: ClassVar[float] = 512 * math.sqrt(2)  # descriptors have length 512 and no negative part

    max_features: int = 0  # keep this many of the strongest; 0 keeps all
    contrast: float = 0.04

    def describe(self, pixels: Pixels) -> Features:
        sift = cv2.SIFT.create(self.max_features, 3, self.contrast, 10, 1.6, cv2.CV_8U)
        points, descriptors = sift.detectAndCompute(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), None)
        # OpenCV counts from pixel centres, and its doubled first octave adds a quarter of a pixel.
        keypoints = np.array([(*p.pt, p.size, p.angle) for p in points], np.float32).reshape(-1, 4)
        keypoints[:, :2] += 0.25
        rows = np.asarray(descriptors if points else np.empty((0, self.dim)), np.uint8)
        order = np.lexsort(keypoints.T)  # OpenCV's own order can depend on its threads
        return Features(self.finish(rows[order]), keypoints[order], (pixels.shape[1], pixels.shape[0]))

    def finish(self, descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return descriptors


@dataclass(frozen=True)
class RootSift(Sift):
    """Set to find about as many features in a small or dim photo as in a large and crisp one."""

    name: ClassVar[str] = "rootsift"

    max_features: int = 1200
    contrast: float = 0.02
    min_size: int = 350  # a smaller photo is enlarged towards this, at most twofold

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        scale = min(2, min(self.min_size, self.max_size) / max(width, height))
        return (round(width * scale), round(height * scale)) if scale > 1 else super().input_size(width, height)

    def finish(self, descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """512 √(d / Σd), so that Euclidean distance compares the histograms as Hellinger's does."""
        shares = descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True, dtype=np.float32), 1)
        return np.minimum(np.rint(512 * np.sqrt(shares)), 255).astype(np.uint8)
