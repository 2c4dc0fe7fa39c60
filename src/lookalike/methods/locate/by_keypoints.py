"""Proposals from keypoints: clusters of matches that agree on a pose, each verified by an alignment.

The photo's features are looked up in one index of all examples, so a thing's repeats do not fail the ratio test.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from lookalike.arrays import Doubles, Floats, Pixels
from lookalike.features.extractor import Features
from lookalike.gallery.index import GallerySearch
from lookalike.geometry.alignment import align, project
from lookalike.geometry.boxes import areas, bounds, overlaps
from lookalike.methods.auto.matching import KEYPOINTS, RATIO
from lookalike.methods.auto.overlay import Overlay
from lookalike.methods.auto.verification import Verified
from lookalike.methods.locate.proposal import Proposal
from lookalike.methods.locate.templates import Templates
from lookalike.methods.locate.tiles import cropped
from lookalike.search import Segments, nearest

_NEIGHBOURS, _PROBES = 4, 8
_FEWEST, _MOST_MATCHES, _MOST_EXAMPLES = 3, 2000, 100  # matches of a cluster; of an example; examples that are tried
_PATIENCE = 12  # clusters in a row that do not align
_SMALLEST, _COMPARED = 12, 256  # pixels across: the least of a box, and the most that are compared with the example
_AGREES = 0.3  # the agreement of pattern from which a textured pixel is of the thing
_RIM = 17  # pixels of an overlay across an outline, whose detail is the margin's edge
_SAME = 0.7  # the overlap from which a cluster is of a box that is already proposed


def aligned_boxes(photo: Features, pixels: Pixels, search: GallerySearch, templates: Templates) -> list[Proposal]:
    """Best first. `photo` has the keypoints of `pixels`."""
    examples, name = search.examples, search.plan.kind
    chance = KEYPOINTS.chance * examples.kinds[name].extractor.largest_distance
    found = search.nearest(photo.descriptors, _NEIGHBOURS, _PROBES)
    distances = np.sqrt(found.distances, dtype=np.float32)
    weights = 1 - distances / np.clip(distances[:, -1:], 0.7 * chance, chance)
    own, rank = np.nonzero((weights > 1 - RATIO) & (found.examples >= 0) & templates.wanted[found.examples])
    owners, weights, theirs = found.examples[own, rank], weights[own, rank], search.keypoints[found.rows[own, rank]]

    clusters = []
    for number in np.argsort(-np.bincount(owners, weights**2), kind="stable")[:_MOST_EXAMPLES].tolist():
        matches = np.flatnonzero(owners == number)
        matches = matches[np.argsort(-weights[matches], kind="stable")[:_MOST_MATCHES]]
        poses = _poses(theirs[matches], photo.keypoints[own[matches]], weights[matches], examples.records[number].frame)
        clusters += [(strength, number, matrix) for strength, matrix in poses]

    proposals: list[Proposal] = []
    misses = 0
    for _, number, pose in sorted(clusters, key=lambda each: -each[0]):
        outline, taken = templates.outline(number), [each.whole for each in proposals if each.example == number]
        if overlaps(bounds(project(pose, outline)), taken).max(initial=0) > _SAME:
            continue
        aligned = _aligned(photo, examples.features(number, name), outline, pose, chance)
        if aligned and (proposal := _proposal(pixels, templates, number, aligned)):
            proposals, misses = [*proposals, proposal], 0
        elif (misses := misses + 1) >= _PATIENCE:
            break
    return sorted(proposals, key=lambda each: -each.signals["overlay"] - 0.1 * each.signals["inliers"])


def _poses(theirs: Floats, own: Floats, weights: Floats, frame: tuple[int, int]) -> Iterator[tuple[float, Doubles]]:
    """The strength of each cluster of these matched keypoints, and its similarity transform."""
    source, target = (each[:, 0] + 1j * each[:, 1] for each in (theirs, own))
    turns = own[:, 2] / theirs[:, 2] * np.exp(1j * np.radians(own[:, 3] - theirs[:, 3]))
    change, reach = turns / turns[:, None], turns[:, None] * (source - source[:, None])
    slack = 0.05 * max(frame) * np.abs(turns)[:, None] + 0.25 * np.abs(reach)
    agree = (np.abs(target[:, None] + reach - target) < slack) & (np.abs(change - 1) < 0.5)
    support = agree @ weights
    while len(support) and support[seed := support.argmax()] > 0:
        support[seed], members = 0, np.flatnonzero(agree[seed])
        if len(np.unique(np.rint(source[members] / 4))) >= _FEWEST:
            turn = np.average(turns[members], weights=weights[members])
            shift = np.average(target[members] - turn * source[members], weights=weights[members])
            matrix = [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
            yield float(weights[members].sum()), np.array(matrix)
            support -= agree[:, members] @ weights[members]
            agree[:, members], support[members] = False, 0


def _aligned(photo: Features, example: Features, outline: Floats, pose: Doubles, chance: float) -> Verified | None:
    """All of the example's features are matched with those of the photo that lie where the pose puts it."""
    corners, points = project(pose, outline), photo.keypoints[:, :2]
    centre, sides = (corners.min(axis=0) + corners.max(axis=0)) / 2, np.ptp(corners, axis=0)
    near = np.flatnonzero((np.abs(points - centre) < 0.6 * sides).all(axis=1))
    found = nearest(Segments.of([example.descriptors]), photo.descriptors[near], 2)
    first, second = np.sqrt(found.distances[0].T + 1.0)
    theirs, own = example.keypoints[found.indices[0, :, 0]], photo.keypoints[near]
    is_placed = np.linalg.norm(project(pose, theirs[:, :2]) - own[:, :2], axis=1) < 0.3 * sides.max()
    likely = np.flatnonzero(is_placed & (first < RATIO * second) & (first < chance))
    likely = likely[np.argsort((first / second)[likely], kind="stable")]
    aligned = align(theirs[likely], own[likely], np.ones(len(likely)), 2 * float(sides.max()))
    if not aligned or np.ptp(project(aligned.matrix, outline), axis=0).max() > 2 * sides.max():
        return None
    kept = likely[aligned.inliers]
    return Verified(0, aligned.matrix, theirs[kept, :2], own[kept, :2])


