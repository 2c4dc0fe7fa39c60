"""Name or tag photos from a few examples. Start with `Gallery`."""

from importlib import import_module
from typing import TYPE_CHECKING

from lookalike.errors import GalleryError, LookalikeError, PhotoError

if TYPE_CHECKING:
    from lookalike.api import Failure, Gallery, Identification, Tagging

__all__ = ["Failure", "Gallery", "GalleryError", "Identification", "LookalikeError", "PhotoError", "Tagging"]


def __getattr__(name: str) -> object:
    """Import on first use, so that the command starts quickly."""
    if name in __all__:
        return getattr(import_module("lookalike.api"), name)
    if name in ("search", "estimators"):
        return import_module(f"lookalike.{name}")
    raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
