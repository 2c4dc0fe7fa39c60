"""Colours that are named by their primaries and curve, as in ITU-T H.273, to sRGB. HDR is brought into its range."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter

Primaries = tuple[float, ...]  # x and y of red, green and blue
BT709 = (0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
PRIMARIES = {1: BT709, 9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046), 11: _P3, 12: _P3}
LINEAR, SRGB, PQ, DCI, HLG = 8, 13, 16, 17, 18

_D65 = (0.9505, 1.0, 1.0891)  # XYZ
_WHITE = 203  # cd/m² of a sheet of white paper in HDR, by ITU-R BT.2408
_HLG_PEAK = 1000  # cd/m² of the reference display
_KNEE = 0.6  # of white; brighter light is squeezed into what is left
_STEPS = 52  # of the table along each colour, one for every fifth level


@dataclass(frozen=True)
class Colours:
    primaries: Primaries = BT709
    curve: int = SRGB  # any that is not named above is near enough to sRGB's
    gamma: float | None = None  # in place of the curve

    def to_srgb(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return pixels if self == Colours() else np.array(Image.fromarray(pixels).filter(_table(self)))


def hdr_colours(primaries: int, curve: int) -> Colours:
    """Any other curve is left as it is: galleries know a photo by its pixels, and have such photos unconverted."""
    return Colours(PRIMARIES.get(primaries, BT709), curve) if curve in (PQ, HLG) else Colours()


@lru_cache(maxsize=4)
def _table(colours: Colours) -> ImageFilter.Color3DLUT:
    signal = np.indices((_STEPS,) * 3)[::-1].reshape(3, -1).T / (_STEPS - 1)
    to_xyz = _to_xyz(colours.primaries)
    light = (_light(signal, colours, to_xyz[1]) @ np.linalg.solve(_to_xyz(BT709), to_xyz).T).clip(0)
    if colours.curve in (PQ, HLG):
        brightest = light.max(axis=1, keepdims=True).clip(_KNEE)  # all three are scaled alike, which keeps the hue
        over = (brightest - _KNEE) / (1 - _KNEE)
        light *= (_KNEE + (1 - _KNEE) * over / (1 + over)) / brightest
    encoded = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return ImageFilter.Color3DLUT(_STEPS, encoded.clip(0, 1).astype(np.float32))


def _to_xyz(primaries: Primaries) -> NDArray[np.float64]:
    x, y = np.reshape(primaries, (3, 2)).T
    columns = np.array([x, y, 1 - x - y])
    return columns * np.linalg.solve(columns, _D65)


def _light(signal: NDArray[np.float64], colours: Colours, luminance: NDArray[np.float64]) -> NDArray[np.float64]:
    """(n, 3) from 0 to 1, to linear light in which white is 1. PQ and HLG are as in ITU-R BT.2100."""
    if gamma := colours.gamma or {LINEAR: 1, DCI: 2.6}.get(colours.curve):
        return signal**gamma
    if colours.curve == PQ:
        root = signal ** (1 / 78.84375)
        return 10_000 / _WHITE * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
    if colours.curve == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return _HLG_PEAK / _WHITE * scene * (scene @ luminance)[:, None].clip(0) ** 0.2
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)
