"""Proposals from the backbone's patches: regions of the photo that are like an example, and unlike what is around them.

They need no texture and no likeness of pose, so they find plain, soft and turned things.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookalike.arrays import Floats, Pixels
from lookalike.features.extractor import USUAL_SIZE, Extractor, unit
from lookalike.geometry.boxes import overlaps, pooled
from lookalike.geometry.regions import region_tree
from lookalike.methods.auto.fusion import Terms
from lookalike.methods.locate.colours import colour_grid
from lookalike.methods.locate.proposal import Proposal
from lookalike.methods.locate.templates import PARTS, Templates
from lookalike.methods.locate.tiles import cropped, patch_grid

_FEWEST_CELLS = 4
_SIFTED = 0.08  # regions that get a close look, for each cell of the grid
_COLOUR = 0.5  # its length beside a patch's, when regions are merged
_BEYOND = 0.45  # how alike a band that lies beyond the photo is taken to be
_NEAR = 0.2  # the least overlap between a box and its refinement


def like_regions(grid: Floats, pixels: Pixels, templates: Templates) -> list[Proposal]:
    """`grid` has the patches of `pixels`."""
    (rows, columns, dim), colours = grid.shape, np.sqrt(colour_grid(pixels, grid.shape[1::-1]))
    tree = region_tree(np.dstack([grid, _COLOUR * colours]))
    regions = np.flatnonzero(tree.sizes >= _FEWEST_CELLS)
    means, boxes, sizes = tree.means[regions, :dim], tree.boxes[regions], tree.sizes[regions]
    numbers = templates.shortlist(unit(means[sizes >= 2 * _FEWEST_CELLS]))
    wanted = [templates[number] for number in numbers]
    wholes, hues = np.array([each.whole for each in wanted]), np.array([each.colours for each in wanted])
    edges = boxes * np.tile(np.divide(pixels.shape[1::-1], (columns, rows)), 2)

    # Every region beside every example, by their means
    heat = means @ wholes.T
    cosine, colour = heat / np.linalg.norm(means, axis=1)[:, None], unit(tree.means[regions, dim:]) @ hues.T
    widths, heights = (edges[:, 2:] - edges[:, :2]).T
    shape = np.abs(np.log(widths / heights)[:, None] - [each.shape for each in wanted])
    likeness = cosine + 0.3 * colour - 0.04 * shape
    pairs = np.arange(len(regions)), likeness.argmax(axis=1)
    contrast = heat[pairs] - np.einsum("nd,nd->n", tree.means[tree.siblings[regions], :dim], wholes[pairs[1]])
    merit = likeness[pairs] + 0.3 * contrast + 0.03 * np.log(np.minimum(sizes, 40))
    chosen = np.argsort(-merit, kind="stable")[: 20 + int(_SIFTED * rows * columns)]
    pairs = chosen, (likest := pairs[1][chosen])

    # The best of them part by part, and beside the bands along their four sides
    steps, counted = np.arange(-1, PARTS + 2)[:, None] / PARTS, np.dstack([grid, colours, np.ones_like(grid[..., 0])])
    sums = np.array([pooled(counted, *(box[:2] + steps * (box[2:] - box[:2])).T) for box in boxes[chosen]])
    bands = np.stack([sums[:, 0, 1:-1], sums[:, -1, 1:-1], sums[:, 1:-1, 0], sums[:, 1:-1, -1]], axis=1).sum(axis=2)
    is_inside, bands = bands[..., -1] > 1e-3, bands / bands[..., -1:].clip(1e-3)

    def around(of_bands: Floats, targets: Floats) -> Floats:
        return np.asarray(np.where(is_inside, np.einsum("nsd,nd->ns", of_bands, targets), _BEYOND).mean(axis=1))

    signals = {
        "heat": heat[pairs],
        "behind": cosine[pairs] - cosine.max(axis=0)[likest],
        "colour": colour[pairs],
        "shape": shape[pairs],
        "pose": [wanted[column].pose(own[1:-1, 1:-1, :dim]) for column, own in zip(likest, sums, strict=True)],
        "around": around(bands[..., :dim], wholes[likest] / heat[pairs].clip(0.05)[:, None]),
        "continued": around(bands[..., :dim], means[chosen] / np.square(means[chosen]).sum(axis=1, keepdims=True)),
        "colour_around": around(unit(bands[..., dim:-1] + 1e-9), hues[likest]),
        "at_edge": (~is_inside).sum(axis=1),
        "level": np.full(len(chosen), np.log(rows * columns / 256)),
    }
    table = np.column_stack(list(signals.values())).tolist()
    return [
        Proposal(edges[region], int(numbers[column]), dict(zip(signals, row, strict=True)))
        for region, column, row in zip(*pairs, table, strict=True)
    ]


def ranked(regions: Sequence[Proposal], terms: Terms) -> list[Proposal]:
    """Best first, each with its `prior`: the log odds that it is a thing's box."""
    priors = [sum(weight * each.signals.get(name, 1) for name, weight in terms.items()) for each in regions]
    scored = [
        replace(each, signals=each.signals | {"prior": prior}) for each, prior in zip(regions, priors, strict=True)
    ]
    return sorted(scored, key=lambda each: -each.signals["prior"])


def refined(pixels: Pixels, visual: Extractor, templates: Templates, terms: Terms, region: Proposal) -> Proposal | None:
    """The same search once more, in an enlargement of the region and its surroundings."""
    centre, sides = (region.edges[:2] + region.edges[2:]) / 2, region.edges[2:] - region.edges[:2]
    reach, limits = np.maximum(0.9 * sides, 0.7 * sides.max()), np.tile(pixels.shape[1::-1], 2)
    part, to_part = cropped(pixels, np.append(centre - reach, centre + reach).clip(0, limits), USUAL_SIZE)
    for each in ranked(like_regions(patch_grid(visual.extract(part)), part, templates), terms):
        edges = ((each.edges.reshape(2, 2) - to_part[:2, 2]) / np.diag(to_part)[:2]).ravel().clip(0, limits)
        if overlaps(edges, region.edges)[0, 0] > _NEAR:
            return replace(each, edges=edges)
    return None
