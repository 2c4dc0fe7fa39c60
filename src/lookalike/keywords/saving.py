"""Replacing one of the user's files."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lookalike.errors import PhotoError
from lookalike.files import replacing
from lookalike.photos.opening import cause_of
from lookalike.photos.outputs import IN_APPLE_LIBRARY, in_apple_library


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Turn any failure into a `PhotoError` that starts with `subject`."""
    try:
        yield
    except PhotoError as error:
        raise PhotoError(f"{subject}: {error}") from None
    except OSError as error:
        raise PhotoError(f"{subject}: {cause_of(error)}") from None


def status(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except FileNotFoundError:
        return None


def check_writable(path: Path, seen: os.stat_result | None) -> None:
    """Renaming over a file needs no permission of the file's, so a protected one must be spared on purpose."""
    if in_apple_library(path):
        raise PhotoError(f"it is {IN_APPLE_LIBRARY}")
    if seen and not (seen.st_mode & (stat.S_IWUSR | stat.S_IWGRP) and os.access(path, os.W_OK)):
        raise PhotoError("it is read-only")
    if not os.access(path.parent, os.W_OK):
        raise PhotoError("its folder is read-only")


def check_unchanged(path: Path, seen: os.stat_result | None) -> None:
    now, then = ((one.st_mtime_ns, one.st_size) if one else None for one in (status(path), seen))
    if now != then:
        raise PhotoError("another program changed it meanwhile: run again")


@contextmanager
def rewriting(path: Path, seen: os.stat_result | None) -> Iterator[Path]:
    """As `replacing`, but keeping the owner and extended attributes, and only if the file is still as it was `seen`."""
    with replacing(path) as scratch:
        yield scratch
        if seen:
            with suppress(OSError):  # many network drives allow neither
                shutil.copystat(path, scratch)
                if hasattr(os, "chown"):
                    os.chown(scratch, seen.st_uid, seen.st_gid)
            scratch.touch()  # managers notice a change by its time
        check_unchanged(path, seen)
