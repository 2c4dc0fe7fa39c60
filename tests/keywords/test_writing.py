import os
import random
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lookalike.errors import PhotoError
from lookalike.keywords import KeywordChange, read_keywords, undo_keywords, write_keywords
from lookalike.keywords.fields import FIELDS, HIERARCHY, SUBJECT, TAGS_LIST, keywords_in
from lookalike.keywords.merging import Contents
from lookalike.keywords.sidecars import Sidecar

LABELS = ["sky", "sea", "Pisa|Tower", "London|Tower"]
HISTORY = (
    '<!-- note --><darktable:history><rdf:Seq><rdf:li darktable:operation="exposure" darktable:params="0a&#10;1b"/>'
    "</rdf:Seq></darktable:history>"
)


def write(photo, *keywords, **options):
    return write_keywords(photo, keywords, **{"scope": LABELS, **options})


def sidecar(photo):
    return Path(f"{photo}.xmp")


def lists(photo):
    return Sidecar(sidecar(photo)).contents.lists


def shown(photo):
    return keywords_in(lists(photo))


def files(photo):
    return {path.name: path.read_bytes() for path in photo.parent.iterdir()}


def edit(photo, fields, add=(), remove=()):
    """As a manager that knows only `fields` would."""
    store = Sidecar(sidecar(photo))
    edited = dict(store.contents.lists)
    for field in fields:
        kept = [item for item in edited[field] if item not in map(field.item, remove)]
        edited[field] = tuple(dict.fromkeys([*kept, *map(field.item, add)]))
    store.save(Contents(edited, store.contents.record))


def test_exiftool_reads_all_three_lists_and_finds_foreign_fields_unchanged(photo, xmp, exiftool):
    sidecar(photo).write_bytes(xmp(HISTORY, subject=["mine"], hierarchy=["Old|mine", "darktable|changed"]))
    original, before = files(photo), exiftool(sidecar(photo))
    assert write(photo, "Pisa|Tower", "é <&>") == KeywordChange(added=("Pisa|Tower", "é <&>"))
    after = exiftool(sidecar(photo))
    del after["XMP-lookalike:Record"]
    assert after == before | {
        "XMP-dc:Subject": ["mine", "Tower", "é <&>"],
        "XMP-lr:HierarchicalSubject": ["Old|mine", "darktable|changed", "Pisa|Tower", "é <&>"],
        "XMP-digiKam:TagsList": ["Old/mine", "Pisa/Tower", "é <&>"],
    }
    assert photo.read_bytes() == original[photo.name]
    assert undo_keywords(photo) == KeywordChange(removed=("Pisa|Tower", "é <&>"))
    assert files(photo) == original


def test_a_dry_run_reports_the_change_and_makes_none(photo):
    write(photo, "sky")
    before = files(photo)
    assert write(photo, "sea", dry_run=True) == KeywordChange(("sea",), ("sky",))
    assert undo_keywords(photo, dry_run=True) == KeywordChange((), ("sky",))
    assert files(photo) == before


def test_nothing_is_written_when_there_is_nothing_new(photo):
    assert write(photo) == KeywordChange() and not sidecar(photo).exists()
    write(photo, "sky")
    inode = sidecar(photo).stat().st_ino
    assert write(photo, "sky") == KeywordChange() and sidecar(photo).stat().st_ino == inode


def test_a_gallery_retracts_its_own_keywords_even_if_forgotten_and_no_others(photo):
    write(photo, "sky", "sea", owner="first")
    write(photo, "dog", scope=["dog"], owner="second")
    assert shown(photo) == {"sky", "sea", "dog"}
    assert write(photo, "sky", scope=["sky"], owner="first") == KeywordChange(removed=("sea",))
    assert shown(photo) == {"sky", "dog"}


def test_a_keyword_that_the_user_gave_is_never_claimed_or_retracted(photo, xmp):
    sidecar(photo).write_bytes(xmp(hierarchy=["Nature|Sky"], subject=["Sky"]))
    assert write(photo, "sky", "sea").added == ("sea",)
    assert write(photo).removed == ("sea",)
    assert shown(photo) == {"Nature|Sky"}


