"""The table of `discover`: written for a spreadsheet, named there, and read back as examples."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from lookalike.photos import corrections
from lookalike.photos.labels import Labelling, split_labels
from lookalike.photos.tables import Row

HEADER = "group", "labels", "image", "taught", "file"


def group_row(group: int, path: str, taught: str | None) -> list[str]:
    return [str(group), "", corrections.as_text(path), corrections.as_text(taught or ""), corrections.file_cell(path)]


def is_grouped(row: Row) -> bool:
    """By `taught`, or by its first columns if that was deleted. In another table, a row with no label shows none."""
    has_taught = "taught" in row.cells and not {"group", "file"}.isdisjoint(row.cells)
    return has_taught or tuple(row.cells)[:3] == HEADER[:3]


class GroupNames:
    """A name that stands on just one of a group's rows is the whole group's. Otherwise each row speaks for itself."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._names: dict[tuple[Path, str], list[str]] = defaultdict(list)
        for row in filter(is_grouped, rows):
            if row.cells.get("labels") and row.cells.get("group"):
                self._names[_group(row)].append(row.cells["labels"])

    def labelling(self, row: Row) -> Labelling | None:
        """None for a photo that was given no name."""
        names = self._names.get(_group(row), [])
        labels = split_labels(corrections.from_text(names[0] if len(names) == 1 else row.cells["labels"]))
        return Labelling(labels) if labels else None


def _group(row: Row) -> tuple[Path, str]:
    """A photo is moved to another group by typing its number, which some keyboards give in wide digits."""
    return row.table, unicodedata.normalize("NFKC", row.cells.get("group", ""))
