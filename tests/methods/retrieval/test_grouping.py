import csv
import io
import json
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from samples import sample

from lookalike import Gallery, GalleryError, Library, LookalikeError
from lookalike.features.extractor import as_bytes, unit
from lookalike.methods.retrieval import graph, grouping, signature, weights
from lookalike.methods.retrieval.neighbours import members, neighbourhoods, neighbours


def planted(sizes, strangers, seed=0):
    """Shuffled embeddings of things with so many photos each, and of strangers; and each thing's rows."""
    rng = np.random.default_rng(seed)
    things = rng.permutation(np.arange(len(sizes) + strangers).repeat([*sizes, *[1] * strangers]))
    vectors = 2 * rng.normal(size=(things.max() + 1, 256))[things] + rng.normal(size=(len(things), 256))
    return as_bytes(unit(vectors)), as_sets(members(things)[: len(sizes)])


def as_sets(groups):
    return {frozenset(each.tolist()) for each in groups}


def names(group):
    return sorted(Path(path).name.split()[0] for path in group.images)


def test_groups_come_largest_first_without_unrelated_or_blank_photos(index):
    groups = index.discover()
    assert [(each.group, names(each), each.label) for each in groups] == [
        (1, ["coffee"] * 4, None),
        (2, ["rocket"] * 3, None),
    ]
    assert groups.to_pandas()["group"].tolist() == [1] * 4 + [2] * 3


def test_a_gallery_says_which_groups_are_taught(cli, index, tmp_path):
    with pytest.raises(GalleryError):
        index.discover(tmp_path / "gallery")
    Gallery(tmp_path / "gallery").learn([(sample("rocket"), "launch"), (sample("chelsea"), "cat")])
    done = cli("discover", index.path, "--gallery", tmp_path / "gallery", "--format", "jsonl")
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == [None, "launch"]
    assert "2 groups, with 7 of the library's 13 photos" in done.stderr
    assert (
        "Group 2: 3 photos, taught as launch" in cli("discover", index.path, "--gallery", tmp_path / "gallery").stdout
    )


def test_groups_on_a_drive_that_is_away_are_still_known(index, album, tmp_path):
    copy, folder = Library(shutil.copytree(index.path, tmp_path / "index")), shutil.copytree(album, tmp_path / "p")
    copy.scan(folder, forget=album)
    (gallery := Gallery(tmp_path / "gallery")).learn([(sample("rocket"), "launch")], features="sift")
    shutil.rmtree(folder)
    assert [each.label for each in copy.discover(gallery)] == [None, "launch"]


@pytest.mark.parametrize("columns", [["group", "labels", "image"], None])
def test_unnamed_photos_are_no_counter_examples_without_its_empty_column_or_in_pandas(index, tmp_path, columns):
    frame = index.discover().to_pandas()
    frame.loc[1, "labels"] = "coffee"
    frame.to_csv(table := tmp_path / "named.csv", columns=columns, index=False)
    (gallery := Gallery(tmp_path / "gallery")).learn(table if columns else frame, features="sift")
    assert [each.labelling.present for each in gallery.examples().records] == [{"coffee"}] * 4


