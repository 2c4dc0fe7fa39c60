"""What a scan stores, and how it follows the files."""

import io
import os
import random
import shutil
import threading
from datetime import datetime
from pathlib import Path
from queue import Queue

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag
from scenes import save, scene

from lookalike import Gallery, Library, LibraryError, LookalikeError
from lookalike.batch import scanning
from lookalike.features.extractor import new_extractors
from lookalike.library import comparing
from lookalike.library.exif import read_exif
from lookalike.methods.query import Query
from lookalike.photos.sources import files_of, find_photos


def counts(scan):
    return {name: count for name in ("added", "changed", "moved", "removed") if (count := getattr(scan, name))}


def test_a_photo_keeps_its_exact_summary_and_a_thumbnail_in_60_kb(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8).repeat(4, 0).repeat(4, 1)
    paths = [save(noise, tmp_path / "in/noise.png"), save(scene(1, (800, 600)), tmp_path / "in/scene.jpg")]
    (library := Library(tmp_path / "library")).scan(tmp_path / "in")
    assert library.path.stat().st_mode & 0o077 == 0 or os.name == "nt"
    photos, extractors = library.photos(), new_extractors()
    assert sum(path.stat().st_size for path in library.path.glob("*.bin")) < 2 * 59_000
    for ref, record in zip(find_photos(paths), photos.records(photos.numbers), strict=True):
        query = Query.read(ref, extractors)
        for each in extractors:
            query.features(each)
        np.testing.assert_equal(photos.summary(record.number).arrays(), query.summary().arrays())
        np.testing.assert_equal(photos.outputs(record.number), query.summary().outputs)
        assert (record.path, record.size, record.digest) == (ref.name, query.size, query.summary().digest)
        assert len(photos.thumbnail(record.number)) <= 16_000
    thumbnail = Image.open(io.BytesIO(photos.thumbnail(1)))
    assert np.abs(np.asarray(thumbnail, float) - np.asarray(Image.open(paths[1]).resize((320, 240)))).mean() < 12
    assert all(each.flags.c_contiguous and isinstance(each.base, np.memmap) for each in photos.vectors.values())


def test_a_rescan_with_no_change_reads_and_writes_nothing(library, monkeypatch):
    before, stamps = library.photos(), [path.stat().st_mtime_ns for path in sorted(library.path.glob("*.*i*"))]
    for module in comparing, scanning:
        monkeypatch.setattr(module, "hash_of", None)
    done = Library(library.path).scan()
    assert (done.stage, done.unchanged, counts(done)) == ("done", 8, {})
    assert library.photos() is before
    assert stamps == [path.stat().st_mtime_ns for path in sorted(library.path.glob("*.*i*"))]


def test_any_run_of_changes_ends_as_a_new_scan_would_and_describes_only_new_pictures(
    library, folder, tmp_path, described, held, has_trace
):
    rng, serial = random.Random(0), iter(range(100, 10_000))

    def fresh_path():
        (parent := folder / rng.choice("abc")).mkdir(exist_ok=True)
        return parent / f"{next(serial)}.jpg"

    def swap(a, b):
        a.rename(spare := folder / "spare"), b.rename(a), spare.rename(b)

    changes = [
        lambda a, b: save(scene(next(serial), (96, 72)), fresh_path()),
        lambda a, b: save(scene(next(serial), (96, 72)), a),
        lambda a, b: a.unlink(),
        lambda a, b: a.rename(fresh_path()),
        lambda a, b: a.replace(b),
        lambda a, b: shutil.copy(a, fresh_path()),
        lambda a, b: shutil.copy(a, b),
        lambda a, b: os.utime(a, (1, 1)),
        lambda a, b: a.parent.rename(folder / str(next(serial))),
        swap,
    ]
    for round in range(25):
        before, contents = held(library), {path.read_bytes() for path in folder.rglob("*.jpg")}
        for _ in range(3):
            files = sorted(folder.rglob("*.jpg"))
            (rng.choice(changes) if len(files) > 4 else changes[0])(*rng.sample(files, 2))
        described.clear()
        done, files = library.scan(), list(folder.rglob("*.jpg"))
        assert len(described) == sum(path.read_bytes() not in contents for path in files)
        assert done.added + done.changed + done.moved + done.unchanged == len(files)
        assert len(before) + done.added - done.removed == len(files) == len(library.photos())
        (oracle := Library(tmp_path / f"oracle {round}")).scan(folder, features="sift")
        assert (now := held(library)) == held(oracle)
        assert not any(has_trace(library, each[0]) for each in set(before.values()) - set(now.values()))
    assert library.photos().generation > 1


def test_a_moved_photo_keeps_its_id_and_a_renamed_folder_is_not_even_read(library, folder, monkeypatch):
    photos = library.photos()
    number = photos.find(folder / "a/1.jpg")
    monkeypatch.setattr(comparing, "hash_of", None)
    (folder / "a").rename(folder / "c")
    assert counts(library.scan()) == {"moved": 4}
    assert library.photos().ids[library.photos().find(folder / "c/1.jpg")] == photos.ids[number]
    assert photos.records([number])[0].path == str(folder / "c/1.jpg")


