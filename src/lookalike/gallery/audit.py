"""Examples that add little or mislead. Each check would rather miss one than raise a false alarm."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike import workers
from lookalike.arrays import Numbers, Pixels
from lookalike.features.extractor import as_bytes, resize
from lookalike.gallery.contradictions import Reasons, contradictions
from lookalike.gallery.examples import Example, Examples, FeatureSet
from lookalike.search import MISSING, Segments, nearest

Kind = Literal["few-features", "duplicate", "wrong-label", "contradiction"]
_SIDE, _COARSE, _FINE = 16, 4, 40  # the sizes at which copies are compared, searched for and confirmed
_CANDIDATES = 4
_FEWEST = 8  # keypoints
_FLAT = 3  # grey levels of standard deviation
_DIFFERENCE = 0.12  # between copies, as a share of their contrast
_LARGEST_DIFFERENCE = 40  # grey levels, in any one place
_WITNESSES = 2
_ALIKE, _MARGIN = 0.5, 0.2  # cosines of embeddings
_RATIO, _FEWEST_MATCHES, _LEAD = 0.8, 9, 2
_FEATURES, _MOST_EACH, _MOST_EXAMPLES = 25_000, 500, 300  # without an embedding, each of these meets all the others


@dataclass(frozen=True)
class Weakness:
    example: Example
    kind: Kind
    reason: str
    against: Example | None = None  # the example that says otherwise, if one does

    def to_dict(self) -> dict[str, Any]:
        example = {"id": self.example.id, "name": self.example.name, "labels": self.example.labels}
        return {"example": example, "kind": self.kind, "reason": self.reason}


def find_weak(examples: Examples) -> tuple[Weakness, ...]:
    """At most one weakness for each example, in the gallery's order."""
    if not len(examples):
        return ()
    small = thumbnails(examples)
    plain, repeated = few_features(examples, small), duplicates(examples, small)
    # A copy would vouch for its original's label, and plain photos are all alike.
    doubted = wrong_labels(examples, ignored=plain.keys() | repeated.keys())
    reasons: dict[Kind, Reasons] = {
        "wrong-label": doubted,
        "duplicate": repeated,
        "contradiction": contradictions(examples),
        "few-features": plain,
    }
    weak = {
        number: Weakness(examples.records[number], kind, *reason)
        for kind, found in reasons.items()
        for number, reason in found.items()
    }
    return tuple(weak[number] for number in sorted(weak))


def thumbnails(examples: Examples) -> Pixels:
    """(examples, side, side, 3). They are kept by id, so a change to the gallery costs only its own examples."""
    ids, shape = np.array([each.id for each in examples.records]), (_SIDE, _SIDE, 3)
    stored = examples.derived.load("thumbnails") or {}
    old_ids, old = stored.get("ids", np.empty(0)), stored.get("pixels", np.empty(0))
    fits = old.dtype == np.uint8 and old_ids.ndim == 1 and old.shape == (len(old_ids), *shape)
    if fits and np.array_equal(ids, old_ids):
        return old
    known = dict(zip(old_ids.tolist(), old, strict=True)) if fits else {}
    new = [number for number, id in enumerate(ids.tolist()) if id not in known]
    known.update(zip(ids[new].tolist(), workers.ordered_map(lambda n: _reduced(examples, n, _SIDE), new), strict=True))
    pixels = np.stack([known[id] for id in ids.tolist()])
    return examples.derived.save("thumbnails", {"ids": ids, "pixels": pixels})["pixels"]


def few_features(examples: Examples, small: Pixels) -> Reasons:
    """A grid of features is as full on a blank photo as on any other, so blankness is told from the pixels."""
    blank = np.flatnonzero(_contrast(small) < _FLAT)
    counts = {name: kind.descriptors.sizes for name, kind in examples.local_kinds.items()}
    sparse: Reasons = {
        number: (f"has too little detail to match ({name} features: {sizes[number]})", None)
        for name, sizes in counts.items()
        for number in np.flatnonzero(sizes < _FEWEST).tolist()
    }
    return Reasons.fromkeys(blank.tolist(), ("is almost blank", None)) | sparse


def duplicates(examples: Examples, small: Pixels) -> Reasons:
    """The later of two examples that are one picture, resized or saved again."""
    step = _SIDE // _COARSE
    coarse = small.reshape(-1, _COARSE, step, _COARSE, step, 3).mean(axis=(2, 4), dtype=np.float32)
    rows = np.rint(coarse).astype(np.uint8).reshape(len(small), -1)
    neighbours = nearest(Segments.of([rows]), rows, _CANDIDATES).indices[0]
    later, place = np.nonzero((neighbours >= 0) & (neighbours < np.arange(len(rows))[:, None]))
    earlier = neighbours[later, place]
    close = np.abs(coarse[later] - coarse[earlier]).max(axis=(1, 2, 3), initial=0) < _LARGEST_DIFFERENCE / 4
    later, earlier = later[close], earlier[close]
    same = _same(small[later], small[earlier])
    found: Reasons = {}
    for number, other in zip(later[same].tolist(), earlier[same].tolist(), strict=True):
        copy, original = examples.records[number], examples.records[other]
        reason = f"is the same picture as example {original.id}, {PurePath(original.name).name}"
        if copy.labelling.present == original.labelling.present:
            found.setdefault(number, (reason, None))
        # Two flavours of a product can differ in one word, so this takes a closer look.
        elif number not in found and _same(*(_reduced(examples, n, _FINE)[None] for n in (number, other)))[0]:
            found[number] = (
                f"{reason}, which is labelled {'; '.join(original.labels) or 'as showing nothing'}",
                original,
            )
    return found