@pytest.mark.parametrize("fields", [FIELDS, [TAGS_LIST], [SUBJECT, HIERARCHY]], ids=["digiKam", "Immich", "darktable"])
def test_a_deleted_keyword_stays_deleted_until_the_user_adds_it(photo, fields):
    write(photo, "sky", "Pisa|Tower")
    edit(photo, fields, remove=["sky", "Pisa|Tower"])
    for answer in (["sky", "Pisa|Tower"], [], ["sky"]):
        assert write(photo, *answer).added == ()
        assert shown(photo) == set()
    edit(photo, fields, add=["sky"])
    write(photo)
    assert read_keywords(photo) == shown(photo) == {"sky"}


def test_our_keywords_are_not_learned_even_after_a_manager_spreads_them(photo, scene, xmp):
    write(photo, "Pisa|Tower")
    edit(photo, [SUBJECT], add=["Pisa", "mine"])
    scene().save(photo, xmp=xmp(subject=["Tower"]))
    assert read_keywords(photo) == {"mine"}


def test_a_last_level_that_the_user_shares_survives_undo(photo):
    write(photo, "Pisa|Tower")
    edit(photo, FIELDS, add=["London|Tower"])
    undo_keywords(photo)
    assert lists(photo) == {SUBJECT: ("Tower",), HIERARCHY: ("London|Tower",), TAGS_LIST: ("London/Tower",)}


def test_a_new_sidecar_repeats_the_embedded_keywords_and_follows_them(photo, scene, xmp):
    scene().save(photo, xmp=xmp(subject=["one", "two"]))
    write(photo, "sky")
    assert set(lists(photo)[TAGS_LIST]) == {"one", "two", "sky"}
    scene().save(photo, xmp=xmp(subject=["one", "three"]))
    assert read_keywords(photo) == {"one", "three"}
    write(photo, "sky")
    assert shown(photo) == {"one", "three", "sky"}
    undo_keywords(photo)
    assert not sidecar(photo).exists()


@pytest.mark.parametrize(
    ("change", "left"), [("added", {"one", "two", "new"}), ("deleted", {"one"}), ("stripped", {"one", "two"})]
)
def test_undo_keeps_a_sidecar_that_now_holds_something_of_the_users(photo, scene, xmp, change, left):
    scene().save(photo, xmp=xmp(subject=["one", "two"]))
    write(photo, "sky")
    if change == "stripped":
        scene().save(photo)
    else:
        edit(photo, FIELDS, **({"add": ["new"]} if change == "added" else {"remove": ["two"]}))
    undo_keywords(photo)
    assert shown(photo) == left and b"lookalike" not in sidecar(photo).read_bytes()


def test_undo_works_after_the_folder_has_moved(photo, tmp_path_factory):
    write(photo, "sky")
    moved = Path(shutil.move(photo.parent, tmp_path_factory.mktemp("elsewhere") / "moved")) / photo.name
    assert undo_keywords(moved).removed == ("sky",)
    assert list(files(moved)) == [photo.name]


def test_the_short_sidecar_is_used_unless_a_raw_twin_owns_it(photo, xmp):
    short = photo.with_suffix(".xmp")
    short.write_bytes(xmp(subject=["mine"]))
    write(photo, "sky")
    assert b"sky" in short.read_bytes() and not sidecar(photo).exists()
    undo_keywords(photo)
    photo.with_suffix(".CR2").touch()
    write(photo, "sky")
    assert short.read_bytes() == xmp(subject=["mine"])
    assert shown(photo) == {"mine", "sky"}


def test_a_keyword_list_written_as_plain_text_is_kept(photo, xmp):
    sidecar(photo).write_bytes(xmp("<dc:subject>mine</dc:subject>"))
    write(photo, "sky")
    assert lists(photo)[SUBJECT] == ("mine", "sky")


