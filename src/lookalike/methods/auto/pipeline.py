"""`--method auto`: the steps in order of cost, which stop when the answer is clear."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats, Numbers
from lookalike.errors import LookalikeError
from lookalike.features.extractor import Extractor, unit
from lookalike.features.networks.backbone import Backbone
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Examples
from lookalike.gallery.index import FeatureIndex
from lookalike.library.summary import sketched_patches
from lookalike.methods.answers import Identification, Tagging
from lookalike.methods.auto import fusion, matching, views
from lookalike.methods.auto.embeddings import Embedder, LabelModel, label_models
from lookalike.methods.auto.fusion import Findings, Judgement, Weights, judge
from lookalike.methods.auto.matching import KEYPOINTS, PATCHES, Matches, Shortlist, Voting, match
from lookalike.methods.auto.statements import Statements
from lookalike.methods.auto.verification import alignment_signals, best_alignments, example_agreement, likest_pairs
from lookalike.methods.auto.views import View
from lookalike.methods.auto.words import Wording
from lookalike.methods.model import Model, Verb
from lookalike.methods.query import Query
from lookalike.settings import AUTO_CONFIDENCE, Settings
from lookalike.workers import serial_algebra

_CLEAR, _POSSIBLE, _HOPELESS = 0.9, 0.25, 0.02  # probabilities that decide whether to take another step
_SURE = 0.95  # from which a whole photo that has had both networks is spared the matching, which costs less
_NEAR = 0.45  # the `nearness` that hardly any photo of a label falls short of, even turned or at night
_SUBJECTS = 16  # examples of a label, at most, that parts of a photo are compared with
_PARTS = 2  # that `identify` tries
_ALIGNED = 3  # labels, by each of two rankings
_LOOSE = 0.35  # the tightness below which a label is a concept, and no particular thing
_FOLDS, _FEW = 10, 100  # past this many examples, leave-one-out fits the embeddings' models to all but one fold


class Auto(Model):
    @serial_algebra()
    def __init__(self, examples: Examples, settings: Settings, weights: Weights | None = None) -> None:
        super().__init__(examples, settings)
        held = [examples.kind(name).extractor for name in settings.features or examples.kinds]
        by_role = {each.role: each for each in sorted(held, key=lambda each: each.dim) if isinstance(each, Backbone)}
        self.visual, self.backbones = by_role.get("visual"), sorted(by_role.values(), key=lambda each: not each.dim)
        self.local = [each for each in held if not isinstance(each, Backbone)]
        self.extractors = tuple(each for each in held if each in self.backbones or each in self.local)
        self.weights = weights or fusion.shipped()
        self.statements = Statements.of(examples)
        is_large = sum(map(bool, self.statements.labels_of)) > matching.SHORTLIST
        self.indexes = {
            e: FeatureIndex(examples, e.name, settings.exact) for e in self.extractors if e.dim and is_large
        }
        self._agreements: dict[tuple[int, tuple[int, ...]], float] = {}  # shared with the models that leave one out
        self._subjects: dict[int, Floats] = {}  # by example, and shared likewise
        self._folds: dict[int, list[LabelModel]] = {}
        self._embedders = [Embedder(self.backbones[: n + 1], self.weights.ordinary) for n in range(len(by_role))]
        self._vectors = self._embedders[-1].of_examples(examples) if by_role else np.empty((0, 0), np.float32)
        self._reads_words = "semantic" in by_role and any(map(len, self.statements.words))
        if self._reads_words:
            self._embedders = self._embedders[-1:]  # the visual backbone alone would overlook them
        self._use(np.ones(len(examples), bool))
        if not self.possible[: self.statements.labels].any():
            raise LookalikeError("the gallery's labels have only words, which need siglip2 among --features")
        self.label_models = self._fit(self.usable, examples.derived)
        self.statements = self._giving_way()
        self.label_models = [each.corrected(self.statements) for each in self.label_models]

    @property
    def threshold(self) -> float:
        return AUTO_CONFIDENCE if self.settings.min_confidence is None else self.settings.min_confidence

    def recognise(self, query: Query, verb: Verb) -> tuple[Doubles, list[Judgement]]:
        """A probability for each label, and the judgements of the views that it comes from."""
        judged = self._judged_views(query, verb)
        judged = judged if verb == "tag" else [max(judged, key=lambda each: each.confidence)]
        scores = np.max([each.probabilities for each in judged], axis=0)
        if query.is_blank:
            scores[:] = 0

        given, within, lacking = self.statements.of_photo(query, self.usable)  # the user's word is the answer
        if verb == "identify" and given.any():
            return np.eye(1, len(scores), int(np.where(given, scores, -1).argmax()))[0], judged
        return np.where(within & (verb == "tag"), 1, scores * ~lacking), judged

    def _judged_views(self, query: Query, verb: Verb) -> list[Judgement]:
        """The whole photo and, where its patches hint at something more, parts of it and turns.

        A photo that is given up has that one judgement, and a library's is opened only for a promising part.
        """
        first, settled = self.settle(query, View(), verb, may_give_up=True), cache(partial(self.settle, query))
        if verb == "identify" and first.confidence >= _CLEAR:
            return [first]
        if first.given_up:  # a thing that is small in the photo hardly shows in the embeddings
            promising = self._promising_parts(query, first.findings)[:_PARTS]
            if all(settled(view, "identify").given_up for view, _ in promising):
                return [first]
            first = settled(View(), verb)

        judged, found, parts = [first], first.findings, self._promising_parts(query, first.findings)
        others = []
        if found.patches and query.photo:
            others = views.turned_views(found.patches, found.alignments.values(), bool(parts))
        if verb == "tag":
            judged += [settled(view, verb) for view, label in parts if first.probabilities[label] < _CLEAR]
        elif first.whether.max() < _POSSIBLE:  # in a close call between labels, a part may be a neighbour on the shelf
            others = [view for view, _ in parts[:_PARTS]] + others
        for view in views.likeliest_first(others) if max(each.confidence for each in judged) < AUTO_CONFIDENCE else ():
            judged.append(settled(view, verb))
            if judged[-1].confidence > max(first.confidence, _POSSIBLE):
                break
        return judged

    def settle(self, query: Query, view: View, verb: Verb, may_give_up: bool = False) -> Judgement:
        """Take steps for as long as they may change the answer. The whole photo is given up only if it may be."""
        for findings in self.steps(query, view):
            judged = judge(findings, verb, self.weights, self.statements, self.possible)
            enough = _SURE if findings.stage == "semantic" and view == View() else _CLEAR
            if judged.confidence >= enough and (verb == "identify" or view != View()):
                break
            if view != View() and judged.whether.max() < _HOPELESS:
                return replace(judged, given_up=True)
            if findings.shortlist:
                break
            is_last, things = findings.model is self.label_models[-1], self._things(findings)
            in_play = self._in_play(findings) if may_give_up and view == View() else np.ones_like(things)
            concepts = self.possible[: len(things)] & ~things  # which the visual backbone alone ranks poorly
            if not in_play.any() and (is_last or not concepts.any()):
                return self._given_up(judged, things)
            has_photos = findings.signals["scarcity"][: len(things)] > 0
            may_match = things & (judged.probabilities < _CLEAR) if verb == "tag" else has_photos
            if is_last and not (in_play & may_match).any():
                break
        return judged

    def steps(self, query: Query, view: View, label: int | None = None) -> Iterator[Findings]:
        """The findings after each step, for as long as the caller wants more. `label` is matched, however unlikely."""
        features, found = partial(query.features, view=view.name, render=view.render), Findings(view)
        for model in self.label_models:  # the visual backbone alone, and then with the semantic one
            backbones = model.embedder.backbones
            outputs = {each.name: query.outputs(each, view.name, view.render) for each in backbones}
            signals = model.signals(vector := model.embedder.vectors(outputs))
            signals |= self._wording.signals(outputs[backbones[-1].name]) if self._wording else {}
            yield (found := Findings(view, backbones[-1].role, signals, model, vector))

        statements, visual = self.statements, self.visual
        if not self._has_photos:
            return
        likely = np.argsort(-found.signals.get("contrast", np.empty(0))[: statements.labels], kind="stable")
        likely = likely if label is None else np.append(label, likely)
        votes = [index.votes(features(extractor)) for extractor, index in self.indexes.items()]
        nothing = np.zeros(len(self.usable), np.float32)
        cosines = found.model.cosines(found.vector) if found.model else sum(votes, nothing)
        chosen, pinned = matching.candidates(statements, self.usable, cosines, likely, votes)
        shortlist = Shortlist.of(statements, chosen, pinned, visual, features)

        def matched(each: Extractor, voting: Voting, searched: NDArray[np.bool_] | bool = True) -> Matches:
            return match(features(each), each.name, shortlist, voting, searched, query.searched(each, view.name))

        patches = matched(visual, PATCHES) if visual else None
        searched = matching.worth_searching(shortlist, patches) if patches else True
        keypoints = tuple(matched(each, KEYPOINTS, searched) for each in self.local)
        voted = matching.vote_signals(shortlist, patches, keypoints, len(statements.members))
        merit, alignments = matching.merit(shortlist, patches, keypoints), {}

        if keypoints and query.photo:
            labels, counters = np.split(shortlist.classes, [shortlist.classes.searchsorted(statements.labels)])
            by_votes = labels[np.argsort(-np.sum(list(voted.values()), axis=0)[labels], kind="stable")]
            tried = {*likely[:_ALIGNED], *by_votes[: _ALIGNED * (1 if found.model else 2)]} & {*labels} | {*counters}
            alignments = best_alignments(view.render(query.photo.pixels), shortlist, keypoints, merit, tried)

        signals = found.signals | voted | alignment_signals(statements, alignments, self._usual_agreement)
        yield Findings(
            view, found.stage, signals, found.model, found.vector, shortlist, patches, keypoints, merit, alignments
        )

    def _in_play(self, findings: Findings) -> NDArray[np.bool_]:
        """The labels that matching may yet find: the likely, and those with some hope and an example like the photo."""
        assert findings.model
        judged = judge(findings, "identify", self.weights, self.statements, self.possible)
        is_near = findings.model.nearness(findings.vector) >= _NEAR
        return (judged.probabilities >= _POSSIBLE) | (is_near & (judged.whether >= _HOPELESS))

    def _given_up(self, judged: Judgement, things: NDArray[np.bool_]) -> Judgement:
        """A thing that has no example like the photo is hopeless, whatever the linear models say, bar its words."""
        scales = np.where(things, _HOPELESS / (_HOPELESS + judged.whether.max()), 1)
        if self._wording:
            scales[self._wording.labels] = 1
        return replace(judged, whether=judged.whether * scales, given_up=True)

    def _things(self, findings: Findings) -> NDArray[np.bool_]:
        """The labels that have photos, less those whose photos differ so much that no local feature would match."""
        tightness, scarcity = (findings.signals[name][: self.statements.labels] for name in ("tightness", "scarcity"))
        return (scarcity > 0) & ((tightness >= _LOOSE) | (scarcity >= 0.5))

    def _promising_parts(self, query: Query, found: Findings) -> list[tuple[View, int]]:
        """From the photo's sketch, which a library keeps."""
        if not (self.visual and query.size):
            return []
        if found.shortlist:
            labels = found.shortlist.classes[found.shortlist.classes < self.statements.labels]
        else:
            labels = self._likeliest(found, self._things(found))
        subjects = {label: self._subject(label, self.visual) for label in labels.tolist()}
        return views.promising_parts(sketched_patches(query.sketch(self.visual)), subjects) if subjects else []

    def _likeliest(self, found: Findings, among: NDArray[np.bool_]) -> Numbers:
        """As many of these labels as a shortlist holds, by the embeddings."""
        labels = np.flatnonzero(among)
        return labels[np.argsort(-found.signals["contrast"][labels], kind="stable")[: matching.SHORTLIST]]

    def _subject(self, label: int, visual: Backbone) -> Floats:
        """The mean patch of the subjects of some of the label's examples."""
        own = (members := self.statements.members[label])[self.usable[members]]
        numbers = own[:: -(-len(own) // _SUBJECTS)].tolist()
        for number in numbers:
            if number not in self._subjects:
                self._subjects[number] = views.subject(self.examples.features(number, visual.name))
        return unit(np.sum([self._subjects[number] for number in numbers], axis=0))

    def _usual_agreement(self, label: int) -> float:
        """How well a few of the label's examples agree with its others."""
        if label not in self._usual and self.label_models:
            pairs, known = likest_pairs(self.label_models[-1], label), self._agreements
            known |= {
                p: example_agreement(self.statements, *p, self.visual, self.local) for p in pairs if p not in known
            }
            self._usual[label] = float(np.mean([known[pair] for pair in pairs] or 0))
        return self._usual.get(label, 0)

    def _use(self, usable: NDArray[np.bool_]) -> None:
        self.usable, statements = usable, self.statements
        members = statements.members if usable.all() else [each[usable[each]] for each in statements.members]
        self.possible = np.array([len(each) > 0 for each in members])
        self._has_photos = bool(self.possible[: statements.labels].any())
        self._wording: Wording | None = None
        if self._reads_words:
            self._wording = Wording.of(statements, members, self.backbones[-1].name, self.weights.ordinary)
            self.possible[self._wording.labels] = True
        self._usual: dict[int, float] = {}

    def _fit(self, usable: NDArray[np.bool_], derived: Derived | None = None) -> list[LabelModel]:
        return label_models(self._embedders, self._vectors, self.statements, usable, derived) if self.backbones else []

    def _giving_way(self) -> Statements:
        """ "None of these" counts against a label taught later, unless the photo clearly shows that label."""
        statements, denies = self.statements, self.statements.denies.copy()
        self.statements = replace(statements, denies=denies & ~statements.presumed)
        for row in np.flatnonzero(statements.presumed.any(axis=1)):
            judged = self.settle(Query.of_example(self.examples, statements.counters[row]), View(), "identify", True)
            denies[row] &= ~(statements.presumed[row] & (judged.probabilities >= _POSSIBLE))
        return replace(statements, denies=denies)

    def prepare(self, verb: Verb) -> None:
        for index in self.indexes.values():
            index.prepare()

    @serial_algebra()
    def without(self, number: int) -> Self:
        smaller, numbers = copy(self), np.arange(len(self.usable))
        smaller._use(self.usable & (numbers != number))
        folds = numbers if len(numbers) <= _FEW else self._dealt
        if (models := self._folds.get(folds[number])) is None:
            kept = self.usable & (folds != folds[number])
            said = replace(self.statements, denies=self.statements.denies & kept[self.statements.counters, None])
            models = [each.corrected(said) for each in self._fit(kept)]
            if folds is not numbers:
                self._folds[folds[number]] = models
        smaller.label_models = models
        return smaller

    @cached_property
    def _dealt(self) -> Numbers:
        """Each example's fold. A label's examples go to different ones, and an only example to one of its own."""
        folds = np.arange(len(self.usable)) % _FOLDS
        for label, own in sorted(enumerate(self.examples.members.values()), key=lambda each: -len(each[1])):
            folds[own] = (label + np.arange(len(own))) % _FOLDS if len(own) > 1 else _FOLDS + own
        return folds

    @serial_algebra()
    def label_scores(self, query: Query) -> tuple[Doubles, float]:
        scores, _ = self.recognise(query, "identify")
        return scores, float(scores.max())

    @serial_algebra()
    def identify(self, query: Query) -> Identification:
        return cast(Identification, self.decided(query, "identify", self.recognise(query, "identify")[0]))

    @serial_algebra()
    def tag(self, query: Query) -> Tagging:
        return cast(Tagging, self.decided(query, "tag", self.recognise(query, "tag")[0]))

    def decided(self, query: Query, verb: Verb, scores: Doubles) -> Identification | Tagging:
        if verb == "tag":
            return self.tagging(query, scores, scores >= self.threshold)
        return self.identification(query, scores, scores.max(), bool(scores.max() >= self.threshold))
