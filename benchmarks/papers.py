"""The papers' methods against the usual ways of computing them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row, best_of, main
from benchmarks.peers import flat_search, synthetic
from benchmarks.tasks import LANDMARKS, described, learned, read_rows
from lookalike.features.dense_sift import DenseSift
from lookalike.features.extractor import Features
from lookalike.gallery.examples import Example, Examples, FeatureSet
from lookalike.methods.papers.icd import RsIcd
from lookalike.methods.papers.knn import Knn, Measure
from lookalike.methods.papers.similarity import DIRECTIONS, MEASURES
from lookalike.methods.query import Query
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box
from lookalike.search import Segments
from lookalike.settings import Settings


def run(data: Path) -> Iterator[Row]:
    """All 20 similarity functions, rs-icd at the paper's size, shorter descriptors, and the whole sweep."""
    yield twenty_functions(data)
    yield from rs_icd()
    yield shortened(data)
    yield whole_sweep(data)


def twenty_functions(data: Path, count: int = 226) -> Row:
    rows = read_rows(data, LANDMARKS, "train") + read_rows(data, LANDMARKS, "test")
    everything = described(rows[: count + 1], "sift")
    sizes = everything.kinds["sift"].descriptors.sizes
    typical = int(np.abs(sizes - sizes.mean()).argmin())
    query, examples = Query.of_example(everything, typical), everything.select(np.delete(np.arange(count + 1), typical))
    model, measures = Knn(examples, Settings("knn")), [Measure(name, 0.8) for name in MEASURES]
    photo = query.known["sift"].descriptors.astype(np.float32)
    others = [examples.features(number, "sift").descriptors.astype(np.float32) for number in range(count)]
    matcher = cv2.BFMatcher(cv2.NORM_L2)

    def opencv() -> None:
        for other in others:
            matcher.knnMatch(photo, other, 2)
            matcher.knnMatch(other, photo, 2)

    ours, peer = best_of(5, lambda: model.similarities(query, measures, list(DIRECTIONS)), opencv)
    name = f"All 20 functions, {len(photo)} features against {count} examples"
    return Row(name, 1000 * ours, 1000 * peer, "ms", "OpenCV BFMatcher both ways, matching only")


def rs_icd(count: int = 8000, features: int = 970, labels: int = 93) -> Iterator[Row]:
    examples = imageclef_like(count, features, labels)
    photo = Features(synthetic(features, 1), np.zeros((features, 4), np.float32), (300, 225))
    query, settings = Query.of_features("", {DenseSift.name: photo}), Settings("rs-icd")
    full, short = RsIcd(examples, settings), RsIcd(examples, replace(settings, dimensions=32))
    rows, floats = full.spaces[0].descriptors.rows.reshape(count, features, -1), photo.descriptors.astype(np.float32)

    # The draws as floats would take 7 GB, so each is made and timed in turn, and making it is not counted.
    distances, peer = [], 0.0
    for group in full.groups():
        drawn = np.concatenate(rows[group]).astype(np.float32)
        peer += best_of(1, lambda: distances.append(flat_search(floats, drawn, 1)), warm_up=False, pause=0)[0]  # noqa: B023
    expected = np.sqrt(distances).mean(axis=1).reshape(-1, labels) / DenseSift.largest_distance
    np.testing.assert_allclose(np.asarray(full.distances(query)), expected, rtol=1e-4)

    ours, shorter = best_of(3, lambda: full.judge(query), lambda: short.judge(query), warm_up=False)
    each = np.mean([len(record.labels) for record in examples.records])
    name = f"rs-icd, {count:,} examples of {features} features, {labels} labels, {each:.0f} an example"
    yield Row(name, 1000 * ours, 1000 * peer, "ms", "faiss flat L2 for each label and round")
    yield Row("The same with 32 dimensions", 1000 * shorter, 1000 * ours, "ms", "lookalike with 128")


def imageclef_like(count: int, features: int, labels: int) -> Examples:
    """As in the paper's 8,000 examples: labels with 12 to 7,484 examples each, and about 12 labels an example."""
    rng = np.random.default_rng(0)
    shares = 12 / 8000 * (7484 / 12) ** (np.linspace(0, 1, labels) ** 1.2)
    has = rng.permuted(np.arange(count) < np.ceil(shares * count)[:, None], axis=1)
    labellings = (Labelling(frozenset(map(str, np.flatnonzero(row))), complete=True) for row in has.T)
    records = tuple(Example("", each, "", (300, 225), Box(0, 0, 300, 225), (300, 225)) for each in labellings)
    starts = features * np.arange(count)
    descriptors = Segments(synthetic(count * features, 2), starts, starts + features)
    kind = FeatureSet(DenseSift(), descriptors, np.zeros((count * features, 4), np.float32), np.zeros((count, 0), "f2"))
    return Examples(records, {DenseSift.name: kind}, Segments.of([np.zeros((0, 1), np.uint8)] * count))


def shortened(data: Path) -> Row:
    gallery, photos = learned(data, "tag-flickr", "dense-sift"), data / "tasks" / "tag-flickr.test.csv"
    short, full = (gallery.evaluate(photos, method="rs-icd", centre=True, dimensions=each) for each in (32, None))
    scores = short["mean_average_precision"], full["mean_average_precision"]
    return Row("rs-icd --centre on tag-flickr with 32 dimensions", *scores, "mAP", "lookalike with 128")


def whole_sweep(data: Path) -> Row:
    gallery, photos = learned(data, LANDMARKS, "sift"), data / "tasks" / f"{LANDMARKS}.test.csv"
    (seconds,) = best_of(1, lambda: gallery.evaluate(photos, method="feature-vote", sweep=True), warm_up=False)
    return Row("The whole sweep on identify-landmarks, from the photos' files", seconds, None, "s")


if __name__ == "__main__":
    main(run)
