"""Two sets of photos, made from pictures of packages, of what the real sets have too little of.

`editions` are look-alikes: things that align with each other, and yet differ. Only one real set has such things, so
weights fitted without it would know nothing of them. `posters` are the opposite: many aligned views of one thing.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from benchmarks.tasks import read_rows, some, work_folder
from lookalike.features.extractor import resize
from lookalike.photos.photo import fitted_size
from lookalike.photos.reading import read_photo

MADE = {"editions": (slice(12), 3, 5), "posters": (slice(12, 16), 1, 36)}  # designs, editions of each, views of each
_SIDE = 400


def made_photos(data: Path) -> Iterator[tuple[str, str]]:
    """Each one's path, and its set and label."""
    for name, plan in MADE.items():
        if not (folder := work_folder(data).resolve() / name).exists():
            for file, pixels in list(_made(data, *plan)):
                (folder / file).parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(folder / file), pixels[..., ::-1])
        yield from ((str(path), f"{name}/{path.parent.name}") for path in sorted(folder.glob("*/*.jpg")))


def _made(data: Path, designs: slice, editions: int, views: int) -> Iterator[tuple[str, np.ndarray]]:
    rng, rows = np.random.default_rng(0), read_rows(data, "locate-shelves", "train")
    pictures = [read_photo(path, _SIDE).pixels for path, _ in some(rng, rows, len(rows))]
    backdrops = sorted({path for path, _ in read_rows(data, "locate-shelves", "test")})
    for design, picture in enumerate(pictures[designs]):
        for edition in range(editions):
            made = _edition(picture, some(rng, pictures[designs.stop :], 1)[0], rng)
            for view in range(views):
                backdrop = read_photo(some(rng, backdrops, 1)[0], 4 * _SIDE).pixels
                yield f"{design} {edition}/{view}.jpg", _photographed(made, backdrop, rng)


def _edition(picture: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A band of it has other hues, and a panel shows a piece of the other picture."""
    (height, width), made = picture.shape[:2], cv2.cvtColor(picture, cv2.COLOR_RGB2HSV_FULL)
    made[int(height * rng.uniform(0.3, 0.7)) :, :, 0] += np.uint8(rng.integers(256))
    made = cv2.cvtColor(made, cv2.COLOR_HSV2RGB_FULL)
    panel = np.s_[height * 11 // 20 : height * 17 // 20, width // 5 : width * 4 // 5]
    made[panel] = resize(other, (width, height))[panel]
    return made


def _photographed(picture: np.ndarray, backdrop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Askew before a part of the backdrop, in tinted light and a little blurred."""
    square, size = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), picture.shape[1::-1]
    shown = np.multiply(fitted_size(*np.multiply(size, 9), _SIDE), rng.uniform(0.55, 1))
    corners = _SIDE / 2 + (square - 0.5 + rng.normal(0, 0.06, (4, 2))) * shown + rng.normal(0, 0.04 * _SIDE, 2)
    matrix = cv2.getPerspectiveTransform(np.float32(square * size), np.float32(corners))
    top, left = rng.integers(np.subtract(backdrop.shape[:2], _SIDE))
    photo = backdrop[top : top + _SIDE, left : left + _SIDE].copy()
    cv2.warpPerspective(picture, matrix, (_SIDE, _SIDE), photo, borderMode=cv2.BORDER_TRANSPARENT)
    lit = photo * rng.uniform(0.7, 1.15) * rng.uniform(0.92, 1.08, 3)
    return cv2.GaussianBlur(lit, (0, 0), rng.uniform(0.4, 1.3)).clip(0, 255).astype(np.uint8)
