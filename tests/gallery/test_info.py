import json

import cv2
import numpy as np
import pytest
from samples import sample
from scenes import save, scene, view

from lookalike import Gallery
from lookalike.features.networks import dinov2
from lookalike.gallery import audit
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef


def weak(gallery):
    return [(each.example.id, each.kind) for each in gallery.info().weak]


def test_a_clean_gallery_is_described_and_has_no_weak_examples(gallery, command):
    described = json.loads(command("info", gallery.path, "--format", "json").stdout)
    assert described["labels"] == {"arch": 2, "bridge": 2, "tower": 2}
    assert (described["examples"], described["unlabelled"], described["weak"]) == (6, 0, [])
    assert described["features"]["sift"]["max_size"] == 500
    assert "No weak examples" in str(gallery.info())


def test_an_empty_gallery_is_described(tmp_path):
    gallery = Gallery(tmp_path / "gallery")
    gallery.create("sift")
    assert (gallery.info().examples, gallery.info().weak) == (0, ())


@pytest.mark.parametrize("features", ["sift", "dense-sift"])
def test_a_nearly_blank_example_has_few_features(tmp_path, features):
    gallery = Gallery(tmp_path / "gallery")
    wall = np.random.default_rng(0).integers(200, 204, (240, 320, 3), np.uint8)
    gallery.learn([scene(0), wall], label="arch", features=features)
    assert weak(gallery) == [(2, "few-features")]


@pytest.mark.parametrize("label", ["arch", "tower"])
def test_a_resized_copy_is_a_duplicate_until_its_original_is_forgotten(gallery, tmp_path, label):
    original = gallery.examples().photo(0).pixels
    assert weak(gallery) == []
    gallery.learn(save(cv2.resize(original, (200, 150), interpolation=cv2.INTER_AREA), tmp_path / "a.jpg"), label=label)
    (found,) = gallery.info().weak
    assert (found.example.id, found.kind) == (7, "duplicate")
    assert "example 1" in found.reason
    assert ("labelled arch" in found.reason) == (label == "tower")
    gallery.forget(ids=[1])
    assert (7, "duplicate") not in weak(Gallery(gallery.path))


def test_two_products_that_differ_in_one_word_are_not_duplicates(tmp_path):
    gallery = Gallery(tmp_path / "gallery")
    for flavour in "1.5%", "3.0%":
        pixels = cv2.rectangle(scene(0), (130, 100), (190, 130), (255, 255, 255), cv2.FILLED)
        gallery.learn(cv2.putText(pixels, flavour, (134, 122), 0, 0.7, (0, 0, 0), 2), label=flavour, features="sift")
    assert weak(gallery) == []


@pytest.mark.parametrize("features", ["sift", "dinov2"])
def test_an_example_of_another_label_is_pointed_out_without_the_model(tmp_path, features, monkeypatch):
    gallery = Gallery(tmp_path / "gallery")
    things = {"cat": "chelsea", "coffee": "coffee"}
    for label, name in things.items():
        gallery.learn([view(sample(name), seed) for seed in range(3)], label=label, features=features)
    gallery.learn(view(sample("coffee"), 4), label=["coffee", "table"])
    assert weak(gallery) == []
    gallery.learn(view(sample("coffee"), 3), label="cat")
    monkeypatch.setattr(dinov2.Dinov2, "prepare", None)
    (found,) = Gallery(gallery.path).info().weak
    assert (found.example.id, found.kind) == (8, "wrong-label")
    assert "looks like coffee" in found.reason


def test_a_gallery_too_large_to_check_says_so(gallery, monkeypatch):
    monkeypatch.setattr(audit, "_MOST_EXAMPLES", 5)
    assert "Labels were not checked" in str(gallery.info())


def test_labels_stay_text_in_a_notebook(gallery):
    gallery.rename("arch", "<script>")
    assert "&lt;script&gt;" in gallery.info()._repr_html_()


@pytest.mark.parametrize("said", [Labelling(complete=True), Labelling(absent=frozenset(["coffee"]))])
def test_learn_and_info_say_which_examples_contradict_each_other(tmp_path, command, said):
    gallery = Gallery(tmp_path / "gallery")
    gallery.learn([view(sample("coffee"), seed) for seed in range(3)], label="coffee", features="dinov2")
    gallery.learn([PhotoRef(view(sample("chelsea"), 0), "cat", said), PhotoRef(view(sample("rocket"), 0), "odd", said)])
    assert weak(gallery) == []
    gallery.learn(PhotoRef(view(sample("coffee"), 0) // 10 * 9, "denied", said))
    (found,) = gallery.info().weak
    assert (found.example.name, found.kind, found.against.id) == ("denied", "contradiction", 1)
    done = command("learn", gallery.path, save(sample("rocket"), tmp_path / "new.jpg"), "--label", "rocket")
    assert "denied" not in done.stderr
    done = command("learn", gallery.path, save(view(sample("coffee"), 1), tmp_path / "again.jpg"), "--no-label")
    assert "again.jpg, is said to show none of the labels, but looks like example 2 of coffee" in done.stderr


def test_a_photo_cannot_lack_what_a_box_in_it_shows(gallery):
    gallery.learn(scene(7), label="gate", box=(10, 10, 200, 200))
    gallery.learn(PhotoRef(scene(7), "whole", Labelling(absent=frozenset(["gate"]))))
    assert weak(gallery) == [(8, "contradiction")]
