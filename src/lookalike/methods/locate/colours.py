"""Colours as soft histograms of chromaticity, so that a thing's lit side and its shaded side fall in the same bins."""

import numpy as np

from lookalike.arrays import Floats, Pixels
from lookalike.features.extractor import resize

# Three greys, and then two rings of hues. The third coordinate is lightness, which counts for little.
_PALETTE = np.array(
    [(0, 0, light) for light in (-0.25, -0.08, 0.1)]
    + [
        (chroma * np.cos(hue), chroma * np.sin(hue), 0)
        for chroma, hues in ((0.35, 8), (0.65, 12))
        for hue in np.arange(hues) * 2 * np.pi / hues
    ],
    np.float32,
)
_OPPONENTS = np.array([[0.866, -0.866, 0], [0.5, 0.5, -1]], np.float32).T
_DARK, _VIVID, _LIGHTNESS, _SOFTNESS = 12, 0.15, 0.17, 0.04


def colour_grid(pixels: Pixels, cells: tuple[int, ...]) -> Floats:
    """(rows, columns, colours): a histogram for each of these columns and rows."""
    rgb = resize(pixels, (3 * cells[0], 3 * cells[1])).astype(np.float32) + _DARK
    hue = rgb @ _OPPONENTS / rgb.sum(axis=2, keepdims=True)
    hue /= np.linalg.norm(hue, axis=2, keepdims=True) + _VIVID
    points = np.dstack([hue, _LIGHTNESS * np.log(rgb.max(axis=2) / 128)])
    nearness = (2 * points @ _PALETTE.T - (_PALETTE**2).sum(axis=1)) / _SOFTNESS
    shares = np.exp(nearness - nearness.max(axis=2, keepdims=True))
    shares /= shares.sum(axis=2, keepdims=True)
    return np.asarray(shares.reshape(cells[1], 3, cells[0], 3, -1).mean(axis=(1, 3)), np.float32)


def histogram(pixels: Pixels, weights: Floats) -> Floats:
    """The square roots of one, so that a product of two is their Bhattacharyya coefficient."""
    return np.asarray(np.sqrt(np.tensordot(weights, colour_grid(pixels, weights.shape[::-1])) / weights.sum()))