@pytest.mark.parametrize(
    ("typed", "learned"),
    [
        ({1: "café"}, {"café": 4}),
        ({0: "café", 6: "launch"}, {"café": 4, "launch": 2}),  # the copy is the same example
        ({0: "café", 1: "café", 2: "tea"}, {"café": 2, "tea": 1}),
    ],
)
def test_its_table_is_named_in_a_spreadsheet_and_learned(cli, index, tmp_path, typed, learned):
    header, *rows = csv.reader(io.StringIO(cli("discover", index.path, "--format", "csv").stdout.lstrip("\ufeff")))
    for row, name in typed.items():
        rows[row][header.index("labels")] = name
    rows[3][header.index("group")] = "\N{FULLWIDTH DIGIT ONE}"
    with (tmp_path / "named.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *reversed(rows)])
    (gallery := Gallery(tmp_path / "gallery")).learn(tmp_path / "named.csv", features="sift")
    held = [label for record in gallery.examples().records for label in record.labelling.present]
    assert {label: held.count(label) for label in held} == learned


def test_the_report_is_one_page_that_names_no_folder_and_replaces_only_itself(cli, index, album, tmp_path):
    report = tmp_path / "groups.html"
    assert [cli("discover", index.path, "--report", report).exit_code for _ in range(2)] == [0, 0]
    page = report.read_text("utf-8")
    assert page.count('src="data:image/jpeg') == 7 and "rocket &lt;é&gt;, again.jpg" in page and str(album) not in page
    report.write_text(page + "my notes", "utf-8")
    with pytest.raises(LookalikeError, match="--overwrite"):
        index.discover(report=report)


@pytest.mark.parametrize("block", [100, 1000])
def test_things_of_any_size_are_grouped_even_across_blocks(index, block, monkeypatch):
    rows, things = planted([260, 40, 17, 9, 5, 3, 2, 2], strangers=300)
    monkeypatch.setattr(grouping, "BLOCK", block)
    steps, terms = [], weights.shipped(index.photos())["discover"]
    found = as_sets(grouping.grouped(rows, terms, steps.append))
    assert all(any(group <= thing for thing in things) for group in found)
    assert all(any(len(group & thing) > 0.95 * len(thing) for group in found) for thing in things)
    assert steps == [len(steps)] * len(steps) and (len(steps) > 1) == (block < len(rows))


def test_many_copies_of_each_photo_change_no_group(index):
    rows, things = planted([6, 4], strangers=20)
    found = grouping.grouped(rows.repeat(20, axis=0), weights.shipped(index.photos())["discover"])
    assert as_sets(each // 20 for each in found[:2]) == things and {len(each) for each in found[2:]} == {20}


def test_blocks_hold_each_photo_once_and_keep_small_things_whole():
    rows, things = planted([12, 8, 4, 2] * 40, strangers=1500)
    blocks = neighbourhoods(rows, 300)
    assert sorted(np.concatenate(blocks)) == list(range(len(rows))) and max(map(len, blocks)) <= 300
    assert np.mean([any(thing <= block for block in as_sets(blocks)) for thing in things]) > 0.95


def test_neighbours_in_few_lists_are_exact():
    rows, _ = planted([5] * 100, strangers=300)
    wide = rows.astype(np.int64)
    distances = (wide**2).sum(axis=1) + (wide**2).sum(axis=1)[:, None] - 2 * wide @ wide.T
    found, cosines = neighbours(rows, 6)
    assert np.array_equal(np.take_along_axis(distances, found, 1), np.sort(distances)[:, :6])
    assert np.allclose(cosines[:, 0], 1)


@pytest.mark.parametrize("seed", range(5))
def test_the_cut_has_the_greatest_sum_of_log_odds(seed):
    tree = grouping.Tree.of(planted([], strangers=9, seed=seed)[0])
    odds, below = np.random.default_rng(seed).normal(size=8), [{leaf} for leaf in range(9)]
    for a, b in tree.merges:
        below.append(below[a] | below[b])

    def worth(groups):
        return sum(each for each, leaves in zip(odds, below[9:], strict=True) if any(leaves <= g for g in groups))

    def cuts(node):
        parts = product(*map(cuts, tree.merges[node - 9])) if node >= 9 else ()
        return [[below[node]], *(one + other for one, other in parts)]

    found = replace(tree, signals={"odds": odds}).cut({"odds": 1})
    assert worth(as_sets(members(found))) == max(map(worth, cuts(16)))


def test_a_merge_is_described_by_the_pairs_across_it():
    rows, _ = planted([5, 3], strangers=4)
    tree, vectors, below = grouping.Tree.of(rows), signature.vectors(rows), [[leaf] for leaf in range(len(rows))]
    links = graph.links(vectors @ vectors.T)
    whitened = np.linalg.cholesky(links)  # vectors with those cosines
    for merge, (a, b) in enumerate(tree.merges):
        one, other = sorted([below[a], below[b]], key=len)
        below.append(one + other)
        expected = {
            "similarity": (vectors[one] @ vectors[other].T).mean(),
            "link": links[np.ix_(one, other)].mean(),
            "closest": links[np.ix_(one, other)].max(),
            "centres": unit(whitened[one].sum(axis=0)) @ unit(whitened[other].sum(axis=0)),
            "smaller": 1 - 1 / len(one),
            "larger": np.log(len(other)),
        }
        assert {name: each[merge] for name, each in tree.signals.items()} == pytest.approx(expected, abs=1e-4)
