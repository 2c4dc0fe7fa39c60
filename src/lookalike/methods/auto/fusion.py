"""From signals to probabilities.

Which class? A softmax over weighted sums of signals. Is a label there at all? A logistic function of another such sum.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import permutations
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Arrays, Doubles, Floats, Numbers
from lookalike.methods.auto import words
from lookalike.methods.auto.embeddings import LabelModel
from lookalike.methods.auto.matching import Matches, Shortlist
from lookalike.methods.auto.statements import Signals, Statements
from lookalike.methods.auto.verification import Verified
from lookalike.methods.auto.views import View
from lookalike.methods.model import Verb

Terms = Mapping[str, float]  # a weight for each signal, and for "1"
_RIVALS = 12  # the likeliest labels, and as many counter-examples, are all that a label has to beat
_OTHER_VIEW = 1.0  # taken off the logit, since every further view is a further chance of a false match


@dataclass(frozen=True, eq=False)
class Weights:
    """All that is fitted before a gallery is seen. A stage is the strongest kind of feature used so far."""

    which: Mapping[str, Terms]  # those of "every" stage, and each one's own
    whether: Mapping[str, Terms]  # a label is there, by verb; and for `identify` by "keypoints" alone
    words: Mapping[str, Terms]  # for a label's words: "which", and whether by each verb
    ordinary: Arrays  # the mean outputs of ordinary photos

    @classmethod
    def load(cls, path: Path) -> Self:
        """From a file that the fitting script wrote."""
        fitted = json.loads(path.read_text())
        ordinary = {name: np.array(mean, np.float32) for name, mean in fitted.pop("ordinary").items()}
        return cls(**fitted, ordinary=ordinary)

    def which_terms(self, stage: str) -> Terms:
        return {**self.which["every"], **self.which[stage]}

    def whether_terms(self, stage: str, verb: Verb) -> Terms:
        return self.whether["tag" if verb == "tag" else stage if stage == "keypoints" else "identify"]


@dataclass(frozen=True, eq=False)
class Findings:
    """What the steps so far have found in one view of a photo."""

    view: View
    stage: str = "keypoints"
    signals: Signals = field(default_factory=dict)
    model: LabelModel | None = None
    vector: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # the view's, as `model` takes it
    shortlist: Shortlist | None = None
    patches: Matches | None = None
    keypoints: tuple[Matches, ...] = ()
    merit: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # of each shortlisted example
    alignments: dict[int, Verified] = field(default_factory=dict)  # by class


@dataclass(frozen=True, eq=False)
class Judgement:
    """For each label, the probability that the view shows it or its like, and that it is this label and no rival."""

    findings: Findings
    whether: Doubles
    which: Doubles
    given_up: bool = False  # as unrelated to every label's photos

    @property
    def probabilities(self) -> Doubles:
        return self.whether * self.which

    @property
    def confidence(self) -> float:
        return float(self.probabilities.max())


@cache
def shipped() -> Weights:
    return Weights.load(Path(__file__).with_name("weights.json"))


def weighted(terms: Terms, signals: Mapping[str, NDArray[np.floating]]) -> Doubles:
    """A signal that no step has given counts as 0."""
    total = np.full(len(next(iter(signals.values()))), float(terms.get("1", 0)))
    return total + sum(weight * signals[name].astype(np.float64) for name, weight in terms.items() if name in signals)


def judge(
    findings: Findings, verb: Verb, weights: Weights, statements: Statements, possible: NDArray[np.bool_]
) -> Judgement:
    """A class is not `possible` once its examples are left out."""
    labels, signals = statements.labels, findings.signals
    logits = weighted(weights.which_terms(findings.stage), signals)
    whether = weighted(weights.whether_terms(findings.stage, verb), signals)
    if "words" in signals:
        logits = words.either(logits, weighted(weights.words["which"], signals), signals)
        whether = words.together(
            whether, weighted(weights.words["tag" if verb == "tag" else "identify"], signals), signals
        )
    logits, whether = np.where(possible, logits, -1e3), whether[:labels]
    order = np.argsort(-logits, kind="stable")
    rivals = np.append(order[order < labels][:_RIVALS], order[order >= labels][:_RIVALS])
    which = shares(logits[:labels], logits[rivals], rivalry(findings, rivals, verb, statements), verb)
    if verb != "tag":  # the photo shows one thing, which is no likelier to be like a runner-up than like the first
        whether = np.minimum(whether, whether[rivals[0]])
    return Judgement(findings, sigmoid(whether - _OTHER_VIEW * (findings.view != View())) * possible[:labels], which)


def rivalry(findings: Findings, rivals: Numbers, verb: Verb, statements: Statements) -> Floats:
    """(labels, rivals), from 0 where both can be true to 1 where they exclude each other.

    Tags compete only as far as they look alike, and not if an example has both or if they lie apart in the photo.
    A counter-example competes with a tag only as far as it looks like the photo.
    """
    exclusion, labels = statements.exclusion(rivals), statements.labels
    denials = exclusion[:, rivals >= labels]
    exclusion[:, rivals >= labels] = denials * (denials.cumsum(axis=1) == 1)  # the likeliest speaks for the others
    if verb == "identify":
        return exclusion
    exclusion = np.floor(exclusion)
    if findings.model:
        nearness = 2 * findings.signals["similarity"][rivals] - 1
        exclusion *= np.where(rivals < labels, findings.model.likeness(rivals), nearness).clip(0)
    for (label, one), (rival, other) in permutations(findings.alignments.items(), 2):
        if label < labels and one.is_apart_from(other):
            exclusion[label, rivals == rival] = 0
    return exclusion


def shares(logits: Doubles, rivals: Doubles, rivalry: Floats, verb: Verb) -> Doubles:
    """Each label's share against rivals with these logits: a softmax, or for a tag against the strongest alone."""
    odds = rivalry * np.exp(np.minimum(rivalry * (rivals - logits[:, None]), 700))
    return np.asarray(1 / (1 + (odds.max(axis=1) if verb == "tag" else odds.sum(axis=1))))


def sigmoid(logits: NDArray[np.floating]) -> Doubles:
    return np.exp(-np.logaddexp(0, -np.asarray(logits, np.float64)))
