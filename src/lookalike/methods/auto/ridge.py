"""Kernel ridge regression on one block of examples, with leave-one-out scores in closed form.

Almost all of the cost is factoring the kernel matrix, which does not depend on the labels. The factor is stored for the
older examples, and the newest are joined to it, so that adding one is quick.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lookalike import workers
from lookalike.arrays import Arrays, Floats
from lookalike.features.extractor import unit
from lookalike.features.networks.backbone import Backbone
from lookalike.gallery.examples import Examples

_SHARPNESS, _PENALTY = 1.5, 0.4
_UNITS_SHARE = 0.8  # of a cosine; the rest is the class token's
_DUPLICATE = 0.85
_STEP = 512  # examples joined at a time
_STORED_FROM, _NEWEST = 1024, 128


@dataclass(frozen=True, eq=False)
class Space:
    """Embeddings as unit vectors, about the examples' centre."""

    backbone: Backbone
    centre: Floats

    def __call__(self, embeddings: NDArray[np.float16]) -> Floats:
        vectors = embeddings.astype(np.float32) - self.centre
        token, units = unit(self.backbone.unpack(vectors)["embedding"]), unit(self.backbone.unpack(vectors)["units"])
        return np.hstack([(1 - _UNITS_SHARE) ** 0.5 * token, _UNITS_SHARE**0.5 * units])


@dataclass(frozen=True, eq=False)
class Ridge:
    space: Space
    vectors: Floats  # (n, dim)
    coefficients: Floats  # (n, labels), zero for a near-duplicate of an earlier example
    mean: Floats  # (labels,)
    held_out: Floats  # (n, labels): each example's scores without it and its near-duplicates
    twin: NDArray[np.intp]  # (n,) the first of the examples that each is a near-duplicate of, or itself

    @classmethod
    def fit(
        cls, examples: Examples, backbone: Backbone, numbers: NDArray[np.intp], targets: Floats, name: str
    ) -> "Ridge":
        """`targets` is (n, labels), for the examples with these numbers."""
        embeddings = examples.kinds[backbone.name].packed[numbers]
        ids = np.array([examples.records[number].id for number in numbers])
        older = int((ids <= ids[-1] // _NEWEST * _NEWEST).sum()) if len(ids) >= _STORED_FROM else 0
        space = Space(backbone, embeddings[: older or None].mean(axis=0, dtype=np.float32))
        vectors = np.vstack([space(embeddings[start : start + _STEP]) for start in range(0, len(ids), _STEP)])
        state: Arrays = {"root": np.empty((0, 0), np.float32), "twin": np.empty(0, int)}
        if older:
            key = hashlib.sha256(ids[:older].tobytes() + space.centre.tobytes()).hexdigest()
            state = examples.derived.get(name, key, lambda: _joined(state, vectors[:older]))
        state = _joined(state, vectors)
        twin, root = state["twin"], state["root"]
        distinct, group, sizes = np.unique(twin, return_inverse=True, return_counts=True)
        merged = np.zeros((len(distinct), targets.shape[1]), np.float32)
        np.add.at(merged, group, targets / sizes[group, None].astype(np.float32))
        mean, coefficients = merged.mean(axis=0), np.zeros_like(targets)
        coefficients[distinct] = root.T @ (root @ (merged - mean))
        held_out = (merged - coefficients[distinct] / np.einsum("ij,ij->j", root, root)[:, None])[group]
        return cls(space, vectors, coefficients, mean, held_out, twin)

    def predict(self, embedding: NDArray[np.float16]) -> Floats:
        return kernel(self.vectors @ self.space(embedding)) @ self.coefficients + self.mean


def kernel(cosines: Floats) -> Floats:
    return np.exp(np.float32(_SHARPNESS) * (cosines - 1))


def _joined(state: Arrays, vectors: Floats) -> Arrays:
    """The state for all of `vectors`, from that for the first of them."""
    root, twin = state["root"], state["twin"]
    for start in range(len(twin), len(vectors), _STEP):
        stop = min(start + _STEP, len(vectors))
        cosines = _product(vectors[:stop], vectors[start:stop].T).T
        twin = np.append(twin, np.arange(start, stop))
        distinct = np.flatnonzero(twin == np.arange(stop))
        for number in range(start, stop):
            earlier = distinct[: distinct.searchsorted(number)]
            if len(earlier) and (row := cosines[number - start, earlier]).max() > _DUPLICATE:
                twin[number], distinct = earlier[row.argmax()], distinct[distinct != number]
        old, new = len(root), distinct[len(root) :]
        among = cosines[np.ix_(new - start, distinct)]
        root = _bordered(root, kernel(among[:, :old]).T, kernel(among[:, old:]) + _PENALTY * np.eye(len(new)))
    return {"root": root, "twin": twin}


def _bordered(root: Floats, border: Floats, corner: NDArray[np.floating]) -> Floats:
    """The inverse of the Cholesky factor of [[A, border], [borderᵀ, corner]], from that of A.

    The same step on the inverse itself would be shorter, but falls apart in single precision.
    """
    solved = _product(root, border)
    last = np.linalg.inv(np.linalg.cholesky(corner - solved.T @ solved)).astype(np.float32)
    side = _product(root.T, solved @ -last.T).T
    return np.block([[root, np.zeros(border.shape, np.float32)], [side, last]])


def _product(left: Floats, right: Floats) -> Floats:
    """On every core, in parts that do not depend on how many there are."""
    parts = [left[start : start + _STEP] for start in range(0, max(len(left), 1), _STEP)]
    return np.vstack(workers.fan_out(lambda part: part @ right, parts))
