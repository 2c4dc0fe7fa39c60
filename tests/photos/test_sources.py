import cProfile
import itertools
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from lookalike.errors import LookalikeError, PhotoError
from lookalike.gallery.labelling import DatedFolders, find_examples
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box, PhotoRef
from lookalike.photos.reading import read_photo
from lookalike.photos.sources import find_photos, paths_in


def names(entries):
    return [entry.name.replace(os.sep, "/") for entry in entries]


def test_a_folder_gives_its_photos_in_order_and_counts_the_rest(touch):
    touch("in/b.JPG", "in/a/z.heic", "in/c.png", "in/d.CR2", "in/v.mov", "in/w.mp4", "in/n.pdf", "in/b.JPG.xmp")
    touch("in/._b.JPG", "in/.cache/x.jpg", "in/@eaDir/x.jpg", "in/Thumbs.db", "in/g/gallery.sqlite", "in/g/x.jpg")
    counts = Counter()
    assert names(find_photos("./in/", counts)) == ["./in/a/z.heic", "./in/b.JPG", "./in/c.png", "./in/d.CR2"]
    assert counts == {"videos": 2, ".pdf files": 1, "sidecars": 1, "lookalike galleries": 1}


def test_an_apple_library_gives_only_its_originals_and_only_when_it_is_named(touch):
    library = "in/Photos Library.photoslibrary"
    touch("in/a.jpg", f"{library}/originals/0/a.heic", f"{library}/resources/derivatives/masters/0/a.jpeg")
    Path("in/link").symlink_to(Path(library, "resources").absolute())
    counts = Counter()
    assert names(find_photos("in", counts)) == ["in/a.jpg"]
    assert counts == {"Apple Photos libraries": 2}
    for source in library, f"{library}/originals":
        assert names(find_photos(source)) == [f"{library}/originals/0/a.heic"]
    assert not list(find_photos(f"{library}/resources/derivatives"))


@pytest.mark.parametrize(
    "folders",
    [
        ["2019", "2020", "Scans"],
        ["2021-05-03", "2021-05-04"],
        ["2021-05-03 Pisa", "2021_06 Porto"],
        ["20210503", "202106__"],
        ["03.05.2021", "May 4, 2021", "june 2021"],
        ["Photos from 2019"],
    ],
)
def test_dates_are_labels_only_for_someone_who_says_so(touch, folders):
    touch(*(f"in/{folder}/a.jpg" for folder in folders))
    with pytest.raises(DatedFolders, match="--label-from folder") as caught:
        find_examples("in")
    assert caught.value.names == sorted(set(folders) - {"Scans"})
    for options in {"label_from": "folder"}, {"known": lambda: folders[:1]}:
        assert {label for each in find_examples("in", **options) for label in each.labelling.present} == set(folders)


def test_months_are_dates_inside_a_year_but_other_numbers_are_labels(touch):
    touch("2019/01/a.jpg", "2019/02 Feb/a.jpg")
    with pytest.raises(DatedFolders):
        find_examples("2019")
    touch("seats/01/a.jpg", "cars/2019 Fiat/a.jpg", *(f"sets/{code}/a.jpg" for code in (1984, 4002, 10294, 75192)))
    assert [len(find_examples(folder)) for folder in ("seats", "cars", "sets")] == [1, 1, 4]


def test_links_are_followed_but_not_round_a_loop_or_up_the_tree(touch):
    touch("in/a/1.jpg", "elsewhere/2.jpg", "private.jpg")
    for link, target in {"in/a/loop": "..", "in/up": "..", "in/b": "../elsewhere", "elsewhere/back": "../in"}.items():
        Path(link).symlink_to(target)
    counts = Counter()
    assert names(find_photos("in", counts)) == ["in/a/1.jpg", "in/b/2.jpg"]
    assert counts == {"folder links that loop": 3}


@pytest.mark.posix
def test_a_deep_folder_costs_no_look_at_the_folders_above_it(touch, monkeypatch):
    deep, looks, lstat = Path("in"), [], os.lstat
    for _ in range(1200):
        (deep := deep / "a").mkdir(parents=True)
    (deep / "1.jpg").touch()
    with monkeypatch.context() as patch:
        patch.setattr(os, "lstat", lambda path: looks.append(path) or lstat(path))
        found = [ref.path for ref in find_photos("in")]
    assert found == [deep / "1.jpg"] and len(looks) < 20


