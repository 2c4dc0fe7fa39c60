"""A loose label borrows the everyday word that its examples share."""

import re
from pathlib import Path

import numpy as np

from lookalike.features.extractor import Features, new_extractors, unit
from lookalike.features.networks.siglip2 import Siglip2
from lookalike.gallery.examples import Described, Example, Examples
from lookalike.methods.auto.concepts import VOCABULARY
from lookalike.methods.auto.fusion import shipped
from lookalike.methods.auto.pipeline import Auto
from lookalike.methods.query import Query
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box
from lookalike.settings import Settings

WORDS = re.split(r", |\n", (Path(__file__).parents[3] / "benchmarks" / "concepts.txt").read_text().strip())
ROWS = dict(zip(WORDS, unit(np.load(VOCABULARY).astype("f4")), strict=True))
DOG, NO_DOG = Labelling(frozenset(["dog"])), Labelling(absent=frozenset(["dog"]))


def noise(seed):
    return unit(np.random.default_rng(seed).normal(size=768))


def photo(seed, content):
    embedding = shipped().ordinary["siglip2 embedding"] + 0.6 * unit(content + noise(seed))
    return {"siglip2": Features.of_whole((1, 1), {"embedding": embedding.astype("f2")})}


def scorer(examples):
    records = (Example("", said, str(n), (1, 1), Box(0, 0, 1, 1), (1, 1)) for n, (_, said) in enumerate(examples))
    described = [Described(record, features, b"") for record, (features, _) in zip(records, examples, strict=True)]
    model = Auto(Examples.of([Siglip2()], described), Settings())
    return lambda content: model.tag(Query.of_features("", photo(99, content))).scores["dog"]


def test_the_shipped_words_are_the_text_models():
    (semantic,) = new_extractors("siglip2")
    dog, sea = (semantic.embed_words(f"a photo of {word}.") for word in ("dog", "sea"))
    fits = np.array(list(ROWS.values())) @ (dog - sea)
    assert (WORDS[fits.argmax()], WORDS[fits.argmin()]) == ("dog", "sea")


def test_what_a_word_names_counts_for_more_than_what_else_the_examples_share():
    dog, lawn = 0.3 * ROWS["dog"], 0.35 * noise(50)
    score = scorer([(photo(seed, dog + lawn), DOG) for seed in range(3)])
    assert score(dog) > 2 * score(lawn)


def test_one_particular_dog_does_not_become_every_dog():
    dog, rex = 0.5 * ROWS["dog"], 1.3 * noise(50)
    score = scorer([(photo(seed, dog + rex), DOG) for seed in range(3)])
    assert score(dog + rex) > 0.5 and score(dog + 1.3 * noise(51)) < 0.05


def test_the_word_gives_way_to_examples_that_it_fits_and_that_lack_the_label():
    dog, breed = 0.4 * ROWS["dog"], 0.4 * noise(50)
    taught = [(photo(seed, dog + breed), DOG) for seed in range(3)]
    before, after = scorer(taught), scorer(taught + [(photo(seed, dog), NO_DOG) for seed in range(3, 6)])
    assert after(dog) < 0.5 * before(dog) and after(dog + breed) > 3 * after(dog)
