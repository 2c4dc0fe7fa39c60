"""One photo laid over others of a library, with the default method's alignment and agreement, on what is stored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats, Pixels
from lookalike.features.extractor import Features
from lookalike.features.networks import backbone
from lookalike.geometry.alignment import FEWEST, align, project
from lookalike.library.photos import Photos
from lookalike.methods.auto.matching import KEYPOINTS
from lookalike.methods.auto.verification import Verified, agreement
from lookalike.methods.retrieval import signature
from lookalike.methods.retrieval.signature import KEYPOINT, Rows
from lookalike.search import Segments, nearest

_SIDE = 500  # keypoints are aligned as if each photo's longer side had this many pixels
_RATIO, _MOST_MATCHES = 0.92, 200  # bits blur the distances, so Lowe's test is milder than for the values


@dataclass(frozen=True, eq=False)
class Picture:
    """What is compared of a query, or of a library's photo."""

    keypoints: Rows
    subject: Floats  # for each cell of a layout
    pixels: Pixels

    @classmethod
    def of(cls, photos: Photos, keypoints: Rows, features: dict[str, Features], pixels: Pixels) -> Self:
        visual = signature.backbones(photos.extractors).get("visual")
        return cls(keypoints, _subject(features[visual.name].outputs["layout"] if visual else None), pixels)

    @classmethod
    def stored(cls, photos: Photos, number: int) -> Self | None:
        """None for a photo that has just been removed."""
        if not (jpeg := photos.thumbnail(number)):
            return None
        visual = signature.backbones(photos.extractors).get("visual")
        subject = _subject(photos.vectors[f"{visual.name}.layout"][number] if visual else None)
        pixels = np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR_RGB))
        return cls(photos.vectors[signature.KEYPOINTS][number], subject, pixels)

    @cached_property
    def scaling(self) -> Doubles:
        """From where keypoints are aligned to its pixels."""
        return np.diag([*[max(self.pixels.shape[:2]) / _SIDE] * 2, 1])


def _subject(layout: NDArray[np.float16] | None) -> Floats:
    cells = backbone.plain_layout() if layout is None else layout.reshape(-1, backbone.CHANNELS)
    return cells[:, 3].astype(np.float32)


def _points(keypoints: NDArray[np.void]) -> Floats:
    return np.asarray(keypoints["point"] * np.array([_SIDE, _SIDE, _SIDE, 1], np.float32))


@dataclass(frozen=True, eq=False)
class Matches:
    """For each of m photos and each of the query's n keypoints, the nearest keypoint of that photo."""

    points: Floats  # (n, 4) the query's
    worth: Floats  # (n,) by size, and by how much each belongs to the query's subject
    theirs: NDArray[np.void]  # (m, MOST_KEYPOINTS)
    nearest: NDArray[np.int32]  # (m, n)
    margins: Floats  # (m, n) by which each passes the ratio test

    @classmethod
    def of(cls, query: Picture, rows: Rows) -> Self:
        own, theirs = query.keypoints.view(KEYPOINT), np.asarray(rows).view(KEYPOINT)
        points = _points(own := own[own["point"][:, 2] > 0])
        places = points[:, :2] * query.scaling[0, 0] / query.pixels.shape[1::-1]
        worth = KEYPOINTS.weight(query.subject[backbone.cells(*places.T)], points[:, 2] / np.float32(_SIDE))
        starts, counts = np.arange(len(theirs)) * theirs.shape[1], (theirs["point"][..., 2].view("u2") > 0).sum(axis=1)
        bits = [np.unpackbits(np.ascontiguousarray(each["bits"]).ravel()).reshape(-1, 128) for each in (theirs, own)]
        found = nearest(Segments(bits[0], starts, starts + counts), bits[1], 2)
        first, second = (found.distances[..., n].astype(np.float32) for n in (0, 1))
        margins = (_RATIO - np.sqrt((first + 0.01) / (second + 0.01))).clip(0) * (counts >= FEWEST)[:, None]
        return cls(points, worth, theirs, found.indices[..., 0], margins.astype(np.float32))

    def aligned(self, photo: int) -> Verified | None:
        merit = self.margins[photo] * self.worth
        likely = np.argsort(-merit, kind="stable")[: min(_MOST_MATCHES, np.count_nonzero(merit))]
        own, theirs = self.points[likely], _points(self.theirs[photo, self.nearest[photo, likely]])
        found = align(own, theirs, self.worth[likely], _SIDE)
        return Verified(photo, found.matrix, own[found.inliers, :2], theirs[found.inliers, :2]) if found else None


def compared(query: Picture, photo: Picture, found: Verified) -> Verified:
    """With its `agreement`, and a matrix from shares of the query's width and height to those of the photo's."""
    matrix = photo.scaling @ found.matrix @ np.linalg.inv(query.scaling)
    laid = replace(found, matrix=matrix, example_points=found.example_points * query.scaling[0, 0])
    own, theirs = (np.diag([*each.pixels.shape[1::-1], 1.0]) for each in (query, photo))
    agreed = agreement(photo.pixels, query.pixels, photo.subject, query.subject, laid)
    return replace(found, matrix=np.linalg.inv(theirs) @ matrix @ own, agreement=agreed)


def outline(found: Verified) -> Doubles:
    """Left, top, right and bottom of a `compared` query, as shares of the photo's width and height."""
    corners = project(found.matrix, np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])).clip(0, 1)
    return np.concatenate([corners.min(axis=0), corners.max(axis=0)])
