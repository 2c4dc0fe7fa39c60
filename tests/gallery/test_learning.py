import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from PIL import Image
from scenes import save, scene, view

from lookalike import Gallery, GalleryError, LookalikeError
from lookalike.features import sift
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef

VOTE = {"method": "feature-vote"}


def outcomes(lessons):
    return [lesson.outcome for lesson in lessons]


def test_a_reopened_gallery_holds_what_the_extractor_gives(gallery, examples):
    held = Gallery(gallery.path).examples()
    assert [each.labels for each in held.records] == [[label] for label in ("arch", "bridge", "tower") for _ in "12"]
    for number, record in enumerate(held.records):
        expected = sift.Sift().extract(np.asarray(Image.open(examples / record.labels[0] / record.name)))
        assert np.array_equal(held.features(number, "sift").descriptors, expected.descriptors)
        assert np.array_equal(held.features(number, "sift").keypoints, expected.keypoints)


def test_learning_twice_changes_not_one_byte(gallery, examples, contents):
    before = contents(gallery.path)
    assert outcomes(gallery.learn(examples)) == ["unchanged"] * 6
    assert contents(gallery.path) == before


def test_a_renamed_copy_is_the_same_example_even_within_one_run(tmp_path, examples):
    copy = shutil.copy(examples / "arch/0.jpg", tmp_path / "copy.jpg")
    lessons = Gallery(tmp_path / "g").learn(examples / "arch/0.jpg", copy, label="arch", features="sift")
    assert outcomes(lessons) == ["added", "unchanged"]


def test_another_label_adds_and_replace_corrects(gallery, examples):
    (added,) = gallery.learn(examples / "arch/0.jpg", label="stone")
    assert (added.outcome, added.before.present, added.example.labels) == ("relabelled", {"arch"}, ["arch", "stone"])
    gallery.learn(examples / "arch/0.jpg", label="gate", replace=True)
    assert gallery.examples().records[0].labels == ["gate"]
    assert len(gallery.examples()) == 6


def test_replace_keeps_all_the_labels_that_one_run_gives_a_photo(gallery, examples, tmp_path):
    for label in "gate", "stone":
        (tmp_path / "new" / label).mkdir(parents=True)
        shutil.copy(examples / "arch/0.jpg", tmp_path / "new" / label)
    gallery.learn(tmp_path / "new", replace=True)
    assert gallery.examples().records[0].labels == ["gate", "stone"]


def test_features_outside_a_box_do_not_vote(tmp_path):
    both = save(np.hstack([scene(1), scene(2)]), tmp_path / "both.png")
    gallery = Gallery(tmp_path / "g")
    gallery.learn(both, label="left", box=(0, 0, 320, 240), features="sift")
    gallery.learn(view(scene(2), 5), label="right")
    assert gallery.examples().records[0].box == (0, 0, 320, 240)
    left, right = gallery.identify(scene(1), scene(2), **VOTE)
    assert (left.label, right.label) == ("left", "right")  # the whole photo would match scene 2 exactly
    assert outcomes(gallery.learn(both, label="right", box=(320, 0, 640, 240))) == ["added"]


def test_a_box_outside_the_photo_fails_that_photo(gallery):
    (lesson,) = gallery.learn(scene(9), label="x", box=(900, 900, 950, 950))
    assert "holds no part" in lesson.error


def test_a_dry_run_foretells_the_real_one_and_changes_nothing(gallery, examples, photos, tmp_path, contents):
    before = contents(gallery.path)
    sources = photos / "arch", examples / "arch/0.jpg", examples / "tower/0.jpg", photos / "arch/2.jpg"
    foretold = outcomes(gallery.learn(*sources, label="arch", dry_run=True))
    assert contents(gallery.path) == before
    assert foretold == ["added", "added", "unchanged", "relabelled", "unchanged"]
    assert foretold == outcomes(gallery.learn(*sources, label="arch"))
    Gallery(tmp_path / "new").learn(examples, features="sift", dry_run=True)
    assert not (tmp_path / "new").exists()


