"""Locating tasks made from photos that have no boxes: subjects are cut out, and pasted small on unrelated photos.

The cut-outs, and so the boxes, are model-labelled: GrabCut, started from the visual backbone's subject weights, or for
a flat thing the outline of its own example, aligned with the photo.
"""

import csv
from collections import defaultdict
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from benchmarks.tasks import described, read_rows, some, work_folder
from lookalike.features.extractor import new_extractors, resize
from lookalike.features.networks.backbone import CHANNELS, SIDE
from lookalike.gallery.index import FeatureIndex
from lookalike.methods.locate.by_keypoints import aligned_boxes
from lookalike.methods.locate.templates import Templates
from lookalike.methods.locate.tiles import cropped
from lookalike.photos.photo import fitted_size
from lookalike.photos.reading import read_photo

SOURCES = {  # a task, and the scenes to make of it
    "objects": ("identify-objects-1", 30),
    "flowers": ("identify-flowers-1", 12),
    "products": ("identify-products-1", 20),
}
_FLAT = {"products"}  # their examples are catalogue pictures, which align with their photos
_VIEWS = 3  # of a flat thing
_LABELS, _TAUGHT, _UNTAUGHT = 25, 3, 3  # the last two are things in a scene


def collage_task(data: Path, name: str) -> Path:
    """The stem of its two tables, which are laid out as those of the data folder's `locate-` tasks."""
    folder = work_folder(data) / f"collages of {name}"
    if not (folder / "task.test.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        _make(data, *SOURCES[name], name in _FLAT, folder)
    return folder / "task"


def cut_out(path: str) -> tuple[np.ndarray, list[int]]:
    """The subject as RGBA, and its box in the photo."""
    photo, (visual,) = read_photo(path, 500), new_extractors("dinov2")
    small = resize(photo.pixels, fitted_size(*photo.size, 160))
    subject = visual.extract(photo.pixels).outputs["layout"].reshape(SIDE, SIDE, CHANNELS)[..., 3].astype(np.float32)
    subject = cv2.resize((subject - subject.min()) / np.ptp(subject), small.shape[1::-1])
    kinds = np.array([cv2.GC_BGD, cv2.GC_PR_BGD, cv2.GC_PR_FGD, cv2.GC_FGD], np.uint8)
    cv2.setRNGSeed(0)
    mask = cv2.grabCut(small, kinds[np.digitize(subject, [0.1, 0.35, 0.6])], None, None, None, 2, cv2.GC_INIT_WITH_MASK)
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask[0] & 1)
    alpha = resize(
        255 * (parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()).astype(np.uint8), photo.pixels.shape[1::-1]
    )
    x, y, width, height = cv2.boundingRect((alpha > 127).astype(np.uint8))
    box = photo.to_original(np.array([[x, y], [x + width, y + height]])).ravel().astype(int).tolist()
    return np.dstack([photo.pixels, alpha])[y : y + height, x : x + width], box


def aligned_out(path: str, example: str) -> np.ndarray | None:
    """Where the example firmly aligns with the photo and lies within it, as RGBA."""
    examples, pixels = described([(example, frozenset("x"))], "rootsift"), read_photo(path, 500).pixels
    search, photo = FeatureIndex(examples, "rootsift", exact=True).search, examples.extractors[0].extract(pixels)
    found = aligned_boxes(photo, pixels, search, Templates(examples, None, np.ones(1, bool)))
    best = max(found, key=lambda each: each.signals["inliers"], default=None)
    if not best or best.signals["inliers"] < np.log(15) or best.signals["visible"] < 0.9:
        return None
    return cv2.cvtColor(cropped(pixels, best.whole, 500)[0], cv2.COLOR_RGB2RGBA)


def _make(data: Path, task: str, scenes: int, is_flat: bool, folder: Path) -> None:
    rng, shown = np.random.default_rng(list(task.encode())), defaultdict(list)
    example_of, cut = {label: path for path, (label,) in read_rows(data, task, "train")}, {}
    for path, (label,) in read_rows(data, task, "test"):
        if is_flat and len(shown[label]) < _VIEWS and (thing := aligned_out(path, example_of[label])) is not None:
            cut[path] = thing
        shown[label] += [path] * (path in cut or not is_flat)
    labels = some(rng, sorted(label for label in shown if shown[label]), 2 * _LABELS)
    taught, untaught = np.split(np.array(labels), [len(labels) // 2])
    boxed = [(example_of[label], label, None if is_flat else cut_out(example_of[label])[1]) for label in taught]
    write_table(folder / "task.train.csv", boxed)
    backdrops, rows = some(rng, sorted(data.glob("strangers/*")), scenes), []
    for number, backdrop in enumerate(backdrops):
        width = int(rng.choice([800, 1200])) * (1 + is_flat)
        scene, boxes = resize(read_photo(backdrop, width).pixels, (width, 3 * width // 4)).copy(), []
        rows.append((path := folder / f"{number}.jpg", "", None))
        for label in [*rng.choice(taught, _TAUGHT), *rng.choice(untaught, _UNTAUGHT)]:
            source = rng.choice(shown[label])
            thing = cut[source] if is_flat else cut_out(source)[0]
            thing = resize(
                thing, fitted_size(*np.multiply(thing.shape[1::-1], 9), int(width * rng.uniform(0.09, 0.22)))
            )
            boxes.append(paste(scene, thing, boxes, rng))
            rows += [(path, label, boxes[-1])] * (label in taught)
        cv2.imwrite(str(path), scene[..., ::-1])
    write_table(folder / "task.test.csv", rows)


def paste(scene: np.ndarray, thing: np.ndarray, taken: list[list[int]], rng: np.random.Generator) -> list[int]:
    """In a free place, which is often right beside the last thing."""
    height, width = thing.shape[:2]
    for attempt in count():
        x, y = rng.integers(0, np.subtract(scene.shape[1::-1], (width, height))).tolist()
        x, y = (taken[-1][2], taken[-1][3] - height) if taken and attempt == 0 and rng.random() < 0.7 else (x, y)
        is_free = all(
            x >= right or y >= bottom or x + width <= left or y + height <= top for left, top, right, bottom in taken
        )
        if is_free and y >= 0 and x + width <= scene.shape[1]:
            alpha, under = thing[..., 3:] / 255, scene[y : y + height, x : x + width]
            under[:] = alpha * thing[..., :3] + (1 - alpha) * under
            return [x, y, x + width, y + height]


def write_table(table: Path, rows: list[tuple]) -> None:
    with table.open("w", newline="", encoding="utf-8") as file:
        lines = [(path, label, ",".join(map(str, box or ()))) for path, label, box in rows]
        csv.writer(file).writerows([("image", "labels", "box"), *lines])
