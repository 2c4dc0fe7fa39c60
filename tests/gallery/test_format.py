"""Old galleries, newer ones, and ones from someone else.

`format-1` is never made again: it is `Gallery.learn(scene(seed, (96, 72)), label=..., features="sift")` as the first
release wrote it, for the seeds 0 (arch) and 1 (città). Nor is `format-1-default`, which that release wrote with its
default features from scenes of 128 × 96: 0 (arch); 1 and 2 side by side, with a box on 1 (città); 3 (tower, no arch).
"""

import json
import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from scenes import scene, view

from lookalike import GalleryError

VOTE = {"method": "feature-vote"}


def assert_refused(gallery, message):
    for act in (
        lambda: gallery.identify(scene(0), **VOTE),
        lambda: gallery.learn(scene(7, (64, 48)), label="new"),
        lambda: gallery.forget(label="arch"),
    ):
        with pytest.raises(GalleryError, match=message):
            act()


def test_a_gallery_of_format_1_answers_learns_and_forgets(released):
    gallery = released()
    assert gallery.examples().photo(0).pixels.shape == (72, 96, 3)
    gallery.learn(scene(2, (96, 72)), label="tower")
    photos = [scene(seed, (96, 72)) for seed in range(3)]
    assert [each.label for each in gallery.identify(photos, **VOTE)] == ["arch", "città", "tower"]
    gallery.forget(label="arch")
    assert gallery.examples().labels == ("città", "tower")


def test_a_newer_format_is_refused_by_name_and_untouched(gallery, sql, contents):
    sql("PRAGMA user_version = 3; DROP TABLE labels")
    before = contents(gallery.path)
    assert_refused(gallery, "format 3, and this lookalike reads 2")
    assert contents(gallery.path) == before


def test_another_programs_database_is_untouched(gallery, sql, contents):
    sql("PRAGMA application_id = 0")
    before = contents(gallery.path)
    assert_refused(gallery, "another program")
    assert contents(gallery.path) == before


def test_sqlites_own_upkeep_does_no_harm(gallery, sql):
    sql("ANALYZE; VACUUM")
    assert len(gallery.examples()) == 6


@pytest.mark.parametrize("name", ["gallery.sqlite", "gallery.sqlite-journal", "gallery.sqlite-wal", "copies.1.bin"])
@pytest.mark.parametrize("kind", ["link", "pipe"])
def test_links_and_pipes_are_not_followed(gallery, tmp_path, name, kind):
    inside, outside = gallery.path / name, tmp_path / "outside"
    inside.touch()
    before = inside.rename(outside).read_bytes()
    inside.symlink_to(outside) if kind == "link" else os.mkfifo(inside)
    assert_refused(gallery, "not an ordinary file")
    assert outside.read_bytes() == before


def test_links_where_new_files_would_go_are_not_written_through(gallery, tmp_path, photos):
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious").write_text("mine")
    (gallery.path / "copies.2.bin").symlink_to(outside / "precious")
    (gallery.path / "derived").symlink_to(outside)
    gallery.forget(label="arch")
    assert gallery.identify(photos / "tower", dimensions=16, **VOTE)[0].label == "tower"
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("precious", "mine")]


def test_a_journal_cannot_make_sqlite_delete_another_file(gallery, tmp_path):
    (precious := tmp_path / "precious").write_text("mine")
    name, mark = bytes(precious), bytes.fromhex("d9d505f920a163d7")
    header = (mark + b"".join(number.to_bytes(4) for number in (0, 0, 9, 512, 4096))).ljust(512, b"\0")
    trailer = bytes(4) + name + len(name).to_bytes(4) + sum(name).to_bytes(4) + mark
    (gallery.path / "gallery.sqlite-journal").write_bytes(header + trailer)
    assert_refused(gallery, "points outside")
    assert precious.read_text() == "mine"


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TRIGGER t AFTER INSERT ON examples BEGIN DELETE FROM labels; END",
        "DROP TABLE labels; CREATE VIEW labels AS WITH RECURSIVE n(example) AS (SELECT 1 UNION ALL SELECT 1 FROM n)"
        " SELECT example, 'a' AS label, 1 AS present FROM n",
        "DELETE FROM gallery",
        "UPDATE gallery SET generation = '/../../outside'",
        "UPDATE gallery SET revision = '../outside'",
        "UPDATE gallery SET extractors = '[]'",
        "UPDATE gallery SET extractors = printf('%.100000c', '[')",
        "UPDATE examples SET name = x'ff00'",
        "UPDATE examples SET width = 'wide'",
        "UPDATE examples SET frame_width = 1e9",
        "UPDATE examples SET box_right = box_left",
        "UPDATE labels SET label = char(27) || '[2J'",
        "UPDATE labels SET present = 7",
        "UPDATE extents SET start = -1",
        "UPDATE extents SET stop = 1e15",
        "UPDATE extents SET stop = 'x'",
        "UPDATE extents SET start = 0",
        "DELETE FROM extents WHERE example = 2",
        "UPDATE columns SET rows = -1",
        "UPDATE columns SET rows = 'many'",
        "UPDATE columns SET name = '../' || name",
    ],
)
@pytest.mark.parametrize("has_checksums", [False, True])
def test_crafted_rows_views_and_triggers_are_refused(gallery, released, sql, contents, script, has_checksums):
    sql(script, gallery := gallery if has_checksums else released())
    before = contents(gallery.path.parent)
    assert_refused(gallery, "is damaged")
    assert contents(gallery.path.parent) == before


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("os:system", {"command": "true"}),
        ("sift", {"weights": "/etc/passwd"}),
        ("sift", {"max_size": 10**6}),
        ("sift", {"max_features": 10**30}),
        ("sift", {"contrast": "high"}),
        ("sift", {"contrast": float("nan")}),
        ("sift", "text"),
        ("dinov2", {"sha256": "../../outside"}),
        (["sift"], {}),
    ],
)
def test_wild_settings_are_refused(released, name, settings):
    gallery = released()  # which has no checksum to fail first
    with closing(sqlite3.connect(gallery.path / "gallery.sqlite")) as db, db:
        db.execute("UPDATE gallery SET extractors = ?", (json.dumps([[name, settings]]),))
    assert_refused(gallery, "is damaged|does not know")


def test_an_examples_name_is_never_opened(released, sql, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")  # opening it would wait for ever
    sql(f"UPDATE examples SET name = '{pipe}'", gallery := released())
    assert gallery.identify(scene(0, (96, 72)), **VOTE)[0].label == "arch"
    assert gallery.examples().photo(0).size == (96, 72)
    assert len(gallery.forget(label="arch").removed) == 1


def test_a_gallery_of_format_1_with_default_features_a_box_and_an_absent_label_answers(released):
    gallery = released("format-1-default")
    examples = gallery.examples()
    assert list(examples.kinds) == ["rootsift", "dinov2"]
    assert (examples.records[1].box, examples.records[1].size) == ((0, 0, 128, 96), (256, 96))
    assert examples.records[2].labelling.absent == {"arch"}
    photos = [view(scene(seed, (128, 96)), 1) for seed in (0, 1, 3)]
    assert [each.label for each in gallery.identify(photos)] == ["arch", "città", "tower"]
    assert [each.tags for each in gallery.tag(photos)] == [("arch",), ("città",), ("tower",)]
    stored, now = examples.features(0, "dinov2"), examples.extractors[1].extract(scene(0, (128, 96)))
    for name, output in stored.outputs.items():
        assert np.corrcoef(output, now.outputs[name])[0, 1] > 0.99
