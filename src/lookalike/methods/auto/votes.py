"""Amato and Falchi's vote by local features, graded by how clear and how relevant each vote is.

A feature votes for the example that holds its nearest neighbour, with the weight (1 − d1 / d*)². Here d* is the
distance to the nearest rival example, or the distance of a chance match where that is less. So what recurs under
several labels counts for nothing, and a gallery of one label needs no rivals. Distances include the difference in
colour, and a vote counts by how much both of its ends belong to their photos' subjects.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats
from lookalike.features import layout
from lookalike.features.extractor import Features
from lookalike.lazy import lazy
from lookalike.methods.auto.shortlist import Shortlist
from lookalike.search import nearest

RATIO = 0.9
_LIGHTNESS = np.array([0.3, 1, 1], np.float32)  # lighting changes L far more than a and b
_GREY = 2  # a photo whose a and b stay below this has no colour to compare
_CENTRES = (np.dstack(np.meshgrid(*[np.arange(layout.SIDE)] * 2)).reshape(-1, 2) + 0.5) / layout.SIDE
PLAIN_LAYOUT = np.column_stack([np.zeros((len(_CENTRES), 3)), 0.2 + 0.8 * layout.centrality(_CENTRES)]).astype(
    np.float32
)


@dataclass(frozen=True)
class Voting:
    """How one kind of feature votes. Distances are shares of the extractor's largest."""

    chance: float
    colour: float  # the distance that one unit of Lab adds
    neighbours: int
    weight: Callable[
        [Floats, Floats], Floats
    ]  # of a feature, from its subject weight and its share of the photo's side


PATCHES = Voting(0.5, 0.0075, 1, lambda subject, size: subject**2 + 0.01)
KEYPOINTS = Voting(0.45, 0.007, 2, lambda subject, size: (subject + 0.05) * np.sqrt(np.minimum(100 * size, 6)))


@dataclass(frozen=True, eq=False)
class Matches:
    """For each of m shortlisted examples and each of the photo's n features, the nearest feature of that example."""

    features: Features  # the photo's
    shortlist: Shortlist
    points: Floats  # (m, n, 4) the keypoints at the example's end
    plain: Floats  # (m, n) distances between the descriptors
    ratios: Floats  # (m, n) of those to the distances to the last neighbour asked for
    distances: Floats  # (m, n) with colour
    weights: Floats  # (n,) how much each of the photo's features counts
    subject: Floats  # (m, n) the subject weight at the example's end
    chance: float

    @lazy
    def votes(self) -> Floats:
        """(m, n), with at most one vote in each column."""
        winners, voters = self.distances.argmin(axis=0), np.arange(len(self.weights))
        rival = np.where(self.shortlist.allies[:, winners], 1, self.distances).min(axis=0, initial=self.chance)
        margins = np.maximum(0, 1 - (self.distances[winners, voters] + 1e-3) / (rival + 1e-3))
        votes = np.zeros_like(self.distances)
        votes[winners, voters] = margins**2 * self.weights * self.subject[winners, voters]
        return votes

    def to_rivals(self, example: int) -> Floats:
        """(n,): each feature's distance to the nearest of that example's rivals, up to chance."""
        return np.asarray(self.plain[~self.shortlist.allies[example]].min(axis=0, initial=self.chance))

    @lazy
    def distinct(self) -> Floats:
        """(m,): each example's votes, and its matches that pass Lowe's ratio test within it."""
        passed = np.maximum(0, RATIO - self.ratios) * self.subject * (self.distances < self.chance)
        return np.asarray(passed @ self.weights + self.votes.sum(axis=1))

    @lazy
    def likeness(self) -> Floats:
        """(m, n), from 0 to 1, whatever the rivals are like."""
        return self._likeness(self.distances)

    @lazy
    def covers(self) -> Floats:
        """(m,): how much of the photo's subject each example alone is like."""
        return self.cover(self.likeness)

    @property
    def colourless_likeness(self) -> Floats:
        return self._likeness(self.plain)

    def _likeness(self, distances: Floats) -> Floats:
        return np.asarray(np.maximum(0, 1 - distances / (1.2 * self.chance)) ** 2 * np.sqrt(self.subject))

    def cover(self, likeness: Floats) -> Floats:
        """The mean of each row over the photo's subject."""
        return np.asarray(likeness @ self.weights / self.weights.sum())


def match(
    features: Features,
    name: str,
    shortlist: Shortlist,
    layouts: Floats,
    voting: Voting,
    searched: NDArray[np.bool_] | bool = True,
) -> Matches:
    """`layouts` is (m + 1, cells, 4): the examples', and then the photo's. Examples not `searched` match nothing."""
    kind = shortlist.examples.kinds[name]
    segments = kind.descriptors.select(shortlist.numbers)
    segments = replace(segments, stops=np.where(searched, segments.stops, segments.starts))
    found = nearest(segments, features.descriptors, voting.neighbours)
    squared = np.minimum(found.distances.astype(np.float32) / np.float32(kind.extractor.largest_distance**2), 1)
    rows = np.maximum(found.indices[..., 0], 0) + np.where(segments.sizes, segments.starts, 0)[:, None]
    points = kind.keypoints.take(rows, axis=0) if len(kind.keypoints) else np.zeros((*rows.shape, 4), np.float32)
    frames = np.array([shortlist.examples.records[number].frame for number in shortlist.numbers], np.float32)
    places = layout.cells(points[..., 0] / frames[:, :1], points[..., 1] / frames[:, 1:])
    theirs = layouts.reshape(-1, layout.CHANNELS).take(places + layout.SIDE**2 * np.arange(len(rows))[:, None], axis=0)
    own = layouts[-1, layout.cells(*(features.keypoints[:, :2] / features.size).T)]
    coloured = np.abs(layouts[..., 1:3]).max(axis=(1, 2)) > _GREY
    colour = (theirs - own) ** 2 @ np.append((voting.colour * _LIGHTNESS) ** 2, np.float32(0))
    colour[~(coloured[:-1] & coloured[-1])] /= 4
    plain, distances = np.sqrt(squared[..., 0]), np.sqrt(squared[..., 0] + colour)
    ratios = plain / np.maximum(np.sqrt(squared[..., -1]), 1e-6)
    weights = voting.weight(own[:, 3], features.keypoints[:, 2] / np.float32(max(features.size)))
    return Matches(features, shortlist, points, plain, ratios, distances, weights, theirs[..., 3], voting.chance)
