"""Why a label was given, as data. Points are x, y in the pixels of the upright originals."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.gallery.examples import Example
from lookalike.geometry.alignment import project
from lookalike.methods.answers import Identification, Tagging
from lookalike.methods.auto.comparison import Verified
from lookalike.methods.auto.look import Look
from lookalike.methods.auto.looking import best_look
from lookalike.methods.auto.model import Auto
from lookalike.methods.model import Query, Verb
from lookalike.workers import serial_algebra

_SAMPLE = 300  # examples with a concept, and without
_SHOWN = 8  # fewer matches than this can agree by chance, and would only mislead


_MOST_TAGS_EXPLAINED = 8


@dataclass(frozen=True, eq=False)
class Evidence:
    """What speaks for one label."""

    label: str
    score: float
    example: Example  # the label's example that is most like the photo
    matches: NDArray[np.float64]  # (n, 4): a point in the photo, then in the example; empty unless verified
    outline: NDArray[np.float64] | None  # (corners, 2): where the matched part of the example lies in the photo
    votes: NDArray[np.float64]  # (n, 4): x, y, diameter, and a weight from 0 to 1; the heat map

    def to_dict(self) -> dict[str, Any]:
        example = self.example
        return {
            "label": self.label,
            "score": self.score,
            "example": {"id": example.id, "name": example.name, "size": list(example.size), "box": list(example.box)},
            "matches": self.matches.tolist(),
            "outline": None if self.outline is None else self.outline.tolist(),
            "votes": self.votes.tolist(),
        }


@serial_algebra()
def explained(
    model: Auto, query: Query, verb: Verb, label: str | None = None
) -> tuple[Identification | Tagging, tuple[Evidence, ...]]:
    """The usual answer, with the evidence for `label`, or else for the two best candidates or for each tag."""
    answer: Identification | Tagging
    if verb == "identify":
        looks = [best_look(model.catalogue, query)]
        answer = model.identified(query, scores := model.scores_of(looks[0]))
        count = 2
    else:
        answer, scores, looks = model.tagged(query)
        count = min(max(len(answer.tags), 1), _MOST_TAGS_EXPLAINED)
    wanted = np.argsort(-scores, kind="stable")[:count].tolist()
    found = []
    for place in wanted if label is None else [model.examples.labels.index(label)]:
        view = max(looks or [Look(model.catalogue, query)], key=lambda look: model.scores_of(look)[place]).view
        concepts = model.concepts if verb == "tag" else None
        concept = concepts is not None and place in concepts.labels[concepts.sufficient]
        found.append(evidence(Look(model.catalogue, query, view, label=place), place, float(scores[place]), concept))
    return answer, tuple(found)


def evidence(look: Look, label: int, score: float, concept: bool) -> Evidence:
    """`look` is thorough, and has `label` on its shortlist."""
    shortlist = look.shortlist
    row = int(shortlist.labels.searchsorted(label))
    found = look.verified(row)
    found = found if found and len(found.photo_points) >= _SHOWN else None
    example = shortlist.examples.records[
        shortlist.numbers[found.example if found else shortlist.leaders(look.merit)[row]]
    ]
    matches, outline = np.empty((0, 4)), None
    if found:
        theirs = found.example_points * np.divide([example.box.width, example.box.height], example.frame)
        matches = np.hstack([_to_original(look, found.photo_points), theirs + example.box[:2]])
        outline = _to_original(look, _outline(found, example.frame, look))
    return Evidence(shortlist.examples.labels[label], score, example, matches, outline, _votes(look, row, concept))


def _outline(found: Verified, frame: tuple[int, int], look: Look) -> NDArray[np.float64]:
    """The example's whole frame where the matches span most of it, and otherwise the box around them."""
    low, high = found.example_points.min(axis=0), found.example_points.max(axis=0)
    if np.prod(high - low) > 0.5 * np.prod(frame):
        low, high = np.zeros(2), np.array(frame)
    corners = project(found.matrix, np.array([low, [high[0], low[1]], high, [low[0], high[1]]]))
    width, height = look.keypoints[0].features.size
    inside = np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)
    if not cv2.isContourConvex(corners.astype(np.float32)):
        corners = cv2.convexHull(found.photo_points)[:, 0].astype(np.float64)
    overlap, clipped = cv2.intersectConvexConvex(corners.astype(np.float32), inside)
    return np.asarray(clipped[:, 0], np.float64) if overlap > 0 else corners


def _votes(look: Look, row: int, concept: bool) -> NDArray[np.float64]:
    """Patches by how like the label they are, beyond their likeness to its rivals; or else the keypoints' votes."""
    if (matches := look.patches) and concept:
        weights = _concept_map(look, int(look.shortlist.labels[row]))
    elif matches:
        rival = look.likeness[look.rivals[row]].max(axis=0, initial=0)
        weights = np.maximum(0, look.likeness[row] - 0.5 * rival)
    else:
        matches = look.keypoints[0]
        weights = matches.votes[look.shortlist.members[row]].sum(axis=0)
    weights = weights / max(weights.max(initial=0), 0.1)
    keypoints, weights = matches.features.keypoints[weights > 0.02], weights[weights > 0.02]
    scale = np.linalg.norm(np.diff(_to_original(look, np.array([[0.0, 0], [1, 0]])), axis=0))
    return np.column_stack([_to_original(look, keypoints[:, :2]), scale * keypoints[:, 2], weights])


def _concept_map(look: Look, label: int) -> NDArray[np.float32]:
    """A ridge regression from the examples' mean patches to the label, applied to each patch.

    The nearest examples cannot say where "tree" is, because they also share the photo's tower and sky.
    """
    assert look.patches and look.catalogue.backbone
    examples = look.shortlist.examples
    descriptors, own = (
        examples.kinds[look.catalogue.backbone.name].descriptors,
        examples.members[examples.labels[label]],
    )
    sides = [each[:: -(-len(each) // _SAMPLE)] for each in (own, np.setdiff1d(np.arange(len(examples)), own))]
    means = np.array([descriptors[number][::3].mean(axis=0) for number in np.concatenate(sides)]) / 512
    centre, truth = means.mean(axis=0), np.repeat([1.0, 0.0], list(map(len, sides)))
    centred = means - centre
    direction = np.linalg.solve(centred.T @ centred + 5 * np.eye(len(centre)), centred.T @ (truth - truth.mean()))
    scores = (look.patches.features.descriptors / 512 - centre) @ direction
    return np.asarray(np.maximum(0, scores - 0.3 * scores.max()), np.float32)


def _to_original(look: Look, points: NDArray[np.floating]) -> NDArray[np.float64]:
    photo = look.query.photo
    assert photo
    return photo.to_original(look.view.to_photo(points, photo.pixels))
