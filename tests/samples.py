"""Real photos for tests, from those that scikit-image ships."""

import cv2
import numpy as np
from skimage import data

THINGS = ("astronaut", "coffee", "motorcycle", "rocket")
STRANGERS = ("chelsea", "camera", "coins", "brick")


def sample(name, size=(400, 300)):
    pixels = data.stereo_motorcycle()[0] if name == "motorcycle" else getattr(data, name)()
    return cv2.resize(pixels if pixels.ndim == 3 else np.dstack([pixels] * 3), size, interpolation=cv2.INTER_AREA)


def pasted(small, background, left, top):
    canvas = background.copy()
    canvas[top : top + small.shape[0], left : left + small.shape[1]] = small
    return canvas


def package(colour, word):
    pixels = np.full((360, 240, 3), 245, np.uint8)
    pixels[:170] = sample("coffee", (240, 170))
    pixels[190:340, 15:225] = colour
    cv2.putText(pixels, word, (25, 280), cv2.FONT_HERSHEY_DUPLEX, 1.4, (255, 255, 255), 3)
    return pixels
