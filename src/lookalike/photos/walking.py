"""The photos under a folder."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lookalike.photos.opening import PHOTO, RAW, cause_of, kind_of
from lookalike.photos.photo import Unreadable

GALLERY_FILE = "gallery.sqlite"
_JUNK = {
    *("@eadir", "@recycle", "#recycle", "#snapshot", "$recycle.bin", "__macosx", "lost+found"),
    *("system volume information", "thumbs.db", "desktop.ini"),
}
_APPLE_LIBRARIES = (".photoslibrary", ".photolibrary", ".migratedphotolibrary", ".aplibrary")  # and of iPhoto, Aperture
_ORIGINALS = ("originals", "masters")  # the rest of such a library is thumbnails, previews and databases


def walk(folder: Path, passed_over: Counter[str], above: tuple[Path, ...] = ()) -> Iterator[Path | Unreadable]:
    """Depth first and by name. `above` holds the real paths of the folders that led here.

    An Apple Photos library is entered only if it is the folder given, and then only for its originals.
    """
    real = Path(os.path.realpath(folder))
    if any(ancestor.is_relative_to(real) for ancestor in above):
        passed_over["folder links that loop"] += 1
        return
    within = within_apple_library(real)
    if within is not None and above and within_apple_library(above[-1]) is None:
        passed_over["Apple Photos libraries"] += 1
        return
    if within and within[0] not in _ORIGINALS:
        passed_over["Apple Photos' own folders"] += 1
        return
    try:
        with os.scandir(folder) as listing:
            children = sorted(listing, key=lambda child: child.name)
    except OSError as error:
        yield Unreadable(folder, f"the folder cannot be read: {cause_of(error)}")
        return
    if any(child.name == GALLERY_FILE for child in children):
        passed_over["lookalike galleries"] += 1
        return
    for child in children:
        if child.name.startswith(".") or child.name.lower() in _JUNK or child.name.endswith(".lrdata"):
            continue
        path = folder / child.name
        try:
            if child.is_symlink():
                child.stat()  # a link to a drive that is not mounted may stand for thousands of photos
            is_folder = child.is_dir()
        except OSError as error:
            if not path.suffix or kind_of(path) in (PHOTO, RAW):
                yield Unreadable(path, f"the link cannot be followed: {cause_of(error)}")
            else:
                passed_over["broken links"] += 1
            continue
        if is_folder:
            yield from walk(path, passed_over, (*above, real))
        elif (kind := kind_of(path)) in (PHOTO, RAW):
            yield path
        else:
            passed_over[kind] += 1


def within_apple_library(real: Path) -> list[str] | None:
    """The names of the folders from the library down to this one, in lower case. None outside any library."""
    names = [part.lower() for part in real.parts]
    return next((names[depth + 1 :] for depth, name in enumerate(names) if name.endswith(_APPLE_LIBRARIES)), None)
