"""A coarse map of a photo: the colour of each part, and how likely that part is to be the photo's subject."""

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Pixels
from lookalike.workers import serial_algebra

SIDE = 16
CHANNELS = 4  # CIE L, a, b, and the subject weight from 0 to 1
_CENTRE_SPREAD = 0.2
_LIKENESS = 10


def balanced_lab(pixels: Pixels) -> NDArray[np.float32]:
    """CIE Lab after evening out the exposure and half of the light's colour cast."""
    rgb = pixels.astype(np.float32) + 1
    rgb /= np.sqrt(np.array(cv2.mean(rgb)[:3], np.float32))
    sample = rgb[::2, ::2].ravel()
    rgb /= np.partition(sample, bright := int(0.97 * (sample.size - 1)))[bright]
    lab = cv2.cvtColor(np.rint(255 * np.minimum(rgb, 1)).astype(np.uint8), cv2.COLOR_RGB2LAB)
    return np.asarray((lab - np.array([0, 128, 128])) * [100 / 255, 1, 1], np.float32)


def centrality(points: NDArray[np.floating]) -> NDArray[np.float32]:
    """From 1 at the centre, for (..., 2) points given as shares of the width and height."""
    return np.asarray(np.exp(-((points - 0.5) ** 2).sum(axis=-1) / (2 * _CENTRE_SPREAD**2)), np.float32)


@serial_algebra()
def layout(pixels: Pixels, patches: NDArray[np.float32], centres: NDArray[np.floating]) -> NDArray[np.float32]:
    """(SIDE, SIDE, CHANNELS), from (rows, columns, dim) unit patch features and their (rows, columns, 2) centres.

    A patch is as much the subject as the patches that resemble it are central. So the whole of a central object
    counts, and the sky or shelf behind it does not.
    """
    flat = patches.reshape(-1, patches.shape[-1])
    likeness = np.exp(_LIKENESS * (flat @ flat.T - 1))
    subject = (likeness @ centrality(centres).ravel() / likeness.sum(axis=1)).reshape(patches.shape[:2])
    small = np.asarray(cv2.resize(pixels, (4 * SIDE, 4 * SIDE), interpolation=cv2.INTER_AREA), np.uint8)
    colours = cv2.resize(balanced_lab(small), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.dstack([colours, cv2.resize(subject / subject.max(), (SIDE, SIDE))]).astype(np.float32)


def plain_layout() -> NDArray[np.float32]:
    """(cells, CHANNELS) for a photo that no backbone has seen: no colours, and a subject in the middle."""
    centres = (np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).reshape(-1, 2) + 0.5) / SIDE
    return np.column_stack([np.zeros((SIDE**2, 3)), 0.2 + 0.8 * centrality(centres)]).astype(np.float32)


def cells(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.int32]:
    """Which of the SIDE × SIDE cells hold points given as shares of the width and height."""
    column, row = (np.clip(each * SIDE, 0, SIDE - 1).astype(np.int32) for each in (x, y))
    return np.asarray(row * SIDE + column)
