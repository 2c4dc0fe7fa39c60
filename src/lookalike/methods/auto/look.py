"""One view of a photo against its shortlist: the signals for each label, and the probabilities that they come to."""

from dataclasses import dataclass, field
from itertools import permutations

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Doubles, Floats, Pixels
from lookalike.features.extractor import Features
from lookalike.lazy import lazy
from lookalike.methods.auto import embedding
from lookalike.methods.auto.catalogue import Catalogue
from lookalike.methods.auto.comparison import Verified, agreement, verify
from lookalike.methods.auto.fusion import fusion, sigmoid
from lookalike.methods.auto.shortlist import NONE, Shortlist, Signals
from lookalike.methods.auto.views import View, bounds, overlap
from lookalike.methods.auto.votes import KEYPOINTS, PATCHES, PLAIN_LAYOUT, Matches, match
from lookalike.methods.model import Query

_SEARCHED, _LABELS_VERIFIED, _EXAMPLES_VERIFIED = 16, 4, 2
_WORTH_VERIFYING = {"keypoint_votes": 1.2, "patch_votes": 1.8, "nearest": 3}
_SAME_SUBJECT = 0.35  # a cosine that 199 in 200 right answers reach
_FLAT = 1  # the spread of pixel values in a blank photo
_SECOND_LOOK = 1.0  # taken off the logit, since every further look is a further chance of a false match


