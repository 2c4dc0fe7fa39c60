import shutil

import pytest

from lookalike import Gallery, LookalikeError

VOTE = {"method": "feature-vote"}
RELEASED = "<!doctype html>\n<html>\n<head>\n<title>lookalike: identify by auto on sift: 6 examples</title>"


def test_a_report_names_files_but_none_of_the_users_folders(examples, photos, tmp_path):
    home = shutil.copytree(examples, tmp_path / "private-home")
    gallery = Gallery(home.with_name("private-gallery"))
    gallery.learn(home, features="sift")
    gallery.learn(home / "arch/0.jpg", label="arch", box=(0, 0, 200, 200))
    shutil.copy(photos / "arch/2.jpg", home / "mistaken.jpg")
    (home / "damaged.jpg").write_text("no photo")
    (home / "test.csv").write_text(
        f"image,labels\n{home}/mistaken.jpg,tower\n{home}/damaged.jpg,arch\n../private-home/arch/1.jpg,arch\n"
    )
    for sources, names in ([home / "test.csv"], ["mistaken.jpg", "damaged.jpg", ": 1.jpg"]), ([], [": 0.jpg"]):
        assert gallery.evaluate(*sources, **VOTE, report=tmp_path / "report.html").warnings
        page = (tmp_path / "report.html").read_text()
        assert "private-" not in page and tmp_path.name not in page and all(name in page for name in names)


@pytest.mark.parametrize("edit", [lambda page: "<h1>My site</h1>", lambda page: page.replace("<h1>", "<h1>My ")])
def test_a_report_replaces_only_an_unedited_report(gallery, tmp_path, edit):
    (path := tmp_path / "index.html").write_text(RELEASED)
    for _ in range(2):
        gallery.evaluate(**VOTE, verb="tag", report=path)
    path.write_text(theirs := edit(path.read_text()))
    with pytest.raises(LookalikeError, match="--overwrite"):
        gallery.evaluate(**VOTE, verb="tag", report=path)
    assert path.read_text() == theirs
