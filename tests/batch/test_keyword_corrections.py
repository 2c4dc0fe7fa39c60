import shutil

import pytest
from scenes import save, scene

from lookalike import Gallery
from lookalike.api import Tally
from lookalike.keywords import write_keywords
from lookalike.photos.labels import Labelling


def write(gallery, source):
    gallery.identify(source, method="feature-vote", write_keywords=True, tally=(tally := Tally()))
    return tally


def test_a_copy_of_a_gallery_leaves_the_originals_keywords_and_a_moved_one_retracts_its_own(gallery, tmp_path):
    copy = Gallery(shutil.copytree(gallery.path, tmp_path / "copy"))
    photo = save(scene(7), tmp_path / "library/a.jpg")
    gallery.learn(photo, label="gate")
    assert write(gallery, photo).added == {"gate": 1}
    assert write(copy, photo).removed == {}
    moved = Gallery(gallery.path.rename(tmp_path / "moved"))
    moved.forget(label="gate")
    assert write(moved, photo).removed == {"gate": 1}


@pytest.mark.parametrize("name", ["2.jpg.xmp", "2.xmp", "2.NEF.xmp"])
def test_a_keyword_that_the_user_deleted_is_learned_as_absent(gallery, library, name):
    (library / "arch/2.NEF").write_bytes(b"never decoded")
    write(gallery, library / "arch")
    write_keywords(library / "arch/3.jpg", [], scope=["arch"], question="identify")  # a retraction says nothing
    sidecar = library / "arch" / name
    sidecar.write_bytes(sidecar.read_bytes().replace(b"<rdf:li>arch</rdf:li>", b""))
    (lesson,) = gallery.learn(library / "arch", from_keywords=True)
    assert lesson.example.labelling == Labelling(absent=frozenset(["arch"]))
