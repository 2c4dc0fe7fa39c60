"""A locating task of plain solid things: meshes of one colour, seen from any side at a tenth of a photo's width.

The meshes are those of CGAL's data folder, which Debian's libcgal-demo has in data.tar.gz.
"""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.collages import paste, write_table
from benchmarks.tasks import some, work_folder
from lookalike.features.extractor import resize, unit
from lookalike.photos.photo import fitted_size
from lookalike.photos.reading import read_photo

_MESHES = """anchor armadillo bear bull bunny00 camel ChineseDragon-10kv couplingdown cow dino elephant elk fandisk hand
homer knot1 mushroom pig pinion rotor spool triceratops""".split()  # noqa: SIM905
_COLOURS = [
    (200, 40, 35),
    (235, 200, 40),
    (230, 228, 220),
    (50, 90, 190),
    (235, 140, 165),
    (60, 140, 80),
    (110, 105, 100),
]
_LABELS, _VIEWS, _SCENES, _TAUGHT, _UNTAUGHT = 10, 6, 30, 3, 4  # the last two are things in a scene
_SIDE = 360


def read_mesh(path: Path) -> np.ndarray:
    """(triangles, 3, 3) corners about their centre, from an OFF file."""
    _, (points, faces, _), *rows = (
        line.split() for line in path.read_text().splitlines() if line.strip() and line[0] != "#"
    )
    corners = np.array([row[:3] for row in rows[: int(points)]], float)
    return (corners - corners.mean(axis=0))[np.array([row[1:4] for row in rows[int(points) :][: int(faces)]], int)]


def rendered(mesh: np.ndarray, colour: np.ndarray, azimuth: float, rng: np.random.Generator) -> np.ndarray:
    """RGBA, seen from somewhat above, by the painter's algorithm."""
    turn = Rotation.from_euler("yxz", [azimuth, rng.uniform(10, 55), rng.uniform(-25, 25)], degrees=True)
    corners = mesh @ turn.as_matrix().T * (1, -1, 1)
    corners = corners[np.argsort(corners[..., 2].mean(axis=1))]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    lit = (normals * np.sign(normals[:, 2:])) @ unit(np.array([rng.uniform(-0.7, 0.7), rng.uniform(-1, -0.2), 0.8]))
    shades = np.column_stack([(0.35 + 0.65 * lit.clip(0))[:, None] * colour, np.full(len(lit), 255)])
    flat = corners[..., :2] - corners[..., :2].min(axis=(0, 1))
    flat = np.rint(flat * _SIDE / flat.max()).astype(np.int32)
    canvas = np.full((*(flat.max(axis=(0, 1))[::-1] + 1), 4), (*(0.6 * colour), 0), np.uint8)
    for triangle, shade in zip(flat, shades.tolist(), strict=True):
        cv2.fillConvexPoly(canvas, triangle, shade)
    return cv2.GaussianBlur(canvas, (0, 0), 1)


def toy_task(data: Path, meshes: Path) -> Path:
    """The stem of its two tables. Half of the labels are taught on white, and half by boxes in photos."""
    folder, rng = work_folder(data) / "collages of toys", np.random.default_rng(0)
    if (folder / "task.test.csv").exists():
        return folder / "task"
    folder.mkdir(parents=True, exist_ok=True)
    names, backdrops = some(rng, _MESHES, len(_MESHES)), iter(some(rng, sorted(data.glob("strangers/*")), 200))
    toys = {name: (read_mesh(meshes / f"{name}.off"), _COLOURS[n % len(_COLOURS)]) for n, name in enumerate(names)}

    def scene(path: Path, shown: list[tuple[str, float]], width: int) -> list[list[int]]:
        pixels, boxes = resize(read_photo(next(backdrops), width).pixels, (width, 3 * width // 4)).copy(), []
        light = rng.uniform(0.65, 1) * rng.uniform(0.85, 1, 3)
        for name, azimuth in shown:
            thing = rendered(toys[name][0], light * toys[name][1], azimuth, rng)
            size = fitted_size(*thing.shape[1::-1], int(width * rng.uniform(0.08, 0.14)))
            boxes.append(paste(pixels, resize(thing, size), boxes, rng))
        noisy = cv2.GaussianBlur(pixels, (0, 0), 0.6) + rng.normal(0, 3, pixels.shape)
        cv2.imwrite(str(path), noisy.clip(0, 255).astype(np.uint8)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])
        return boxes

    examples, rows = [], []
    for number, name in enumerate(names[:_LABELS]):
        for azimuth in range(0, 360, 360 // _VIEWS):
            path, box = folder / f"{name} {azimuth}.jpg", None
            if number % 2:
                (box,) = scene(path, [(name, azimuth)], 1000)
            else:
                thing = np.pad(
                    rendered(toys[name][0], np.array(toys[name][1]), azimuth, rng), [(40, 40), (40, 40), (0, 0)]
                )
                cv2.imwrite(str(path), (255 - thing[..., 3:] / 255 * (255 - thing[..., 2::-1])).astype(np.uint8))
            examples.append((path, name, box))
    for number in range(_SCENES):
        shown = some(rng, [*rng.choice(names[:_LABELS], _TAUGHT), *rng.choice(names[_LABELS:], _UNTAUGHT)], 99)
        boxes = scene(
            path := folder / f"{number}.jpg", [(e, rng.uniform(0, 360)) for e in shown], (640, 1280)[number % 2]
        )
        rows += [
            (path, "", None),
            *((path, e, box) for e, box in zip(shown, boxes, strict=True) if e in names[:_LABELS]),
        ]
    write_table(folder / "task.train.csv", examples)
    write_table(folder / "task.test.csv", rows)
    return folder / "task"
