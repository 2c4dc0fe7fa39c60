"""A pretrained network as an extractor: what it gives, and how it is converted and kept."""

import os
import re
import threading
from abc import abstractmethod
from collections.abc import Collection, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Arrays, Floats, Pixels
from lookalike.errors import GalleryError, LookalikeError
from lookalike.features.devices import CPU, Device, chosen_device
from lookalike.features.extractor import USUAL_SIZE, Extractor
from lookalike.features.networks import weights
from lookalike.features.networks.runtime import Runner, load_provider, runner
from lookalike.features.networks.weights import Checkpoint, Converter
from lookalike.files import cache_folder, load_arrays, save_arrays

Role = Literal["visual", "semantic"]
# A visual backbone's `layout` is a grid of this many cells a side. Each has CIE L, a and b, and how likely it is to be
# the photo's subject, from 0 to 1.
SIDE, CHANNELS = 16, 4
_CENTRE_SPREAD = 0.2  # of a side
_networks: dict[str, Network] = {}
_loading = threading.Lock()


class Network:
    """Threads call it with one photo each. It runs on the chosen device if it is `movable`, and else on the CPU."""

    def __init__(self, parts: Arrays, movable: bool = False) -> None:
        self.parts, self._movable = parts, movable
        self._runners: dict[tuple[Device, int], Runner] = {}
        self._starting = threading.Lock()

    def run(self, **inputs: Floats) -> list[Floats]:
        device = chosen_device() if self._movable else CPU
        key = device, os.getpid()  # a forked child inherits a runner but none of its threads
        with self._starting:  # not before now, as an easy photo never reaches the slower network
            if key not in self._runners:
                self._runners[key] = runner(self.parts["graph"], device)
        return self._runners[key](inputs)


@dataclass(frozen=True)
class Backbone(Extractor):
    """Among its `outputs` is an `embedding` of length 1. Its descriptors, if it has any, are patches.

    A visual backbone learned from photos alone, and knows how things look. A semantic one learned from their captions
    too, and knows what they are.
    """

    role: ClassVar[Role]
    checkpoint: ClassVar[Checkpoint]
    patch: ClassVar[int]  # a patch's side, in pixels

    sha256: str = ""  # of the weights; a subclass gives its makers' as the default
    conversion: int = 3  # of the weights to a graph; a subclass raises its default whenever its outputs change

    @classmethod
    def new(cls, max_size: int | None = None, folder: Path | None = None) -> Self:
        file = cls.checkpoint.file_in(folder)
        return cls(max_size or USUAL_SIZE, cls.checkpoint.digest(file) if file else cls.sha256)

    @classmethod
    def is_in(cls, folder: Path | None) -> bool:
        return weights.named_folder(folder) is None or cls.checkpoint.file_in(folder) is not None

    @abstractmethod
    def convert(self, tensors: Mapping[str, Floats]) -> Arrays:
        """The bytes of the ONNX `graph`, and any other arrays that `describe` needs."""

    def embed_words(self, text: str, folder: Path | None = None) -> Floats:
        """A semantic backbone's `embedding` of a caption. Its text model is fetched when this is first called."""
        raise NotImplementedError

    @property
    def current(self) -> Self:
        """With the conversion that this release makes."""
        return replace(self, conversion=type(self).conversion)

    def prepare(self, folder: Path | None = None) -> None:
        if self.conversion != type(self).conversion:
            raise GalleryError(
                f"the gallery's {self.name} features come from conversion {self.conversion} of that network, and this"
                f" lookalike makes {type(self).conversion}: `lookalike repair` describes the examples again"
            )
        with _loading:
            if (device := chosen_device()) is not CPU:
                load_provider(device)
            if self.sha256 not in _networks:
                parts = converted(self.checkpoint, self.sha256, folder, self.convert, self.conversion)
                _networks[self.sha256] = Network(parts, movable=True)

    def assets(self) -> Arrays:
        return self.network.parts

    def install(self, assets: Arrays) -> None:
        with _loading:
            _networks.setdefault(self.sha256, Network(assets, movable=True))

    @property
    def network(self) -> Network:
        self.prepare()
        return _networks[self.sha256]

    def patches(self, pixels: Pixels) -> Floats:
        """(1, n, 3 × patch²): the raw values of each patch, row by row."""
        height, width, side = *pixels.shape[:2], self.patch
        cut = pixels.reshape(height // side, side, width // side, side, 3).swapaxes(1, 2)
        return cut.reshape(1, -1, 3 * side * side).astype(np.float32)


def converted(
    checkpoint: Checkpoint,
    digest: str,
    folder: Path | None,
    convert: Converter,
    version: int,
    only: Collection[str] | None = None,
) -> Arrays:
    """What `convert` makes of the weights with that SHA-256, kept in the user's cache. A damaged copy is made again."""
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise LookalikeError(f"the gallery names its weights by {digest!r}, which is no SHA-256")
    path = cache_folder() / "models" / f"{digest[:16]}-{version}.npz"
    if parts := load_arrays(path, only):
        return parts
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):  # with nowhere to write, each run converts for itself
            stack.enter_context(FileLock(path.with_name("lock")))  # so that two first runs download once
        if not (parts := load_arrays(path, only)):
            save_arrays(path, parts := weights.load(checkpoint, digest, folder, convert))
        return {name: parts[name] for name in only or parts}


def centrality(points: NDArray[np.floating]) -> NDArray[np.float32]:
    """From 1 at the centre, for (..., 2) points given as shares of the width and height."""
    return np.asarray(np.exp(-((points - 0.5) ** 2).sum(axis=-1) / (2 * _CENTRE_SPREAD**2)), np.float32)


def plain_layout() -> NDArray[np.float32]:
    """(cells, CHANNELS) for a photo that no backbone has seen: no colours, and a subject in the middle."""
    centres = (np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))).reshape(-1, 2) + 0.5) / SIDE
    return np.column_stack([np.zeros((SIDE**2, 3)), 0.2 + 0.8 * centrality(centres)]).astype(np.float32)


def cells(x: NDArray[np.floating], y: NDArray[np.floating]) -> NDArray[np.int32]:
    """Which of the SIDE × SIDE cells hold points given as shares of the width and height."""
    column, row = (np.clip(each * SIDE, 0, SIDE - 1).astype(np.int32) for each in (x, y))
    return np.asarray(row * SIDE + column)
