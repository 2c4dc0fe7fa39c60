"""The photo laid over one example, pixel by pixel.

Two flavours of one product share a logo and a layout, and so many matches. What tells them apart is the rest.
"""

from dataclasses import dataclass
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats, Pixels
from lookalike.features.extractor import resize
from lookalike.features.networks import backbone
from lookalike.photos.photo import fitted_size

_SIZE = 128  # at which pixels are compared
_TEXTURED = 60  # the variance of detail at which a pixel counts half
_DARK, _GREY = 15, 0.004  # added to each channel before its logarithm, and to the variance of their differences


@dataclass(frozen=True, eq=False)
class Overlay:
    """Every array is in the frame of the example, reduced."""

    to_photo: Doubles  # 3 × 3
    photo_size: tuple[int, ...]
    ours: Floats  # the photo's pixels
    theirs: Floats
    inside: NDArray[np.bool_]  # the photo
    subject: Floats  # how much each pixel belongs to the example's
    near: Floats  # from 0 to 1, to a matched keypoint
    pattern: Floats  # from 0 to 1, by the local correlation of detail
    textured: Floats  # from 0 to 1, in the example
    either_textured: Floats

    @classmethod
    def of(cls, photo: Pixels, example: Pixels, subject: Floats, matrix: Doubles, matched: Floats) -> Self:
        """`subject` is by a layout's cells. `matrix` is from the example's pixels, which `matched` points are in."""
        size = fitted_size(example.shape[1], example.shape[0], _SIZE)
        scale = example.shape[1] / size[0]
        to_photo, rgba = matrix @ np.diag([scale, scale, 1]), cv2.cvtColor(photo, cv2.COLOR_RGB2RGBA)
        warped = _warped(rgba, to_photo @ np.diag([0.5, 0.5, 1]), np.multiply(size, 2))
        ours, theirs = resize(warped, size).astype(np.float32), resize(example, size).astype(np.float32)

        a, b = (_blur(each[..., :3].mean(axis=2), 0.7) for each in (ours, theirs))
        a, b = a - _blur(a, 2.5), b - _blur(b, 2.5)
        ab, aa, bb = _blur(a * b, 3), _blur(a * a, 3), _blur(b * b, 3)
        near = np.zeros(size[::-1], np.float32)
        x, y = np.minimum(matched / scale, np.array(size) - 1).astype(int).T
        near[y, x] = 1
        near = _blur(near, 9)
        return cls(
            to_photo,
            photo.shape[1::-1],
            ours[..., :3],
            theirs,
            inside=ours[..., 3] > 250,
            subject=np.asarray(cv2.resize(subject.reshape(backbone.SIDE, -1), size), np.float32),
            near=near / (near + 0.1 * near.max()),
            pattern=np.clip(2 * ab / np.sqrt((aa + 4) * (bb + 4)) - 0.5, 0, 1),
            textured=bb / (bb + _TEXTURED),
            either_textured=np.maximum(aa, bb) / (np.maximum(aa, bb) + _TEXTURED),
        )

    def agreement(self, own_subject: Floats) -> float:
        """From 0 to 1.4: how far pattern and colour agree over the example's subject, and where both subjects overlap.

        `own_subject` is the photo's, in the cells of its layout.
        """
        whole = self.subject * self.textured
        if (matched := whole * self.inside * self.near).sum() < 1:
            return 0
        x, y = np.divide(backbone.SIDE, self.photo_size)
        to_cells, size = np.array([[x, 0, -0.5], [0, y, -0.5], [0, 0, 1]]) @ self.to_photo, whole.shape[::-1]
        own = self.inside * _warped(own_subject.reshape(backbone.SIDE, -1), to_cells, size, cv2.BORDER_REPLICATE)
        colour, shared = self._colours_alike(matched), (self.subject * own) ** 2 * self.either_textured
        over_theirs = _mean(self.inside * self.pattern, whole) * _mean(colour, matched)
        return over_theirs + 0.4 * _mean(self.pattern * colour, shared)

    def pattern_agreement(self) -> float:
        """From 0 to 1, over what the photo shows of the example's subject, whatever the colours."""
        return _mean(self.pattern, self.subject**2 * self.inside * self.either_textured)

    def hue_correlation(self) -> float:
        """Of how colour changes from place to place. In logarithms, the light's own colour drops out."""
        weights = (self.subject**2 * self.inside).ravel()
        weights /= weights.sum() + 1e-6
        logs = (np.log(_blur(each, 2) + _DARK).reshape(-1, 3) for each in (self.ours, self.theirs))
        a, b = (hue - weights @ hue for each in logs for hue in [each - each.mean(axis=1, keepdims=True)])
        ab, aa, bb = (float(weights @ (x * y).sum(axis=1)) + _GREY for x, y in ((a, b), (a, a), (b, b)))
        return float(ab / (aa * bb) ** 0.5)

    def _colours_alike(self, weights: Floats) -> Floats:
        """From 0 to 1 at each pixel, after one gain for the exposure and half of each channel's own for the light."""
        ours, theirs = self.ours, self.theirs
        gains = (weights.ravel() @ theirs.reshape(-1, 3) + 1) / (weights.ravel() @ ours.reshape(-1, 3) + 1)
        pair = (np.minimum(_blur(each, 1.5), 255) for each in (ours * np.sqrt(gains * gains.mean()), theirs))
        first, second = (cv2.cvtColor(each.astype(np.uint8), cv2.COLOR_RGB2LAB) for each in pair)
        return np.exp(cv2.absdiff(first, second).astype(np.float32) ** 2 @ np.array([0.03, 1, 1], np.float32) / -200)


def _warped(image: NDArray[Any], to_image: NDArray[Any], size: Any, border: int = cv2.BORDER_CONSTANT) -> NDArray[Any]:
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    return np.asarray(cv2.warpPerspective(image, to_image, size, flags=flags, borderMode=border))


def _mean(values: NDArray[np.floating], weights: NDArray[np.floating]) -> float:
    return float((values * weights).sum() / (weights.sum() + 1e-3))


def _blur(image: NDArray[np.floating], sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)
