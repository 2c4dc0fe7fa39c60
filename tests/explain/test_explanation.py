import io
import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scenes import save, scene

from lookalike import Gallery, LookalikeError
from lookalike.explain.panels import Panel
from lookalike.photos.photo import Box, Photo


@pytest.fixture
def photo(photos):
    return photos / "bridge" / "2.jpg"


def test_the_explained_answer_is_the_usual_one_with_the_runner_up(gallery, photo):
    found = gallery.explain(photo)
    assert found.answer == gallery.identify(photo)[0]
    assert [each.label for each in found.evidence] == [each.label for each in found.answer.candidates[:2]]
    assert found.evidence[0].example.labels == ["bridge"]
    assert Image.open(io.BytesIO(found._repr_png_())).tobytes() == found.picture().tobytes()


def test_evidence_is_in_the_pixels_of_the_upright_originals(tmp_path):
    whole = scene(1, (1000, 800))
    gallery = Gallery(tmp_path / "gallery")
    gallery.learn(whole, label="bridge", box=(200, 100, 900, 700), features="sift")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(whole[50:, 100:])).save(tmp_path / "turned.jpg", exif=exif)
    data = gallery.explain(tmp_path / "turned.jpg").to_dict()
    assert data["size"] == [900, 750]
    matches = np.array(data["evidence"][0]["matches"])
    assert np.median(matches[:, 2:] - matches[:, :2], axis=0) == pytest.approx([100, 50], abs=1)


def test_the_heat_map_glows_where_the_votes_are():
    panel = Panel.of(Photo(np.full((100, 200, 3), 128, np.uint8), (4000, 2000), Box(1000, 500, 3000, 1500)), 200)
    panel.heat(np.array([[2500, 750, 100, 1.0]]), (255, 0, 0))
    rows, columns = np.nonzero(panel.pixels[..., 0] > panel.pixels[..., 2] + 20)
    assert (columns.mean(), rows.mean()) == pytest.approx((300, 50), abs=1)


@pytest.mark.parametrize("verb", ["identify", "tag"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3000), (3000, 2), (240, 320)])
def test_a_blank_photo_of_any_shape_is_drawn_without_the_colour_of_an_answer(gallery, verb, shape):
    found = gallery.explain(np.full(shape, 200, np.uint8), verb=verb)
    assert found.answer.summary()[0] in ("unknown", "no tags")
    heading = np.array(found.picture(), int)[:100]
    assert (heading[..., 1] - heading[..., 0]).max() < 20


@pytest.mark.parametrize("label", ["Мост", "橋", "جسر", "पुल 🌉", "long " * 50 + "name"])
def test_a_label_in_any_script_is_drawn_within_the_page(gallery, photo, label):
    before = np.array(gallery.explain(photo).picture())
    gallery.rename("bridge", label)
    after = np.array(gallery.explain(photo).picture())
    assert (after[:70] != before[:70]).any()
    assert (after[:, -20:] == before[:, -20:]).all()


def test_tags_are_drawn_however_many_and_though_an_example_was_just_erased(gallery, photo):
    found = gallery.explain(photo, verb="tag")
    assert found.answer.tags == ("bridge",)
    many = replace(found, evidence=found.evidence * 9, copies=dict.fromkeys(found.copies))
    assert found.picture().height < many.picture().height < 2000


@pytest.mark.parametrize("name", ["evidence.png", "evidence.JPG", "evidence.webp"])
def test_saving_replaces_its_own_picture_and_no_other_file(gallery, photo, tmp_path, name):
    found, path = gallery.explain(photo), tmp_path / name
    gallery.explain(photo, "arch").save(path)
    first = path.read_bytes()
    found.save(path)
    assert path.read_bytes() != first
    with pytest.raises(LookalikeError, match="the photo itself"):
        gallery.explain(path).save(tmp_path / ".." / tmp_path.name / name)
    theirs = save(scene(0), path).read_bytes()
    with pytest.raises(LookalikeError, match="--overwrite replaces it"):
        found.save(path)
    assert path.read_bytes() == theirs
    found.save(path, overwrite=True)
    assert path.read_bytes() != theirs


def test_the_command_draws_and_prints_the_evidence_for_a_label(gallery, photo, tmp_path, command):
    done = command("explain", gallery.path, photo, "-o", tmp_path / "e.png", "--label", "arch", "--format", "json")
    data = json.loads(done.stdout)
    assert (done.returncode, data["label"], [each["label"] for each in data["evidence"]]) == (0, "bridge", ["arch"])
    assert Image.open(tmp_path / "e.png").format == "PNG"
