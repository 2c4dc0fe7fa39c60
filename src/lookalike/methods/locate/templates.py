"""What to look for: the outline of each example's thing, and its patches and colours, whole and in parts."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Numbers, Pixels
from lookalike.features.extractor import LARGEST_SIZE, Extractor, resize, unit
from lookalike.features.networks.backbone import CHANNELS, SIDE, plain_layout
from lookalike.gallery.examples import Examples
from lookalike.geometry.boxes import pooled
from lookalike.methods.auto.matching import SHORTLIST
from lookalike.methods.locate.colours import histogram
from lookalike.methods.locate.margins import foreground, textured
from lookalike.methods.locate.tiles import patch_grid
from lookalike.photos.photo import Box, fitted_size

PARTS = 4  # along each side of a thing
_KEPT = 2000  # templates, of 30 KB each


@dataclass(frozen=True, eq=False)
class Template:
    whole: Floats  # (dim,) the mean of the thing's patches, at length 1
    parts: Floats  # (PARTS², dim), each of length 1
    weights: Floats  # (PARTS²,) how much of the thing each part holds
    colours: Floats  # the square roots of a histogram
    shape: float  # the logarithm of its width over its height

    def pose(self, parts: Floats) -> float:
        """How well (PARTS, PARTS, dim) sums of patches agree with its own, each in its place."""
        return float(np.einsum("id,id->i", unit(parts).reshape(self.parts.shape), self.parts) @ self.weights)


class Templates:
    """Of the examples that are `wanted`. Each is made when it is first asked for, and threads may share them."""

    def __init__(self, examples: Examples, visual: Extractor | None, wanted: NDArray[np.bool_]) -> None:
        self._examples, self._visual = examples, visual
        self.wanted = wanted & (examples.copies.sizes > 0)
        self._made: dict[int, Template] = {}
        self._outlines: dict[int, Floats] = {}
        self._subjects: Floats | None = None

    def prepare(self) -> None:
        """A large gallery needs nearly each `whole`, which can be had at a small part of a template's cost."""
        if self._visual and self._subjects is None and self.wanted.sum() > SHORTLIST:
            grids = map(self.patches, np.flatnonzero(self.wanted).tolist())
            self._subjects = unit(np.array([np.tensordot(weights, grid) for grid, weights in grids]))

    def shortlist(self, regions: Floats) -> Numbers:
        """The examples that are most like any of these (n, dim) means of patches."""
        self.prepare()
        numbers = np.flatnonzero(self.wanted)
        if self._subjects is None:
            return numbers
        best = (self._subjects @ regions.T).max(axis=1)
        return np.sort(numbers[np.argsort(-best, kind="stable")[:SHORTLIST]])

    def outline(self, number: int) -> Floats:
        """(points, 2) around the thing, in the example's reduced copy. A box that the user drew is kept whole."""
        if number not in self._outlines:
            record, pixels = self._examples.records[number], self._pixels(number)
            is_drawn, mask = record.box != Box(0, 0, *record.size), foreground(pixels)
            mask = textured(pixels) if mask.all() and not is_drawn else mask
            hull = cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8)))[:, 0].astype(np.float32)
            hull += hull > hull.mean(axis=0)  # to the far edges of the last pixels
            low, high = (hull.min(axis=0), hull.max(axis=0)) if is_drawn else (0, mask.shape[::-1])
            self._outlines[number] = ((hull - low) / np.maximum(np.subtract(high, low), 1) * record.frame).astype(
                np.float32
            )
        return self._outlines[number]

    def picture(self, number: int) -> tuple[Pixels, Floats]:
        """The example's reduced copy, and how much each cell of its layout belongs to the thing."""
        thing = cv2.resize(foreground(self._pixels(number)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        return self._pixels(number, LARGEST_SIZE), _subject(self._layout(number)) * thing.astype(np.float32)

    def __getitem__(self, number: int) -> Template:
        if (template := self._made.get(number)) is None:
            (grid, weights), pixels, outline = self.patches(number), self._pixels(number), self.outline(number)
            cells = weights.shape[::-1]
            weights = weights * (0.1 + cv2.resize(foreground(pixels), cells, interpolation=cv2.INTER_AREA))
            shares = (
                np.linspace(outline.min(axis=0), outline.max(axis=0), PARTS + 1) / self._examples.records[number].frame
            )
            parts = pooled(np.dstack([grid, weights]), *(shares * cells).T).reshape(PARTS**2, -1)
            template = Template(
                unit(np.einsum("rc,rcd->d", weights, grid)),
                unit(parts[:, :-1]),
                parts[:, -1] / parts[:, -1].sum(),
                histogram(pixels, weights**2),
                float(np.log(np.divide(*np.ptp(outline, axis=0).clip(1)))),
            )
            self._made = self._made if len(self._made) < _KEPT else {}
            self._made[number] = template
        return template

    def patches(self, number: int) -> tuple[Floats, Floats]:
        """Their grid, and how much each belongs to the subject."""
        assert self._visual
        grid = patch_grid(self._examples.features(number, self._visual.name))
        return grid, subject_grid(self._layout(number), grid.shape[:2])

    def _layout(self, number: int) -> NDArray[np.floating]:
        return self._examples.kinds[self._visual.name].outputs["layout"][number] if self._visual else plain_layout()

    def _pixels(self, number: int, max_size: int = 160) -> Pixels:
        if (photo := self._examples.photo(number)) is None:  # it has just been erased
            return np.zeros((2, 2, 3), np.uint8)
        return resize(photo.pixels, fitted_size(photo.pixels.shape[1], photo.pixels.shape[0], max_size))


def subject_grid(layout: NDArray[np.floating], shape: tuple[int, ...]) -> Floats:
    """How much each patch of a grid of this shape counts as the subject."""
    return np.asarray(cv2.resize(_subject(layout), shape[::-1]) ** 2 + np.float32(1e-6))


def _subject(layout: NDArray[np.floating]) -> Floats:
    return np.asarray(layout.reshape(SIDE, SIDE, CHANNELS)[..., 3], np.float32)
