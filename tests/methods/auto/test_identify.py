import numpy as np
import pytest
from PIL import Image, ImageDraw
from samples import STRANGERS, THINGS, package, pasted, sample
from scenes import scene, view

from lookalike import Gallery
from lookalike.methods.auto import matching


def labels(answers):
    return [each.label for each in answers]


def learned(folder, examples, **options):
    gallery = Gallery(folder)
    for label, pixels in examples.items():
        gallery.learn(pixels, label=label, **options)
    return gallery


@pytest.mark.parametrize("features", [None, "rootsift,dinov2", "dinov2", "siglip2", "rootsift"])
def test_new_views_are_named_and_strangers_are_unknown(things, features):
    answers = things.identify([view(sample(name), 1) for name in THINGS + STRANGERS], features=features)
    assert labels(answers) == [*THINGS, None, None, None, None]
    assert all(0 <= each.candidates[0].score == each.confidence <= 1 for each in answers)


def test_an_example_counts_at_once_and_so_does_forgetting_it(things):
    cat = view(sample("chelsea"), 3)
    things.learn(sample("chelsea"), label="cat")
    assert labels(things.identify(cat)) == ["cat"]
    things.forget(label="cat")
    assert labels(things.identify(cat)) == [None]


def test_a_blank_photo_is_unknown_even_beside_a_blank_example(things):
    blank = np.full((300, 400, 3), 128, np.uint8)
    assert things.learn(blank, label="wall")[0].featureless
    assert labels(things.identify(blank + 1, view(sample("rocket"), 1))) == [None, "rocket"]
    assert things.tag(blank + 1)[0].tags == ()


def test_a_turned_photo_keeps_its_label(things):
    assert (
        labels(things.identify([np.rot90(view(sample("rocket"), 1), turns) for turns in (1, 2, 3)])) == ["rocket"] * 3
    )


def test_a_small_subject_off_centre_is_found_and_outlined_in_the_original(things):
    photo = pasted(sample("motorcycle", (340, 255)), sample("chelsea", (1000, 750)), 620, 460)
    explanation = things.explain(photo)
    assert explanation.answer == things.identify(photo)[0]
    assert explanation.answer.label == "motorcycle"
    found = explanation.evidence[0]
    errors = np.linalg.norm(found.matches[:, 2:] * 0.85 + (620, 460) - found.matches[:, :2], axis=1)
    assert len(errors) > 20 and np.median(errors) < 3
    assert (found.outline > (605, 445)).all() and (found.outline < (975, 730)).all()


def test_packages_that_differ_only_in_a_panel_are_told_apart(tmp_path):
    packages = {
        "mocha": package((120, 60, 20), "MOCHA"),
        "mint": package((20, 130, 70), "MINT"),
        "dark": package((30, 30, 60), "DARK"),
    }
    shelf = sample("brick", (400, 440))
    photos = [view(pasted(each, shelf, 80, 40), 4) for each in packages.values()]
    assert labels(learned(tmp_path, packages).identify(photos)) == list(packages)


@pytest.mark.parametrize("features", [None, "rootsift"])
def test_a_watermark_under_several_labels_counts_for_nothing(tmp_path, features):
    def marked(pixels):
        return pasted(scene(7, (150, 100)), pixels, 240, 190)

    gallery = learned(
        tmp_path, {"cup": marked(sample("coffee")), "rocket": marked(sample("rocket"))}, features=features
    )
    gallery.learn(sample("astronaut"), label="astronaut")
    photos = [marked(view(sample(name), 1)) for name in ("astronaut", "chelsea", "camera")]
    assert labels(gallery.identify(photos)) == ["astronaut", None, None]


def test_an_example_with_no_label_corrects_a_false_match(things):
    mirrored = sample("coffee")[:, ::-1]
    assert labels(things.identify(view(mirrored, 1))) == ["coffee"]
    things.learn(mirrored, label=[])
    assert labels(things.identify(view(mirrored, 1), view(sample("coffee"), 1))) == [None, "coffee"]


def test_two_labels_of_one_example_do_not_compete(things):
    things.learn(sample("coffee"), label="cup")
    assert things.identify(view(sample("coffee"), 1))[0].confidence > 0.9


def test_copies_of_an_example_do_not_make_a_stranger_more_likely(things):
    before = things.identify(sample("camera"))[0]
    things.learn(
        [np.roll(sample(before.candidates[0].label), n, axis=1) for n in range(1, 6)], label=before.candidates[0].label
    )
    assert things.identify(sample("camera"))[0].confidence < max(2 * before.confidence, 0.05)


def test_answers_depend_on_neither_the_batch_nor_the_threads(things, monkeypatch):
    photos = [view(sample(name), 1) for name in ("rocket", "camera", "coins")]
    together = things.identify(photos)
    assert things.identify(photos[1])[0].candidates == together[1].candidates
    monkeypatch.setenv("LOOKALIKE_THREADS", "1")
    assert things.identify(photos) == together


@pytest.mark.parametrize("features", [None, "rootsift"])
def test_a_gallery_past_the_shortlist_names_and_explains_any_label(things, monkeypatch, features):
    for name in "SHORTLIST", "_LABELS":
        monkeypatch.setattr(matching, name, 2)
    assert labels(things.identify([view(sample(name), 1) for name in THINGS], features=features)) == list(THINGS)
    assert [each.example.labels for each in things.explain(sample("coffee"), "rocket").evidence] == [["rocket"]]


def sign(word, seed):
    rng = np.random.default_rng(seed)
    picture = Image.new("RGB", (360, 200), tuple(rng.integers(150, 256, 3).tolist()))
    place, ink = rng.integers([15, 20], [50, 110]).tolist(), tuple(rng.integers(0, 110, 3).tolist())
    ImageDraw.Draw(picture).text(place, word, ink, font_size=int(rng.integers(50, 70)))
    return np.asarray(picture)


def test_the_semantic_backbone_knows_what_a_photo_means(tmp_path):
    """The examples are in lower case and the photos in capitals, so that they share no shapes."""
    words = ["bread", "garden", "rabbit", "engine"]
    gallery = learned(tmp_path, {word: sign(word, seed) for seed, word in enumerate(words)})
    answers = gallery.identify([sign(word.upper(), 9 + seed) for seed, word in enumerate(words)])
    assert [each.candidates[0].label for each in answers] == words


def test_alignment_names_what_the_embeddings_miss(tmp_path):
    """To a network, one heap of polygons is much like another."""
    gallery = learned(tmp_path, {str(seed): scene(seed) for seed in range(5)})
    photos = [view(pasted(scene(seed), scene(90 + seed, (480, 360)), 80, 60), seed) for seed in range(5)]
    assert labels(gallery.identify(photos)) == list("01234")
