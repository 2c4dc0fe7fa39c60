import numpy as np
import pytest
from sklearn.metrics import f1_score

from lookalike.methods.papers.thresholds import best_f1_threshold, label_thresholds


@pytest.mark.parametrize("seed", range(8))
def test_no_other_cut_has_a_better_f1(seed):
    rng = np.random.default_rng(seed)
    positive, weights = rng.random(40) < 0.4, rng.uniform(0.5, 3, 40)
    scores = (rng.integers(0, 8, 40) + 2 * positive).astype(float)
    best = max(f1_score(positive, scores > cut, sample_weight=weights) for cut in range(10))
    found = best_f1_threshold(scores, positive, weights)
    assert f1_score(positive, scores > found, sample_weight=weights) == pytest.approx(best)


def test_a_score_of_zero_never_passes():
    assert best_f1_threshold(np.array([0.0, 0, 0, 4]), np.ones(4, bool), np.ones(4)) == 2


def test_a_label_with_no_positive_must_beat_its_negatives_and_the_other_labels_cut():
    scores = np.array([[10, 1, 9], [12, 2, 0], [2, np.nan, np.nan]])
    positive = np.array([[1, 0, 0], [1, 0, 0], [0, 1, 1]], bool)
    assert label_thresholds(scores, positive, 1.0 - np.isnan(scores)).tolist() == [6, 6, 9]


def test_a_rare_label_whose_scores_say_nothing_is_not_given_to_every_photo():
    scores = np.linspace(1, 2, 20)[:, None].repeat(2, axis=1)
    positive = np.column_stack([np.arange(20) < 2, np.arange(20) < 18])
    rare, common = (scores > label_thresholds(scores, positive, np.ones((20, 2)))).sum(axis=0)
    assert (rare, common) == (0, 20)
