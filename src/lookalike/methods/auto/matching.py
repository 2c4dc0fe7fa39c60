"""A shortlist of examples, and the photo's local features matched with theirs.

Each feature votes as in Amato and Falchi, for the example that holds its nearest neighbour, with the weight
(1 − d1 / d*)². Here d* is the distance to the nearest rival example, or that of a chance match where that is less. So
what recurs under several labels counts for nothing, and a gallery of one label needs no rivals. Distances include the
difference in colour, and a vote counts by how much both of its ends belong to their photos' subjects.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Numbers
from lookalike.features.extractor import Extractor, Features
from lookalike.features.networks import backbone
from lookalike.gallery.examples import Examples
from lookalike.methods.auto.statements import Signals, Statements
from lookalike.methods.query import Searched
from lookalike.search import Neighbours, Segments, nearest

SHORTLIST = 64  # labelled examples; a gallery up to this size is matched whole
_LABELS, _EACH, _COUNTERS = (
    8,
    3,
    2,
)  # the likeliest labels, examples of each, and counter-examples that always get on it
RATIO = 0.9
_LIGHTNESS = np.array([0.3, 1, 1], np.float32)  # lighting changes L far more than a and b
_GREY = 2  # a photo whose a and b stay below this has no colour to compare


@dataclass(frozen=True, eq=False)
class Shortlist:
    """m examples, in k classes."""

    examples: Examples
    numbers: Numbers  # (m,) ascending
    classes: Numbers  # (k,) ascending
    members: NDArray[np.bool_]  # (k, m)
    rivals: NDArray[np.bool_]  # (m, m): both have labels, and share none
    labelled: NDArray[np.bool_]  # (m,)
    pinned: NDArray[np.bool_]  # (m,) always searched for keypoints
    layouts: Floats  # (m + 1, cells, channels): theirs, and then the photo's

    @classmethod
    def of(
        cls,
        statements: Statements,
        chosen: Numbers,
        pinned: Numbers,
        visual: Extractor | None,
        features: Callable[[Extractor], Features],
    ) -> Shortlist:
        """`visual` is the backbone that gives layouts, and `features` are the photo's."""
        numbers = np.union1d(chosen, pinned)
        layouts = np.tile(backbone.plain_layout(), (len(numbers) + 1, 1, 1))
        if visual:
            stored = statements.examples.kinds[visual.name].outputs["layout"][numbers]
            layouts[:] = np.vstack([stored, features(visual).outputs["layout"]]).reshape(layouts.shape)
        pairs = [(label, column) for column, n in enumerate(numbers) for label in statements.labels_of[n]]
        counters = np.flatnonzero(np.isin(statements.counters, pinned))
        pairs += zip(statements.labels + counters, numbers.searchsorted(statements.counters[counters]), strict=True)
        held, columns = np.array(pairs).T
        classes, rows = np.unique(held, return_inverse=True)
        members = np.zeros((len(classes), len(numbers)), bool)
        members[rows, columns] = True
        of_labels = members[classes < statements.labels]
        labelled = np.asarray(of_labels.any(axis=0))
        rivals = ~(of_labels.T @ of_labels) & labelled & labelled[:, None]
        return cls(statements.examples, numbers, classes, members, rivals, labelled, np.isin(numbers, pinned), layouts)

    def total(self, values: NDArray[np.floating]) -> Floats:
        """For each class, the sum of its examples' (m, ...) values."""
        return np.asarray(self.members.astype(np.float32) @ values, np.float32)

    def best(self, values: NDArray[np.floating]) -> Floats:
        """For each class, the largest of its examples' (m, ...) values."""
        return np.array([values[row].max(axis=0) for row in self.members], np.float32)


