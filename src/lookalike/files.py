"""Where lookalike keeps its own files, and how it writes them."""

import os
import shutil
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import platformdirs

from lookalike.arrays import Arrays


def cache_folder() -> Path:
    """The per-user folder for compiled kernels and converted models. Anything in it can be deleted."""
    return Path(os.environ.get("LOOKALIKE_CACHE") or platformdirs.user_cache_dir("lookalike"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write. It then replaces `path` in one step, so no reader or crash sees half a file."""
    scratch = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def load_arrays(path: Path) -> Arrays | None:
    """None for a file that is missing or fails its checksums."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as stored:
        return dict(stored)
    return None


def save_arrays(path: Path, arrays: Arrays) -> None:
    """For what can be worked out again, so a place that cannot be written is no error."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)
