from collections import Counter

import cv2
import literal
import numpy as np
import pytest
from scenes import scene

from lookalike.features.extractor import new_extractors
from lookalike.geometry.hough import fullest_bin_sizes, pose_bins
from lookalike.methods.papers.ratio import sigma
from lookalike.search import ExactIndex


def test_each_match_votes_for_the_16_closest_bins():
    rng = np.random.default_rng(0)
    p, q = rng.uniform((0, 0, 4, 0), (300, 200, 9, 360), (2, 400, 4))
    bins, pair = pose_bins(p, q, (300, 200), (150, 400)), np.arange(400) // 100
    expected = [literal.hough_bins(*match, (300, 200), (150, 400)) for match in zip(p, q, strict=True)]
    counts = Counter(each for match in expected for each in match)
    assert sorted(np.unique(bins, return_counts=True)[1]) == sorted(counts.values())
    fullest = [max(Counter(b for match in expected[i : i + 100] for b in match).values()) for i in range(0, 400, 100)]
    assert fullest_bin_sizes(bins, pair, 5).tolist() == [*fullest, 0]


def in_fullest_bin(bins):
    return (bins == Counter(bins.ravel()).most_common(1)[0][0]).any(axis=1)


def test_orientation_wraps_around():
    p = np.array([[50.0, 50, 4, 0]] * 2)
    assert in_fullest_bin(pose_bins(p, p + np.array([[0, 0, 0, 359], [0, 0, 0, 1]]), (100, 100), (100, 100))).all()


@pytest.mark.parametrize("kind", ["sift", "surf"])
@pytest.mark.parametrize(("turn", "zoom"), [(90, 1), (-140, 0.85), (35, 1.5)])
def test_voting_keeps_the_true_matches_of_a_turned_and_zoomed_view(kind, turn, zoom):
    (extractor,), pixels = new_extractors(kind), scene(0)
    matrix = cv2.getRotationMatrix2D((150, 130), turn, zoom)
    x, y = (
        extractor.extract(pixels),
        extractor.extract(cv2.warpAffine(pixels, matrix, (320, 240), borderMode=cv2.BORDER_REPLICATE)),
    )
    (distances,), (indices,) = ExactIndex([y.descriptors]).search(x.descriptors, 2)
    matched = sigma(*distances.T) < 0.9
    p, q = x.keypoints[matched], y.keypoints[indices[matched, 0]]
    error = np.linalg.norm(p[:, :2] @ matrix[:, :2].T + matrix[:, 2] - q[:, :2], axis=1)
    kept = in_fullest_bin(pose_bins(p, q, x.size, y.size))
    assert (error < 3).sum() > 30 and (error > 80).sum() > 5
    assert kept[error < 3].mean() > 0.8 and kept[error > 80].mean() < 0.2
