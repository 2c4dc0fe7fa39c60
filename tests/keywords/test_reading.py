from collections import Counter

import pytest

from lookalike.errors import PhotoError
from lookalike.gallery.labelling import NO_KEYWORD, UNUSABLE_KEYWORD, find_examples
from lookalike.keywords import KeywordChoice, read_keywords, undo_keywords, write_keywords
from lookalike.keywords.sidecars import MAX_SIDECAR_BYTES
from lookalike.photos.labels import Labelling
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


@pytest.mark.parametrize(("suffix", "charset"), [("jpg", "Latin"), ("jpg", "UTF8"), ("tif", "UTF8")])
def test_iptc_keywords_keep_their_accents(tmp_path, scene, exiftool, suffix, charset):
    photo = tmp_path / f"photo.{suffix}"
    scene().save(photo)
    exiftool(photo, "-charset", f"iptc={charset}", "-IPTC:Keywords=café", "-IPTC:Keywords=sky")
    assert read_keywords(photo) == {"café", "sky"}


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
                "newer": xmp(record('{"version":2}')),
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
