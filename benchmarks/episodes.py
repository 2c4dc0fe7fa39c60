"""Random galleries and questions drawn from labelled photos, with the signals that `auto` sees for each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.tasks import Rows, read_rows, spread, task_names, work_folder
from lookalike import workers
from lookalike.batch.cache import FeatureCache
from lookalike.features.extractor import new_extractors
from lookalike.gallery.examples import Described, Example, Examples
from lookalike.methods.auto.catalogue import SHORTLIST, Catalogue
from lookalike.methods.auto.look import Look
from lookalike.methods.auto.shortlist import NONE, Signals
from lookalike.methods.model import Query
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef
from lookalike.photos.reading import encode_jpeg
from lookalike.settings import Settings

EPISODES = 48  # of each set of photos
TAUGHT, UNTAUGHT, UNRELATED = 12, 5, 5  # questions of each kind in an episode
_BROAD, _INDOORS = (
    ["scenes"],
    ["objects", "products"],
)  # only the second kind is sure to show none of the first's labels


@dataclass(frozen=True, eq=False)
class Question:
    photos: str  # which set the gallery is from
    kind: str  # taught; untaught, from the same set; or unrelated, from another
    signals: Signals
    right: np.ndarray  # for each of the shortlist's labels
    rivals: np.ndarray
    answerable: np.ndarray  # false for the examples with no label


class Library:
    """Photos, described once and kept in a work folder."""

    def __init__(self, work: Path) -> None:
        self.extractors = new_extractors()
        self._cache = FeatureCache(work, self.extractors)

    def query(self, path: str) -> Query:
        with self._cache.query(PhotoRef(path, path), lambda: self._read(path)) as query:
            for extractor in self.extractors:
                query.features(extractor)
        return query

    def examples(self, rows: Rows) -> Examples:
        return Examples.of(self.extractors, workers.fan_out(self._described, rows))

    def _read(self, path: str) -> Query:
        return Query.read(PhotoRef(path, path), self.extractors)

    def _described(self, row: tuple[str, frozenset[str]]) -> Described:
        query = self.query(row[0])
        photo, labelling = query.photo, Labelling(row[1], complete=True)
        example = Example(row[0], labelling, row[0], photo.size, photo.box, photo.pixels.shape[1::-1])
        return Described(example, query.known, encode_jpeg(photo.pixels, quality=85))


def questions(data: Path) -> Iterator[tuple[str, Question]]:
    """Pairs of a stage and a question, from the photos of each `identify-SET...` task. None is from `strangers`."""
    library, sets, everyday = Library(work_folder(data)), defaultdict(list), []
    for task in task_names(data, "identify", "tag"):
        kind, name = task.split("-")[:2]
        if kind == "identify":
            sets[name].append((read_rows(data, task, "train"), read_rows(data, task, "test")))
        elif kind == "tag":
            everyday += [path for path, _ in spread(read_rows(data, task, "train"), 600)]
    for name, tasks in sets.items():
        apart = [each for each in (_INDOORS if name in _BROAD else sets) if each != name]
        others = [path for each in apart for path, _ in spread(sets[each][0][1], 200)]
        yield from _of_set(library, name, tasks, others, [] if name in _BROAD else everyday)


def _of_set(
    library: Library, name: str, tasks: list[tuple[Rows, Rows]], others: list[str], everyday: list[str]
) -> Iterator[tuple[str, Question]]:
    """Every sixth gallery is padded with `others`, each under its own label, and is not asked about them."""
    rng, padding = np.random.default_rng(list(name.encode())), [(path, frozenset([path])) for path in others]
    everything = library.examples([*sorted({row for task in tasks for part in task for row in part}), *padding])
    place = {record.name: number for number, record in enumerate(everything.records)}
    for episode in range(EPISODES):
        (taught, asked), padded = _draw(rng, *tasks[episode % len(tasks)]), episode % 6 == 5
        unrelated = _some(rng, everyday if padded else everyday + others, UNRELATED)
        asked += [(path, frozenset(), "unrelated") for path in unrelated]
        taught += _some(rng, padding, rng.choice([20, 200, len(padding)]) * padded)
        examples = everything.select([place[path] for path, _ in taught])
        relabelled = zip(examples.records, taught, strict=True)
        examples = replace(examples, records=tuple(replace(r, labelling=Labelling(row[1])) for r, row in relabelled))
        stages = {"both": Settings(), **({"keypoints": Settings(features=("rootsift",))} if episode % 3 == 0 else {})}
        for stage, settings in stages.items():
            ask = partial(_ask, library, Catalogue(examples, settings), name)
            yield from ((stage, question) for question in workers.ordered_map(ask, asked))


def _draw(rng: np.random.Generator, train: Rows, test: Rows) -> tuple[Rows, list]:
    labels = sorted({label for _, each in train for label in each})
    each = rng.choice([1, 1, 1, 2, 3, 3, 5, 8])
    count = min(
        rng.choice([1, 2, 4, 7, 10, 15, 25, 40], p=[0.08, 0.08, 0.1, 0.14, 0.2, 0.15, 0.15, 0.1]), len(labels) - 2
    )
    chosen = _some(rng, labels, min(count, (SHORTLIST - 8) // each))
    pool = train if rng.random() < 0.6 else train + test
    taught = []
    for label in chosen:
        taught += _some(rng, [row for row in pool if label in row[1]], rng.integers(1, each + 1) if each % 2 else each)
    if rng.random() < 0.15:  # some of another label's photos, as examples that show none of the labels
        other = _some(rng, [label for label in labels if label not in chosen], 2)
        taught += [(path, frozenset()) for path, _ in _some(rng, [row for row in pool if row[1] & {*other}], 6)]
    used = {path for path, _ in taught}
    rest = [row for row in test if row[0] not in used]
    asked = [(*row, "taught") for row in _some(rng, [row for row in rest if row[1] & {*chosen}], TAUGHT)]
    return taught, asked + [
        (*row, "untaught") for row in _some(rng, [r for r in rest if not r[1] & {*chosen}], UNTAUGHT)
    ]


def _some(rng: np.random.Generator, items: list, count: int) -> list:
    return [items[i] for i in rng.permutation(len(items))[:count]]


@workers.serial_algebra()
def _ask(library: Library, catalogue: Catalogue, photos: str, asked: tuple[str, frozenset[str], str]) -> Question:
    path, labels, kind = asked
    query = library.query(path)
    if len(catalogue.usable) > SHORTLIST:  # as a large gallery's shortlist would be, with no index to build
        nearest, catalogue = np.argsort(-catalogue.cosines(query.known))[:SHORTLIST], catalogue.without(-1)
        catalogue.usable = nearest
    return question_of(Look(catalogue, query), photos, labels, kind)


def question_of(look: Look, photos: str, labels: frozenset[str], kind: str) -> Question:
    names, places = look.shortlist.examples.labels, look.shortlist.labels
    right = np.array([place != NONE and names[place] in labels for place in places])
    return Question(photos, kind, look.signals, right, look.rivals, places != NONE)
