import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
from scenes import save, scene

from lookalike.cli import learn


def test_learn_counts_by_label_and_says_what_it_knew(cli, examples, tmp_path):
    line = "learn", tmp_path / "g", examples, "--features", "sift"
    assert cli(*line, "--dry-run").stdout.endswith(f"      2  tower\nWould add 6 examples to {tmp_path / 'g'}\n")
    assert "Added 6 examples" in cli(*line).stdout
    again = cli(*line)
    assert (again.exit_code, again.stdout.endswith("; 6 already known\n")) == (0, True)


def test_dated_folders_are_not_learned_without_a_yes(cli, tmp_path, monkeypatch):
    for year in 2019, 2020:
        save(scene(year), tmp_path / "in" / str(year) / "a.jpg")
    line = "learn", tmp_path / "g", tmp_path / "in", "--features", "sift"
    refused = cli(*line, input="y\n")  # nobody is there to ask
    assert (refused.exit_code, refused.stderr.count("\n"), "(2019, 2020)" in refused.stderr) == (2, 1, True)
    assert "Would add 2 examples" in cli(*line, "--dry-run").stdout
    monkeypatch.setattr(learn, "sys", SimpleNamespace(stdin=SimpleNamespace(isatty=lambda: True)))
    assert (cli(*line, input="\n").exit_code, (tmp_path / "g").exists()) == (2, False)
    assert "Added 2 examples" in cli(*line, input="y\n").stdout
    assert "2 already known" in cli(*line, "--label-from", "folder").stdout
    assert "2 already known" in cli(*line).stdout  # they are the gallery's labels now


def test_remarks_are_not_failures_but_a_bad_photo_is(cli, gallery, examples, tmp_path):
    blank = save(scene(0) * 0, tmp_path / "blank.png")
    done = cli("learn", gallery.path, blank, examples / "arch/0.jpg", "--label", "Arch")
    assert done.exit_code == 0
    for remark in "weak example", "--replace corrects", "differ only in case":
        assert remark in done.stderr
    assert cli("learn", gallery.path, blank, tmp_path / "gone.jpg", "--label", "x").exit_code == 1
    assert cli("learn", gallery.path, tmp_path / "gone.jpg", "--label", "x").exit_code == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no label"),
        (["--label", "a", "--no-label"], "either"),
        (["--label", " "], "cannot be empty"),
        (["--label", "a", "--box", "1,2,3"], "four numbers"),
        (["--label", "a", "--features", "orb"], "not a kind of feature"),
    ],
)
def test_bad_options_are_one_line(cli, gallery, photos, options, message):
    done = cli("learn", gallery.path, photos / "arch/2.jpg", *options)
    assert (done.exit_code, done.stderr.count("\n"), message in done.stderr) == (2, 1, True)


def test_forget_shows_what_and_asks_first(cli, gallery):
    for reply in "", "n\n":
        done = cli("forget", gallery.path, "--label", "arch", input=reply)
        assert (done.exit_code, done.stderr.count("remove "), len(gallery.examples())) == (2, 2, 6)
    assert cli("forget", gallery.path, "--label", "arch", input="y\n").stdout == "Removed 2 examples\n"
    assert cli("forget", gallery.path, "--id", 3, "--yes").stdout == "Removed 1 example\n"
    assert cli("rename", gallery.path, "bridge", "ponte").stdout == "Renamed bridge to ponte on 1 example\n"


def test_loading_the_commands_imports_nothing_heavy():
    script = (
        "import sys; from lookalike.cli import identify, keywords, learn, manage;"
        "print(*{'numpy', 'PIL', 'cv2', 'rich', 'ray'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b""


def test_a_label_outside_the_code_page_is_printed(gallery, photos, command):
    windows = {**os.environ, "PYTHONIOENCODING": "cp1252"}
    done = command("learn", gallery.path, photos / "arch" / "2.jpg", "--label", "門", env=windows)
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["1", "門"])
