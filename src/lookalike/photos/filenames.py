"""Labels from file names: `duomo_03.jpg` shows `duomo`, but `cola_330.jpg` and `cola_500.jpg` are two things.

A copy's mark, `(2)` or `copy`, always goes. One trailing number then goes if it counts photos, which it does when it
is as wide as a short zero-padded number after the same words (`03`, and `10` beside it), or when the numbers after
those words start at 0 or 1 and it is in step with them. Any other number is part of the label.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lookalike.errors import LookalikeError
from lookalike.photos.opening import PHOTO, RAW, kind_of

_COPY = re.compile(r"(?<=.)(\s*\(\d{1,3}\)|( -)? copy( \d+)?)+$", re.IGNORECASE)
_NUMBERED = re.compile(r"(?P<words>.*?[^\s_-])[\s_-]*(?<![0-9])(?<![0-9][.,])(?P<number>[0-9]+)")
_CAMERA = re.compile(r"(_?(img|dsc[fn]?|mg)|pxl|dji|gopr|imgp|pict|mvimg)[_-]?e?\d{4}|p\d{7}$", re.IGNORECASE)
_LARGEST_GAP = 3  # photos get deleted, so a count may skip


class FilenameLabels:
    """A file's neighbours on disk are consulted too, so it gets the same label alone as with its folder."""

    def __init__(self, paths: Iterable[Path]) -> None:
        stems = set()
        folders = set()
        for path in paths:
            stems.add(_stem(path))
            folders.add(path.parent)
        for folder in folders:
            with suppress(OSError):
                stems.update(_stem(path) for path in folder.iterdir() if kind_of(path) in (PHOTO, RAW))
        numbers = defaultdict(list)
        for match in filter(None, map(_NUMBERED.fullmatch, stems)):
            numbers[match["words"]].append(match["number"])
        self._counters = {words: _counters(found, words in stems) for words, found in numbers.items()}

    def label(self, path: Path) -> str:
        stem = _stem(path)
        if _CAMERA.match(stem):
            raise LookalikeError("a camera's file name is no label: rename the photo, or give the label another way")
        match = _NUMBERED.fullmatch(stem)
        return match["words"] if match and match["number"] in self._counters[match["words"]] else stem


def _stem(path: Path) -> str:
    return _COPY.sub("", unicodedata.normalize("NFC", path.stem).strip())


def _counters(numbers: list[str], unnumbered_too: bool) -> set[str]:
    padded = {len(number) for number in numbers if number.startswith("0") and 2 <= len(number) <= 3}
    counters = {number for number in numbers if len(number) in padded}
    reach = 2 if unnumbered_too else 1
    for number in sorted(numbers, key=int):
        if int(number) > reach:
            break
        counters.add(number)
        reach = int(number) + 1 + _LARGEST_GAP
    return counters
