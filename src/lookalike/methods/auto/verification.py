"""The photo beside one example: do the matches agree on a mapping, and do the pixels then agree too?"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats, Pixels
from lookalike.features.extractor import Extractor
from lookalike.geometry.alignment import align, project
from lookalike.methods.auto.embeddings import LabelModel
from lookalike.methods.auto.matching import KEYPOINTS, RATIO, Matches, Shortlist, match
from lookalike.methods.auto.overlay import Overlay
from lookalike.methods.auto.statements import Signals, Statements
from lookalike.methods.query import Query

_EXAMPLES, _MOST_MATCHES = 3, 300  # tried for each class, and for each example
_NEARLY, _FIRM = 0.9, 30  # the share of the usual agreement that a look-alike reaches; matches that leave no doubt
_COPY = 0.06  # two photos of one thing are never this near


@dataclass(frozen=True, eq=False)
class Verified:
    example: int  # within the shortlist
    matrix: NDArray[np.float64]  # from the example's reduced copy to the photo's pixels
    example_points: Floats
    photo_points: Floats
    agreement: float = 0

    def is_apart_from(self, other: Verified) -> bool:
        """Whether the two lie on separate parts of the photo, so that both may be there."""
        (left, top, width, height), theirs = cv2.boundingRect(self.photo_points), cv2.boundingRect(other.photo_points)
        across = min(left + width, theirs[0] + theirs[2]) - max(left, theirs[0])
        down = min(top + height, theirs[1] + theirs[3]) - max(top, theirs[1])
        return max(across, 0) * max(down, 0) < 0.3 * min(width * height, theirs[2] * theirs[3])


def best_alignments(
    pixels: Pixels, shortlist: Shortlist, keypoints: Sequence[Matches], merit: Floats, classes: Iterable[int]
) -> dict[int, Verified]:
    """For these classes of the shortlist, the one of their likeliest examples that agrees best, if any aligns."""
    subjects, found = shortlist.layouts[..., 3].copy(), {}

    @cache
    def compared(example: int) -> Verified | None:
        aligned = filter(None, (_aligned(matches, example, shortlist.rivals[example]) for matches in keypoints))
        best = max(aligned, key=lambda each: len(each.photo_points), default=None)
        if best is None or (copy := shortlist.examples.photo(shortlist.numbers[example])) is None:
            return None
        return replace(best, agreement=agreement(pixels, copy.pixels, subjects[-1], subjects[example], best))

    for each in sorted(classes):
        own = np.flatnonzero(shortlist.members[shortlist.classes.searchsorted(each)])
        if aligned := list(filter(None, map(compared, own[np.argsort(-merit[own], kind="stable")[:_EXAMPLES]]))):
            found[each] = max(aligned, key=lambda one: one.agreement)
    return found


def alignment_signals(
    statements: Statements, alignments: Mapping[int, Verified], usual: Callable[[int], float]
) -> Signals:
    """A label's `lead` is its agreement beyond what a look-alike would reach.

    That is a rival's in the same place or, as far as the photo aligns at all, nearly the `usual` of its own examples.
    """
    agreed, lead = np.zeros((2, len(statements.members)), np.float32)
    exclusion = statements.exclusion(np.array(list(alignments), np.intp))
    for label, found in alignments.items():
        agreed[label] = found.agreement
        if label < statements.labels:
            others = zip(exclusion[label], alignments.values(), strict=True)
            rival = max(share * other.agreement * (not found.is_apart_from(other)) for share, other in others)
            lead[label] = found.agreement - max(rival, _NEARLY * usual(label) * min(1, len(found.photo_points) / _FIRM))
    return {"agreement": agreed, "lead": lead}


def likest_pairs(model: LabelModel, label: int) -> list[tuple[int, tuple[int, ...]]]:
    """A few of the label's distinct examples, each with those of its others that are most like it."""
    own, pairs = model.members[label], []
    for number in own[:_EXAMPLES].tolist() if len(own) > 1 else ():
        others = own[own != number]
        order = np.argsort(-model.cosines(model.classes.vectors[number], others), kind="stable")
        pairs.append((number, tuple(sorted(others[order[:_EXAMPLES]].tolist()))))
    return pairs


def example_agreement(
    statements: Statements, number: int, others: Sequence[int], visual: Extractor | None, local: Sequence[Extractor]
) -> float:
    """How well one example agrees with the best of these others, which share a label with it."""
    example, numbers = Query.of_example(statements.examples, number), np.array(others)
    shortlist = Shortlist.of(statements, numbers, numbers[:0], visual, example.features)
    keypoints = [match(example.features(each), each.name, shortlist, KEYPOINTS) for each in local]
    shared = shortlist.classes[shortlist.members.all(axis=1)][:1]
    aligned = example.photo and best_alignments(
        example.photo.pixels, shortlist, keypoints, keypoints[0].distinct, shared
    )
    return max(each.agreement for each in aligned.values()) if aligned else 0


def _aligned(matches: Matches, example: int, is_rival: NDArray[np.bool_]) -> Verified | None:
    """An alignment that rests on exact copies of a rival's features is a watermark's, and the rest are tried again."""
    ratios, distances, worth = matches.ratios[example], matches.plain[example], matches.worth[example]
    theirs, own = matches.points[example], matches.features.keypoints
    rivals = matches.plain[is_rival].min(axis=0, initial=matches.chance)
    likely = np.flatnonzero((ratios < RATIO) & (distances < matches.chance))
    likely = likely[np.argsort(((ratios - 1) * worth)[likely], kind="stable")[:_MOST_MATCHES]]
    while found := align(theirs[likely], own[likely], worth[likely], max(matches.features.size)):
        kept = likely[found.inliers]
        if np.mean(rivals[kept] < _COPY) < 0.25 or len(kept) > min(_MOST_MATCHES, len(own)) / 2:
            return Verified(example, found.matrix, theirs[kept, :2], own[kept, :2])
        likely = likely[np.linalg.norm(project(found.matrix, theirs[likely, :2]) - own[likely, :2], axis=1) > 6]
        likely = likely[~np.isin(likely, kept)]
    return None


def agreement(photo: Pixels, example: Pixels, own_subject: Floats, subject: Floats, verified: Verified) -> float:
    """`own_subject` and `subject` are the photo's and the example's weights in each cell of their layouts."""
    return Overlay.of(photo, example, subject, verified.matrix, verified.example_points).agreement(own_subject)
