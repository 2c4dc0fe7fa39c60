import shutil

import pytest
from scenes import scene

from lookalike import Gallery, LookalikeError
from lookalike.gallery import erasing


@pytest.mark.parametrize("in_place", [False, True])
def test_nothing_of_a_forgotten_example_stays_on_disk(gallery, stored, contents, monkeypatch, in_place):
    others = stored(gallery)
    gallery.learn(scene(7), label="very private")
    digest = gallery.examples().records[-1].digest
    _, copy, descriptors, keypoints = stored(gallery)[digest]
    traces = [b"very private", b"<image 1>", digest.encode(), copy[2000:2100], descriptors[:128], keypoints[:32]]
    assert all(trace in b"".join(contents(gallery.path).values()) for trace in traces)
    if in_place:
        monkeypatch.setattr(erasing, "_QUICK_TO_REWRITE", 0)
    gallery.forget(label="very private")
    assert [path.name for path in gallery.path.glob("copies.*")] == [f"copies.{1 if in_place else 2}.bin"]
    assert not any(trace in b"".join(contents(gallery.path).values()) for trace in traces)
    assert stored(Gallery(gallery.path)) == others


def test_space_comes_back_once_enough_is_forgotten(gallery, monkeypatch, stored):
    monkeypatch.setattr(erasing, "_QUICK_TO_REWRITE", 0)
    gallery.forget(ids=[1])
    gallery.forget(ids=[3, 4])
    (copies,) = gallery.path.glob("copies.*")
    assert copies.stat().st_size == sum(len(each[1]) for each in stored(gallery).values())


def test_a_photo_is_forgotten_by_its_pixels_or_by_a_path_that_is_gone(gallery, examples, tmp_path, small):
    renamed = shutil.copy(examples / "arch/0.jpg", tmp_path / "renamed.jpg")
    assert [each.id for each in gallery.forget(renamed).removed] == [1]
    gallery.learn(moved := shutil.copytree(small, tmp_path / "moved"))
    shutil.rmtree(moved)
    assert len(gallery.forget(moved / "thing00/0.jpg").removed) == 1
    assert len(gallery.forget(moved).removed) == 11
    assert len(gallery.examples()) == 5


def test_forgetting_a_label_keeps_an_example_that_has_another(gallery, examples):
    gallery.learn(examples / "arch/0.jpg", label="stone")
    done = gallery.forget(label="arch")
    assert ([each.id for each in done.removed], [each.id for each in done.unlabelled]) == ([2], [1])
    assert gallery.examples().labels == ("bridge", "stone", "tower")


def test_declining_forgets_nothing(gallery, contents):
    before = contents(gallery.path)
    assert gallery.forget(label="arch", confirm=lambda plan: False).removed == ()
    assert contents(gallery.path) == before


@pytest.mark.parametrize(
    ("choice", "message"),
    [({}, "say what"), ({"label": "x"}, "no label 'x'"), ({"ids": [1, 99]}, "no example 99"), ({"ids": []}, "no such")],
)
def test_a_choice_that_is_not_there_is_refused(gallery, choice, message):
    with pytest.raises(LookalikeError, match=message):
        gallery.forget(**choice)
    assert len(gallery.examples()) == 6


@pytest.mark.parametrize("in_place", [False, True])
def test_restore_brings_back_every_byte(gallery, examples, stored, monkeypatch, in_place):
    if in_place:
        monkeypatch.setattr(erasing, "_QUICK_TO_REWRITE", 0)
    gallery.learn(examples / "arch/0.jpg", label="stone")
    before = stored(gallery)
    gallery.restore(gallery.forget(label="arch", restorable=True))
    assert stored(gallery) == before


def test_restore_adds_its_label_to_an_example_that_was_learned_again(gallery, examples):
    forgotten = gallery.forget(ids=[1], restorable=True)
    gallery.learn(examples / "arch/0.jpg", label="gate")
    gallery.restore(forgotten)
    assert [each.labels for each in gallery.examples().records][5:] == [["arch", "gate"]]


def test_an_emptied_gallery_says_so_and_can_be_filled_again(gallery, photos):
    gallery.forget(ids=range(1, 7))
    with pytest.raises(LookalikeError, match="no labelled examples"):
        gallery.identify(photos, method="feature-vote")
    assert gallery.learn(photos)[0].example.id == 7
    assert gallery.identify(scene(1), method="feature-vote")[0].label == "bridge"


def test_rename_renames_and_merges(gallery):
    assert gallery.rename("arch", "gate") == 2
    assert gallery.rename("gate", "tower") == 2
    assert {label: len(numbers) for label, numbers in gallery.examples().members.items()} == {"bridge": 2, "tower": 4}
