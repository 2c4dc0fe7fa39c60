"""Whether Hough voting finds the true matches, on Mikolajczyk and Schmid's views with known homographies."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import scipy.stats

from benchmarks.measure import Row, main
from lookalike.features.sift import Sift
from lookalike.geometry.hough import pose_bins
from lookalike.methods.papers.ratio import sigma
from lookalike.photos.reading import read_photo
from lookalike.search import ExactIndex

_TOLERANCE = 5  # px of the full-size view


def run(data: Path) -> Iterator[Row]:
    """The first view of each scene against its other five, with SIFT at 500 px and c = 0.8."""
    for folder in sorted(each for each in (data / "affine").iterdir() if each.is_dir()):
        first, *others = (Sift().extract(read_photo(folder / f"img{n}.jpg", 4000).pixels) for n in range(1, 7))
        true, kept = [], []
        for number, other in enumerate(others, 2):
            (distances,), (indices,) = ExactIndex([other.descriptors]).search(first.descriptors, 2)
            matched = sigma(*distances.T) < 0.8
            p, q = first.keypoints[matched], other.keypoints[indices[matched, 0]]
            moved = cv2.perspectiveTransform(p[None, :, :2], np.loadtxt(folder / f"H1to{number}p"))[0]
            true += list(np.linalg.norm(moved - q[:, :2], axis=1) < _TOLERANCE)
            bins = pose_bins(p, q, first.size, other.size)
            kept += list((bins == scipy.stats.mode(bins, axis=None).mode).any(axis=1))
        both = np.logical_and(true, kept).sum()
        yield Row(f"{folder.name}: true matches that are kept", both / sum(true), None, "recall")
        yield Row(
            f"{folder.name}: kept matches that are true", both / sum(kept), np.mean(true), "precision", "no voting"
        )


if __name__ == "__main__":
    main(run)
