"""Photos from scikit-image's wheel. Only the motorcycle was photographed twice, so the other views are synthesised."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

import cv2
import numpy as np

from lookalike.arrays import Pixels
from lookalike.photos.reading import read_photo

CREDITS = """\
The demo's photos are sample data from scikit-image, or are made from it.

motorcycle  Middlebury 2014 stereo data, by Nera Nesic, Porter Westling, Xi Wang, York Kitajima, Greg Krathwohl and
            Daniel Scharstein. Middlebury grants permission to use and publish it, and asks to cite Scharstein et al.,
            "High-resolution stereo datasets with subpixel-accurate ground truth", GCPR 2014.
coffee      Rachel Michetti, courtesy of Pikolo Espresso Bar. CC0.
cat         Stefan van der Walt. CC0.
rocket      SpaceX. Public domain.
astronaut   NASA. Public domain.
coins       Brooklyn Museum. No known copyright restrictions.
gravel      CC0Textures. CC0.
"""

Corners = list[tuple[float, float]]  # clockwise from the top left, as shares of the width and height
_SIZE = 720, 540
_WHOLE: Corners = [(0, 0), (1, 0), (1, 1), (0, 1)]


@dataclass(frozen=True)
class Sample:
    name: str
    origin: str
    pixels: Callable[[], Pixels]


def _read(name: str) -> Pixels:
    return read_photo((files("skimage") / "data" / name).read_bytes(), 1000).pixels


def _laid(name: str, corners: Corners, ground: Pixels | None = None, light: float = 1) -> Pixels:
    """The photo with its corners moved to these places, over gravel or else `ground`."""
    photo = cv2.cvtColor(cv2.convertScaleAbs(_read(name), alpha=light), cv2.COLOR_RGB2RGBA)
    below = cv2.resize(_read("gravel.png"), _SIZE) * (0.8, 0.72, 0.62) if ground is None else ground
    source, target = np.multiply(_WHOLE, photo.shape[1::-1]), np.multiply(corners, _SIZE)
    matrix = cv2.getPerspectiveTransform(source.astype(np.float32), target.astype(np.float32))
    above = cv2.warpPerspective(photo, matrix, _SIZE)
    return np.asarray(above[..., :3] + below * (1 - above[..., 3:] / 255), np.uint8)


def _real(name: str, file: str, origin: str = "real") -> Sample:
    return Sample(name, origin, lambda: _read(file))


EXAMPLES = {
    "cat": _real("cat.jpg", "chelsea.png"),
    "coffee": _real("coffee.jpg", "coffee.png"),
    "motorcycle": _real("motorcycle.jpg", "motorcycle_left.png"),
    "rocket": _real("rocket.jpg", "rocket.jpg"),
}
EXPLAINED = Sample(
    "print.jpg",
    "synthesised: the second camera's motorcycle, askew on gravel",
    lambda: _laid("motorcycle_right.png", [(0.08, 0.3), (0.74, 0.07), (0.95, 0.66), (0.2, 0.93)]),
)
TAGGED = Sample(
    "two-prints.jpg",
    "synthesised: the cat and the coffee, on gravel",
    lambda: _laid(
        "coffee.png",
        [(0.46, 0.42), (0.99, 0.5), (0.95, 0.98), (0.42, 0.9)],
        _laid("chelsea.png", [(0.01, 0.08), (0.55, 0.02), (0.58, 0.5), (0.04, 0.56)]),
    ),
)
PHOTOS = (
    _real("astronaut.jpg", "astronaut.png", "real, and not taught"),
    Sample(
        "close-up.jpg",
        "synthesised: the cat, closer, turned and darker",
        lambda: _laid("chelsea.png", [(-0.05, -0.45), (1.4, -0.1), (1.2, 1.4), (-0.35, 1.05)], light=0.7),
    ),
    _real("coins.jpg", "coins.png", "real, and not taught"),
    _real("garage.jpg", "motorcycle_right.png", "real: the motorcycle, from a second camera"),
    Sample(
        "launch.jpg",
        "synthesised: the rocket, tilted and brighter",
        lambda: _laid("rocket.jpg", [(-0.1, -0.02), (1.2, -0.3), (1.25, 1.2), (-0.2, 1.02)], light=1.3),
    ),
    EXPLAINED,
    TAGGED,
)
