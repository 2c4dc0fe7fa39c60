from dataclasses import replace

import numpy as np
import pytest

from lookalike.features.extractor import Features
from lookalike.features.networks.dinov2 import Dinov2
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Described, Example, Examples
from lookalike.methods.auto import ridge
from lookalike.methods.auto.calibration import Calibration
from lookalike.methods.auto.fusion import sigmoid
from lookalike.methods.auto.ridge import Ridge, kernel
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box

DINOV2 = Dinov2()


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    for name, value in {"_STEP": 16, "_STORED_FROM": 20, "_NEWEST": 8}.items():
        monkeypatch.setattr(ridge, name, value)


def embeddings(count, seed=0):
    rng = np.random.default_rng(seed)
    return (
        rng.normal(size=(count, 60)) @ np.random.default_rng(0).normal(size=(60, sum(DINOV2.outputs.values())))
    ).astype("f2")


def fitted(rows, targets, derived=None):
    record = Example("", Labelling(), "", (1, 1), Box(0, 0, 1, 1), (1, 1))
    none = np.empty((0, DINOV2.dim), np.uint8), np.empty((0, 4), np.float32), (1, 1)
    examples = Examples.of(
        [DINOV2], [Described(record, {"dinov2": Features(*none, DINOV2.unpack(row))}, b"") for row in rows]
    )
    examples = replace(examples, derived=derived or Derived())
    return Ridge.fit(examples, DINOV2, np.arange(len(rows)), targets.astype(np.float32), "ridge")


def literal(vectors, targets, mean, vector):
    gram = kernel(vectors @ vectors.T).astype(float) + ridge._PENALTY * np.eye(len(vectors))
    return kernel(vectors @ vector) @ np.linalg.solve(gram, targets - mean) + mean


@pytest.mark.parametrize("count", [7, 16, 45, 48])
def test_scores_and_leave_one_out_equal_a_plain_solution(count):
    rows, targets = embeddings(count + 1), np.random.default_rng(1).random((count, 3)) < 0.4
    model = fitted(rows[:-1], targets)
    vectors, mean = model.vectors, targets.mean(axis=0)
    assert np.allclose(model.predict(rows[-1]), literal(vectors, targets, mean, model.space(rows[-1])), atol=1e-4)
    for i in 0, count - 1:
        rest = np.delete(np.arange(count), i)
        assert np.allclose(model.held_out[i], literal(vectors[rest], targets[rest], mean, vectors[i]), atol=1e-4)


def test_single_precision_holds_over_many_steps():
    rows, targets = embeddings(901), np.random.default_rng(1).random((900, 1)) < 0.4
    model = fitted(rows[:-1], targets)
    expected = literal(model.vectors, targets, targets.mean(), model.space(rows[-1]))
    assert np.allclose(model.predict(rows[-1]), expected, atol=1e-3)


def test_a_stored_factor_gives_the_same_bits_as_a_new_one(tmp_path):
    rows, targets = embeddings(43), np.random.default_rng(1).random((43, 2)) < 0.4
    fitted(rows[:41], targets[:41], Derived(tmp_path))
    written = (tmp_path / "ridge.npz").stat().st_mtime_ns
    assert np.array_equal(fitted(rows, targets, Derived(tmp_path)).coefficients, fitted(rows, targets).coefficients)
    assert (tmp_path / "ridge.npz").stat().st_mtime_ns == written


def test_a_near_duplicate_does_not_vouch_for_its_twin():
    rows, targets = embeddings(40), np.random.default_rng(1).random((40, 2)) < 0.5
    once = fitted(rows, targets)
    twice = fitted(np.vstack([rows, rows + embeddings(40, 5) / 20]), np.vstack([targets, targets]))
    assert twice.twin.tolist() == 2 * list(range(40))
    assert np.allclose(twice.held_out, np.vstack([once.held_out] * 2), atol=0.03)


@pytest.mark.parametrize("tagged", [1, 0.5])
def test_calibration_recovers_the_probability_though_half_the_tags_are_missing(tagged):
    rng = np.random.default_rng(0)
    scores = rng.normal(0.2, 0.3, (4000, 1)).astype(np.float32)
    truth = sigmoid(14 * (scores - 0.3))
    present = (rng.random(truth.shape) < truth) & (rng.random(truth.shape) < tagged)
    calibration = Calibration.fit(scores, present, ~present & (tagged == 1))
    assert np.abs(calibration(scores) - truth).mean() < 0.04