@dataclass(frozen=True, eq=False)
class Look:
    """Everything is worked out when first wanted. A look that is not `thorough` is a glance: the backbone alone."""

    catalogue: Catalogue
    query: Query
    view: View = field(default_factory=View)
    thorough: bool = True
    label: int | None = None  # that must be on the shortlist
    several: bool = False  # whether labels that align with separate parts of the view may all be there
    glance: "Look | None" = None  # at the same view, whose work need not be done again

    @lazy
    def pixels(self) -> Pixels | None:
        return self.view.render(self.query.photo.pixels) if self.query.photo else None

    @lazy
    def features(self) -> dict[str, Features]:
        wanted = [each for each in self.catalogue.extractors if self.thorough or each is self.catalogue.backbone]
        return {each.name: self.query.features(each, self.view.name, self.view.render) for each in wanted}

    @lazy
    def shortlist(self) -> Shortlist:
        return self.catalogue.shortlist(self.features, self.thorough, self.label)

    @lazy
    def embeddings(self) -> NDArray[np.float16]:
        """The shortlisted examples', and then the view's."""
        assert self.catalogue.backbone
        own = self.catalogue.backbone.pack(self.features[self.catalogue.backbone.name].outputs)
        return np.vstack([self.catalogue.embeddings[self.shortlist.numbers], own])

    @lazy
    def layouts(self) -> Floats:
        if self.catalogue.backbone is None:
            return np.tile(PLAIN_LAYOUT, (len(self.shortlist.numbers) + 1, 1, 1))
        return (
            self.catalogue.backbone.unpack(self.embeddings)["layout"]
            .reshape(len(self.embeddings), -1, 4)
            .astype(np.float32)
        )

    @lazy
    def patches(self) -> Matches | None:
        if (backbone := self.catalogue.backbone) is None:
            return None
        if self.glance and np.array_equal(self.glance.shortlist.numbers, self.shortlist.numbers):
            return self.glance.patches
        return match(self.features[backbone.name], backbone.name, self.shortlist, self.layouts, PATCHES)

    @lazy
    def keypoints(self) -> list[Matches]:
        """Searching them costs most, so patches choose the examples that are worth it."""
        names, searched = [each.name for each in self.catalogue.local if self.thorough], self.shortlist.pinned.copy()
        if names and self.patches:
            covers = self.patches.covers
            leaders = self.shortlist.leaders(covers)
            searched[np.argsort(-covers, kind="stable")[:_SEARCHED]] = True
            searched[leaders[np.argsort(-covers[leaders], kind="stable")[: _SEARCHED // 2]]] = True
        searched |= self.patches is None
        return [match(self.features[name], name, self.shortlist, self.layouts, KEYPOINTS, searched) for name in names]

    @lazy
    def likeness(self) -> Floats:
        """(k, n): how like each label each patch is."""
        assert self.patches
        return self.shortlist.best(self.patches.likeness)

    @lazy
    def subjects(self) -> Floats:
        """(m, dim): the mean patch of each example's subject."""
        return np.array([self.catalogue.subject(number) for number in self.shortlist.numbers])

    @lazy
    def merit(self) -> Floats:
        """(m,): which of a label's examples are most like the view."""
        merit = sum((each.distinct for each in self.keypoints), np.zeros(len(self.shortlist.numbers), np.float32))
        return merit + (10 * self.patches.covers if self.patches else 0)

    @lazy
    def _unaligned(self) -> Signals:
        shortlist, signals = self.shortlist, {}
        if self.catalogue.backbone and (patches := self.patches):
            signals = embedding.signals(self.catalogue.backbone, self.embeddings, shortlist)
            signals["patch_votes"] = np.log1p(100 * shortlist.total(patches.votes.sum(axis=1)) / patches.weights.sum())
            signals["cover"] = np.log(patches.cover(self.likeness) + 0.01)
            signals["cover_by_one"] = np.log(shortlist.best(patches.covers) + 0.01)
            signals["colourless_cover"] = patches.cover(shortlist.best(patches.colourless_likeness))
        if self.keypoints:
            votes = np.mean([each.votes.sum(axis=1) for each in self.keypoints], axis=0)
            signals["keypoint_votes"] = np.log1p(shortlist.total(votes) / 0.3)
            signals["distinct"] = np.log1p(shortlist.best(np.mean([each.distinct for each in self.keypoints], axis=0)))
        return signals

    def verified(self, row: int) -> Verified | None:
        """The best alignment with one of the examples of a shortlist's row."""
        own = np.flatnonzero(self.shortlist.members[row])
        tried = own[np.argsort(-self.merit[own], kind="stable")[:_EXAMPLES_VERIFIED]]
        found = (verify(matches, example) for matches in self.keypoints for example in tried)
        return max(filter(None, found), key=lambda each: each.support, default=None)

    @lazy
    def alignments(self) -> dict[int, Verified]:
        """Of the likeliest rows."""
        if not self.keypoints:
            return {}
        likely = sum(weight * self._unaligned.get(name, 0) for name, weight in _WORTH_VERIFYING.items())
        rows = np.argsort(np.negative(likely), kind="stable")[:_LABELS_VERIFIED].tolist()
        return {row: found for row in rows if (found := self.verified(row))}

    @lazy
    def signals(self) -> Signals:
        agreements, own = np.zeros((2, len(self.shortlist.labels)), np.float32)
        subjects = self.layouts[..., 3].copy()
        for row, found in self.alignments.items():
            example = self.shortlist.examples.photo(self.shortlist.numbers[found.example])
            if example and self.pixels is not None:
                agreements[row] = agreement(self.pixels, example.pixels, subjects[-1], subjects[found.example], found)
                own[row] = found.ownership * agreements[row]
        return {**self._unaligned, "agreement": agreements, "own_agreement": own}

    @property
    def stage(self) -> str:
        return "glance" if not self.keypoints else "both" if self.patches else "keypoints"

    @lazy
    def rivals(self) -> NDArray[np.bool_]:
        """(k, k): a label does not compete with the others that its best example has."""
        rivals = np.asarray(~self.shortlist.members[:, self.shortlist.leaders(self.merit)].T)
        for (row, one), (column, other) in permutations(self.alignments.items() if self.several else (), 2):
            rivals[row, column] &= overlap(bounds(one.photo_points), bounds(other.photo_points)) > 0.2
        return rivals

    @lazy
    def _judged(self) -> tuple[Doubles, Doubles]:
        return fusion(self.stage).judge(self.signals, self.rivals)

    @lazy
    def best(self) -> int:
        """The row of the likeliest label."""
        return int(np.where(self.shortlist.labels == NONE, -np.inf, self._judged[0]).argmax())

    @lazy
    def shown(self) -> Doubles:
        """For each row, the probability that the view shows that label or a rival that is mistaken for it."""
        blank = self.pixels is not None and cv2.meanStdDev(self.pixels)[1].max() < _FLAT
        possible = (self.shortlist.labels != NONE) & (not blank)
        return possible * sigmoid(self._judged[1] - _SECOND_LOOK * (self.view != View()) - self._only_backdrop)

    @property
    def _only_backdrop(self) -> Floats | float:
        """A penalty where the two subjects are unrelated and unaligned, so that all they share is a sky or a sea."""
        if self.patches is None:
            return 0
        alike = self.shortlist.best(self.subjects @ embedding.mean_patch(self.patches.features, self.layouts[-1]))
        return np.asarray(30 * np.maximum(0, _SAME_SUBJECT - alike - self.signals["own_agreement"]))

    @lazy
    def probabilities(self) -> Doubles:
        return np.exp(self._judged[0]) * np.minimum(self.shown, self.shown[self.best])

    @property
    def confidence(self) -> float:
        return float(self.probabilities[self.best])
