"""Saying something true of one photo makes no other answer wrong."""

import cv2
import numpy as np
import pytest
from samples import THINGS, package, pasted, sample
from scenes import view

from lookalike import Gallery
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef

FLAVOURS = {"mocha": (120, 60, 20), "mint": (20, 130, 70), "dark": (30, 30, 60)}


def lacks(gallery, photo, label):
    gallery.learn(PhotoRef(photo, "denied", Labelling(absent=frozenset([label]))))


def on_shelf(flavour, seed):
    return view(pasted(package(FLAVOURS[flavour], flavour.upper()), sample("motorcycle", (420, 460)), 90, 50), seed)


def labels(gallery, *photos):
    return [each.label for each in gallery.identify(photos)]


def test_one_real_photo_among_catalogue_pictures_does_not_draw_the_other_products(tmp_path):
    gallery = Gallery(tmp_path / "gallery")
    gallery.learn((package(colour, name.upper()), name) for name, colour in FLAVOURS.items())
    gallery.learn(on_shelf("mocha", 1), label="mocha")
    assert labels(gallery, *(on_shelf(name, 4) for name in FLAVOURS)) == list(FLAVOURS)


def test_more_examples_of_one_product_let_no_other_flavour_in(tmp_path):
    gallery = Gallery(tmp_path / "gallery")
    gallery.learn([on_shelf("mocha", seed) for seed in range(5)], label="mocha")
    assert labels(gallery, on_shelf("mocha", 7), view(package(FLAVOURS["mint"], "MINT"), 7)) == ["mocha", None]


@pytest.mark.parametrize("features", [None, "rootsift"])
def test_lacking_one_label_says_nothing_of_the_others(things, features):
    photo = view(sample("rocket"), 2)

    def scores():
        (named,), (tagged,) = things.identify(photo, features=features), things.tag(photo, features=features)
        return named.label, named.confidence, tagged.scores["rocket"]

    before = scores()
    lacks(things, view(sample("rocket"), 3), "coffee")
    assert scores() == pytest.approx(before, abs=0.01) and before[0] == "rocket"


def test_none_of_these_gives_way_to_a_label_taught_later_that_it_clearly_shows(things):
    said, other = view(sample("chelsea"), 1), view(sample("chelsea"), 1) // 10 * 9
    things.learn(said, label=[])
    things.learn(sample("chelsea"), label="cat")
    assert labels(things, said, other) == ["cat", "cat"]
    things.learn(said, label=[])  # said again, it speaks of the cat too
    assert labels(things, said, other) == [None, None]


def test_none_of_these_still_counts_against_a_later_label_that_it_does_not_show(things):
    things.learn(sample("coins"), label=[])
    things.learn(sample("chelsea"), label="cat")
    statements = things.model("identify").statements
    assert statements.denies.all() and statements.presumed.sum() == 1


def test_none_of_these_in_a_table_speaks_of_the_labels_below_it(tmp_path):
    gallery, mirrored = Gallery(tmp_path / "gallery"), sample("coffee")[:, ::-1]
    gallery.learn([(mirrored, None), (sample("coffee"), "coffee")])
    assert labels(gallery, mirrored, view(mirrored, 1), view(sample("coffee"), 1)) == [None, None, "coffee"]


def test_what_the_user_said_of_a_photo_is_its_answer(things):
    rejected, odd = view(sample("coffee"), 1), np.hstack([sample("rocket"), sample("astronaut")])
    lacks(things, rejected, "coffee")
    assert (
        things.tag(rejected)[0].scores["coffee"] == 0 == things.tag(rejected, box=(9, 9, 390, 290))[0].scores["coffee"]
    )
    assert labels(things, rejected) == [None]
    assert "coffee" not in things.tag(rejected // 10 * 9)[0].tags
    things.learn(odd, label="motorcycle", box=(0, 0, 400, 300))
    (named,) = things.identify(odd, box=(0, 0, 400, 300))
    assert (named.label, named.confidence, things.tag(odd)[0].scores["motorcycle"]) == ("motorcycle", 1, 1)


def texture(name, seed):
    rng = np.random.default_rng(seed)
    x, y, side = *rng.integers(0, 250, 2), rng.integers(90, 260)
    return cv2.convertScaleAbs(
        np.rot90(sample(name, (512, 512))[y : y + side, x : x + side], seed) * rng.uniform(0.5, 1.4, 3)
    )


def test_two_concepts_with_a_few_examples_each_tag_their_like_and_no_stranger(tmp_path):
    gallery, names = Gallery(tmp_path / "gallery"), ["grass", "brick"]
    for seed in range(5):
        gallery.learn((texture(name, seed), name) for name in names)
        if seed >= 2:
            answers = gallery.tag([texture(name, 9) for name in names], [sample(name) for name in THINGS[1:]])
            assert [each.tags for each in answers] == [("grass",), ("brick",), (), (), ()]
