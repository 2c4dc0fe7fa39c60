"""lookalike's own table of answers: written for a spreadsheet, corrected there, and read back as examples.

`file` finds the photo wherever the table is saved, and `answered` keeps the original answer, which tells a corrected
row from an untouched one. Neither looks like anything that a spreadsheet would convert.
"""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from urllib.parse import quote, unquote, unquote_to_bytes

from lookalike.errors import LookalikeError
from lookalike.photos.labels import SEPARATOR, Labelling, split_labels
from lookalike.photos.photo import PhotoRef
from lookalike.photos.tables import Row, locate

ANSWER_ENCODING = "utf-8-sig"  # without the byte-order mark, Excel garbles accents

_ANSWERED = "was:"
_FILE = "file:"
# Where `;` is the list separator, a spreadsheet starts a new cell after it, even in a comma-separated file.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
_RISKY = r"""[\s"]*[-=+@＝＋－＠']"""
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CONVERTED = re.compile(rf"true|false|(?=.*\d)([\d\W]|e|[ap]m|{_MONTH})+", re.IGNORECASE)
_KEPT_NUMBER = re.compile(r"[1-9][0-9]{0,10}")
_NUMBER = re.compile(r"[0-9]{1,30}([.,][0-9]{1,30})?(e[-+]?[0-9]{1,2})?", re.IGNORECASE)
_YES = {"x", "y", "yes", "ok", "true", "1", "✓", "✔", "confirmed"}
_NO = {"", "n", "no", "false", "0"}


def answer_header() -> list[str]:
    return ["image", "labels", "confidence", "confirmed", "error", "file", "answered", "box"]


def answer_row(ref: PhotoRef, labels: Sequence[str], confidence: float | None, error: str | None) -> list[str]:
    """Cells for `csv.writer`, in a file opened with `ANSWER_ENCODING`. An unknown photo has no `labels`."""
    return [
        _as_text(ref.name),
        SEPARATOR.join(map(_as_text, labels)),
        "" if confidence is None else repr(float(confidence)),
        "",
        _as_text(error or ""),
        "" if ref.path is None else _FILE + quote(os.fsencode(ref.path.absolute().as_posix()), safe="/:"),
        _ANSWERED + "/".join(quote(label, safe=" ") for label in labels),
        "" if ref.box is None else str(list(ref.box)),  # without brackets, a spreadsheet may take it for one number
    ]


def is_answer(row: Row) -> bool:
    return "answered" in row.cells and "file" in row.cells


def is_plain_answer(row: Row) -> bool:
    """Whether the row has nothing typed in it but its labels and its confirmation."""
    cells = row.cells
    if not (is_answer(row) and cells["answered"].startswith(_ANSWERED)):
        return False
    confidence = cells.get("confidence", "")
    is_noted = confidence and (cells.get("error") or not _NUMBER.fullmatch(confidence.rstrip("% ")))
    return not is_noted and not any(text for name, text in cells.items() if name not in answer_header())


def answer_name(row: Row) -> str:
    return _from_text(row.cells["image"])


def answer_path(row: Row) -> Path:
    """Where the photo was or, if it has gone from there, where `image` leads from the table."""
    beside = locate(answer_name(row), row.table)
    if not row.cells["file"].startswith(_FILE):
        return beside
    recorded = Path(os.fsdecode(unquote_to_bytes(row.cells["file"].removeprefix(_FILE))))
    return beside if not os.path.exists(recorded) and os.path.exists(beside) else recorded  # noqa: PTH110


def answered(row: Row) -> frozenset[str]:
    return frozenset(unquote(label) for label in row.cells["answered"].removeprefix(_ANSWERED).split("/") if label)


def correction(row: Row, known: frozenset[str]) -> Labelling | None:
    """What the user says in this row, if anything. `known` holds the labels answered anywhere in the table.

    A label that they removed is absent. Of the others they have said little, unless they left none at all.
    """
    before = answered(row)
    typed = split_labels(_from_text(row.cells.get("labels", "")))
    after = frozenset(_restore(label, before) or _restore(label, known) or label for label in typed)
    after -= {label for label in after - known if label.casefold() == "unknown"}
    if not _is_confirmed(row) and after == before:
        return None
    return Labelling(present=after, absent=before - after, complete=not after)


def _is_confirmed(row: Row) -> bool:
    mark = row.cells.get("confirmed", "").casefold()
    if mark not in _YES | _NO:
        raise LookalikeError(f"confirmed is {mark!r}: put x there to confirm the row, or leave it empty")
    return mark in _YES


def _as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula, or turn into a number or date."""
    text = text.encode(errors="replace").decode()  # a file's name may hold bytes that are not text
    guarded = re.sub(rf"{_CELL_START}(?={_RISKY})", "'", text)
    if guarded == text and _CONVERTED.fullmatch(text[:40]) and not _KEPT_NUMBER.fullmatch(text):
        return f"'{text}"
    return guarded


def _from_text(cell: str) -> str:
    return re.sub(rf"{_CELL_START}'(?={_RISKY}|[^;]*\d|(?i:true|false))", "", cell)


def _restore(label: str, candidates: Iterable[str]) -> str | None:
    """The one candidate that a spreadsheet may have turned into `label`, as it turns a typed 007 into 7."""
    if label in candidates:
        return label
    matches = [candidate for candidate in candidates if _value(label) in map(_value, _garblings(candidate))]
    return matches[0] if len(matches) == 1 else None


def _garblings(label: str) -> list[str]:
    """The label itself, and what Excel leaves of its accents on opening or saving it in a Western code page."""
    return [
        label,
        label.encode().decode("cp1252", errors="replace"),
        label.encode("cp1252", "replace").decode("cp1252"),
    ]


def _value(label: str) -> Decimal | str:
    text = unicodedata.normalize("NFC", label).lstrip("'")
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    return text.lower() if text.lower() in ("true", "false") else text
