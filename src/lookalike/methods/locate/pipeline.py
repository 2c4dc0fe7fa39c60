"""Locating: boxes are proposed, each goes through `auto`'s steps, and the best are kept."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import compress, islice
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles
from lookalike.errors import LookalikeError
from lookalike.features.extractor import USUAL_SIZE
from lookalike.gallery.examples import Examples
from lookalike.gallery.index import FeatureIndex
from lookalike.geometry.boxes import areas, intersections, overlaps, suppressed
from lookalike.methods.answers import Detection, Location
from lookalike.methods.auto.fusion import Terms, Weights, judge
from lookalike.methods.auto.pipeline import Auto
from lookalike.methods.auto.views import View
from lookalike.methods.locate.candidates import Candidate, chances, favouring, patch_likeness
from lookalike.methods.locate.proposal import Proposal
from lookalike.methods.locate.proposing import SAME_BOX, ZOOM, Proposer
from lookalike.methods.locate.templates import Templates
from lookalike.methods.locate.tiles import Tiles
from lookalike.methods.model import Verb
from lookalike.methods.query import Query
from lookalike.photos.photo import SAME_PLACE, Box
from lookalike.settings import AUTO_CONFIDENCE, Settings
from lookalike.workers import fan_out, serial_algebra

_PART = 0.6  # the share of the smaller of two boxes that lies in the other, from which they are of one thing
_TINY = 80  # pixels of a tile: a thing under this size suggests smaller ones
_HOPELESS, _OUTDONE = 0.02, 0.1  # a box takes no further step under this probability, or this share of a rival's


@cache
def shipped() -> Mapping[str, Terms]:
    """The terms of a region's `prior`, and for each kind of candidate at each of `auto`'s stages."""
    terms: Mapping[str, Terms] = json.loads(Path(__file__).with_name("weights.json").read_text())
    return terms


@dataclass(frozen=True, eq=False)
class Instance:
    label: int
    confidence: float
    box: Box
    scores: Doubles  # the default method's probability for each label
    crop: Callable[[], Query]  # the box as a photo of its own
    view: View  # of that photo, in which it was judged

    @classmethod
    def of(cls, tiles: Tiles, found: Candidate, confidence: float) -> Self:
        edges, view = found.proposal.edges, View(found.proposal.turns)
        return cls(found.label, confidence, tiles.box(edges), found.scores, partial(tiles.crop, edges), view)


class Locator(Auto):
    def __init__(self, examples: Examples, settings: Settings, weights: Weights | None = None) -> None:
        super().__init__(examples, settings, weights)
        self.terms = shipped()
        indexes = {e: self.indexes.get(e) or FeatureIndex(examples, e.name, settings.exact) for e in self.local}
        searches = {local: index.search for local, index in indexes.items()}
        self.proposer = Proposer(searches, self.visual, self._templates(), self.terms["prior"])

    @serial_algebra()
    def locate(self, query: Query) -> Location:
        assert query.size
        labels, instances = self.examples.labels, self.instances(Tiles.of(query))
        sure = [each for each in instances if each.confidence >= self.threshold]
        found = tuple(Detection(labels[each.label], each.confidence, each.box) for each in sure)
        return Location(query.ref.name, query.size, found, box=query.ref.box)

    def instances(self, tiles: Tiles) -> list[Instance]:
        """Best first, however unsure."""
        zoom, candidates = ZOOM, self.candidates(tiles, self.proposer(tiles))
        found = self._kept(tiles, candidates)
        while 1.5 * zoom <= tiles.native_zoom and _may_be_smaller(tiles, found, zoom):
            zoom, known = 2 * zoom, [each.proposal.edges for each in candidates]
            new = [e for e in self.proposer.aligned(tiles, zoom) if overlaps(e.edges, known).max(initial=0) <= SAME_BOX]
            found = self._kept(tiles, candidates := candidates + self.candidates(tiles, new))
        return self._as_told(tiles, found)

    def candidates(self, tiles: Tiles, proposals: Sequence[Proposal]) -> list[Candidate]:
        """Each box takes the first of `auto`'s steps, and the rest if it then has some hope."""
        boxes = [(each, crop) for each in proposals if not (crop := tiles.crop(each.edges)).is_blank]
        if len(self.label_models) > 1 and boxes:
            first = fan_out(lambda box: self.judged(*box, steps=1), boxes)
            hopes = chances(first, self.terms)
            least = np.maximum(_HOPELESS, _OUTDONE * (_clashes(first) * hopes).max(axis=1))
            boxes = list(compress(boxes, hopes >= least))
        return fan_out(lambda box: self.judged(*box), boxes)

    def judged(self, proposal: Proposal, crop: Query, steps: int | None = None) -> Candidate:
        """After only some `steps`, its label is still the one that proposed it."""
        view, proposed = View(proposal.turns), self.statements.labels_of[proposal.example]
        *_, findings = islice(self.steps(crop, view, proposed[0]), steps)
        judged, alike = judge(findings, "identify", self.weights, self.statements, self.possible), {}
        which, templates = favouring(judged.which, proposed), self.proposer.templates
        label, share = (int(which.argmax()), float(which.max())) if steps is None else (proposed[0], 1)
        if self.visual and findings.model and crop.photo:
            own = (members := self.statements.members[label])[templates.wanted[members]]
            likest = own[np.argsort(-findings.model.cosines(findings.vector, own), kind="stable")]
            patches = crop.features(self.visual, view.name, view.render)
            alike = patch_likeness(view.render(crop.photo.pixels), patches, templates, likest)
        return Candidate.of(proposal, judged, label, share, alike)

    def _kept(self, tiles: Tiles, candidates: Sequence[Candidate]) -> list[Instance]:
        confidences = chances(candidates, self.terms) * [each.which for each in candidates]
        order = np.argsort(-confidences, kind="stable")
        kept = order[suppressed(_clashes([candidates[number] for number in order]))]
        return [Instance.of(tiles, candidates[number], float(confidences[number])) for number in kept]

    def _as_told(self, tiles: Tiles, found: list[Instance]) -> list[Instance]:
        """What the user said of a box of this very photo is the answer there."""
        told: list[Instance] = []
        for box, present, lacking in self.statements.about(tiles.query, self.usable):
            found = [
                e for e in found if not (lacking[e.label] and (box.holds(e.box) or box.overlap(e.box) >= SAME_PLACE))
            ]
            if box != Box(0, 0, *tiles.photo.size) and tiles.photo.box.holds(box):
                crop, certain = partial(tiles.crop, tiles.edges(box)), np.eye(self.statements.labels)
                told += [Instance(label, 1, box, certain[label], crop, View()) for label in present]
        return told + [each for each in found if all(each.box.overlap(other.box) < SAME_PLACE for other in told)]

    def prepare(self, verb: Verb) -> None:
        super().prepare(verb)
        for search in self.proposer.searches.values() if verb != "identify" else ():
            search.prepare()
        if verb == "locate":
            if not self.proposer.templates.wanted.any():
                raise LookalikeError("the gallery's labels have only words, and locating needs a photo of one")
            self.proposer.templates.prepare()

    def without(self, number: int) -> Self:
        smaller = super().without(number)
        smaller.proposer = replace(self.proposer, templates=smaller._templates())
        return smaller

    def _templates(self) -> Templates:
        return Templates(self.examples, self.visual, self.usable & list(map(bool, self.statements.labels_of)))


def _clashes(candidates: Sequence[Candidate]) -> NDArray[np.bool_]:
    """Two boxes are of one thing if they are in the same place, or if they have one label and one is a part."""
    edges, labels = [each.proposal.edges for each in candidates], np.array([each.label for each in candidates])
    is_part = intersections(edges, edges) > _PART * np.minimum.outer(areas(edges), areas(edges))
    return np.asarray((overlaps(edges, edges) > SAME_PLACE) | (is_part & (labels[:, None] == labels)))


def _may_be_smaller(tiles: Tiles, found: Sequence[Instance], zoom: int) -> bool:
    """Whether to look for keypoints twice as closely: once if nothing is found, and while what is found is tiny."""
    sides = [each.box.area**0.5 for each in found if each.confidence >= AUTO_CONFIDENCE]
    tile = max(tiles.photo.box.width, tiles.photo.box.height) / zoom
    return bool(min(sides) * USUAL_SIZE / tile < _TINY) if sides else zoom <= ZOOM
