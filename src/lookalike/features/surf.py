"""Bay, Tuytelaars and Van Gool's SURF, on mahotas. It is patented in the United States, and so an extra."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import cv2
import numpy as np

from lookalike.arrays import Pixels
from lookalike.errors import missing_extra
from lookalike.features.extractor import Extractor, Features

_LENGTH, _ZERO = 160, 100  # a unit descriptor's parts lie between about −0.6 and 0.9, which this fits into a byte
_ZOOM = 2  # as SIFT doubles the photo, to find small features
_BORDER = 64  # mahotas finds nothing near an edge
_OCTAVES = _SCALES = 4


@dataclass(frozen=True)
class Surf(Extractor):
    name: ClassVar[str] = "surf"
    dim: ClassVar[int] = 64
    largest_distance: ClassVar[float] = 2 * _LENGTH

    max_features: int = 2000  # keep this many of the strongest
    threshold: float = 0.1
    window: float = 1.6  # the described region, as a multiple of the usual one

    def prepare(self, folder: Path | None = None) -> None:
        _mahotas_surf()

    def describe(self, pixels: Pixels) -> Features:
        surf, (height, width) = _mahotas_surf(), pixels.shape[:2]
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        larger = cv2.resize(grey, (_ZOOM * width, _ZOOM * height), interpolation=cv2.INTER_CUBIC)
        integral = surf.integral(np.pad(larger, _BORDER, mode="edge"))
        points = surf.interest_points(
            integral, _OCTAVES, _SCALES, 1, self.threshold, self.max_features, is_integral=True
        )
        # A row is y, x, scale, strength, sign, the angle anticlockwise in radians, and the descriptor.
        found = surf.descriptors(integral, points * [1, 1, self.window, 1, 1], is_integral=True)
        y, x = (found[:, :2].T - _BORDER + 0.5) / _ZOOM
        keypoints = np.column_stack([x, y, 2 * found[:, 2] / _ZOOM, np.degrees(-found[:, 5]) % 360])
        kept = (x >= 0) & (x <= width) & (y >= 0) & (y <= height) & np.isfinite(found).all(axis=1)
        descriptors = np.clip(np.rint(_LENGTH * found[kept, 6:] + _ZERO), 0, 255).astype(np.uint8)
        return Features(descriptors, keypoints[kept].astype(np.float32), (width, height))


def _mahotas_surf() -> Any:
    try:
        from mahotas.features import surf
    except ImportError:
        raise missing_extra("the kind of feature surf", "surf") from None
    return surf
