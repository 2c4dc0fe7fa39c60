import pytest


@pytest.mark.parametrize(
    ("verb", "option", "name"), [("tag", "-o", "a.csv"), ("evaluate", "--report", "a.html"), ("explain", "-o", "a.png")]
)
def test_every_output_replaces_anothers_file_only_with_overwrite(cli, gallery, photos, tmp_path, verb, option, name):
    line = verb, gallery.path, photos / "arch/2.jpg" if verb == "explain" else photos, option
    (path := tmp_path / name).write_text("mine")
    refused = cli(*line, path)
    assert (refused.exit_code, path.read_text()) == (2, "mine") and "--overwrite replaces it" in refused.stderr
    assert cli(*line, path, "--overwrite").exit_code == cli(*line, path).exit_code == 0
    assert path.read_bytes() != b"mine"
    (library := tmp_path / "Photos.photoslibrary").mkdir()
    assert cli(*line, library / name, "--overwrite").exit_code == 2 and not list(library.iterdir())
