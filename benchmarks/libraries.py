"""Random libraries and queries, drawn from each set of labelled photos in the data folder, and their scores."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.packages import made_photos
from benchmarks.tasks import set_of, some, work_folder
from lookalike import Library
from lookalike.library.photos import Photos
from lookalike.photos.photo import PhotoRef
from lookalike.photos.sources import find

_SOURCES = (
    *("search-things", "search-logos", "discover-things"),
    *("identify-dvds-1", "identify-flowers-1", "identify-sports-3"),
)
# A library's things, the most photos of each, its unrelated everyday photos, and the things of other sets beside them.
_THINGS, _PHOTOS = [1, 3, 8, 20, 40, 60], [2, 4, 6, 8, 12, 20, 45]
_STRANGERS, _OTHERS = [8, 50, 200, 200], [0, 0, 10, 40]
QUERIES = {"present": 6, "absent": 1, "unrelated": 1}  # of one library; the second are from the same set

Labelled = tuple[PhotoRef, str]  # with its set and label, or "" for a stranger


@dataclass(frozen=True)
class Episode:
    library: list[Labelled]
    queries: list[Labelled]


def rows_of(data: Path, task: str, part: str) -> list[Labelled]:
    rows = []
    for item in find([data / "tasks" / f"{task}.{part}.csv"], defaultdict(int)):
        path, label = str(item.ref.path.resolve()), item.row.cells["labels"]
        rows.append((PhotoRef(path, path, box=item.ref.box), label and f"{set_of(data, path)}/{label}"))
    return rows


@cache
def things(data: Path) -> dict[str, dict[str, list[Labelled]]]:
    """The whole photos of each thing of each set. Strangers are the one thing of the set ""."""
    found: dict = defaultdict(lambda: defaultdict(list))
    tables = (table.name.split(".")[:2] for task in _SOURCES for table in sorted(data.glob(f"tasks/{task}.*.csv")))
    whole = {ref.name: (ref, label) for table in tables for ref, label in rows_of(data, *table) if ref.box is None}
    for ref, label in whole.values():
        found[label.partition("/")[0]][label].append((ref, label))
    for path, label in made_photos(data):
        found[label.partition("/")[0]][label].append((PhotoRef(path, path), label))
    return found


def set_names(data: Path) -> list[str]:
    return sorted(filter(None, things(data)))


def task_sets(data: Path, task: str) -> list[str]:
    return sorted({label.partition("/")[0] for _, label in rows_of(data, task, "test")} - {""})


def scanned(data: Path) -> tuple[Photos, dict[str, int]]:
    """One library of all these photos, of which each episode uses a part, and each path's number in it."""
    library = Library(work_folder(data) / "every thing")
    library.scan(sorted({ref.name for labels in things(data).values() for each in labels.values() for ref, _ in each}))
    photos = library.photos()
    return photos, {each.path: each.number for each in photos.records(photos.numbers)}


def episodes(data: Path, name: str, count: int) -> Iterator[Episode]:
    """Where a task gives boxes of a thing, they are its queries."""
    rng, sets = np.random.default_rng(list(name.encode())), things(data)
    boxes = defaultdict(list)
    for ref, label in rows_of(data, "locate-logos", "test") + rows_of(data, "search-logos", "train"):
        if ref.box and min(ref.box.width, ref.box.height) >= 40:
            boxes[label].append((ref, label))
    others = [each for other in set_names(data) if other != name for each in sets[other].values()]
    for _ in range(count):
        own, most = some(rng, list(sets[name]), len(sets[name])), rng.choice(_PHOTOS)
        held, strangers = own[: min(rng.choice(_THINGS), len(own) - 1, 600 // most)], some(rng, sets[""][""], 201)
        asked = [*some(rng, held, QUERIES["present"]), *own[-QUERIES["absent"] :]]
        queries = [some(rng, boxes[label][:8] or sets[name][label], 1)[0] for label in asked]
        queries += strangers[-QUERIES["unrelated"] :]
        taken, is_uneven = {ref.name for ref, _ in queries}, rng.random() < 0.5
        library = strangers[: min(rng.choice(_STRANGERS), len(strangers) - QUERIES["unrelated"])]
        for label in held:
            rest = [row for row in sets[name][label] if row[0].name not in taken]
            library += some(rng, rest, rng.integers(1, most + 1) if is_uneven else most)
        for photos in some(rng, others, rng.choice(_OTHERS)):
            library += some(rng, photos, rng.integers(1, 12))
        yield Episode(library, queries)


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    ranks = np.flatnonzero(truth[np.argsort(-scores, kind="stable")]) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def bcubed(groups: Iterable[np.ndarray], labels: np.ndarray) -> tuple[float, float, float]:
    """F1, precision and recall, with every label weighing the same. A photo labelled −1 only spoils its group."""
    same, size = np.ones((2, len(labels)))
    for group in groups:
        _, which, counts = np.unique(labels[group], return_inverse=True, return_counts=True)
        same[group], size[group] = counts[which], len(group)
    known = labels >= 0
    share = 1 / np.bincount(labels[known])[labels[known]]
    precision, recall = (np.average(each, weights=share) for each in ((same / size)[known], same[known] * share))
    return 2 * precision * recall / (precision + recall), precision, recall