def _proposal(pixels: Pixels, templates: Templates, number: int, found: Verified) -> Proposal | None:
    outline = templates.outline(number)
    whole = bounds(project(found.matrix, outline))
    edges = np.clip(whole, 0, np.tile(pixels.shape[1::-1], 2))
    if (edges[2:] - edges[:2]).min() < _SMALLEST:
        return None
    part, to_part = cropped(pixels, edges, _COMPARED)
    example, subject = templates.picture(number)
    overlay = Overlay.of(part, example, subject, to_part @ found.matrix, found.example_points)
    signals = {
        "aligned": 1,
        "inliers": np.log(len(found.photo_points)),
        "visible": areas(edges)[0] / areas(whole)[0],
        "overlay": overlay.agreement(np.ones_like(subject)),
        "pattern": overlay.pattern_agreement(),
        "hues": overlay.hue_correlation(),
    }
    across = np.diff(project(found.matrix, outline.mean(axis=0) + np.array([[0, 0], [1, 0]])), axis=0)[0]
    turns = round(np.degrees(np.arctan2(across[1], across[0])) / 90) % 4
    agreeing = _agreeing(overlay, outline * overlay.theirs.shape[1] / example.shape[1], np.linalg.inv(to_part))
    trimmed = (edges + np.append(np.maximum(agreeing[:2], edges[:2]), np.minimum(agreeing[2:], edges[2:]))) / 2
    return Proposal(trimmed, number, {name: float(each) for name, each in signals.items()}, turns, edges)


def _agreeing(overlay: Overlay, outline: Floats, to_photo: Doubles) -> Doubles:
    """The box of the outline, less the bands along its edges in which the example's detail is not the photo's.

    Those are a package's second side, the table under it or a price tag in front of it, so the truth lies between.
    """
    mask = cv2.fillConvexPoly(np.zeros(overlay.inside.shape, np.uint8), np.rint(outline).astype(np.int32), (1,))
    telling = overlay.textured * overlay.inside * cv2.erode(mask, np.ones((_RIM, _RIM)))
    gains = telling * (np.maximum(overlay.pattern, _AGREES * overlay.near) - _AGREES) + 0.02
    y, x = 3 * np.argwhere(mask[::3, ::3]).T
    points, edges = project(to_photo @ overlay.to_photo, np.column_stack([x, y]) + 0.5), np.repeat([-np.inf, np.inf], 2)
    for axis, places in enumerate(points.T if len(points) else ()):
        totals = np.cumsum(gains[y, x][order := np.argsort(places, kind="stable")])
        first = totals[: (last := totals.argmax()) + 1].argmin()
        edges[axis] = places[order[first]] if first > 2 else edges[axis]
        edges[axis + 2] = places[order[last]] if last < len(order) - 3 else edges[axis + 2]
    return edges
