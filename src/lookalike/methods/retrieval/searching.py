"""One query: a shortlist by embedding, verification by keypoints and pixels, and diffusion among the shortlist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

import numpy as np

from lookalike.arrays import Doubles, Floats, Numbers
from lookalike.errors import LookalikeError
from lookalike.features.extractor import Extractor, Features, as_bytes
from lookalike.gallery.words import cleaned
from lookalike.library.photos import Photos, Record
from lookalike.methods.auto.fusion import shipped, sigmoid, weighted
from lookalike.methods.auto.statements import Signals
from lookalike.methods.auto.verification import Verified
from lookalike.methods.auto.words import SCALE
from lookalike.methods.query import Query
from lookalike.methods.retrieval import copies, graph, signature, weights
from lookalike.methods.retrieval.answers import Hit
from lookalike.methods.retrieval.neighbours import nearest_photos, usable
from lookalike.methods.retrieval.signature import EMBEDDING, KEYPOINTS, Rows
from lookalike.methods.retrieval.verification import Matches, Picture, compared, outline
from lookalike.photos.photo import Box
from lookalike.settings import AUTO_CONFIDENCE, Settings
from lookalike.workers import fan_out, meanwhile, serial_algebra

SHORTLIST, _MOST = 600, 5000  # photos, unless more are asked for; and the most that may be
_NODES, _ALIGNED = 300, 64  # distinct views among them that make the graph, and whose keypoints are aligned
_COMPARED = 24  # those with most inliers, whose pixels are compared
_FIRM, _FULL = 60, 0.8  # inliers and agreement past which more says nothing
_VERIFIED = 0.4  # what a full verification adds to a whitened cosine
_COMPANY, _UNREACHED = 4, 0.02  # how sharply diffusion picks the query's company; the diffusion of chance
_PLACED = 0.15  # the agreement at which an alignment gives a box

Alignments = dict[int, Verified | None]  # by the number of each photo that was verified; None where it failed
Ranked = dict[int, tuple[Hit, Record]]  # by place in the shortlist, best first


@dataclass(frozen=True, eq=False)
class Findings:
    """Of n shortlisted photos. Node 0 is the query."""

    numbers: Numbers  # (n,) nearest first
    similarity: Floats  # (n,) their cosines to the query
    nodes: Numbers  # (n,) the node that stands for each, or −1 past the last
    leaders: Numbers  # the number of the photo that each later node is
    whitened: Floats  # the cosines between the nodes
    alignments: Alignments  # of leaders


@dataclass(frozen=True, eq=False)
class Searcher:
    photos: Photos
    top: int | None
    min_confidence: float
    folder: Path | None  # of the networks' weights

    @classmethod
    def of(cls, photos: Photos, top: int | None, min_confidence: float | None, folder: Path | None) -> Searcher:
        if top is not None and not (isinstance(top, Integral) and 0 < top <= _MOST):
            raise LookalikeError(f"--top must be a whole number from 1 to {_MOST:,}, not {top!r}")
        Settings(min_confidence=min_confidence)  # which checks it
        return cls(photos, top, (0 if top else AUTO_CONFIDENCE) if min_confidence is None else min_confidence, folder)

    @serial_algebra()
    def by_photo(self, query: Query) -> tuple[Hit, ...]:
        photos = self.photos
        if query.is_blank:
            return ()
        digest, box = query.identity(photos.extractors)
        same, is_whole = photos.with_digest(digest), box == Box(0, 0, *(query.size or (0, 0)))
        recalled = _recalled(photos, query, same[0]) if is_whole and len(same) else None
        embedding, picture = recalled or described(photos, query, self.folder)
        numbers = self._shortlist(embedding)
        numbers = np.append(numbers, np.setdiff1d(same, numbers))  # a small box may be unlike its own photo
        found = findings(photos, embedding, picture, numbers)
        confidences = sigmoid(weighted(weights.shipped(photos)["search"], signals(found)))
        ranked = self._best(numbers, np.where(np.isin(numbers, same), 1, confidences))
        alignments = _with_repeats(photos, picture, found, ranked)

        def completed(place: int) -> Hit:
            hit, record = ranked[place]
            if record.digest == digest:
                return replace(hit, box=box, copy="exact")
            is_likely = is_whole and found.similarity[place] > copies.LIKELY
            is_copy = is_likely and copies.are_near_copies(picture, Picture.stored(photos, record.number))
            return replace(hit, box=_box(alignments.get(record.number), record), copy="near" if is_copy else None)

        return tuple(fan_out(completed, list(ranked)))

    @serial_algebra()
    def by_words(self, words: str) -> tuple[Hit, ...]:
        """With the confidence of a tag that has only these words."""
        photos = self.photos
        if (semantic := signature.backbones(photos.extractors).get("semantic")) is None:
            raise LookalikeError(f"words need siglip2, which the library {photos.folder} was made without")
        direction = semantic.embed_words(cleaned(words), self.folder)
        padded = np.pad(direction, (photos.vectors[EMBEDDING].shape[1] - len(direction), 0))
        numbers = self._shortlist(as_bytes(padded / np.float32(2)))
        cosines = photos.vectors[f"{semantic.name}.embedding"][numbers] @ direction
        confidences = sigmoid(weighted(shipped().words["tag"], {"words": SCALE * cosines}))
        return tuple(hit for hit, _ in self._best(numbers, confidences).values())

    def _shortlist(self, embedding: Rows) -> Numbers:
        return nearest_photos(self.photos, embedding, max(SHORTLIST, self.top or 0), usable(self.photos))

    def _best(self, numbers: Numbers, confidences: Doubles) -> Ranked:
        order = np.argsort(-confidences, kind="stable")
        order = order[confidences[order] >= self.min_confidence][: self.top]
        found = zip(order.tolist(), self.photos.records(numbers[order]), strict=True)
        records = {place: record for place, record in found if record}
        originals = copies.originals(self.photos, list(records.values()))
        return {
            place: (Hit(record.path, float(confidences[place]), copy_of=original), record)
            for (place, record), original in zip(records.items(), originals, strict=True)
        }


def described(photos: Photos, query: Query, folder: Path | None = None) -> tuple[Rows, Picture]:
    assert query.photo

    def extracted(extractors: Sequence[Extractor]) -> dict[str, Features]:
        for each in extractors:
            each.prepare(folder)
        return {each.name: query.features(each) for each in extractors}

    *_, slowest = signature.backbones(photos.extractors).values()
    beside = meanwhile(lambda: extracted([each for each in photos.extractors if each != slowest]))
    features = extracted([slowest]) | beside()  # here, where a network may use every core
    rows = signature.signature(photos.extractors, features)
    return rows[EMBEDDING], Picture.of(photos, rows[KEYPOINTS], features, query.photo.pixels)


def _recalled(photos: Photos, query: Query, number: int) -> tuple[Rows, Picture] | None:
    """What `described` would give, for a query with the pixels of this photo of the library."""
    assert query.photo
    entry, stored = photos.entry(number), Picture.stored(photos, number)
    return (entry.arrays[EMBEDDING], replace(stored, pixels=query.photo.pixels)) if entry and stored else None


def findings(photos: Photos, embedding: Rows, query: Picture, numbers: Numbers) -> Findings:
    vectors = signature.vectors(np.vstack([embedding, photos.vectors[EMBEDDING][numbers]]))
    cosines = vectors @ vectors.T
    kept, nodes = np.unique(graph.leaders(cosines), return_inverse=True)
    kept, nodes = kept[: _NODES + 1], np.where(nodes > _NODES, -1, nodes)[1:]
    leaders = numbers[kept[1:] - 1]
    whitened = meanwhile(lambda: graph.whitened(graph.whitened_within(cosines[np.ix_(kept, kept)])))
    alignments = _verified(photos, query, leaders[:_ALIGNED])
    return Findings(numbers, cosines[0, 1:], nodes, leaders, whitened(), alignments)


def _with_repeats(photos: Photos, query: Picture, found: Findings, ranked: Ranked) -> Alignments:
    """The alignments, and those of the hits that repeat the query or a photo that was aligned."""
    aligned = [True, *(found.alignments.get(number) for number in found.leaders.tolist())]
    places = [place for place in ranked if found.nodes[place] >= 0 and aligned[found.nodes[place]]]
    repeats = found.numbers[places][~np.isin(found.numbers[places], found.leaders)]
    return found.alignments | _verified(photos, query, repeats[:_COMPARED])


def _verified(photos: Photos, query: Picture, numbers: Numbers) -> Alignments:
    """Where many align, those with fewest inliers are left out."""
    matches = Matches.of(query, photos.vectors[KEYPOINTS][numbers])
    tried = [matches.aligned(place) for place in range(len(numbers))]
    firmest = sorted(filter(None, tried), key=lambda each: -len(each.photo_points))[:_COMPARED]

    def with_agreement(found: Verified) -> tuple[int, Verified | None]:
        photo = Picture.stored(photos, number := int(numbers[found.example]))
        return number, compared(query, photo, found) if photo else None

    failed = [number for number, each in zip(numbers.tolist(), tried, strict=True) if each is None]
    return dict.fromkeys(failed) | dict(fan_out(with_agreement, firmest))


def signals(found: Findings) -> Signals:
    """Of each shortlisted photo. docs/searching.md says what they are."""
    inliers, agreement = np.zeros((2, len(found.whitened)), np.float32)
    for node, number in enumerate(found.leaders.tolist(), 1):
        if each := found.alignments.get(number):
            inliers[node] = np.log(min(len(each.photo_points), _FIRM) / 4) / np.log(_FIRM / 4)
            agreement[node] = min(each.agreement / _FULL, 1)
    whitened, edges = found.whitened[0], found.whitened.copy()
    edges[0] = edges[:, 0] = whitened + _VERIFIED * np.sqrt(inliers * agreement)
    walks = graph.diffused(edges)
    diffusion = (walks @ walks[0]).clip(0)
    company = diffusion**_COMPANY  # the query is among it, and adds nothing: a few photos are weak support

    # Look-alikes align too, and agree less than the best. A photo that was not verified is taken to be as its company.
    is_verified = np.append(True, np.isin(found.leaders, list(found.alignments)))
    usual = np.average(agreement[is_verified], weights=company[is_verified])
    best, agreement = max(float(agreement.max()), _PLACED), np.where(is_verified, agreement, usual * company)
    agreement[0] = 1  # for the photos that repeat the query

    def of_photos(of_nodes: Floats) -> Floats:
        return np.where(found.nodes < 0, 0, of_nodes[found.nodes])  # nothing speaks for a photo beyond the graph

    return {
        "whitened": of_photos(whitened),
        "diffusion": np.log(of_photos(diffusion) + _UNREACHED),
        "agreement": of_photos(agreement * (agreement / best).clip(max=1)),
        "shortfall": usual * (1 - of_photos(agreement)),
        "support": np.full(len(found.nodes), company[1:] @ whitened[1:] / company.sum()),
    }


def _box(found: Verified | None, record: Record) -> Box | None:
    if found is None or found.agreement < _PLACED:
        return None
    box = Box(*np.rint(outline(found) * (2 * record.size)).astype(int).tolist())
    return box if box.width > 0 and box.height > 0 else None
