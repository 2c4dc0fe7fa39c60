"""The default method on photos that are turned, grey, dark, small, side by side, or of something else."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row, main
from benchmarks.tasks import learned, read_rows, spread, task_names, work_folder
from lookalike.photos.reading import read_photo

PHOTOS = 60  # of each task


def run(data: Path) -> Iterator[Row]:
    """Accuracy with default settings, beside that on the untouched photos."""
    strangers = sorted((data / "strangers").rglob("*.jpg"))
    for task in "identify-landmarks", "identify-products-1":
        gallery, rows = learned(data, task), spread(read_rows(data, task, "test"), PHOTOS)
        photos = [pixels_of(path) for path, _ in rows]
        sets = {
            "": photos,
            "turned by 90°": [turned(photo, number) for number, photo in enumerate(photos)],
            "grey": [cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY) for photo in photos],
            "at night": [at_night(photo, number) for number, photo in enumerate(photos)],
            "a third the size, on a stranger": [pasted(p, pixels_of(strangers[n]), n) for n, p in enumerate(photos)],
        }
        scores = {}
        for name, changed in sets.items():
            answers = zip(gallery.identify(changed), rows, strict=True)
            scores[name] = np.mean([(a.candidates[0].label in row[1], a.label in row[1]) for a, row in answers], axis=0)
            for column, unit in enumerate(["ranked first", "named"]) if name else ():
                yield Row(f"{task}, {name}", scores[name][column], scores[""][column], unit, "untouched")

    gallery = learned(data, "identify-landmarks")
    pairs = different_pairs(read_rows(data, "identify-landmarks", "test"), PHOTOS // 2)
    answers = gallery.tag([side_by_side(pixels_of(a[0]), pixels_of(b[0])) for a, b in pairs])
    found = [(set(answer.tags), a[1] | b[1]) for answer, (a, b) in zip(answers, pairs, strict=True)]
    yield Row("tag, two landmarks side by side", np.mean([tags >= both for tags, both in found]), None, "both found")
    yield Row("tag, two landmarks side by side", np.mean([bool(t - both) for t, both in found]), None, "with a third")
    yield Row(
        "tag, strangers, identify-landmarks", np.mean([bool(a.tags) for a in gallery.tag(strangers)]), None, "tagged"
    )
    for task in task_names(data, "identify", "open"):
        if any(word in task for word in ("landmarks", "monuments", "pisa", "products")):
            answers = learned(data, task).identify(strangers, cache=work_folder(data))
            yield Row(f"strangers, {task}", np.mean([a.label is not None for a in answers]), None, "labelled")


def pixels_of(path: str | Path) -> np.ndarray:
    return read_photo(path, 4000).pixels


def turned(photo: np.ndarray, number: int) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(photo, 1 + number % 2 * 2))


def at_night(photo: np.ndarray, seed: int) -> np.ndarray:
    """A fifth as bright, under sodium light, and grainy."""
    grain = np.random.default_rng(seed).normal(0, 3, photo.shape)
    return (photo * [0.25, 0.2, 0.12] + grain).clip(0, 255).astype(np.uint8)


def pasted(photo: np.ndarray, background: np.ndarray, seed: int) -> np.ndarray:
    """Each side a third as long, with its middle in the outer part of the background."""
    small = cv2.resize(photo, None, fx=1 / 3, fy=1 / 3, interpolation=cv2.INTER_AREA)
    rng, canvas = np.random.default_rng(seed), background.copy()
    room = np.subtract(canvas.shape[:2], small.shape[:2])
    y, x = (np.abs(rng.integers(0, 2, 2) - rng.uniform(0, 0.3, 2)) * room).astype(int)
    canvas[y : y + small.shape[0], x : x + small.shape[1]] = small
    return canvas


def side_by_side(*photos: np.ndarray) -> np.ndarray:
    height = min(len(photo) for photo in photos)
    return np.hstack(
        [cv2.resize(p, (p.shape[1] * height // len(p), height), interpolation=cv2.INTER_AREA) for p in photos]
    )


def different_pairs(rows: list, count: int) -> list:
    drawn = np.random.default_rng(0).integers(len(rows), size=(4 * count, 2))
    return [(rows[a], rows[b]) for a, b in drawn if rows[a][1] != rows[b][1]][:count]


if __name__ == "__main__":
    main(run)