def candidates(
    statements: Statements, usable: NDArray[np.bool_], cosines: Floats, ranking: Numbers, votes: Sequence[Floats]
) -> tuple[Numbers, Numbers]:
    """The examples to match, and those among them that are pinned.

    `cosines` are of every example, `ranking` has the likeliest labels first, and `votes` are from a large gallery's
    indexes. Counter-examples take no labelled example's place.
    """

    def nearest_of(numbers: Numbers, count: int, merit: Floats = cosines) -> Numbers:
        numbers = numbers[usable[numbers]]
        return numbers[np.argsort(-merit[numbers], kind="stable")[:count]]

    labelled = np.flatnonzero([bool(each) for each in statements.labels_of])
    leaders = [nearest_of(statements.members[label], _EACH) for label in ranking[:_LABELS]]
    voted = [nearest_of(labelled, 2 * _LABELS, each) for each in votes]
    counters = nearest_of(statements.counters, _COUNTERS)
    chosen = [nearest_of(labelled, SHORTLIST // 2 if votes else SHORTLIST), *leaders, *voted]
    return np.concatenate(chosen), np.concatenate(
        [*leaders[: _LABELS // 2], *(each[: _LABELS - 2] for each in voted), counters]
    )


@dataclass(frozen=True)
class Voting:
    """How one kind of feature votes. Distances are shares of the extractor's largest."""

    chance: float
    colour: float  # the distance that one unit of Lab adds
    neighbours: int
    weight: Callable[[Floats, Floats], Floats]  # of a feature, from its subject weight and its relative size


PATCHES = Voting(0.5, 0.0075, 1, lambda subject, size: subject**2 + 0.01)
KEYPOINTS = Voting(0.45, 0.007, 2, lambda subject, size: (subject + 0.05) * np.sqrt(np.minimum(100 * size, 6)))


@dataclass(frozen=True, eq=False)
class Matches:
    """For each of m shortlisted examples and each of the photo's n features, the nearest feature of that example."""

    features: Features  # the photo's
    points: Floats  # (m, n, 4) the keypoints at the example's end
    plain: Floats  # (m, n) distances between the descriptors
    ratios: Floats  # (m, n) of those to the distances to the last neighbour asked for
    worth: Floats  # (m, n) how much both ends belong to their photos' subjects
    chance: float
    likeness: Floats  # (m, n) from 0 to 1, whatever the rivals are like
    votes: Floats  # (m, n), with at most one vote in each column
    cover: Floats  # (m,) how much of the photo's subject each example is like
    distinct: Floats  # (m,) the matches that pass Lowe's ratio test within each example


def match(
    features: Features,
    name: str,
    shortlist: Shortlist,
    voting: Voting,
    searched: NDArray[np.bool_] | bool = True,
    earlier: Searched | None = None,
) -> Matches:
    """Examples that are not `searched` match nothing. `earlier` is from `Query.searched`."""
    kind, layouts = shortlist.examples.kinds[name], shortlist.layouts
    segments = kind.descriptors.select(shortlist.numbers)
    segments = replace(segments, stops=np.where(searched, segments.stops, segments.starts))
    found = _nearest(segments, features, voting.neighbours, earlier)
    squared = np.minimum(found.distances.astype(np.float32) / np.float32(kind.extractor.largest_distance**2), 1)
    rows = np.maximum(found.indices[..., 0], 0) + np.where(segments.sizes, segments.starts, 0)[:, None]
    points = kind.keypoints.take(rows, axis=0) if len(kind.keypoints) else np.zeros((*rows.shape, 4), np.float32)

    frames = np.array([shortlist.examples.records[number].frame for number in shortlist.numbers], np.float32)
    places = backbone.cells(points[..., 0] / frames[:, :1], points[..., 1] / frames[:, 1:])
    theirs = layouts.reshape(-1, backbone.CHANNELS).take(
        places + backbone.SIDE**2 * np.arange(len(rows))[:, None], axis=0
    )
    own = layouts[-1, backbone.cells(*(features.keypoints[:, :2] / features.size).T)]
    coloured = np.abs(layouts[..., 1:3]).max(axis=(1, 2)) > _GREY
    colour = (theirs - own) ** 2 @ np.append((voting.colour * _LIGHTNESS) ** 2, np.float32(0))
    colour[~(coloured[:-1] & coloured[-1])] /= 4
    plain, distances = np.sqrt(squared[..., 0]), np.sqrt(squared[..., 0] + colour)
    ratios = plain / np.maximum(np.sqrt(squared[..., -1]), 1e-6)
    weights = voting.weight(own[:, 3], features.keypoints[:, 2] / np.float32(max(features.size)))
    worth = weights * theirs[..., 3]

    winners, voters = np.where(shortlist.labelled[:, None], distances, 2).argmin(axis=0), np.arange(len(weights))
    rival = np.where(shortlist.rivals[:, winners], distances, 1).min(axis=0, initial=voting.chance)
    votes = np.zeros_like(distances)
    votes[winners, voters] = np.maximum(0, 1 - (distances[winners, voters] + 1e-3) / (rival + 1e-3)) ** 2
    likeness = np.maximum(0, 1 - distances / (1.2 * voting.chance)) ** 2 * np.sqrt(theirs[..., 3])
    cover = likeness @ weights / max(weights.sum(), 1e-6)
    distinct = (np.maximum(0, RATIO - ratios) * worth * (distances < voting.chance)).sum(axis=1)
    return Matches(features, points, plain, ratios, worth, voting.chance, likeness, votes * worth, cover, distinct)


def _nearest(segments: Segments, features: Features, k: int, earlier: Searched | None) -> Neighbours:
    """Only the examples that `earlier` lacks are searched. It is left with those of this search."""
    if earlier is None:
        return nearest(segments, features.descriptors, k)
    keys = [(len(rows := segments[number]), zlib.crc32(rows)) for number in range(len(segments))]
    new = [number for number, key in enumerate(keys) if key not in earlier]
    for number, *found in zip(new, *nearest(segments.select(new), features.descriptors, k), strict=True):
        earlier[keys[number]] = np.stack(found)
    for key in earlier.keys() - keys:
        del earlier[key]
    return Neighbours(*np.stack([earlier[key] for key in keys], axis=1))


def worth_searching(shortlist: Shortlist, patches: Matches) -> NDArray[np.bool_]:
    """Keypoints cost most to search, so patches choose the examples: the likest, and the likest of several labels."""
    searched, cover = shortlist.pinned.copy(), np.where(shortlist.labelled, patches.cover, -1)
    leaders = np.where(shortlist.members, cover, -2).argmax(axis=1)
    searched[np.argsort(-cover, kind="stable")[: 2 * _LABELS]] = True
    searched[leaders[np.argsort(-cover[leaders], kind="stable")[:_LABELS]]] = True
    return searched


def merit(shortlist: Shortlist, patches: Matches | None, keypoints: Sequence[Matches]) -> Floats:
    """Which of a class's shortlisted examples are most like the photo."""
    parts = [each.distinct for each in keypoints] + ([10 * patches.cover] if patches else [])
    return np.asarray(sum(parts, np.zeros(len(shortlist.numbers))), np.float32)


def vote_signals(shortlist: Shortlist, patches: Matches | None, keypoints: Sequence[Matches], classes: int) -> Signals:
    """A class that is not on the shortlist has 0."""
    signals = {"patch_votes": np.log1p(2 * shortlist.total(patches.votes.sum(axis=1)))} if patches else {}
    if keypoints:
        votes = np.mean([each.votes.sum(axis=1) for each in keypoints], axis=0)
        signals["keypoint_votes"] = np.log1p(3 * shortlist.total(votes))
        signals["distinct"] = np.log1p(shortlist.best(np.mean([each.distinct for each in keypoints], axis=0)))
    return {name: np.bincount(shortlist.classes, each, classes).astype(np.float32) for name, each in signals.items()}
