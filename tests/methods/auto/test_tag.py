import cv2
import numpy as np
import pytest
from samples import THINGS, sample
from scenes import view

from lookalike import Gallery


def test_two_things_side_by_side_are_both_tagged_where_they_are(things):
    explanation = things.explain(np.hstack([view(sample("coffee"), 1), view(sample("rocket"), 1)]), verb="tag")
    assert set(explanation.answer.tags) == {"coffee", "rocket"} and tuple(explanation.answer.scores) == THINGS
    middles = {each.label: np.average(each.votes[:, 0], weights=each.votes[:, 3]) for each in explanation.evidence}
    assert middles["coffee"] < 300 and middles["rocket"] > 500


def test_keypoints_alone_tag_two_things_side_by_side(things):
    both = np.hstack([view(sample("coffee"), 1), view(sample("motorcycle"), 1)])
    assert set(things.tag(both, features="rootsift")[0].tags) == {"coffee", "motorcycle"}


def test_strangers_get_no_tags(things):
    assert [each.tags for each in things.tag(sample("chelsea"), sample("coins"))] == [(), ()]


def textures(names, seed):
    """Each texture fills half of the picture, or the one fills it all."""
    rng = np.random.default_rng(seed)
    halves = []
    for name in rng.permutation([names[0], names[-1]]):
        x, y = rng.integers(0, 300, 2)
        part = np.rot90(sample(name, (512, 512))[y : y + 200, x : x + 200], rng.integers(4))
        halves.append(cv2.convertScaleAbs(part[:, :100] * rng.uniform(0.6, 1.3, 3)))
    return np.hstack(halves)


@pytest.fixture(scope="module")
def concepts(tmp_path_factory):
    """As from folders: no example says that the other labels are absent."""
    gallery = Gallery(tmp_path_factory.mktemp("concepts"))
    for number, name in enumerate(["brick", "grass", "coins"]):
        gallery.learn([textures([name], 100 * number + n) for n in range(14)], label=name)
    return gallery


def test_concepts_are_tagged_alone_and_together_and_not_on_strangers(concepts):
    answers = concepts.tag(textures(["grass"], 999), textures(["brick", "coins"], 998), sample("astronaut"))
    assert [set(each.tags) for each in answers] == [{"grass"}, {"brick", "coins"}, set()]


def test_a_concepts_evidence_lies_on_its_half_of_the_photo(concepts):
    photo = np.hstack([textures(["brick"], 997)[:, :100], textures(["coins"], 996)[:, :100]])
    brick, coins = (Gallery(concepts.path).explain(photo, name, "tag").evidence[0].votes for name in ("brick", "coins"))
    assert np.average(brick[:, 0], weights=brick[:, 3]) < 75 < 125 < np.average(coins[:, 0], weights=coins[:, 3])


def test_leave_one_out_scores_tags_without_the_example_itself(concepts):
    assert concepts.evaluate(verb="tag")["mean_average_precision"] > 0.95
