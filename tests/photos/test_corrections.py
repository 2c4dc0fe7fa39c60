import csv
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from lookalike.errors import LookalikeError
from lookalike.gallery.labelling import UNTOUCHED, find_examples
from lookalike.photos.corrections import ANSWER_ENCODING, answer_header, answer_row
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef
from lookalike.photos.sources import find_photos

AWKWARD = ["007", "1e5", "1-2", "SEPT2", "true", "=1+1", "-x", "@a", "'90s", "1.50", "42", "café", "東京", "a/b", "5%"]


def rows(*answers):
    return [
        dict(zip(answer_header(), answer_row(PhotoRef(Path(f"{n}.jpg"), f"{n}.jpg"), labels, 0.5, None), strict=True))
        for n, labels in enumerate(answers)
    ]


def save(table, path="answers.csv", delimiter=","):
    Path(path).parent.mkdir(exist_ok=True)
    with Path(path).open("w", encoding=ANSWER_ENCODING, newline="") as file:
        writer = csv.DictWriter(file, table[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(table)
    return path


def test_only_corrected_and_confirmed_rows_are_learned(touch):
    table = rows(["a"], ["a"], ["a"], ["a"], [], [], [], ["a", "b"], ["a", "b"], ["a"])
    table[1]["labels"] = "b"
    table[2]["confirmed"] = "X"
    table[3]["labels"] = ""
    table[5]["labels"] = "c"
    table[6]["confirmed"] = "yes"
    table[7]["labels"] = "b; a"
    table[8]["labels"] = "a;c"
    table[9]["labels"] = "Unknown"
    counts = Counter()
    assert {e.name: e.labelling for e in find_examples(save(table, delimiter=";"), passed_over=counts)} == {
        "1.jpg": Labelling(frozenset("b"), frozenset("a")),
        "2.jpg": Labelling(frozenset("a")),
        "3.jpg": Labelling(absent=frozenset("a"), complete=True),
        "5.jpg": Labelling(frozenset("c")),
        "6.jpg": Labelling(complete=True),
        "8.jpg": Labelling(frozenset("ac"), frozenset("b")),
        "9.jpg": Labelling(absent=frozenset("a"), complete=True),
    }
    assert counts == {UNTOUCHED: 3}


@pytest.mark.parametrize(
    "resave",
    [
        lambda cell: cell,
        lambda cell: cell.removeprefix("'"),
        lambda cell: {"'007": "7", "'1e5": "1.00E+05", "'true": "TRUE", "'1.50": "1,5"}.get(cell, cell),
        lambda cell: cell.encode().decode("cp1252", errors="replace"),
        lambda cell: cell.encode("cp1252", "replace").decode("cp1252"),
    ],
)
def test_what_a_spreadsheet_does_to_a_cell_is_no_correction(touch, resave):
    table = [{name: resave(cell) for name, cell in row.items()} for row in rows(*([a] for a in AWKWARD), AWKWARD[::-1])]
    assert find_examples(save(table)) == []
    confirmed = find_examples(save([row | {"confirmed": "x"} for row in table]))
    assert [entry.labelling.present for entry in confirmed] == [*({a} for a in AWKWARD), set(AWKWARD)]


def test_a_typed_code_that_lost_its_zeros_finds_its_label(touch):
    table = rows(["007"], ["008"])
    table[0]["labels"] = "8"
    assert find_examples(save(table))[0].labelling.present == {"008"}


def test_no_cell_starts_a_formula_and_names_come_back_unchanged(touch):
    rng = random.Random(0)
    names = ["".join(rng.choices("=+-@';,\t\n\" a1", k=rng.randint(1, 5))).lstrip() + "x.jpg" for _ in range(300)]
    cells = [answer_row(PhotoRef(Path(name), name), ["=a", "+b"], 0.5, name) for name in names]
    pieces = [piece for row in cells for cell in row for piece in re.split(r"[;\t\n]", cell)]
    assert not [piece for piece in pieces if re.match(r'[\s"]*[-=+@]', piece)]
    entries = list(find_photos(save([dict(zip(answer_header(), row, strict=True)) for row in cells])))
    assert [(entry.name, entry.image) for entry in entries] == [(name, Path(name).absolute()) for name in names]


def test_photos_are_found_wherever_the_table_is_saved_or_after_moving_with_it(touch):
    name = "old/caf\udce9 100%.jpg"
    touch(name, "old/0.jpg")
    odd = dict(zip(answer_header(), answer_row(PhotoRef(Path(name), name), [], None, None), strict=True))
    assert next(find_photos(save([odd], "desktop/answers.csv"))).image.samefile(name)
    plain = dict(zip(answer_header(), answer_row(PhotoRef(Path("old/0.jpg"), "0.jpg"), [], None, None), strict=True))
    save([plain], "old/answers.csv")
    Path("old").rename("new")
    assert next(find_photos("new/answers.csv")).image == Path("new/0.jpg")


def test_an_unclear_mark_or_a_deleted_column_is_refused(touch):
    (row,) = rows(["a"])
    with pytest.raises(LookalikeError, match="line 2: confirmed is 'maybe'"):
        find_examples(save([row | {"confirmed": "maybe"}]))
    del row["answered"]
    with pytest.raises(LookalikeError, match="cannot be told"):
        find_examples(save([row]))