def test_labelling_a_folder_twice_as_deep_takes_twice_the_steps(touch):
    def steps(depth):
        touch(*(f"{depth}/{'a/' * level}1.jpg" for level in range(1, depth)))
        with cProfile.Profile() as profile:
            find_examples(str(depth))
        return sum(each.callcount for each in profile.getstats())

    assert steps(80) < 2.2 * steps(40)


def test_a_missing_path_and_a_broken_link_each_fail_as_one_photo(touch):
    touch("in/a/1.jpg")
    Path("in/drive").symlink_to("unmounted")
    for entries in (list(find_photos(["in", "typo"])), find_examples(["in", "typo"])):
        assert names(entries) == ["in/a/1.jpg", "in/drive", "typo"]
        for entry in entries[1:]:
            with pytest.raises(PhotoError, match="no such file"):
                read_photo(entry.image, 500)


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="root reads every folder")
def test_an_unreadable_subfolder_is_reported(touch):
    touch("in/a/1.jpg")
    Path("in/a").chmod(0)
    (entry,) = find_photos("in")
    Path("in/a").chmod(0o700)
    with pytest.raises(PhotoError, match="folder cannot be read: permission denied"):
        read_photo(entry.image, 500)


def test_pixels_are_numbered_and_sources_nest(scene):
    batch = np.zeros((2, 8, 8, 3), np.uint8)
    source = [scene(), (b"bytes", [batch]), PhotoRef(b"", "mine"), np.array(["a.jpg"]), batch[0]]
    assert names(find_photos(source)) == [*(f"<image {n}>" for n in (1, 2, 3, 4)), "mine", "a.jpg", "<image 5>"]


@pytest.mark.parametrize(
    ("argument", "expected"), [(("a", "b"), ["a", "b"]), ([("a", "b")], ["a"]), ([("a", "b.jpg")], ["a", "b.jpg"])]
)
def test_the_paths_that_an_output_must_spare_are_those_that_are_read(touch, argument, expected):
    assert list(map(str, paths_in([argument]))) == names(find_photos([argument])) == expected


def test_sources_are_consumed_lazily():
    assert names(itertools.islice(find_photos(itertools.repeat("a.jpg")), 2)) == ["a.jpg", "a.jpg"]


@pytest.mark.parametrize(("source", "cause"), [(3, "not int"), ("", "empty"), ("labels.xlsx", "CSV UTF-8")])
def test_what_is_no_source_is_refused(source, cause):
    with pytest.raises(LookalikeError, match=cause):
        list(find_photos(source))


def test_the_first_subfolder_is_the_label(touch):
    touch("in/cafe\u0301/2024/1.jpg", "in/duomo/1.jpg")
    assert [e.labelling for e in find_examples("in")] == [Labelling(frozenset([name])) for name in ("café", "duomo")]


def test_a_loose_photo_is_refused_with_the_ways_to_label_it(touch):
    touch("in/duomo/1.jpg", "in/loose.jpg")
    for label_from in (None, "folder"):
        with pytest.raises(LookalikeError, match=r"in.loose\.jpg has no label.*--label NAME.*CSV"):
            find_examples("in", label_from=label_from)


def test_a_photos_own_folder_is_its_label_only_on_request(touch):
    touch("duomo/1.jpg")
    with pytest.raises(LookalikeError, match="no label"):
        find_examples("duomo")
    for source in ("duomo", "duomo/1.jpg"):
        assert find_examples(source, label_from="folder")[0].labelling.present == {"duomo"}


def test_given_labels_and_a_box_go_to_entries_that_have_none(scene):
    own = PhotoRef(scene(), "own", Labelling(absent=frozenset("x")), Box(0, 0, 2, 2))
    box = Box(1, 1, 5, 5)
    given, kept = (*find_examples(scene(), label=["a ", "b"], box=box), *find_examples(own, box=box))
    assert (given.labelling, given.box) == (Labelling(frozenset("ab")), Box(1, 1, 5, 5))
    assert (kept.labelling, kept.box) == (own.labelling, own.box)
    with pytest.raises(LookalikeError, match="its own labels"):
        find_examples(own, label="a")
    assert find_examples(scene(), label=[])[0].labelling == Labelling(complete=True)


def test_two_ways_of_labelling_are_refused(touch):
    with pytest.raises(LookalikeError, match="one way"):
        find_examples(".", label="a", label_from="filename")
    Path("t.csv").write_text("image,labels\na.jpg,b\n")
    with pytest.raises(LookalikeError, match="its own labels"):
        find_examples("t.csv", label="a")