def test_any_mix_of_runs_and_edits_keeps_exactly_the_users_keywords(photo, scene, xmp):
    pool = ["cat", "Home|Garden", "Rome|Tower", "2024"]
    for seed in range(60):
        rng = random.Random(seed)
        sidecar(photo).unlink(missing_ok=True)
        theirs = set(rng.sample(pool, rng.randint(0, 2)))
        packet = xmp(hierarchy=theirs, subject=[SUBJECT.item(keyword) for keyword in theirs])
        scene().save(photo, xmp=packet if seed % 2 else b"")
        if not seed % 2:
            sidecar(photo).write_bytes(packet)
        for _ in range(6):
            answer = rng.sample(LABELS, rng.randint(1, 3))
            write(photo, *answer)
            once = files(photo)
            assert write(photo, *answer) == KeywordChange() and files(photo) == once
            assert shown(photo) == theirs | set(answer), seed
            keyword = rng.choice(pool)
            fields = rng.choice([FIELDS, [SUBJECT, HIERARCHY]])
            if keyword not in theirs:
                edit(photo, fields, add=[keyword])
                theirs.add(keyword)
            elif "Tower" not in keyword and len(theirs) > 1:
                edit(photo, FIELDS, remove=[keyword])
                theirs.remove(keyword)
            assert read_keywords(photo) == theirs, seed
        undo_keywords(photo)
        assert read_keywords(photo) == theirs, seed


def test_threads_writing_one_photo_lose_nothing(photo):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda label: write(photo, label, scope=[label]), LABELS))
    assert shown(photo) == set(LABELS)


def test_a_sidecar_that_changed_since_it_was_read_is_not_overwritten(photo, xmp):
    stale = Sidecar(sidecar(photo))
    sidecar(photo).write_bytes(xmp(HISTORY))
    with pytest.raises(PhotoError, match="changed it meanwhile"):
        stale.save(Contents())
    assert sidecar(photo).read_bytes() == xmp(HISTORY)


def test_a_read_only_sidecar_is_spared(photo, xmp):
    sidecar(photo).write_bytes(xmp())
    sidecar(photo).chmod(0o444)
    with pytest.raises(PhotoError, match="read-only"):
        write(photo, "sky")


@pytest.mark.parametrize("embed", [False, pytest.param(True, marks=pytest.mark.skipif("not shutil.which('exiftool')"))])
def test_running_out_of_room_leaves_every_file_as_it_was(photo, xmp, embed):
    sidecar(photo).write_bytes(xmp(HISTORY))
    before = files(photo)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(PhotoError, match="too large"):
            write(photo, "sky", embed=embed)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files(photo) == before


WRITER = """
import itertools, sys
from pathlib import Path
from lookalike.keywords import undo_keywords, write_keywords
print(flush=True)
for answer in itertools.cycle([["sky"], ["sea"], None]):
    for photo in map(Path, sys.argv[1:]):
        write_keywords(photo, answer, scope=["sky", "sea"]) if answer else undo_keywords(photo)
"""


def test_a_kill_at_any_moment_damages_no_sidecar(photo, xmp):
    bare = Path(shutil.copy(photo, photo.with_name("bare.jpg")))
    original = xmp(HISTORY * 200, subject=["mine"])
    sidecar(photo).write_bytes(original)
    rng = random.Random(0)
    for _ in range(int(os.environ.get("LOOKALIKE_KILLS", "5"))):
        with subprocess.Popen([sys.executable, "-c", WRITER, photo, bare], stdout=subprocess.PIPE) as writer:
            writer.stdout.readline()
            time.sleep(rng.uniform(0, 0.1))
            assert writer.poll() is None
            writer.kill()
        assert shown(photo) in ({"mine"}, {"mine", "sky"}, {"mine", "sea"})
        assert shown(bare) in (set(), {"sky"}, {"sea"})
        undo_keywords(photo)
        undo_keywords(bare)
        assert sidecar(photo).read_bytes() == original and not sidecar(bare).exists()