@pytest.mark.posix
def test_an_edit_that_keeps_the_size_and_time_is_seen(library, folder):
    path = save(scene(1), folder / "a.bmp")
    library.scan()
    before = path.stat()
    os.utime(save(scene(2), path), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert counts(library.scan()) == {"changed": 1}


def test_new_keywords_in_a_file_do_not_describe_it_again(library, folder, described, held):
    before, path = held(library), folder / "a/0.jpg"
    path.write_bytes(b"\xff\xd8\xff\xfe\x00\x07hello" + path.read_bytes()[2:])
    assert counts(library.scan()) == {} and not described
    path.rename(folder / "moved.jpg")
    assert counts(library.scan()) == {"moved": 1} and not described
    assert held(library)[str(folder / "moved.jpg")] == before[str(path)]


def test_unreadable_files_are_reported_each_time_and_end_no_scan(library, folder, gallery, held, has_trace):
    thumbnail = held(library)[str(folder / "a/1.jpg")][0]
    (folder / "a/1.jpg").write_text("spoilt")
    (folder / "empty.png").touch()
    (folder / "link.jpg").symlink_to("nowhere.jpg")
    os.mkfifo(folder / "pipe.jpg")
    save(scene(1), folder / "z.jpg")
    first, second = library.scan(), library.scan()
    assert (counts(first), counts(second)) == ({"added": 1, "removed": 1}, {})
    assert dict(first.failures) == dict(second.failures) == library.photos().failures()
    assert {Path(path).name for path, _ in first.failures} == {"1.jpg", "empty.png", "link.jpg", "pipe.jpg"}
    assert not has_trace(library, thumbnail)
    assert gallery.identify(library.photos().refs()) == gallery.identify(folder)
    save(scene(2), folder / "empty.png")
    assert counts(library.scan()) == {"added": 1} and len(library.photos().failures()) == 3


@pytest.mark.posix
def test_odd_names_and_raw_twins_come_back_as_a_walk_gives_them(library, folder):
    names = "a b/é.jpg", "a b/e\u0301.JPG", "a.b/'; --\n%.jpg", os.fsdecode(b"a-b/\xff\xfe.jpg"), "a\\b.jpg", "a0.jpg"
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(folder / "a/0.jpg", folder / name)
    for twins in ["0.CR2", "0.dng"], ["0.dng"]:
        (folder / "a/0.CR2").unlink(missing_ok=True)
        for name in twins:
            (folder / "a" / name).touch()
        assert not library.scan().failures
        ours, walked = (
            [(e.name, files_of(e)) for e in refs] for refs in (library.photos().refs(), find_photos(folder))
        )
        assert ours == walked and len(ours) == 14


def test_a_summary_is_used_only_while_its_file_and_network_are_the_same(tmp_path, folder):
    (library := Library(tmp_path / "l")).scan(folder / "a/0.jpg", features="dinov2")
    (ref,) = library.photos().refs()
    assert list(ref.summary_for(new_extractors()).outputs) == ["dinov2"]
    assert not ref.summary_for(new_extractors("dinov2", 400)).outputs
    assert ref.summary_for(new_extractors("dinov2", 600)) is None
    save(scene(1), ref.path)
    assert ref.summary_for(new_extractors()) is None


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
def test_the_date_and_place_come_from_exif(library, folder, suffix):
    exif = Image.Exif()
    exif[IFD.Exif] = {Tag.DateTimeOriginal: "1965:03:04 05:06:07"}
    exif[IFD.GPSInfo] = dict(zip(map(GPS, (1, 2, 3, 4)), ("S", (33, 51, 36), "E", (151, 12, 0)), strict=True))
    Image.fromarray(scene(1)).save(path := folder / f"dated.{suffix}", exif=exif.tobytes())
    library.scan()
    photos = library.photos()
    dated, plain = photos.records([photos.find(path), 0])
    assert (dated.taken, dated.place) == (datetime(1965, 3, 4, 5, 6, 7), pytest.approx((-33.86, 151.2)))
    assert (plain.taken, plain.place) == (None, None)


@pytest.mark.parametrize("written", ["0000:00:00 00:00:00", "    :  :     :  :  ", "9999:12:31 99:99:99", "today"])
def test_an_unset_clock_and_no_fix_are_unknown(written):
    exif = Image.Exif()
    exif[IFD.Exif] = {Tag.DateTimeOriginal: written}
    exif[IFD.GPSInfo] = {1: "N", 2: (0, 0, 0), 3: "E", 4: (0, 0, 0)}
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", exif=exif.tobytes())
    assert read_exif(file.getvalue()) == (None, None)


def test_a_stopped_scan_keeps_what_it_reported_and_readers_see_it_meanwhile(tmp_path, folder, described, monkeypatch):
    monkeypatch.setattr(scanning, "COMMIT_PHOTOS", 2)
    monkeypatch.setenv("LOOKALIKE_THREADS", "1")
    library, stop = Library(tmp_path / "l"), threading.Event()

    def progress(scan):
        assert len(Library(library.path).photos()) == scan.added == scan.done
        if scan.added >= 4:
            stop.set()

    stopped = library.scan(folder, features="sift", stop=stop, progress=progress)
    assert (stopped.stage, stopped.total) == ("describing", 8) and 4 <= stopped.added < 8
    assert counts(library.scan()) == {"added": 8 - stopped.added} and len(described) == 8


def test_a_watch_follows_the_files_and_lets_another_scan_in(tmp_path, folder, monkeypatch):
    monkeypatch.setattr(scanning, "_PAUSE", 0.02)
    monkeypatch.setattr(scanning, "_SETTLING", 0.05)
    (inbox := tmp_path / "inbox").mkdir()
    library, stop, rounds = Library(tmp_path / "l"), threading.Event(), Queue()
    options = {
        "features": "sift",
        "watch": True,
        "stop": stop,
        "progress": lambda s: s.stage == "done" and rounds.put(s),
    }
    (thread := threading.Thread(target=library.scan, args=[inbox], kwargs=options)).start()

    def wait_for(name, count):
        assert any(getattr(rounds.get(timeout=60), name) == count for _ in range(1000))

    try:
        wait_for("added", 0)
        save(scene(1), tmp_path / "new.jpg").rename(inbox / "new.jpg")
        wait_for("added", 1)
        Library(library.path).scan(folder)
        wait_for("unchanged", 9)
        (folder / "a/0.jpg").unlink()
        wait_for("removed", 1)
    finally:
        stop.set()
        thread.join()


@pytest.mark.posix
def test_a_watch_ends_and_leaves_nothing_when_its_library_is_deleted(library, monkeypatch):
    monkeypatch.setattr(scanning, "_PAUSE", 0)
    with pytest.raises(LibraryError, match="there is no library"):
        library.scan(watch=True, progress=lambda scan: scan.stage == "done" and shutil.rmtree(library.path))
    assert not library.path.exists()


def test_a_watch_leaves_a_file_alone_while_it_is_being_written(library, folder, monkeypatch):
    monkeypatch.setattr(scanning, "_PAUSE", 0)
    monkeypatch.setattr(scanning, "_SETTLING", 3600)
    stop = threading.Event()

    def progress(scan):
        if scan.stage == "done":
            stop.set() if (folder / "half.jpg").exists() else (folder / "half.jpg").write_bytes(b"\xff\xd8")

    assert library.scan(watch=True, stop=stop, progress=progress).failures == ()


def test_a_library_made_another_way_is_refused_until_a_scan_renews_it(library, held, monkeypatch):
    before = held(library)
    monkeypatch.setattr(scanning, "_RECIPE", "later")
    with pytest.raises(LibraryError, match="run `lookalike scan` again"):
        library.photos()
    assert counts(library.scan()) == {"added": 8}
    assert held(library) == before and not list(library.path.glob("*.1.bin"))


def test_mistakes_are_named_and_make_nothing(library, folder, gallery, tmp_path):
    (tmp_path / "empty").mkdir()
    new = Library(tmp_path / "new")
    for action, cause in [
        (new.scan, "no library at .*give `scan` a folder"),
        (new.photos, "no library at .*`lookalike scan` makes one"),
        (lambda: new.scan(tmp_path / "typo"), "typo: no such file or folder"),
        (lambda: new.scan(tmp_path / "empty"), "no photos to use"),
        (lambda: new.scan(""), "path is empty"),
        (lambda: new.scan(scene(1)), "only photos that are files"),
        (lambda: new.scan(library), "is a library"),
        (lambda: library.scan(features="rootsift"), "was made with sift"),
        (Library(folder).scan, "not a library: name one before the photos"),
        (lambda: Library(folder).scan(folder), "not a library: it holds other files"),
        (lambda: Library(gallery.path).scan(folder), "not a library: it is a gallery"),
        (lambda: Gallery(library.path).learn(folder), "not a gallery: it is a library"),
        (lambda: Library(tmp_path / "x.photoslibrary/l").scan(folder, features="sift"), "Apple Photos"),
    ]:
        with pytest.raises(LookalikeError, match=cause):
            action()
    assert not new.path.exists() and len(library.photos()) == 8


def test_the_command_sums_up_and_passes_over_a_library_among_the_photos(command, folder):
    (folder / "bad.jpg").touch()
    done = command("scan", folder / "index", folder, "--features", "sift")
    assert (done.returncode, done.stdout) == (1, "8 photos: 8 added, 1 unreadable\n")
    assert done.stderr == f"{folder / 'bad.jpg'}: the file is empty\npassed over lookalike libraries: 1\n"
    (folder / "bad.jpg").unlink()
    done = command("scan", "index", cwd=folder)
    assert (done.returncode, done.stdout) == (0, "8 photos: no change\n")
