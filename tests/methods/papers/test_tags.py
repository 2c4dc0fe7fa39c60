from dataclasses import replace

import numpy as np
import pytest
from literal import examples_of, made_up, query_of

from lookalike import Gallery, LookalikeError
from lookalike.features.extractor import Features
from lookalike.methods.model import fit
from lookalike.methods.papers import thresholds
from lookalike.methods.papers.base import PaperModel
from lookalike.settings import Settings

RNG = np.random.default_rng(999)
THINGS = {label: made_up(RNG, 30) for label in "abc"}


def showing(labels, seed):
    rng = np.random.default_rng(seed)
    parts = [THINGS[label] if label in labels else made_up(rng, 30) for label in "abc"]
    parts = [replace(each, descriptors=each.descriptors + rng.integers(0, 30, (30, 128), np.uint8)) for each in parts]
    return Features(
        *(np.concatenate([getattr(p, name) for p in parts]) for name in ("descriptors", "keypoints")), (200, 120)
    )


def tagger(labels, method="feature-vote", **options):
    return fit(examples_of([showing(each, i) for i, each in enumerate(labels)], labels), Settings(method, **options))


@pytest.mark.parametrize(("method", "pairs"), [("feature-vote", ["ab", "bc", "ac"]), ("nbnn", []), ("rs-icd", [])])
def test_a_photo_gets_every_label_that_it_shows_and_no_other(method, pairs):
    model = tagger(["a", "b", "c", "", *pairs] * 4, method)
    for seed, labels in enumerate(["a", "bc", "abc", ""], 100):
        assert sorted(model.tag(query_of(showing(labels, seed))).tags) == list(labels)


def test_no_example_matches_itself_when_thresholds_are_fitted():
    assert (tagger(["a", "b"] * 3).thresholds() < 25).all()  # one that did would get 90 votes, not 30


def test_a_label_with_one_example_can_still_be_a_tag():
    model = tagger(["a", "a", "a", "b", "b", "c"])
    assert model.tag(query_of(model.examples.features(5, "sift"))).tags == ("c",)
    assert model.tag(query_of(showing("", 100))).tags == ()


def test_min_confidence_drops_tags_and_makes_answers_unknown():
    labels, query = ["a", "b", "c"] * 3, query_of(showing("ab", 100))
    lenient, strict = tagger(labels), tagger(labels, min_confidence=0.95)
    assert lenient.tag(query).tags and lenient.identify(query).label
    assert not strict.tag(query).tags and strict.identify(query).label is None
    assert strict.identify(query).candidates == lenient.identify(query).candidates


def test_a_large_gallery_is_sampled_without_losing_its_rare_labels():
    labels = ["a"] * 2990 + ["b"] * 10
    chosen = thresholds.choose_probes(examples_of([THINGS["a"]] * len(labels), labels, complete=True))
    assert len(chosen.numbers) < 1.2 * thresholds.PROBES
    assert chosen.positive[:, 1].sum() == 10
    assert chosen.weights[:, 0].sum() == pytest.approx(len(labels), rel=0.2)


def test_an_example_that_is_silent_about_a_label_weighs_less_than_one_that_denies_it():
    silent, denying = (examples_of([THINGS["a"]] * 2, ["a", "b"], complete=each) for each in (False, True))
    assert thresholds.choose_probes(silent).weights.tolist() == [[1, 0.5], [0.5, 1]]
    assert thresholds.choose_probes(denying).weights.tolist() == [[1, 1], [1, 1]]


def test_thresholds_and_short_descriptors_are_kept_until_the_gallery_changes(gallery, photos, monkeypatch):
    options = {"method": "feature-vote", "dimensions": 24}
    first = gallery.tag(photos, **options)
    with monkeypatch.context() as patch:
        patch.delattr(PaperModel, "_held_out_scores")
        patch.delattr("lookalike.features.pca.Pca.fit")
        assert Gallery(gallery.path).tag(photos, **options) == first
    gallery.forget(label="arch")
    assert [each.tags for each in gallery.tag(photos / "tower", **options)] == [("tower",)] * 2


def test_descriptors_cannot_be_made_longer(gallery, photos):
    with pytest.raises(LookalikeError, match="at most 128"):
        gallery.identify(photos, method="nbnn", dimensions=129)