def _same(first: Pixels, second: Pixels) -> NDArray[np.bool_]:
    difference = np.abs(first.astype(np.float32) - second)
    typical = np.sqrt((difference**2).mean(axis=(1, 2, 3)))
    largest = difference.max(axis=(1, 2, 3), initial=0)
    return np.asarray((typical < _DIFFERENCE * _contrast(first)) & (largest < _LARGEST_DIFFERENCE))


def _contrast(small: Pixels) -> NDArray[np.float32]:
    return np.array([cv2.meanStdDev(each)[1].max() for each in small], np.float32)


def _reduced(examples: Examples, number: int, side: int) -> Pixels:
    photo = examples.photo(number)
    return np.zeros((side, side, 3), np.uint8) if photo is None else resize(photo.pixels, (side, side))


def wrong_labels(examples: Examples, ignored: Collection[int]) -> Reasons:
    """Reasons, by example number, for those that are clearly more like another label's examples than their own's.

    One odd example proves nothing: it may be the inside of a building whose other examples show the outside. So its two
    nearest examples must agree on another label, and two of its own label must have had the chance to be nearer.
    """
    numbers = [n for n, each in enumerate(examples.records) if each.labelling.present and n not in ignored]
    if len(numbers) <= 2 * _WITNESSES or unchecked(examples):
        return {}
    label_sets = [examples.records[number].labelling.present for number in numbers]
    members: defaultdict[str, list[int]] = defaultdict(list)
    for i, labels in enumerate(label_sets):
        for label in labels:
            members[label].append(i)
    embeddings = _embeddings_of(examples)
    likeness = (
        _ByMatches(next(iter(examples.kinds.values())), numbers)
        if embeddings is None
        else _ByEmbeddings(embeddings[numbers])
    )
    found: Reasons = {}
    for i, (own, witnesses) in enumerate(zip(label_sets, likeness.witnesses(), strict=True)):
        theirs = [label_sets[each] for each in witnesses]
        if any(own & each for each in theirs) or any(len(members[label]) <= _WITNESSES for label in own):
            continue
        if claiming := frozenset.intersection(*theirs):
            allies = np.setdiff1d(np.concatenate([members[label] for label in own]), i)
            if likeness.prefers(i, witnesses[-1], allies):
                reason = f"looks like {'; '.join(sorted(claiming))}, and unlike its own label's examples"
                found[numbers[i]] = reason, examples.records[numbers[witnesses[0]]]
    return found


def unchecked(examples: Examples) -> tuple[str, ...]:
    if len(examples) <= _MOST_EXAMPLES or _embeddings_of(examples) is not None:
        return ()
    return (f"Labels were not checked: past {_MOST_EXAMPLES} examples, that needs a backbone's features.",)


def _embeddings_of(examples: Examples) -> NDArray[np.float16] | None:
    return next((each.outputs["embedding"] for each in examples.kinds.values() if each.outputs), None)


class _ByEmbeddings:
    def __init__(self, embeddings: NDArray[np.float16]) -> None:
        self._embeddings = embeddings.astype(np.float32)

    def witnesses(self) -> list[list[int]]:
        rows = as_bytes(self._embeddings)
        found = nearest(Segments.of([rows]), rows, _WITNESSES + 1).indices[0].tolist()
        return [[each for each in row if each != i][:_WITNESSES] for i, row in enumerate(found)]

    def prefers(self, i: int, witness: int, allies: Numbers) -> bool:
        theirs = self._embeddings[witness] @ self._embeddings[i]
        return bool(theirs > _ALIKE and theirs > (self._embeddings[allies] @ self._embeddings[i]).max() + _MARGIN)


class _ByMatches:
    """By the ratio test on each example's largest features, which are the likeliest to recur."""

    def __init__(self, kind: FeatureSet, numbers: Sequence[int]) -> None:
        chosen, rng, segments = [], np.random.default_rng(0), kind.descriptors
        for number in numbers:
            rows = rng.permutation(np.arange(segments.starts[number], segments.stops[number]))  # a grid has one size
            rows = rows[np.argsort(-kind.keypoints[rows, 2], kind="stable")]
            chosen.append(segments.rows[rows[: min(_MOST_EACH, _FEATURES // len(numbers))]])
        self._samples = Segments.of(chosen)
        self._matches = np.array(workers.fan_out(self._count, chosen))
        np.fill_diagonal(self._matches, -1)

    def witnesses(self) -> list[list[int]]:
        return list(np.argsort(-self._matches, kind="stable")[:, :_WITNESSES].tolist())

    def prefers(self, i: int, witness: int, allies: Numbers) -> bool:
        theirs = self._matches[i, witness]
        return bool(theirs >= _FEWEST_MATCHES and theirs > _LEAD * self._matches[i, allies].max())

    def _count(self, descriptors: NDArray[np.uint8]) -> Numbers:
        """How many features of each example are matched. One that attracts many counts once."""
        distances, indices = nearest(self._samples, descriptors, 2)
        example, feature = np.nonzero(
            (distances[..., 0] < _RATIO**2 * distances[..., 1]) & (distances[..., 1] != MISSING)
        )
        matched = np.zeros((len(self._samples), _MOST_EACH), bool)
        matched[example, indices[example, feature, 0]] = True
        return np.asarray(matched.sum(axis=1))
