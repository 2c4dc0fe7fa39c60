import numpy as np
import pytest

from lookalike.geometry.alignment import align, project


def keypoints(rng, count):
    return rng.uniform([0, 0, 2, 0], [400, 300, 9, 360], (count, 4)).astype(np.float32)


def moved(points, degrees, zoom, rng):
    turned = ((points[:, 0] - 200) + 1j * (points[:, 1] - 150)) * zoom * np.exp(1j * np.radians(degrees))
    places = np.column_stack([turned.real + 250, turned.imag + 250]) + rng.normal(0, 0.4, (len(points), 2))
    return np.column_stack([places, points[:, 2] * zoom, (points[:, 3] + degrees) % 360]).astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_a_few_true_matches_are_found_among_many_false_ones(seed):
    rng = np.random.default_rng(seed)
    example, photo, true = keypoints(rng, 200), keypoints(rng, 200), np.arange(0, 200, 10)
    photo[true] = moved(example[true], rng.uniform(0, 360), rng.uniform(0.4, 1.5), rng)
    found = align(example, photo, np.ones(200), 500)
    assert set(found.inliers) <= set(true) and len(found.inliers) >= 18
    assert np.abs(project(found.matrix, example[true, :2]) - photo[true, :2]).max() < 3


@pytest.mark.parametrize("seed", range(12))
def test_chance_matches_are_not_aligned(seed):
    rng = np.random.default_rng(seed)
    assert align(keypoints(rng, 300), keypoints(rng, 300), np.ones(300), 500) is None


def test_matches_along_a_horizon_or_on_one_spot_are_not_aligned():
    rng = np.random.default_rng(0)
    horizon = keypoints(rng, 60)
    horizon[:, 1] = 150
    assert align(horizon, horizon + np.float32([20, 5, 0, 0]), np.ones(60), 500) is None
    assert align(keypoints(rng, 60), np.tile(horizon[0], (60, 1)), np.ones(60), 500) is None
