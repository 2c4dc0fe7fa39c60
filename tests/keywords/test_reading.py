import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from PIL.PngImagePlugin import PngInfo

from lookalike.errors import PhotoError
from lookalike.gallery.labelling import NO_KEYWORD, UNUSABLE_KEYWORD, find_examples
from lookalike.keywords import KeywordChoice, keywords_of_photo, read_keywords, undo_keywords, write_keywords
from lookalike.keywords.fields import level_keys
from lookalike.keywords.sidecars import MAX_SIDECAR_BYTES
from lookalike.photos.labels import Labelling
from lookalike.photos.opening import PHOTO, RAW, kind_of
from lookalike.photos.reading import read_photo


@pytest.mark.parametrize("name", ["photo.jpg.xmp", "photo.xmp", "photo.XMP"])
def test_each_keyword_is_read_once_with_its_hierarchy(photo, xmp, name):
    photo.with_name(name).write_bytes(
        xmp(
            subject=["Pisa", "Tower", "2024", "darktable", "changed", "AC/DC"],
            hierarchy=["Pisa|Tower", "darktable|changed", "AC/DC"],
            tags=["Pisa/Tower", "People/Zoe\u0308", "AC/DC"],
        )
    )
    assert read_keywords(photo) == {"Pisa|Tower", "2024", "People|Zoë", "AC/DC"}


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif"])
def test_embedded_xmp_counts_until_a_sidecar_has_keywords(tmp_path, scene, xmp, suffix):
    photo = tmp_path / f"photo.{suffix}"
    scene().save(photo, xmp=xmp(subject=["old"]))
    photo.with_suffix(".xmp").write_bytes(xmp(hierarchy=["darktable|changed"]))
    assert read_keywords(photo) == {"old"}
    photo.with_suffix(".xmp").write_bytes(xmp(subject=["new"]))
    assert read_keywords(photo) == {"new"}


@pytest.mark.parametrize(("suffix", "charset"), [("jpg", "Latin"), ("jpg", "UTF8"), ("tif", "UTF8"), ("png", "UTF8")])
def test_iptc_keywords_keep_their_accents(tmp_path, scene, exiftool, suffix, charset):
    photo = tmp_path / f"photo.{suffix}"
    scene().save(photo)
    exiftool(photo, "-charset", f"iptc={charset}", "-IPTC:Keywords=café", "-IPTC:Keywords=sky")
    assert read_keywords(photo) == {"café", "sky"}


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_windows_tags_are_read_from_exif(tmp_path, scene, exiftool, suffix):
    scene().save(photo := tmp_path / f"photo.{suffix}")
    exiftool(photo, "-XPKeywords=Porto; 東京")
    assert read_keywords(photo) == {"Porto", "東京"}


@pytest.mark.parametrize("suffix", ["gif", "png", "tif"])
def test_xmp_is_read_wherever_the_format_keeps_it(tmp_path, scene, exiftool, suffix):
    scene().save(photo := tmp_path / f"photo.{suffix}")
    exiftool(photo, "-XMP:Subject=café")
    assert read_keywords(photo) == {"café"}


def test_a_pngs_keywords_may_be_packed_and_follow_its_pixels(tmp_path, scene):
    info = PngInfo()
    info.add_text("Raw profile type iptc", "\niptc\n 20\n3842494d0404000000000008\n1c02190003736b79\n", zip=True)
    scene().save(photo := tmp_path / "photo.png", pnginfo=info)
    data = photo.read_bytes()
    text, pixels = data.index(b"zTXt") - 4, data.index(b"IDAT") - 4
    photo.write_bytes(data[:text] + data[pixels:-12] + data[text:pixels] + data[-12:])
    assert read_keywords(photo) == {"sky"}


@pytest.mark.parametrize("junk", [b"\0\0\xff", b'<?xpacket end="w"?>\x01', b'f:RDF></x:xmpmeta><?xpacket end="w"?>'])
def test_junk_after_xmp_hides_nothing(photo, scene, xmp, junk):
    scene().save(photo, xmp=xmp(subject=["inside"]) + junk)
    assert read_keywords(photo) == {"inside"}
    photo.with_suffix(".xmp").write_bytes(xmp(subject=["beside"]) + junk)
    write_keywords(photo, ["sky"], scope=[])
    assert read_keywords(photo) == {"beside"}


@pytest.mark.parametrize("slash", ["", "/"])
@pytest.mark.parametrize("subject", [[], ["Anna"], ["People/Anna"]])
def test_windows_hierarchies_are_read(photo, scene, xmp, slash, subject):
    items = "<rdf:Bag><rdf:li>People/Anna</rdf:li></rdf:Bag>"
    windows = f'<LastKeywordXMP xmlns="http://ns.microsoft.com/photo/1.0{slash}">{items}</LastKeywordXMP>'
    scene().save(photo, xmp=xmp(windows, subject=subject))
    assert read_keywords(photo) == {"People|Anna"}


