"""What a set of photos says of its own pairs. The functions take the (n, n) cosines between them."""

import numpy as np

from lookalike.arrays import Doubles, Floats, Numbers
from lookalike.features.extractor import unit

REPEAT = 0.96  # the cosine above which two photos are one view: copies, or frames of a burst
_NOISE = 5.0  # the scatter along one direction at which that direction counts half
_AS_ALIKE, _CROWD = 0.88, 10  # of the cosine to a photo's second neighbour; the photos that a crowd counts as
_PLAIN = 0.3  # the plain cosine's share of a link, beside the whitened one's
_TENTATIVE, _WITHIN = 0.45, 0.3  # the link that makes a tentative group; as `_NOISE`, for the scatter within those
_NEIGHBOURS, _ONE_WAY, _SHARPNESS = 12, 0.1, 3
_AS_NEAR = 0.8  # of the cosine to a photo's second neighbour: any that reach it are neighbours, however many
_ONWARD, _LEAK = 0.93, 0.01
_CROWDED = 3.0  # the sum of a photo's edges at which a walk's start counts half


def leaders(cosines: Floats) -> Numbers:
    """For each photo, the first that it repeats, or itself. Repeats would pass for each other's only neighbours."""
    leader, repeats = np.arange(len(cosines)), np.tril(cosines > REPEAT, -1)
    for photo in np.flatnonzero(repeats.any(axis=1)):
        earlier = np.flatnonzero(repeats[photo] & (leader == np.arange(len(leader))))
        leader[photo] = earlier[0] if len(earlier) else photo
    return leader


def whitened(cosines: Floats) -> Floats:
    """The cosines once each direction is shrunk by 1 / √(1 + σ² / s), where σ² is these photos' scatter along it.

    So what many of them share, such as a shelf or being a dog, counts for less than what few do. A crowd of photos
    that are all about as like each other as their nearest are is one thing, and adds only a few photos' scatter.
    """
    nearest = np.partition(cosines, third := -min(3, len(cosines)), axis=1)[:, third, None]
    crowds = np.count_nonzero(cosines >= _AS_ALIKE * nearest, axis=1)
    noise = (_NOISE * np.maximum(crowds / _CROWD, 1)).astype(np.float32)
    inverse = np.linalg.inv(cosines + np.diag(noise))
    return _as_cosines(np.diag(noise) - noise * inverse * noise[:, None])


def links(cosines: Floats) -> Floats:
    """The cosines, partly whitened."""
    return _PLAIN * cosines + (1 - _PLAIN) * whitened(cosines)


def tree(links: Floats) -> Doubles:
    """SciPy's matrix of average linkage. A merge's distance is 1 less its mean link."""
    from scipy.cluster.hierarchy import linkage  # SciPy is slow to import
    from scipy.spatial.distance import squareform

    if len(links) < 2:
        return np.empty((0, 4))
    return np.asarray(linkage(squareform((1 - links).clip(0), checks=False), "average"))


def whitened_within(cosines: Floats) -> Floats:
    """The cosines once the scatter within tentative groups is shrunk, as `auto` shrinks that within labels.

    What varies among the photos of one thing, such as its angle or backdrop, then counts for less with every thing.
    """
    from scipy.cluster.hierarchy import fcluster

    if len(cosines) < 2:
        return cosines
    groups = fcluster(tree(links(cosines)), 1 - _TENTATIVE, "distance")
    identity = np.eye(len(cosines), dtype=np.float32)
    centring = identity - (groups[:, None] == groups) / np.bincount(groups)[groups].astype(np.float32)
    residuals = centring @ cosines  # the product of each photo's residual with each photo
    return _as_cosines(cosines - residuals.T @ np.linalg.solve(residuals @ centring + _WITHIN * identity, residuals))


def _as_cosines(products: Floats) -> Floats:
    lengths = np.sqrt(products.diagonal().clip(1e-9))
    return np.asarray(products / lengths / lengths[:, None], np.float32)


def diffused(cosines: Floats) -> Floats:
    """A unit row for each photo: where walks from it go on the graph of mutual neighbours (Iscen et al., 2017).

    Two photos' rows are alike when a chain of similar views joins them. With a fixed number of neighbours, walks
    would not mix in a thing that has hundreds of photos.
    """
    others = cosines.clip(0)
    np.fill_diagonal(others, 0)
    ranked = -np.sort(-others, axis=1)
    last, second = (ranked[:, [min(place, len(others)) - 1]] for place in (_NEIGHBOURS, 2))
    is_near = others >= np.minimum(last, _AS_NEAR * second)
    edges = others**_SHARPNESS * ((is_near & is_near.T) + np.float32(_ONE_WAY) * (is_near | is_near.T))
    degrees = edges.sum(axis=1)
    scale = 1 / np.sqrt(degrees + _LEAK)
    walks = np.linalg.inv(np.eye(len(edges), dtype=np.float32) - _ONWARD * edges * scale * scale[:, None])
    # In a crowd a walk spreads so thin that its own start would outweigh the rest.
    return unit(walks - np.diag(degrees / (degrees + _CROWDED)))
