"""What whole-photo embeddings say of each shortlisted label, and how well they tell those labels apart."""

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Floats
from lookalike.features import layout
from lookalike.features.extractor import Features, unit
from lookalike.features.networks.backbone import Backbone
from lookalike.methods.auto.shortlist import Shortlist, Signals

_UNRELATED, _USUAL, _DUPLICATE = 0.2, 0.65, 0.9  # cosines: of strangers, of two views of a thing, and of one view


def mean_patch(patches: Features, cells: Floats) -> Floats:
    """Of length 1, and weighted strongly towards the subject. `cells` is the photo's layout."""
    weights = cells[layout.cells(*(patches.keypoints[:, :2] / patches.size).T), 3] ** 3 + np.float32(1e-6)
    return unit(weights @ patches.descriptors.astype(np.float32) / weights.sum() - 128)


def signals(backbone: Backbone, embeddings: NDArray[np.float16], shortlist: Shortlist) -> Signals:
    """`embeddings` are the shortlisted examples', and then the photo's."""
    tokens = backbone.unpack(embeddings)["embedding"].astype(np.float32)
    between = tokens @ tokens[:-1].T
    gram, cosines = between[:-1], between[-1]
    share = 1 / (shortlist.allies & (gram > _DUPLICATE)).sum(axis=1, dtype=np.float32).clip(1)  # copies count once
    distinct = shortlist.total(share)
    weights = shortlist.members * share / distinct[:, None]  # (k, m): a mean over each label

    centred = unit(tokens - (weights @ tokens[:-1]).sum(axis=0) / (len(weights) + 1))
    units = backbone.unpack(embeddings)["units"].astype(np.float32)
    units = unit(units - share @ units[:-1] / share.sum())
    kernel = np.exp(units @ units[:-1].T + between - 2) - np.exp(-2)
    ridge = shortlist.total(np.linalg.solve(kernel[:-1] + np.diag(0.2 / share), kernel[-1]))

    own = np.where(shortlist.allies & (gram < _DUPLICATE), gram, -1).max(axis=1)
    paired = share * (own > -1)
    crowding = weights @ np.where(shortlist.allies, _UNRELATED, gram).max(axis=1).clip(_UNRELATED)
    relevance = np.exp(4 * shortlist.best(cosines))
    crowded = np.full(len(weights), relevance @ crowding / relevance.sum())
    return {
        "nearest": shortlist.best(centred[:-1] @ centred[-1]),
        "centroid": weights @ cosines / np.sqrt(((weights @ gram) * weights).sum(axis=1) + 1e-6),
        "ridge": ridge,
        "single": 1 / distinct,
        "several": 1 - 1 / distinct,
        "tight": (shortlist.total(np.minimum(own, 0.8) * paired) + _USUAL) / (shortlist.total(paired) + 1),
        "crowded": crowded,  # how alike rival labels look to the embedding, among those that the photo is near
        "spacious": 1 - crowded,
    }
