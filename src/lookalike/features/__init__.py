"""Pixels to keypoints, uint8 descriptors and embeddings. An extractor is one file here and one line in `EXTRACTORS`.

This file imports nothing heavy, so that the command's help can list the table at once.
"""

from collections.abc import Sequence
from importlib import import_module

from lookalike.errors import LookalikeError

EXTRACTORS = {
    "sift": "sift:Sift",
    "rootsift": "sift:RootSift",
    "dense-sift": "dense_sift:DenseSift",
    "surf": "surf:Surf",
    "dinov2": "networks.dinov2:Dinov2",
    "dinov2-base": "networks.dinov2:Dinov2Base",
    "siglip2": "networks.siglip2:Siglip2",
}
DEFAULT_FEATURES = ("rootsift", "dinov2", "siglip2")


def feature_names(names: str | Sequence[str]) -> tuple[str, ...]:
    listed = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
    for name in listed or [""]:
        if name not in EXTRACTORS:
            raise LookalikeError(f"{name!r} is not a kind of feature; choose from {', '.join(EXTRACTORS)}")
    return tuple(dict.fromkeys(listed))


def __getattr__(name: str) -> object:
    if name == "Features":
        return import_module("lookalike.features.extractor").Features
    raise AttributeError(f"module 'lookalike.features' has no attribute {name!r}")
