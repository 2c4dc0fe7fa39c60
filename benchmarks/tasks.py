"""The data folder's tasks, and their galleries, which are kept between runs in lookalike's cache folder."""

import hashlib
from pathlib import Path

import numpy as np

from lookalike import Gallery, workers
from lookalike.features import DEFAULT_FEATURES
from lookalike.features.extractor import new_extractors
from lookalike.files import cache_folder
from lookalike.gallery.edits import Describing
from lookalike.gallery.examples import Described, Examples
from lookalike.gallery.labelling import find_examples
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef

Rows = list[tuple[str, frozenset[str]]]  # photos and their labels
LANDMARKS = "identify-landmarks"  # the task of the benchmarks that need just one


def work_folder(data: Path) -> Path:
    return cache_folder() / "benchmarks" / hashlib.sha256(bytes(data.resolve())).hexdigest()[:8]


def task_names(data: Path, *kinds: str) -> list[str]:
    return sorted(
        path.name.removesuffix(".train.csv") for kind in kinds for path in data.glob(f"tasks/{kind}-*.train.csv")
    )


def read_rows(data: Path, task: str, part: str) -> Rows:
    """`part` is train or test."""
    entries = find_examples([data / "tasks" / f"{task}.{part}.csv"])
    return [(str(Path(each.image).resolve()), each.labelling.present) for each in entries]


def photos_to_ask(data: Path, task: str) -> list[Path]:
    return [Path(path) for path, _ in read_rows(data, task, "test")]


def set_of(data: Path, photo: str) -> str:
    """The set of photos that this one belongs to: its first folder."""
    return Path(photo).relative_to(data.resolve()).parts[0]


def some(rng: np.random.Generator, items: list, count: int) -> list:
    return [items[i] for i in rng.permutation(len(items))[:count]]


def spread(rows: Rows, count: int) -> Rows:
    """At most `count`, evenly spaced."""
    return [rows[i] for i in np.unique(np.linspace(0, len(rows) - 1, count).astype(int))]


def learned(data: Path, task: str, features: str | None = None, folder: Path | None = None) -> Gallery:
    """The gallery of a task's examples. One that is to be changed is given a `folder` of its own."""
    gallery = Gallery(folder or work_folder(data) / f"{task} {features or ','.join(DEFAULT_FEATURES)}")
    gallery.learn(data / "tasks" / f"{task}.train.csv", features=features)
    return gallery


def described(rows: Rows, features: str | None = None) -> Examples:
    """Examples in memory, of any photos."""
    job = Describing(new_extractors(features))
    refs = [PhotoRef(path, path, Labelling(labels)) for path, labels in rows]
    return Examples.of(job.extractors, [each for each in workers.fan_out(job, refs) if isinstance(each, Described)])