def test_a_raw_files_own_keywords_are_read_whether_or_not_it_is_a_tiff(raw, xmp):
    assert read_keywords(raw) == {"inside"}
    (other := raw.with_name("other.cr3")).write_bytes(b"\0\0\0\x18ftypcrx " + xmp(subject=["boxed"]) + b"\xff" * 99)
    assert keywords_of_photo([raw, other]) == ({"inside", "boxed"}, set())


@pytest.mark.skipif("LOOKALIKE_SAMPLES" not in os.environ, reason="LOOKALIKE_SAMPLES names no folder of real files")
def test_real_files_give_exiftools_keywords(tmp_path, photo):
    """Each photo without its sidecars, and each sidecar beside a photo that has no keywords."""
    names = "Subject", "HierarchicalSubject", "TagsList", "LastKeywordXMP", "IPTC:Keywords", "XPKeywords"
    for path in Path(os.environ["LOOKALIKE_SAMPLES"]).rglob("*.*"):
        if path.suffix != ".xmp" and kind_of(path) not in (PHOTO, RAW):
            continue
        line = ["exiftool", "-j", "-struct", "-charset", "iptc=UTF8", *(f"-{name}" for name in names), path]
        found = json.loads(subprocess.run(line, capture_output=True).stdout)[0]
        lists = [found.get(name.removeprefix("IPTC:"), []) for name in names]
        words = [str(word) for each in lists for word in (each if isinstance(each, list) else [each])]
        levels = level_keys(word.replace("/", "|").replace(";", "|") for word in words)
        internal = level_keys(word for word in words if word.startswith("darktable|"))
        copy = Path(shutil.copyfile(path, tmp_path / f"{'photo' if path.suffix == '.xmp' else 'alone'}{path.suffix}"))
        try:
            assert level_keys(read_keywords(photo if path.suffix == ".xmp" else copy)) == levels - internal, path
        except PhotoError:
            with pytest.raises(PhotoError):
                read_photo(path, 50)
            assert not levels


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ((), {"Places|Pisa|Tower", "Places|Rome", "Pisa cake", "a [b]"}),
        (("places",), {"Places|Pisa|Tower", "Places|Rome"}),
        (("Pisa",), {"Places|Pisa|Tower"}),
        (("Places|P*", "a [b]"), {"Places|Pisa|Tower", "a [b]"}),
    ],
)
def test_a_pattern_chooses_whole_levels_and_all_below_them(patterns, expected):
    assert KeywordChoice(patterns).choose(["Places|Pisa|Tower", "Places|Rome", "Pisa cake", "a [b]"]) == expected


def test_examples_take_chosen_keywords_and_not_folder_names(tmp_path, scene, xmp):
    (tmp_path / "trip").mkdir()
    for name, keywords in {"a": ["sky", "sea"], "b": ["dog"], "c": [], "d": ["s;x"]}.items():
        scene().save(tmp_path / f"trip/{name}.jpg", xmp=xmp(subject=keywords))
    write_keywords(tmp_path / "trip/c.jpg", ["sky"], scope=[])
    counts = Counter()
    examples = find_examples(tmp_path, keywords=KeywordChoice(("s*",)), passed_over=counts)
    assert [entry.labelling for entry in examples] == [Labelling(frozenset(["sky", "sea"])), Labelling(), Labelling()]
    assert counts == {NO_KEYWORD: 1, UNUSABLE_KEYWORD: 1, "sidecars": 1}


@pytest.mark.parametrize("kind", ["external", "bomb", "link", "huge", "cut", "other", "record", "newer"])
def test_a_hostile_or_damaged_sidecar_fails_one_photo_and_is_left_alone(photo, xmp, kind):
    secret, sidecar = photo.with_name("secret.txt"), photo.with_suffix(".xmp")
    secret.write_bytes(xmp(subject=["hidden"]))
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    record = '<Record xmlns="urn:lookalike:xmp/">{}</Record>'.format
    if kind == "link":
        sidecar.symlink_to(secret)
    else:
        sidecar.write_bytes(
            {
                "external": f'<!DOCTYPE x [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'.encode() + xmp(subject=["&e;"]),
                "bomb": f'<!DOCTYPE x [<!ENTITY e0 "ha">{laughs}]>'.encode() + xmp(subject=["&e9;"]),
                "huge": xmp() + b" " * (MAX_SIDECAR_BYTES if kind == "huge" else 0),
                "cut": xmp()[:-20],
                "other": b"<html/>",
                "record": xmp(record('{"version":1,"claims":[3]}')),
                "newer": xmp(record('{"version":99}')),
            }[kind]
        )
    before = sidecar.read_bytes()
    (entry,) = find_examples(photo, keywords=KeywordChoice())
    for attempt in (
        lambda: read_photo(entry.image, 500),
        lambda: write_keywords(photo, ["sky"], scope=[]),
        lambda: undo_keywords(photo),
    ):
        with pytest.raises(PhotoError, match=r"the sidecar photo\.xmp: ") as caught:
            attempt()
        assert "hidden" not in str(caught.value)
    assert sidecar.read_bytes() == before
