"""`discover`: a tree of photos by average linkage, cut where its merges stop being likely to join one thing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from lookalike import workers
from lookalike.arrays import Floats, Numbers
from lookalike.library.photos import Photos
from lookalike.methods.auto.fusion import Terms, weighted
from lookalike.methods.auto.statements import Signals
from lookalike.methods.retrieval import graph, signature, weights
from lookalike.methods.retrieval.neighbours import members, neighbourhoods, usable
from lookalike.methods.retrieval.signature import Rows

Progress = Callable[[int], None]
BLOCK = 1200  # the most photos that are all compared with each other
_LARGE = 16  # photos past which a group draws others no more strongly
_ENVOYS = 8  # photos that stand for a large group, when those of different blocks meet


@workers.serial_algebra()
def discover(photos: Photos, progress: Progress | None = None) -> list[Numbers]:
    """Groups of photos' numbers, largest first, each with its most typical photo first."""
    numbers = np.flatnonzero(usable(photos))
    found = grouped(photos.vectors[signature.EMBEDDING][numbers], weights.shipped(photos)["discover"], progress)
    return [numbers[each] for each in found]


def grouped(rows: Rows, terms: Terms, progress: Progress | None = None) -> list[Numbers]:
    """The same for rows of embeddings."""

    def groups_in(block: Numbers) -> list[Numbers]:
        labels = Tree.of(rows[block]).cut(terms)
        return [_typical_first(rows, block[each]) for each in members(labels) if len(each) > 1]

    blocks, groups = neighbourhoods(rows, BLOCK), []
    for found in workers.ordered_map(groups_in, blocks):
        groups += found
        if progress:
            progress(len(blocks))
    if len(blocks) > 1:
        groups = _rejoined(rows, groups, terms)
    return sorted(groups, key=lambda each: (-len(each), each.min()))


def _rejoined(rows: Rows, groups: list[Numbers], terms: Terms) -> list[Numbers]:
    """A thing with many photos may span blocks. Large groups are one if most of their envoys are grouped together."""
    large = [each for each in groups if len(each) >= 2 * _ENVOYS]
    envoys = np.array([each[np.arange(_ENVOYS) * len(each) // _ENVOYS] for each in large], np.intp).ravel()
    labels = len(envoys) + np.arange(len(large))
    for label, met in enumerate(grouped(rows[envoys], terms)):
        labels[2 * np.bincount(met // _ENVOYS, minlength=len(large)) > _ENVOYS] = label
    joined = [_typical_first(rows, np.concatenate([large[n] for n in each])) for each in members(labels)]
    return joined + [each for each in groups if len(each) < 2 * _ENVOYS]


@dataclass(frozen=True, eq=False)
class Tree:
    """n distinct views are nodes 0 to n − 1, and merge i makes node n + i."""

    views: Numbers  # the node of each photo
    merges: Numbers  # (n − 1, 2) nodes
    signals: Signals  # of each merge

    @classmethod
    def of(cls, rows: Rows) -> Self:
        vectors = signature.vectors(rows)
        cosines = vectors @ vectors.T
        kept, views = np.unique(graph.leaders(cosines), return_inverse=True)
        links = graph.links(cosines := cosines[np.ix_(kept, kept)])
        merges = graph.tree(links)[:, :2].astype(np.intp)
        return cls(views, merges, _signals(merges, cosines, links))

    def cut(self, terms: Terms) -> Numbers:
        """A label for each photo. The merges inside the groups have the greatest sum of log odds."""
        leaves, merges = len(self.merges) + 1, self.merges.tolist()
        whole, best = [0.0] * leaves, [0.0] * leaves
        for (a, b), odds in zip(merges, weighted(terms, self.signals).tolist(), strict=True):
            whole.append(whole[a] + whole[b] + odds)
            best.append(max(whole[-1], best[a] + best[b]))
        labels = np.arange(len(whole))
        for node in reversed(range(leaves, len(whole))):
            if labels[node] != node or whole[node] == best[node]:
                labels[merges[node - leaves]] = labels[node]
        return labels[self.views]


def _signals(merges: Numbers, cosines: Floats, links: Floats) -> Signals:
    """Of each merge. docs/searching.md says what they are."""
    below, inside, found = list(np.arange(len(links))[:, None]), [1.0] * len(links), []  # views, and their links' sum
    for a, b in merges.tolist():
        across = links[pairs := (below[a][:, None], below[b])]
        total, sizes = float(across.sum()), sorted(across.shape)
        found.append((cosines[pairs].sum(), total, across.max(), inside[a] * inside[b], *sizes))
        below.append(np.concatenate([below[a], below[b]]))
        inside.append(inside[a] + inside[b] + 2 * total)
    plain, totals, closest, squares, smaller, larger = np.array(found, np.float32).reshape(-1, 6).T
    return {
        "similarity": plain / smaller / larger,
        "link": totals / smaller / larger,
        "centres": totals / np.sqrt(squares.clip(1e-6)),
        "closest": closest,
        "smaller": 1 - 1 / smaller,
        "larger": np.log(larger.clip(max=_LARGE)),
    }


def _typical_first(rows: Rows, group: Numbers) -> Numbers:
    vectors = signature.vectors(rows[group])
    return group[np.argsort(-(vectors @ vectors.sum(axis=0)), kind="stable")]
