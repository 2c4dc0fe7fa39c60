"""DINOv2 (Oquab et al., 2023): patch features, and an embedding of how a photo looks."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Arrays, Floats, Pixels
from lookalike.features.extractor import Features, as_bytes
from lookalike.features.networks.backbone import CHANNELS, SIDE, Backbone, Network, centrality
from lookalike.features.networks.weights import Checkpoint
from lookalike.workers import serial_algebra

PATCHES = 256
_MOST_ELONGATED = 4  # a longer panorama is squeezed to this
_MEAN, _DEVIATION = 255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])
_LIKENESS = 10  # how sharply a patch prefers the patches that are most like it
_LAYERS, _POSITIONS = 12, 37


def _outputs(width: int) -> dict[str, int]:
    return {"embedding": width, "units": 8 * width, "layout": SIDE**2 * CHANNELS}


@dataclass(frozen=True)
class Dinov2(Backbone):
    """The whole photo, in its own shape, as about 256 patches.

    The `embedding` is the class token. `units` is how strongly each hidden unit of the last two layers fires anywhere
    in the photo, and `layout` is the photo's colours and subject on a coarse grid.
    """

    name: ClassVar[str] = "dinov2"
    role = "visual"
    patch = 14
    dim = 384
    largest_distance = 1024
    outputs = _outputs(384)
    checkpoint = Checkpoint(
        "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056", ("embeddings.cls_token", (1, 1, 384))
    )

    sha256: str = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"

    def input_size(self, width: int, height: int) -> tuple[int, int]:
        columns = round((PATCHES * min(max(width / height, 1 / _MOST_ELONGATED), _MOST_ELONGATED)) ** 0.5)
        return self.patch * columns, self.patch * (PATCHES // columns)

    def describe(self, pixels: Pixels) -> Features:
        network, rows, columns = self.network, pixels.shape[0] // self.patch, pixels.shape[1] // self.patch
        tokens, units = network.run(patches=self.patches(pixels), positions=_positions(network, rows, columns))
        tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
        centres = np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5
        keypoints = np.hstack([self.patch * centres.reshape(-1, 2), np.tile([self.patch, 0], (rows * columns, 1))])
        cells = _layout(pixels, tokens[1:].reshape(rows, columns, -1), centres / (columns, rows))
        outputs = {"embedding": tokens[0], "units": units, "layout": cells.ravel()}
        return Features(
            as_bytes(tokens[1:]),
            keypoints.astype(np.float32),
            (self.patch * columns, self.patch * rows),
            {name: output.astype(np.float16) for name, output in outputs.items()},
        )

    def convert(self, tensors: Mapping[str, Floats]) -> Arrays:
        from lookalike.features.networks.vit import Block, Graph

        if "embeddings.register_tokens" in tensors:
            raise ValueError("it has registers")
        graph, positions = Graph(tensors), tensors["embeddings.position_embeddings"]
        inner = "attention.attention"
        block = Block(
            ("norm1", "norm2"),
            (f"{inner}.query", f"{inner}.key", f"{inner}.value", "attention.output.dense"),
            "Gelu",
            ("layer_scale1.lambda1", "layer_scale2.lambda1"),
            float_output=self.dim > Dinov2.dim,  # a few of its hidden units are so large that 8 bits lose the others
        )
        x = graph.node("Add", graph.embed("embeddings.patch_embeddings.projection", _MEAN, _DEVIATION), "positions")
        x, units = graph.node("Concat", tensors["embeddings.cls_token"] + positions[:, :1], x, axis=1), []
        for number in range(_LAYERS):
            x, hidden = graph.layer(x, f"encoder.layer.{number}", block)
            if number >= _LAYERS - 2:
                of_patches = graph.node("Slice", hidden, np.array([1]), np.array([2**31]), np.array([1]))
                units.append(graph.node("ReduceMax", of_patches, np.array([1]), keepdims=0))
        outputs = graph.norm(x, "layernorm"), graph.node("Concat", *units, axis=1)
        table = positions[0, 1:].reshape(_POSITIONS, _POSITIONS, self.dim)
        return {"graph": graph.finish(["patches", "positions"], outputs), "positions": table}


@dataclass(frozen=True)
class Dinov2Base(Dinov2):
    name: ClassVar[str] = "dinov2-base"
    dim = 768
    outputs = _outputs(768)
    checkpoint = Checkpoint(
        "facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", ("embeddings.cls_token", (1, 1, 768))
    )

    sha256: str = "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"


@lru_cache(64)
def _positions(network: Network, rows: int, columns: int) -> Floats:
    table = network.parts["positions"].transpose(2, 0, 1)
    planes = [cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC) for plane in table]
    return np.dstack(planes).reshape(rows * columns, -1).astype(np.float32)


def _balanced_lab(pixels: Pixels) -> NDArray[np.float32]:
    """CIE Lab after evening out the exposure and half of the light's colour cast."""
    rgb = pixels.astype(np.float32) + 1
    rgb /= np.sqrt(np.array(cv2.mean(rgb)[:3], np.float32))
    sample = rgb[::2, ::2].ravel()
    rgb /= np.partition(sample, bright := int(0.97 * (sample.size - 1)))[bright]
    lab = cv2.cvtColor(np.rint(255 * np.minimum(rgb, 1)).astype(np.uint8), cv2.COLOR_RGB2LAB)
    return np.asarray((lab - np.array([0, 128, 128])) * [100 / 255, 1, 1], np.float32)


@serial_algebra()
def _layout(pixels: Pixels, patches: NDArray[np.float32], centres: NDArray[np.floating]) -> NDArray[np.float32]:
    """(SIDE, SIDE, CHANNELS), from (rows, columns, dim) unit patch features and their (rows, columns, 2) centres.

    A patch is as much the subject as the patches that resemble it are central. So the whole of a central object
    counts, and the sky or shelf behind it does not.
    """
    flat = patches.reshape(-1, patches.shape[-1])
    likeness = np.exp(_LIKENESS * (flat @ flat.T - 1))
    subject = (likeness @ centrality(centres).ravel() / likeness.sum(axis=1)).reshape(patches.shape[:2])
    small = np.asarray(cv2.resize(pixels, (4 * SIDE, 4 * SIDE), interpolation=cv2.INTER_AREA), np.uint8)
    colours = cv2.resize(_balanced_lab(small), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.dstack([colours, cv2.resize(subject / subject.max(), (SIDE, SIDE))]).astype(np.float32)
