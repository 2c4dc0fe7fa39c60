import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from lookalike.keywords import KeywordChange, undo_keywords, write_keywords

RATED = "-XMP:Rating=5", "-XMP:Label=Red", "-XMP:Title=Tower", "-XMP:Description=Caption", "-XMP:Creator=Someone"
IN_IPTC = "-IPTC:Caption-Abstract=Caffè", "-IPTC:CopyrightNotice=Mine"
IN_EXIF = "-EXIF:Rating=4", "-EXIF:Artist=Zoë", "-EXIF:Copyright=Mine", "-EXIF:UserComment=Caption"
FORMAT_1 = (
    '<lookalike:Record xmlns:lookalike="urn:lookalike:xmp/">{"claims":{"sky":"id"},"created":true,"seeded":true,'
    '"added":["TagsList:sky","hierarchicalSubject:sky","subject:sky"],"version":1,"written":["sky"],'
    '"mirrors":["TagsList","hierarchicalSubject","subject"]}</lookalike:Record>'
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def write(photo):
    return write_keywords(photo, ["sky"], scope=["sky"])


def sidecar(photo):
    return Path(f"{photo}.xmp")


def in_darktable(photo, home):
    """Stars, colours and captions as a fresh darktable imports them, and the tags."""
    core = "--configdir", home, "--cachedir", home, "--library", home / "library.db", "--disable-opencl"
    line = "darktable-cli", photo, home / "out.jpg", "--core", *core, "--conf", "write_sidecar_files=never"
    subprocess.run(line, capture_output=True, check=True)
    queries = "flags & 7 FROM images", "color FROM color_labels", "key, value FROM meta_data WHERE key < 5"
    with closing(sqlite3.connect(home / "library.db")) as library, closing(sqlite3.connect(home / "data.db")) as data:
        shown = [sorted(library.execute(f"SELECT {query}")) for query in queries]
        return shown, {name for (name,) in data.execute("SELECT name FROM tags")}


@needs("darktable-cli")
@pytest.mark.parametrize("assignments", [RATED, IN_IPTC, IN_EXIF], ids=["XMP", "IPTC", "EXIF"])
def test_darktable_shows_all_that_it_showed_without_the_sidecar(photo, exiftool, tmp_path_factory, assignments):
    exiftool(photo, "-IPTC:CodedCharacterSet=UTF8", *assignments)
    before, _ = in_darktable(photo, tmp_path_factory.mktemp("darktable"))
    write(photo)
    after, tags = in_darktable(photo, tmp_path_factory.mktemp("darktable"))
    assert before[2] and after == before and "sky" in tags


@needs("exiv2")
def test_exiv2_finds_all_of_the_photos_xmp_in_the_sidecar(photo, exiftool):
    def read(path):
        return set(subprocess.run(["exiv2", "-PXkv", path], capture_output=True, check=True).stdout.splitlines())

    exiftool(photo, *RATED, "-XMP:RegionName=Anna", "-XMP:RegionAreaX=0.5", "-XMP:Title-it=Torre")
    write(photo)
    assert len(read(photo)) > 7 and read(photo) < read(sidecar(photo))


def test_a_sidecar_of_format_1_is_mended_once_and_keeps_what_the_user_put_there(photo, xmp, exiftool):
    exiftool(photo, *RATED)
    sidecar(photo).write_bytes(xmp(FORMAT_1, subject=["sky"], hierarchy=["sky"], tags=["sky"]))
    exiftool(sidecar(photo), "-XMP:Title=Mine")
    assert write(photo) == KeywordChange()
    found, mended = exiftool(sidecar(photo)), sidecar(photo).read_bytes()
    assert (found["XMP-xmp:Rating"], found["XMP-dc:Creator"], found["XMP-dc:Title"]) == (5, ["Someone"], "Mine")
    write(photo)
    assert sidecar(photo).read_bytes() == mended


def test_a_copy_follows_its_original_until_the_user_changes_or_deletes_it(photo, exiftool):
    exiftool(photo, *RATED)
    write(photo)
    exiftool(sidecar(photo), "-XMP:Rating=2", "-XMP:Creator=")
    exiftool(photo, "-XMP:Rating=4", "-XMP:Title=Torre", "-XMP:Label=", "-XMP:City=Porto")
    for step in write, undo_keywords:
        step(photo)
        found = {name.partition(":")[2]: value for name, value in exiftool(sidecar(photo)).items()}
        expected = {"Rating": 2, "Creator": None, "Title": "Torre", "Label": None, "City": "Porto"}
        assert {name: found.get(name) for name in expected} == expected


@pytest.mark.parametrize("stripped", [False, True])
def test_undo_removes_a_sidecar_of_copies_unless_they_are_the_last(photo, scene, exiftool, stripped):
    exiftool(photo, *RATED)
    write(photo)
    exiftool(sidecar(photo), "-XMPToolkit=another")  # which lays it all out anew
    if stripped:
        scene().save(photo)
    undo_keywords(photo)
    assert sidecar(photo).exists() == stripped
    assert not stripped or exiftool(sidecar(photo))["XMP-xmp:Rating"] == 5


def test_a_long_sidecar_repeats_the_short_one_but_not_how_the_raw_file_is_developed(photo, xmp, exiftool):
    photo.with_suffix(".CR2").touch()
    (short := photo.with_suffix(".xmp")).write_bytes(xmp())
    kept = "-XMP:DateTimeOriginal=2020:01:02 03:04:05", "-XMP:GPSLatitude=41.1", "-XMP:Description=Porto"
    exiftool(short, *kept, "-XMP-crs:Exposure2012=1", "-XMP-tiff:Orientation#=6")
    exiftool(photo, *RATED)
    write(photo)
    found = exiftool(sidecar(photo))
    left_out = exiftool(short).items() - [item for item in found.items() if not isinstance(item[1], list)]
    assert {name for name, _ in left_out if name.startswith("XMP")} == {
        *("XMP-crs:Exposure2012", "XMP-tiff:Orientation", "XMP-darktable:History_end", "XMP-x:XMPToolkit")
    }
    assert found["XMP-xmp:Rating"] == 5


def test_a_sidecar_of_the_users_gains_nothing_but_keywords(photo, xmp, exiftool):
    exiftool(photo, *RATED)
    sidecar(photo).write_bytes(xmp())
    write(photo)
    assert b"Rating" not in sidecar(photo).read_bytes()
