from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest

from lookalike.errors import LookalikeError, PhotoError
from lookalike.keywords import KeywordChange, embedded, read_keywords, undo_keywords, write_keywords
from lookalike.photos.reading import encode_jpeg, read_photo


def embed(photo, *keywords):
    return write_keywords(photo, keywords, scope=["sky", "sea"], embed=True)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif", "heic"])
def test_embedding_keeps_the_pixels_and_can_be_undone(tmp_path, scene, exiftool, suffix):
    photo = tmp_path / f"photo.{suffix}"
    (pillow_heif.from_pillow(scene()) if suffix == "heic" else scene()).save(photo)
    pixels = read_photo(photo, 500).pixels
    assert embed(photo, "Pisa|Tower").added == ("Pisa|Tower",)
    assert exiftool(photo)["XMP-lr:HierarchicalSubject"] == ["Pisa|Tower"]
    assert read_keywords(photo) == set() and embed(photo, "Pisa|Tower") == KeywordChange()
    assert undo_keywords(photo).removed == ("Pisa|Tower",)
    assert not [name for name in exiftool(photo) if name.startswith("XMP")]
    assert np.array_equal(read_photo(photo, 500).pixels, pixels)
    assert list(tmp_path.iterdir()) == [photo]


@pytest.mark.parametrize("name", ["-all=.jpg", "a\n-ver.jpg", "%d%f |.jpg"])
def test_names_and_keywords_stay_text(touch, scene, exiftool, name):
    scene().save(name)
    keywords = ["$Make ${x}", "-all=", "<a> &amp", "東京 😀"]
    embed(Path(name), *keywords)
    assert exiftool(Path(name).rename("plain.jpg"))["XMP-dc:Subject"] == keywords


def test_iptc_keywords_are_carried_into_xmp_and_ours_are_retracted_from_both(photo, exiftool):
    exiftool(photo, "-IPTC:Keywords=mine", "-Artist=me")
    embed(photo, "sky")
    assert exiftool(photo)["XMP-dc:Subject"] == ["mine", "sky"]
    exiftool(photo, "-IPTC:Keywords+=sky")  # as Lightroom does
    assert read_keywords(photo) == {"mine"}
    undo_keywords(photo)
    after = exiftool(photo)
    assert (after["IPTC:Keywords"], after["IFD0:Artist"]) == ("mine", "me") and "XMP-dc:Subject" not in after


def test_a_sidecar_is_kept_in_step_and_a_deletion_in_either_holds_for_both(photo, xmp, exiftool):
    sidecar = photo.with_suffix(".xmp")
    sidecar.write_bytes(xmp())
    embed(photo, "sky", "sea")
    exiftool(sidecar, "-XMP-digiKam:TagsList-=sky")  # as Immich does
    embed(photo, "sky", "sea")
    assert exiftool(photo)["XMP-dc:Subject"] == exiftool(sidecar)["XMP-dc:Subject"] == ["sea"]


def test_a_link_stays_a_link_and_permissions_stay(photo, exiftool):
    link = photo.with_name("link.jpg")
    link.symlink_to(photo)
    photo.chmod(0o640)
    embed(link, "sky")
    assert link.is_symlink() and photo.stat().st_mode & 0o777 == 0o640
    assert exiftool(photo)["XMP-dc:Subject"] == ["sky"]


def test_hard_links_stay_one_file(photo, exiftool):
    (link := photo.with_name("link.jpg")).hardlink_to(photo)
    assert embed(photo, "sky").added == ("sky",)
    assert link.samefile(photo) and exiftool(Path(f"{photo}.xmp"))["XMP-dc:Subject"] == ["sky"]
    undo_keywords(photo)
    link.unlink()
    embed(photo, "sky")
    link.hardlink_to(photo)
    with pytest.raises(PhotoError, match="hard link"):
        undo_keywords(photo)
    assert link.samefile(photo)


def test_our_keywords_are_retracted_from_windows_lists_too(photo, exiftool):
    exiftool(photo, "-XPKeywords=mine", "-LastKeywordXMP=mine")
    embed(photo, "sky")
    exiftool(photo, "-XPKeywords=mine;sky", "-LastKeywordXMP+=sky")
    assert read_keywords(photo) == {"mine"}
    embed(photo, "sea")
    after = exiftool(photo)
    assert (after["IFD0:XPKeywords"], after["XMP-microsoft:LastKeywordXMP"]) == ("mine", ["mine"])


def test_a_format_that_cannot_hold_keywords_gets_a_sidecar(tmp_path, scene):
    scene().save(tmp_path / "a.bmp")
    embed(tmp_path / "a.bmp", "sky")
    assert b"sky" in (tmp_path / "a.bmp.xmp").read_bytes()


@pytest.mark.parametrize("container", [False, True])
def test_jpeg_xl_holds_keywords_if_it_has_a_container(tmp_path, scene, exiftool, container):
    (photo := tmp_path / "a.jxl").write_bytes(imagecodecs.jpegxl_encode(np.asarray(scene()), usecontainer=container))
    embed(photo, "sky")
    assert exiftool(photo if container else tmp_path / "a.jxl.xmp")["XMP-dc:Subject"] == ["sky"]
    assert undo_keywords(photo).removed == ("sky",)


def test_a_copy_with_other_pixels_never_replaces_the_original(photo, scene, exiftool, monkeypatch):
    other = photo.with_name("other.jpg")
    other.write_bytes(encode_jpeg(np.asarray(scene(seed=1))))
    run = embedded._run_exiftool
    monkeypatch.setattr(embedded, "_run_exiftool", lambda _, assignments: run(other, assignments))
    before = photo.read_bytes()
    with pytest.raises(PhotoError, match="other pixels"):
        embed(photo, "sky")
    assert photo.read_bytes() == before


def test_a_missing_exiftool_is_named_and_is_not_one_photos_fault(photo, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(LookalikeError, match="ExifTool") as caught:
        embed(photo, "sky")
    assert not isinstance(caught.value, PhotoError)