def test_a_blank_photo_is_a_weak_example_and_an_unknown_query(gallery, tmp_path):
    blank = np.full((90, 120, 3), 200, np.uint8)
    for each in gallery, Gallery(tmp_path / "only blank"):
        (lesson,) = each.learn(blank, label="fog", features="sift")
        assert (lesson.outcome, lesson.featureless) == ("added", True)
        assert each.identify(blank, **VOTE)[0].label is None
        assert each.identify(scene(0), **VOTE)[0].label == ("arch" if each is gallery else None)


def test_a_corrupt_file_fails_alone_and_makes_no_gallery_by_itself(tmp_path, examples):
    (bad := tmp_path / "bad.jpg").write_bytes((examples / "arch/0.jpg").read_bytes()[:2000])
    gallery = Gallery(tmp_path / "g")
    assert gallery.learn(bad, label="x", features="sift")[0].error == "the file ends early"
    assert not gallery.path.exists()
    assert outcomes(gallery.learn(bad, examples / "arch/1.jpg", label="x", features="sift")) == ["failed", "added"]


def test_a_folder_with_no_photos_is_refused_with_what_it_holds(tmp_path):
    (tmp_path / "films").mkdir()
    (tmp_path / "films/a.mp4").touch()
    with pytest.raises(LookalikeError, match=r"no photos.*films.*videos: 1"):
        Gallery(tmp_path / "g").learn(tmp_path / "films")
    assert not (tmp_path / "g").exists()


def test_one_example_of_one_label_answers(tmp_path):
    gallery = Gallery(tmp_path / "g")
    gallery.learn(scene(0), label="only", features="sift")
    assert gallery.identify(view(scene(0), 1), **VOTE)[0].label == "only"


def test_a_folder_or_file_that_is_not_a_gallery_is_left_alone(examples, tmp_path, contents):
    mine = shutil.copytree(examples, tmp_path / "mine")
    for path in mine, mine / "arch/0.jpg":
        with pytest.raises(GalleryError, match="is not a gallery"):
            Gallery(path).learn(examples)
        with pytest.raises(GalleryError, match="is not a gallery"):
            Gallery(path).identify(examples)
    assert contents(mine) == contents(examples)


def test_asking_a_gallery_that_is_not_there_does_not_make_it(tmp_path, photos):
    with pytest.raises(GalleryError, match="there is no gallery"):
        Gallery(tmp_path / "typo").identify(photos)
    assert not (tmp_path / "typo").exists()


def test_stored_settings_rule_over_a_new_releases_defaults(gallery, photos, monkeypatch):
    @dataclass(frozen=True)
    class Newer(sift.Sift):
        max_size: int = 100
        contrast: float = 0.2

    before = gallery.identify(photos, **VOTE)
    expected = sift.Sift().extract(scene(7))
    monkeypatch.setattr(sift, "Sift", Newer)
    reopened = Gallery(gallery.path)
    assert reopened.identify(photos, **VOTE) == before
    reopened.learn(scene(7), label="new")
    assert np.array_equal(reopened.examples().features(6, "sift").descriptors, expected.descriptors)


@pytest.mark.parametrize("options", [{"features": "rootsift"}, {"features": "sift,rootsift"}, {"max_size": 200}])
def test_other_settings_are_never_mixed_in(gallery, options):
    with pytest.raises(GalleryError, match="made with sift at 500 px"):
        gallery.learn(scene(7), label="new", **options)


def test_a_label_that_could_not_be_read_back_is_not_stored(gallery):
    with pytest.raises(LookalikeError, match="separates labels"):
        gallery.learn(PhotoRef(scene(7), "seven", Labelling(frozenset(["a;b"]))))
    assert len(gallery.examples()) == 6


def test_a_snapshot_stays_as_it_was_and_the_next_sees_another_objects_change(gallery):
    before = gallery.examples()
    assert gallery.examples() is before
    Gallery(gallery.path).learn(scene(7), label="new")
    assert (len(before), len(gallery.examples())) == (6, 7)
    assert gallery.identify(view(scene(7), 1), **VOTE)[0].label == "new"
