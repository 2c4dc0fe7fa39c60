"""The photos under a folder."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lookalike.photos.opening import PHOTO, cause_of, kind_of
from lookalike.photos.photo import Unreadable

GALLERY_FILE = "gallery.sqlite"
_JUNK = {
    *("@eadir", "@recycle", "#recycle", "#snapshot", "$recycle.bin", "__macosx", "lost+found"),
    *("system volume information", "thumbs.db", "desktop.ini"),
}


def walk(folder: Path, passed_over: Counter[str], above: tuple[Path, ...] = ()) -> Iterator[Path | Unreadable]:
    """Depth first and by name. `above` holds the real paths of the folders that led here."""
    real = Path(os.path.realpath(folder))
    if any(ancestor.is_relative_to(real) for ancestor in above):
        passed_over["folder links that loop"] += 1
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
            if not path.suffix or kind_of(path) == PHOTO:
                yield Unreadable(path, f"the link cannot be followed: {cause_of(error)}")
            else:
                passed_over["broken links"] += 1
            continue
        if is_folder:
            yield from walk(path, passed_over, (*above, real))
        elif (kind := kind_of(path)) == PHOTO:
            yield path
        else:
            passed_over[kind] += 1
