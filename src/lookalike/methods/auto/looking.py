"""Which looks a photo gets. Each costs as much as the first, so the next is taken only while there is doubt."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.features.extractor import unit
from lookalike.methods.auto.catalogue import Catalogue
from lookalike.methods.auto.look import Look
from lookalike.methods.auto.shortlist import NONE
from lookalike.methods.auto.views import View, area, brightest_part, overlap, resemblance, rotation
from lookalike.methods.model import Query

_BEYOND_DOUBT, _SURE, _POSSIBLE, _CONCEIVABLE = 0.93, 0.9, 0.25, 0.02
_WORTH_A_LOOK = 0.018  # of `resemblance`; a quarter of unrelated photos reach it
_UPRIGHT, _UPSIDE_DOWN = 0.55, 0.25  # of `rotation`'s real part, which patches overstate: they know their own place
_MOST_PARTS, _SMALL = 4, 0.25  # a part smaller than this share of the photo is tried before any turn


@dataclass(frozen=True)
class _Part:
    strength: float
    view: View
    row: int  # of the label that it resembles


def best_look(catalogue: Catalogue, query: Query) -> Look:
    """The look at the photo's main subject."""
    first = _settled(catalogue, query, View())
    if first.confidence >= _SURE or not (first.patches and query.photo):
        return first
    parts = _parts(first)
    # A close call between labels is not settled by enlarging a part: that may be a neighbour on the shelf.
    views = [part.view for part in parts[:2] if first.shown[first.best] < _POSSIBLE]
    views += [View(turns) for turns in _turns(first, bool(parts))]
    return _first_possible(first, sorted(views, key=lambda view: _SMALL < area(view.region) < 1))


def all_looks(catalogue: Catalogue, query: Query) -> list[Look]:
    """Looks at everything in the photo that may be one of the labels."""
    if catalogue.backbone is None or query.photo is None:
        return [Look(catalogue, query, several=True)]
    first = _settled(catalogue, query, View())
    parts = _parts(first)
    doubtful = [part.view for part in parts if first.probabilities[part.row] < _SURE][:_MOST_PARTS]
    looks = [first, *(_settled(first.catalogue, first.query, view) for view in doubtful)]
    if max(look.confidence for look in looks) < _SURE:
        looks.append(_first_possible(first, map(View, _turns(first, bool(parts)))))
    return looks


def _settled(catalogue: Catalogue, query: Query, view: View) -> Look:
    """A glance where that is enough. A photo's first look is always thorough before it finds nothing."""
    if catalogue.backbone is None:
        return Look(catalogue, query, view)
    glance = Look(catalogue, query, view, thorough=False)
    hopeless = view != View() and glance.shown[glance.best] < _CONCEIVABLE
    return glance if hopeless or glance.confidence >= _BEYOND_DOUBT else Look(catalogue, query, view, glance=glance)


def _first_possible(first: Look, views: Iterable[View]) -> Look:
    best = first
    for view in views:
        best = max(best, _settled(first.catalogue, first.query, view), key=lambda look: look.confidence)
        if best is not first and best.confidence >= _POSSIBLE:
            break
    return best


def _turns(look: Look, promising: bool) -> Iterator[int]:
    """Verified matches tell how the photo is turned. Patches only hint at it."""
    assert look.patches
    if found := max(look.alignments.values(), key=lambda each: each.support, default=None):
        turn = rotation(found.photo_points, found.example_points, np.ones(len(found.photo_points), np.float32))
        if turns := round(float(np.angle(turn, deg=True)) / 90) % 4:
            yield turns
    elif promising:
        own, theirs, likeness = look.patches.features.keypoints[:, :2], look.patches.points, look.patches.likeness
        likest = np.argsort(-look.merit, kind="stable")[:4]
        turn = complex(np.mean([rotation(own, theirs[each, :, :2], likeness[each]) for each in likest]))
        if turn.real < _UPRIGHT:
            yield from (1, 3) if turn.imag > 0 else (3, 1)
        if turn.real < _UPSIDE_DOWN:
            yield 2


def _parts(look: Look) -> list[_Part]:
    """Separate parts that each resemble the subject of some label, the clearest first."""
    assert look.patches
    patches, rows = look.patches.features, np.flatnonzero(look.shortlist.labels != NONE)
    maps = resemblance(unit(patches.descriptors - np.float32(128)), unit(look.shortlist.total(look.subjects)))
    maps = maps.reshape(len(maps), -1, len(np.unique(patches.keypoints[:, 0])))
    peaks = np.array([cv2.blur(maps[row], (4, 4)).max() - maps[row].mean() for row in rows])
    found = [(*brightest_part(maps[row]), row) for row in rows[np.argsort(-peaks, kind="stable")[: 2 * _MOST_PARTS]]]
    parts: list[_Part] = []
    for strength, region, row in sorted(found, reverse=True):
        if strength >= _WORTH_A_LOOK and all(overlap(region, part.view.region) < 0.3 for part in parts):
            parts.append(_Part(strength, View(region=region), row))
    return parts
