"""Things with no keypoints to match, through the default features."""

import cv2
import numpy as np
import pytest
from samples import sample

from lookalike import Gallery
from lookalike.methods.locate.candidates import favouring
from lookalike.methods.locate.colours import histogram
from lookalike.photos.photo import Box


def toy(shape, colour, side):
    """RGBA, smooth and of one colour."""
    mask = np.zeros((400, 400), np.uint8)
    if shape == "duck":
        cv2.ellipse(mask, (215, 280), (180, 115), 0, 0, 360, 255, -1)
        cv2.circle(mask, (140, 100), 95, 255, -1)
        cv2.ellipse(mask, (45, 115), (45, 20), 0, 0, 360, 255, -1)
    else:
        cv2.circle(mask, (200, 200), 195, 255, -1)
    light = 0.55 + 0.45 * np.sqrt(np.minimum(cv2.distanceTransform(mask, cv2.DIST_L2, 5) / 90, 1))
    pixels = np.dstack([light[..., None] * colour, mask]).astype(np.uint8)
    return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)


def laid(thing, ground, left, top):
    under, alpha = ground[top : top + len(thing), left : left + len(thing)], thing[..., 3:] / 255
    under[:] = alpha * thing[..., :3] + (1 - alpha) * under
    return ground


@pytest.fixture(scope="module")
def ducks(tmp_path_factory):
    gallery = Gallery(tmp_path_factory.mktemp("ducks"))
    gallery.learn(laid(toy("duck", (250, 210, 30), 300), np.full((400, 400, 3), 255, np.uint8), 50, 50), label="duck")
    return gallery


def test_plain_things_at_a_tenth_of_the_width_are_found_and_an_untaught_one_is_not(ducks):
    duck, photo = toy("duck", (235, 195, 40), 100), sample("rocket", (1000, 750))
    photo = laid(toy("ball", (40, 160, 70), 100), laid(duck[:, ::-1], laid(duck, photo, 130, 150), 700, 300), 250, 450)
    first, mirrored = sorted(each.box for each in ducks.locate(photo)[0].found)
    assert first.overlap(Box(130, 150, 230, 250)) > 0.6 and mirrored.overlap(Box(700, 300, 800, 400)) > 0.6


def test_a_things_shaded_side_has_its_colour_and_another_hue_does_not():
    lit, shaded, other = (
        histogram(np.full((9, 9, 3), colour, np.uint8), np.ones((3, 3), "f4"))
        for colour in ((220, 50, 40), (90, 20, 16), (220, 170, 40))
    )
    assert lit @ shaded > 0.95 and lit @ other < 0.6


def test_the_proposed_label_gains_on_other_labels_and_not_on_a_counter_example():
    assert favouring(np.array([0.3, 0.7]), [0]).argmax() == 0
    assert favouring(np.array([0.2, 0.0]), [0]) == pytest.approx([0.2, 0])


def test_an_unrelated_photo_gets_no_box_from_a_gallery_of_one_thing(ducks):
    assert ducks.locate(sample("coffee", (800, 600)))[0].found == ()
