"""The rows of a table of photos, as spreadsheets save it or pandas holds it."""

import csv
import itertools
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookalike.errors import LookalikeError
from lookalike.photos.labels import SEPARATOR
from lookalike.photos.opening import cause_of

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_MAX_LINE = 2**20  # characters
_ALIASES = {"images": "image", "label": "labels"}
_FRAME = Path("the DataFrame")  # as a table's name, which puts its paths in the working folder
# Of a DataFrame's columns.
_READ = "labels", "box", "confidence", "confirmed", "unsure", "file", "answered", "group", "taught"
_SAVE_AS = 'save it as "CSV UTF-8"'


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    cells: Mapping[str, str]  # by lower-case column name; every column is there

    @property
    def place(self) -> str:
        return f"{self.table}, {'row' if self.table == _FRAME else 'line'} {self.line}"


@dataclass(frozen=True)
class _Header:
    index: int
    delimiter: str
    columns: list[str]


def read_rows(table: Path) -> Iterator[Row]:
    """Lazily, every row that names a photo."""
    try:
        with table.open(encoding="utf-8-sig", newline="") as file:
            lines = iter(lambda: file.readline(_MAX_LINE), "")
            first = list(itertools.islice(lines, _HEADER_WITHIN))
            header = _find_header(table, first)
            yield from _rows(table, header, itertools.chain(first[header.index + 1 :], lines))
    except UnicodeDecodeError:
        raise LookalikeError(f"{table} is not UTF-8 text: {_SAVE_AS}") from None
    except OSError as error:
        raise LookalikeError(f"{table}: {cause_of(error)}") from None


def frame_rows(frame: Any) -> Iterator[tuple[Row, Any]]:
    """A DataFrame's rows as a file would hold them, counted from 0, each with its photo where that is not a path."""
    columns = _columns([str(name) for name in frame.columns])
    if "image" not in columns:
        raise LookalikeError(f"{_FRAME} has no column named image")
    for number, values in enumerate(frame.astype(object).where(frame.notna(), "").itertuples(index=False)):
        cells = dict(zip(columns, values, strict=True))
        image = None if isinstance(cells["image"], str | os.PathLike) else cells["image"]
        texts = {
            name: _as_cell(cells.get(name, ""), " " if name == "box" else SEPARATOR) for name in _READ if name in cells
        }
        row = Row(_FRAME, number, texts | {"image": os.fspath(cells["image"]) if image is None else f"row {number}"})
        if not row.cells["image"]:
            raise LookalikeError(f"{row.place} has no image")
        yield row, image


def _as_cell(value: Any, separator: str) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return separator.join(_as_cell(each, separator) for each in value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()  # gaps make ints float


def locate(text: str, table: Path) -> Path:
    """The file that a cell names. A table from another system may have other slashes and another Unicode form."""
    slashed = text.replace("\\", "/")
    spellings = (text, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed))
    paths = [table.parent / spelling for spelling in dict.fromkeys(spellings)]
    return paths[0] if len(paths) == 1 else next(filter(os.path.exists, paths), table.parent / slashed)


def _columns(cells: list[str]) -> list[str]:
    names = [cell.strip().strip('\ufeff"').strip().casefold() for cell in cells]
    return [name if _ALIASES.get(name) in names else _ALIASES.get(name, name) for name in names]


def _find_header(table: Path, lines: list[str]) -> _Header:
    """The first line with an `image` column, or the first with `labels` too: a title may be just "Images"."""
    headers = [
        _Header(index, delimiter, _columns(line.split(delimiter)))
        for index, line in enumerate(lines)
        for delimiter in _DELIMITERS
    ]
    headers = [header for header in headers if "image" in header.columns]
    if not headers:
        if any("\0" in line for line in lines):
            raise LookalikeError(f"{table} is not UTF-8 text: {_SAVE_AS}")
        raise LookalikeError(f"{table} has no column named image: start it with the line image,labels")
    found = max(headers, key=lambda header: "labels" in header.columns)
    columns = _columns(next(csv.reader([lines[found.index]], delimiter=found.delimiter, skipinitialspace=True)))
    for name in ("image", "labels", "box"):
        if columns.count(name) > 1:
            raise LookalikeError(f"{table} has more than one column named {name}")
    while columns and not columns[-1]:
        columns.pop()
    return _Header(found.index, found.delimiter, columns)


def _rows(table: Path, header: _Header, lines: Iterator[str]) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    columns = header.columns
    following = header.index + 2
    try:
        for record in reader:
            line, following = following, header.index + 2 + reader.line_num
            cells = [cell.strip() for cell in record]
            if not any(cells) or _columns(cells)[: len(columns)] == columns:  # joined tables repeat their header
                continue
            surplus = [cell for cell in cells[len(columns) :] if cell]
            row = Row(table, line, dict(zip(columns, itertools.chain(cells, itertools.repeat("")), strict=False)))
            if surplus and header.delimiter == SEPARATOR and columns[-1] == "labels":
                row = Row(table, line, {**row.cells, "labels": SEPARATOR.join([row.cells["labels"], *surplus])})
            elif surplus:
                raise LookalikeError(
                    f"{row.place} has more cells than the header: join labels with {SEPARATOR!r}, "
                    f"and put a cell that holds {header.delimiter!r} in double quotes"
                )
            if row.cells["image"]:
                yield row
            elif row.cells.get("labels"):
                raise LookalikeError(f"{row.place} has labels but no image")
    except csv.Error as error:
        raise LookalikeError(f"{table}, line {following} has a stray or unclosed double quote ({error})") from None
