import shutil

import numpy as np
import pytest
from scenes import save, scene

from lookalike import LookalikeError
from lookalike.api import Tally, undo_keywords

EACH = {"arch": 2, "bridge": 2, "tower": 2}


def write(gallery, *sources, verb="identify", **options):
    tally = Tally()
    list(gallery.answers(verb, *sources, method="feature-vote", write_keywords=True, tally=tally, **options))
    return tally


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("verb", ["identify", "tag"])
def test_keywords_are_counted_written_once_and_undone_after_a_move(gallery, library, photos, tmp_path, verb):
    options = {"verb": verb, "output": tmp_path / "out.csv"}
    assert write(gallery, library, dry_run=True, **options).added == EACH
    assert files(library) == files(photos)
    real = write(gallery, library, **options)
    assert (real.added, real.resumed) == (EACH, 6)
    assert b">bridge<" in (library / "bridge/2.jpg.xmp").read_bytes()
    written = files(library)
    assert write(gallery, library, **options).keywords_changed == 0
    moved = library.rename(tmp_path / "moved")
    assert undo_keywords(moved, dry_run=True).removed == EACH
    assert files(moved) == written
    assert undo_keywords(moved).removed == EACH
    assert files(moved) == files(photos)


def test_a_later_run_retracts_a_label_that_the_gallery_no_longer_has(gallery, library):
    write(gallery, library)
    gallery.rename("arch", "gate")
    tally = write(gallery, library)
    assert (tally.added, tally.removed, tally.keywords_changed) == ({"gate": 2}, {"arch": 2}, 2)


def test_identify_and_tag_and_regions_leave_each_others_keywords(gallery, tmp_path):
    both = save(np.hstack([scene(0), scene(1)]), tmp_path / "both.jpg")
    assert write(gallery, both, verb="tag").added == {"arch": 1, "bridge": 1}
    assert write(gallery, both).removed == {}
    undo_keywords(both)
    assert write(gallery, both, box=(0, 0, 320, 240)).added == {"arch": 1}
    assert write(gallery, both, min_confidence=1).removed == {}
    assert write(gallery, both, min_confidence=1, box=(0, 0, 320, 240)).removed == {"arch": 1}


def test_a_raw_file_and_its_twin_are_described_once_and_both_get_the_keywords(gallery, library, extractions):
    (raw := library / "arch/2.NEF").write_bytes(b"never decoded")
    before = files(library)
    tally = write(gallery, library / "arch")
    assert (tally.done, tally.failed, tally.added, len(extractions)) == (2, 0, {"arch": 2}, 2)
    for name in "2.xmp", "2.NEF.xmp", "2.jpg.xmp":
        assert b">arch<" in raw.with_name(name).read_bytes()
    written = files(library)
    write(gallery, library / "arch")
    assert files(library) == written
    undo_keywords(library)
    assert files(library) == before


def test_a_photo_that_cannot_be_read_keeps_its_keywords(gallery, library):
    write(gallery, library / "arch")
    (library / "arch/2.jpg").write_bytes(b"")
    before = files(library)
    assert write(gallery, library / "arch").failed == 1
    assert files(library) == before


def test_regions_of_one_photo_add_up(gallery, tmp_path):
    save(np.hstack([scene(0), scene(1)]), tmp_path / "both.jpg")
    (table := tmp_path / "list.csv").write_text('image,box\nboth.jpg,"0,0,320,240"\nboth.jpg,"320,0,640,240"\n')
    tally = write(gallery, table)
    assert (tally.added, tally.removed) == ({"arch": 1, "bridge": 1}, {})
    assert write(gallery, table).keywords_changed == 0


def test_a_damaged_sidecar_warns_and_stops_nothing(gallery, library):
    (library / "arch/2.jpg.xmp").write_text("<not xmp")
    with pytest.warns(UserWarning, match="2.jpg: keywords not written"):
        tally = write(gallery, library)
    assert (tally.done, tally.keywords_failed, tally.keywords_changed) == (6, 1, 5)
    assert (library / "arch/2.jpg.xmp").read_text() == "<not xmp"


@pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")
def test_embedding_does_not_undo_the_resuming(gallery, library, tmp_path):
    photo, options = library / "arch/2.jpg", {"embed": True, "output": tmp_path / "out.csv"}
    assert write(gallery, photo, **options).added == {"arch": 1}
    assert b">arch<" in photo.read_bytes()
    again = write(gallery, photo, **options)
    assert (again.resumed, again.keywords_changed) == (1, 0)


@pytest.mark.parametrize("option", ["embed", "dry_run"])
def test_keyword_options_need_write_keywords(gallery, photos, option):
    with pytest.raises(LookalikeError, match="goes with --write-keywords"):
        gallery.identify(photos, **{option: True})
