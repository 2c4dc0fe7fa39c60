"""The two linear models against plain NumPy, on made-up embeddings."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from lookalike.features.extractor import Features, unit
from lookalike.features.networks.dinov2 import Dinov2
from lookalike.features.networks.siglip2 import Siglip2
from lookalike.gallery.derived import Derived
from lookalike.gallery.examples import Described, Example, Examples
from lookalike.methods.auto import embeddings, precision
from lookalike.methods.auto.embeddings import Embedder, folded, label_models
from lookalike.methods.auto.fusion import shipped
from lookalike.methods.auto.pipeline import Auto
from lookalike.methods.auto.statements import Statements
from lookalike.methods.query import Query
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box
from lookalike.settings import Settings

LENGTH = 24


@dataclass(frozen=True)
class Short(Siglip2):
    outputs = {"embedding": LENGTH}  # noqa: RUF012


ORDINARY = {"siglip2 embedding": np.zeros(LENGTH, "f4")}


@pytest.fixture(autouse=True)
def _no_concepts(monkeypatch):
    monkeypatch.setattr(embeddings.Concepts, "of", lambda *_: None)  # no word fits a made-up embedding


def features(row):
    return {"siglip2": Features.of_whole((1, 1), {"embedding": row.astype("f2")})}


def gallery_of(rows, said):
    said = [each if isinstance(each, Labelling) else Labelling(frozenset([f"{each:04}"])) for each in said]
    records = (Example("", each, str(n), (1, 1), Box(0, 0, 1, 1), (1, 1)) for n, each in enumerate(said))
    return Examples.of(
        [Short()], [Described(record, features(row), b"") for record, row in zip(records, rows, strict=True)]
    )


def fitted(rows, said, derived=None):
    statements, embedder = Statements.of(gallery_of(rows, said)), Embedder([Short()], ORDINARY)
    vectors = embedder.of_examples(statements.examples)
    return label_models([embedder], vectors, statements, np.ones(len(rows), bool), derived)[0].corrected(statements)


def signals(model, row):
    return model.signals(model.embedder.vectors({"siglip2": features(row)["siglip2"].outputs}))


def drawn(count, seed=0):
    return unit(unit(np.random.default_rng(seed).normal(size=(count, LENGTH))).astype("f2"))


def ridge(rows, targets):
    return np.linalg.solve(rows.T @ rows + embeddings._PENALTY * np.eye(LENGTH), rows.T @ targets)


@pytest.mark.parametrize("count", [9, 90])  # fewer examples than dimensions, and more
def test_the_signals_equal_a_plain_solution(count):
    rows, (photo,), labels = drawn(count), drawn(1, 1), np.arange(count) % 3
    found, targets = signals(fitted(rows, labels), photo), np.eye(3)[labels]
    means = np.array([rows[labels == label].mean(axis=0) for label in range(3)])
    _, spread, axes = np.linalg.svd(rows - means[labels], full_matrices=False)
    whitening = np.eye(LENGTH) - axes.T * (1 - 1 / np.sqrt(1 + spread**2 / embeddings._NOISE)) @ axes
    centre = means.sum(axis=0) / 4
    np.testing.assert_allclose(
        found["contrast"], unit((means - centre) @ whitening) @ unit((photo - centre) @ whitening), atol=2e-3
    )
    np.testing.assert_allclose(found["response"], photo @ ridge(rows, targets), atol=2e-3)
    left_out = [rows[n] @ ridge(np.delete(rows, n, 0), np.delete(targets, n, 0))[:, 0] for n in range(0, count, 3)]
    assert found["expected"][0] == pytest.approx(np.mean(left_out), abs=0.5 / len(left_out))


def test_a_large_gallery_is_solved_once_and_answers_as_if_solved_afresh(tmp_path, monkeypatch):
    rows, (photo,), labels = drawn(900), drawn(1, 1), np.arange(900) % 40
    fitted(rows[:880], labels[:880], Derived(tmp_path))
    expected, wrong = (signals(fitted(rows, each), photo) for each in (labels, np.roll(labels, 1) // 2))
    with monkeypatch.context() as patch:
        patch.delattr(precision.Precision, "of")
        found = signals(fitted(rows, labels, Derived(tmp_path)), photo)
    relabelled = signals(fitted(rows, np.roll(labels, 1) // 2, Derived(tmp_path)), photo)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)
        np.testing.assert_allclose(relabelled[name], wrong[name], atol=1e-4)


def test_a_counter_example_joins_the_ridge_of_the_label_that_it_denies_and_no_other():
    rows, (photo,), labels = drawn(13), drawn(1, 1), np.arange(12) % 3
    before, after = (
        signals(model, photo)
        for model in (fitted(rows[:12], labels), fitted(rows, [*labels, Labelling(absent=frozenset(["0001"]))]))
    )
    assert after["response"][1] == pytest.approx(photo @ ridge(rows, np.append(labels == 1, False)), abs=2e-3)
    for name, values in before.items():
        np.testing.assert_allclose(after[name][[0, 2]], values[[0, 2]], atol=1e-6)


def test_whitening_sees_past_what_varies_within_a_label():
    """Some labels have a photo from the shop as well as from the catalogue, and another is then seen in the shop."""
    shop, things = np.eye(LENGTH)[0], np.eye(LENGTH)[1:10]
    model = fitted(unit(np.vstack([things, things[1:5] + 1.5 * shop])), [*range(9), *range(1, 5)])
    found = signals(model, unit(things[0] + 3 * shop))
    assert found["similarity"].argmax() != 0 and found["contrast"].argmax() == 0


def test_a_burst_of_photos_counts_as_one():
    rows, (photo,) = drawn(4), drawn(1, 1)
    burst = unit(rows[0] + 0.1 * drawn(6, 2))
    np.testing.assert_equal(
        signals(fitted(np.vstack([rows, burst]), [0, 0, 1, 1, *[0] * 6]), photo),
        signals(fitted(rows, [0, 0, 1, 1]), photo),
    )


def test_folding_keeps_cosines():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20, 5)) @ rng.normal(size=(5, 3072))
    np.testing.assert_allclose(unit(folded(rows)) @ unit(folded(rows)).T, unit(rows) @ unit(rows).T, atol=0.12)


def auto(rows, labels):
    return Auto(gallery_of(rows, labels), Settings(), replace(shipped(), ordinary=ORDINARY))


def test_any_number_of_labels_are_tagged():
    things = drawn(300)
    model = auto(unit(np.repeat(things, 2, axis=0) + 0.5 * drawn(600, 1)), np.arange(600) // 2)
    for label in 0, 299:
        scores = model.tag(Query.of_features("", features(things[label]))).scores
        assert max(scores, key=scores.get) == f"{label:04}"


def test_a_score_does_not_jump_at_any_number_of_examples():
    things = drawn(2)
    rows, photo = unit(np.tile(things, (30, 1)) + 1.2 * drawn(60, 1)), unit(things[0] + 1.2 * drawn(1, 2)[0])
    models = (auto(rows[: 2 * count], np.arange(2 * count) % 2) for count in range(4, 30))
    scores = [model.tag(Query.of_features("", features(photo))).scores["0000"] for model in models]
    assert np.abs(np.diff(scores)).max() < 0.25


@pytest.mark.parametrize("count", [30, 130])  # fitted again, and by folds
def test_an_example_that_is_left_out_does_not_vouch_for_its_own_label(count):
    model = auto(rows := drawn(count), labels := np.arange(count) % 10)
    named = [model.without(n).label_scores(Query.of_features("", features(rows[n])))[0].argmax() for n in range(count)]
    assert np.mean(named == labels) < 0.25


@pytest.mark.parametrize("telling", ["dinov2 embedding", "dinov2 units", "siglip2 embedding"])
def test_each_output_of_each_backbone_counts(telling):
    backbones, rng = [Dinov2(), Siglip2()], np.random.default_rng(0)
    first, second = (
        {each.name: {n: rng.normal(size=w) for n, w in each.outputs.items()} for each in backbones} for _ in "ab"
    )
    name, output = telling.split()
    changed = {**first, name: {**first[name], output: second[name][output]}}
    embedder = Embedder(backbones, shipped().ordinary)
    for shares in embedder.shares:
        assert 0.25 < embedder.vectors(first) * shares @ embedder.vectors(changed) < 0.95
