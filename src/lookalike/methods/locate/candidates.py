"""Proposed boxes once the default method has judged them, and the signals that their probabilities come from.

A box is weighed against the photo's other boxes of its label too. The best of them shows how well the thing can match
in this light and with this camera, which tells a thing from its own parts, and a product from the next flavour.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lookalike.arrays import Doubles, Floats, Numbers, Pixels
from lookalike.features.extractor import Features
from lookalike.geometry.boxes import overlaps
from lookalike.methods.auto.fusion import Judgement, Terms, sigmoid, weighted
from lookalike.methods.locate.colours import histogram
from lookalike.methods.locate.proposal import Proposal
from lookalike.methods.locate.templates import Templates, subject_grid
from lookalike.methods.locate.tiles import patch_grid

_EXAMPLES = 3  # of its label, the likest, that a box's patches are compared with
_FROM_STEPS = "similarity", "contrast", "agreement"
_FROM_BOX = "aligned", "overlay", "pattern", "hues", "cover", "span", "border", "colours"
_PROPOSED = 6  # the odds that the label of the example which proposed a box gains on the other labels
_NOISE, _FLAVOUR = 0.05, 15  # the recolouring that is chance, and the logits that each unit beyond it costs
_PART, _WHOLE = 0.45, 0.75  # a patch is of the thing from and fully at these shares of the likeness of the box's likest


@dataclass(frozen=True, eq=False)
class Candidate:
    proposal: Proposal
    stage: str
    label: int
    which: float  # the probability of that label, if the box holds any
    scores: Doubles  # the default method's probability for each label
    signals: dict[str, float]

    @classmethod
    def of(cls, proposal: Proposal, judged: Judgement, label: int, which: float, alike: dict[str, float]) -> Candidate:
        """`alike` is its `patch_likeness`."""
        found = {name: float(each[label]) for name, each in judged.findings.signals.items() if name in _FROM_STEPS}
        signals = found | proposal.signals | alike
        return cls(proposal, judged.findings.stage, label, which, judged.probabilities, signals)


def favouring(which: Doubles, proposed: Sequence[int]) -> Doubles:
    """The proposal rests on the thing's own patches or keypoints, and the embeddings on its background too.

    What counter-examples take from the labels stays theirs.
    """
    favoured = which.copy()
    favoured[list(proposed)] *= _PROPOSED
    return np.asarray(np.minimum(favoured * which.sum() / (favoured.sum() + 1e-12), 1))


def patch_likeness(pixels: Pixels, patches: Features, templates: Templates, examples: Numbers) -> dict[str, float]:
    """Of a box to the best of these examples, which come likest first."""
    grid = patch_grid(patches)

    def cover(number: int) -> float:
        theirs, weights = templates.patches(number)
        return float(np.average((theirs @ grid.reshape(-1, grid.shape[2]).T).max(axis=2), weights=weights))

    if not (covers := {number: cover(number) for number in examples[:_EXAMPLES].tolist()}):
        return {}
    own = histogram(pixels, subject_grid(patches.outputs["layout"], grid.shape[:2]) ** 2)
    colours = max(float(own @ templates[number].colours) for number in examples[: 2 * _EXAMPLES].tolist())
    best = max(covers, key=covers.__getitem__)
    return {"cover": covers[best], "colours": colours, **_framing(grid @ templates[best].whole)}


def _framing(likeness: Floats) -> dict[str, float]:
    """From that of each patch. A thing spans its own box both ways, and touches its sides only here and there."""
    thing = np.clip((likeness / max(float(np.percentile(likeness, 90)), 0.05) - _PART) / (_WHOLE - _PART), 0, 1)
    return {
        "span": float(thing.max(axis=0).mean() * thing.max(axis=1).mean()),
        "border": float(thing[[0, -1]].mean() + thing[:, [0, -1]].mean()) / 2,
    }


def candidate_signals(candidates: Sequence[Candidate]) -> dict[str, Doubles]:
    """A value for each of one photo's candidates. A signal that a candidate lacks is 0."""
    signals = {name: np.array([each.signals.get(name, 0.0) for each in candidates]) for name in _FROM_STEPS + _FROM_BOX}
    labels, edges = np.array([each.label for each in candidates]), [each.proposal.edges for each in candidates]
    alike = labels[:, None] == labels

    def best(name: str) -> Doubles:
        return np.asarray(np.where(alike, signals[name], -np.inf).max(axis=1, initial=-np.inf))

    return {
        **signals,
        **{f"{name}_behind": signals[name] - best(name) for name in (*_FROM_STEPS, "cover")},
        "overlay_share": signals["overlay"] / (best("overlay") + 0.02),
        "recoloured": signals["pattern"] * (best("hues") - signals["hues"]),
        "seconded": (alike * signals["aligned"] * overlaps(edges, edges)).max(axis=1, initial=0),
    }


def chances(candidates: Sequence[Candidate], terms: Mapping[str, Terms]) -> Doubles:
    """That each box is well placed on its label's thing or its like. All are of one photo, and at one stage.

    The same print in other colours, beside a box that has the example's own, is another flavour. Few sets of photos
    have such pairs, and so that is a rule and no fitted weight.
    """
    if not candidates:
        return np.empty(0)
    signals, stage = candidate_signals(candidates), candidates[0].stage
    aligned, region = (weighted(terms.get(f"{stage} {kind}", {}), signals) for kind in ("aligned", "region"))
    aligned -= _FLAVOUR * np.maximum(signals["recoloured"] - _NOISE, 0)
    return sigmoid(np.where(signals["aligned"], aligned, region))
