"""Mostly with keypoints alone, which need no network."""

import cv2
import numpy as np
import pytest
from samples import package, pasted
from scenes import scene, shelf

from lookalike import Gallery
from lookalike.photos.photo import Box

THINGS = [f"thing-{seed}" for seed in range(8)]


@pytest.fixture
def things(tmp_path):
    gallery = Gallery(tmp_path / "things")
    gallery.learn(zip(map(scene, range(8)), THINGS, strict=True), features="rootsift")
    return gallery


def small(seed, width):
    return cv2.resize(scene(seed), (width, 3 * width // 4), interpolation=cv2.INTER_AREA)


def wall(width, height):
    """With nothing on it that any example has."""
    return cv2.resize(scene(99, (640, 480)), (width, height), interpolation=cv2.INTER_CUBIC)


def assert_found(location, expected):
    assert sorted(each.label for each in location.found) == sorted(label for label, _ in expected)
    for label, box in expected:
        assert max(each.box.overlap(Box(*box)) for each in location.found if each.label == label) > 0.85


def test_things_that_touch_each_get_their_own_box_and_untaught_ones_get_none(things):
    seeds = np.array([[0, 0, 0, 0], [1, 50, 1, 2], [51, 0, 3, 3]])
    (location,) = things.locate(np.vstack([np.hstack([small(seed, 240) for seed in row]) for row in seeds]))
    places = [(seed, (240 * x, 180 * y, 240 * x + 240, 180 * y + 180)) for (y, x), seed in np.ndenumerate(seeds)]
    assert_found(location, [(THINGS[seed], box) for seed, box in places if seed < 8])
    assert location.counts == {"thing-0": 5, "thing-1": 2, "thing-3": 2, "thing-2": 1}


def test_a_turned_thing_and_one_that_the_edge_cuts_are_found(things):
    photo = pasted(np.rot90(scene(4)), pasted(scene(5)[:, :220], wall(900, 600), 680, 300), 100, 50)
    assert_found(things.locate(photo)[0], [("thing-4", (100, 50, 340, 370)), ("thing-5", (680, 300, 900, 540))])


def test_a_speck_is_found_in_a_large_photo_at_the_originals_coordinates(things):
    (location,) = things.locate(pasted(small(6, 72), wall(4000, 1000), 3100, 700))
    assert_found(location, [("thing-6", (3100, 700, 3172, 754))])


@pytest.mark.parametrize(("box", "expected"), [(None, (40, 40, 360, 280)), ((70, 70, 450, 370), (10, 10, 390, 310))])
def test_a_plain_margin_is_no_part_of_the_box_unless_the_user_drew_it(tmp_path, box, expected):
    catalogue = cv2.copyMakeBorder(scene(0), 100, 100, 100, 100, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    (gallery := Gallery(tmp_path)).learn(catalogue, label="oats", box=box, features="rootsift")
    assert_found(gallery.locate(shelf([0, 50])[0])[0], [("oats", expected)])


def test_nor_is_a_table_in_uneven_light(tmp_path):
    table = np.broadcast_to(np.linspace(90, 200, 520)[:, None], (440, 520, 3)).astype(np.uint8)
    (gallery := Gallery(tmp_path)).learn(pasted(scene(0), table, 100, 100), label="oats", features="rootsift")
    assert_found(gallery.locate(shelf([0, 50])[0])[0], [("oats", (40, 40, 360, 280))])


def test_a_side_of_the_example_that_the_photo_does_not_show_is_mostly_left_out_of_the_box(tmp_path):
    (gallery := Gallery(tmp_path)).learn(np.hstack([scene(0), scene(1)[:, :160]]), label="oats", features="rootsift")
    (found,) = gallery.locate(pasted(scene(0), scene(50, (900, 500)), 200, 100))[0].found
    assert found.box.overlap(Box(200, 100, 520, 340)) > 0.75  # all of the example would overlap it by two thirds


@pytest.mark.parametrize("features", ["rootsift", None])
def test_an_untaught_flavour_beside_the_taught_one_gets_no_box(tmp_path, features):
    taught, other = package((200, 30, 30), "CHERRY"), package((30, 60, 200), "BERRY")
    (gallery := Gallery(tmp_path)).learn(taught, label="cherry", features=features)
    (location,) = gallery.locate(np.hstack([taught, other, taught, other]))
    assert_found(location, [("cherry", (0, 0, 240, 360)), ("cherry", (480, 0, 720, 360))])


def test_what_the_user_said_of_a_box_is_the_answer_there(things):
    photo, (denied, kept, renamed, missed) = shelf([0, 1, 2, 50])
    things.learn(photo, label=[], box=denied)
    things.learn(photo, label="thing-7", box=renamed)
    things.learn(photo, label="thing-3", box=missed)
    (location,) = things.locate(photo, min_confidence=0.1)
    assert_found(location, [("thing-1", kept), ("thing-7", renamed), ("thing-3", missed)])
    assert [each.confidence == 1 for each in location.found] == [True, True, False]


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (700, 700)])
def test_a_blank_photo_of_any_shape_has_nothing(things, size):
    assert things.locate(np.full((*size, 3), 90, np.uint8), min_confidence=0)[0].found == ()


def test_the_answer_does_not_depend_on_the_threads_or_the_batch(things, monkeypatch):
    photo = shelf([0, 1, 0])[0]
    alone, (together, _) = things.locate(photo)[0].found, things.locate(photo, scene(50))
    monkeypatch.setenv("LOOKALIKE_THREADS", "1")
    assert len(alone) == 3 and alone == together.found == things.locate(photo)[0].found


def test_tag_finds_eight_things_side_by_side_and_says_where(things):
    photo = np.vstack([np.hstack([scene(seed) for seed in row]) for row in np.arange(8).reshape(2, 4)])
    assert sorted(things.tag(photo)[0].tags) == THINGS
    matches = things.explain(photo, "thing-7", "tag").evidence[0].matches
    assert len(matches) and (matches[:, :2] >= (950, 230)).all()


def test_tag_reads_a_photo_in_full_only_if_it_hints_at_something(things, monkeypatch):
    monkeypatch.setattr("lookalike.methods.locate.tiles.read_photo", lambda *_: pytest.fail("it was read"))
    answers = things.tag(wall(2000, 1500), cv2.resize(scene(3), (2000, 1500)))
    assert [each.tags for each in answers] == [(), ("thing-3",)]
