"""Which boxes of a photo are worth judging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lookalike.features.extractor import Extractor
from lookalike.gallery.index import GallerySearch
from lookalike.geometry.boxes import areas, intersections
from lookalike.methods.auto.fusion import Terms
from lookalike.methods.locate.by_keypoints import aligned_boxes
from lookalike.methods.locate.by_patches import like_regions, ranked, refined
from lookalike.methods.locate.proposal import Proposal, distinct
from lookalike.methods.locate.templates import Templates
from lookalike.methods.locate.tiles import Tiles
from lookalike.photos.photo import SAME_PLACE
from lookalike.workers import fan_out

ZOOM = 3  # at which a thing of a tenth of the photo's width has about 5 × 5 patches
SAME_BOX = 0.65  # the overlap from which two aligned boxes are one proposal
_FIRM, _COVERED = 0.4, 0.6  # an overlay that needs no second opinion; the share of a region that such boxes must cover
_ALWAYS, _FEW, _MOST = 2, 14, 200  # regions that are judged: always; if their prior is fair; if it is good
_FAIR, _GOOD = -4.2, -2.0  # log odds
_REFINED, _SMALL = 10, 0.2  # the first so many regions are refined, if they are under this share of the photo's side


@dataclass(frozen=True, eq=False)
class Proposer:
    searches: Mapping[Extractor, GallerySearch]  # for each kind of keypoint
    visual: Extractor | None
    templates: Templates
    terms: Terms  # of a region's prior

    def __call__(self, tiles: Tiles) -> list[Proposal]:
        """From keypoints, and from patches."""
        aligned = self.aligned(tiles, min(tiles.native_zoom + 1, ZOOM))
        if not self.visual:
            return aligned
        firm = [each.edges for each in aligned if each.signals["overlay"] >= _FIRM]
        regions = distinct(ranked(self.regions(tiles), self.terms), SAME_PLACE)
        least = [-np.inf] * _ALWAYS + [_FAIR] * (_FEW - _ALWAYS) + [_GOOD] * (_MOST - _FEW)
        regions = [each for each, prior in zip(regions, least, strict=False) if each.signals["prior"] > prior]
        regions = [each for each in regions if intersections(each.edges, firm).sum() < _COVERED * areas(each.edges)[0]]
        small = [each for each in regions[:_REFINED] if areas(each.edges)[0] < _SMALL**2 * np.prod(tiles.size)]
        closer = fan_out(partial(refined, tiles.photo.pixels, self.visual, self.templates, self.terms), small)
        return [*aligned, *regions, *filter(None, closer)]

    def aligned(self, tiles: Tiles, zoom: int) -> list[Proposal]:
        found = [
            proposal
            for local, search in self.searches.items()
            for proposal in aligned_boxes(tiles.keypoints(local, zoom), tiles.photo.pixels, search, self.templates)
        ]
        return distinct(found, SAME_BOX)

    def regions(self, tiles: Tiles) -> Sequence[Proposal]:
        assert self.visual
        grids = [tiles.patches(self.visual, zoom) for zoom in (1, ZOOM)]
        return [each for grid in grids for each in like_regions(grid, tiles.photo.pixels, self.templates)]
