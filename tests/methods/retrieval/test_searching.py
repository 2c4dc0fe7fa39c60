import csv
import io
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from samples import pasted, sample
from scenes import save, view

from lookalike import Failure, Library, LibraryError, LookalikeError
from lookalike.features.extractor import as_bytes, unit
from lookalike.features.networks.backbone import Backbone
from lookalike.methods.auto.fusion import weighted
from lookalike.methods.auto.verification import Verified
from lookalike.methods.retrieval import graph, neighbours, searching, signature, weights
from lookalike.methods.retrieval.verification import Picture

COFFEE = {"coffee 1", "coffee 2", "coffee 3", "coffee small"}
ROCKET = {"rocket 1", "rocket 2", "rocket <é>, again"}


def by_name(found):
    return {Path(hit.image).stem: hit for hit in found.hits}


def test_it_finds_the_same_thing_and_nothing_else(index, album):
    coffee, stranger = index.search(view(sample("coffee"), 7), sample("camera"))
    assert by_name(coffee).keys() == COFFEE and not stranger.hits
    assert all(Path(hit.image).parent == album and 0.5 <= hit.confidence <= 1 for hit in coffee.hits)


def test_top_gives_that_many_however_unsure_but_never_a_blank(index, album):
    (found,) = index.search(album / "rocket 2.jpg", top=100)
    confidences = [hit.confidence for hit in found.hits]
    assert len(confidences) == 11 and confidences == sorted(confidences, reverse=True) and confidences[3] < 0.2
    assert index.search(album / "rocket 2.jpg", top=2)[0].hits == found.hits[:2]
    assert not index.search(album / "blank 1.png", top=3)[0].hits


def test_a_box_is_searched_for_alone_and_placed_in_the_hit(index):
    both = pasted(sample("astronaut", (220, 220)), sample("coffee", (500, 375)), 10, 20)
    (found,) = index.search(both, box=(10, 20, 230, 240))
    assert list(by_name(found)) == ["print"] and found.to_dict()["box"] == [10, 20, 230, 240]
    assert np.abs(np.subtract(found.hits[0].box, (240, 120, 440, 320))).max() < 8


def test_copies_of_the_query_and_of_other_hits_are_marked(index, album):
    hits = by_name(index.search(album / "coffee 1.jpg")[0])
    assert (hits["coffee 1"].copy, hits["coffee 1"].confidence, hits["coffee small"].copy) == ("exact", 1, "near")
    assert hits["coffee small"].copy_of == str(album / "coffee 1.jpg") and hits["coffee 1"].copy_of is None
    assert np.abs(np.subtract(hits["coffee small"].box, (0, 0, 200, 150))).max() < 4


def test_another_view_is_no_copy(index):
    from skimage import data

    (hit,) = index.search(data.stereo_motorcycle()[1])[0].hits
    assert (Path(hit.image).stem, hit.copy, hit.copy_of) == ("motorcycle", None, None)


def test_an_answer_does_not_depend_on_its_batch_or_the_threads(index, album, monkeypatch):
    _, together = index.search(album / "coins.jpg", album / "coffee 2.jpg", top=9)
    monkeypatch.setenv("LOOKALIKE_THREADS", "1")
    assert index.search(album / "coffee 2.jpg", top=9) == [together]


def test_one_of_its_own_photos_is_searched_for_alike_without_the_networks(index, album, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(searching, "_recalled", lambda *arguments: None)
        described = index.search(album / "coffee 2.jpg", top=9)
    monkeypatch.setattr(Backbone, "prepare", None)
    assert index.search(album / "coffee 2.jpg", top=9) == described


@pytest.mark.parametrize("count", [1, 40, 1000])
def test_the_shortlist_is_exact_and_ties_go_to_the_first(count, monkeypatch):
    rng = np.random.default_rng(count)
    rows, among = rng.integers(0, 256, (150, 1152), np.uint8).repeat(2, axis=0), rng.random(300) < 0.8
    monkeypatch.setattr(neighbours, "_RUN", 64)
    found = neighbours.nearest_photos(SimpleNamespace(vectors={signature.EMBEDDING: rows}), rows[7], count, among)
    order = np.argsort(((rows - rows[7].astype(int)) ** 2).sum(axis=1), kind="stable")
    assert found.tolist() == order[among[order]][:count].tolist()


@pytest.mark.parametrize("count", [1, 8, 80, 250, 450])
def test_a_thing_is_found_however_many_photos_it_has(index, count):
    rng, shows = np.random.default_rng(count), np.arange(searching.SHORTLIST + 1) <= count  # the first is the query
    vectors = unit(1.5 * shows[:, None] * rng.normal(size=400) + rng.normal(size=(len(shows), 400)))
    photos = SimpleNamespace(
        vectors={signature.EMBEDDING: as_bytes(vectors), signature.KEYPOINTS: np.zeros((len(shows), 240), np.uint8)}
    )
    query = Picture.stored(index.photos(), 2)
    found = searching.findings(photos, as_bytes(vectors[0]), query, np.arange(1, len(shows)))
    odds = weighted(weights.shipped(index.photos())["search"], searching.signals(found))
    assert np.flatnonzero(odds > 0).tolist() == list(range(min(count, 300)))


def odds_in_a_crowd(index, agreements):
    """Of photos that are all equally like the query, among strangers. One whose agreement is None was not verified."""
    rng, count = np.random.default_rng(0), len(agreements)
    vectors = unit(1.3 * (np.arange(201) <= count)[:, None] * rng.normal(size=400) + rng.normal(size=(201, 400)))
    numbers, points = np.arange(1, 201), np.zeros((60, 2), np.float32)
    verified = {n: Verified(n, np.eye(3), points, points, e) for n, e in enumerate(agreements, 1) if e is not None}
    whitened = graph.whitened((vectors @ vectors.T).astype(np.float32))
    found = searching.Findings(numbers, vectors[1:] @ vectors[0], numbers, numbers, whitened, verified)
    return weighted(weights.shipped(index.photos())["search"], searching.signals(found))[:count]


def test_look_alikes_that_align_are_left_out_beside_photos_that_agree_better(index):
    assert (odds_in_a_crowd(index, [0.9] * 6 + [0.25] * 4) > 0).tolist() == [True] * 6 + [False] * 4
    assert (odds_in_a_crowd(index, [0.25] * 4) > 0).all()


def test_photos_past_those_that_are_verified_count_as_their_company_does(index):
    assert np.mean(odds_in_a_crowd(index, [0.9] * 24 + [None] * 20)[24:] > 0) > 0.8


def test_a_deleted_photo_is_no_hit_and_one_that_is_away_still_is(index, album, tmp_path):
    copy, folder = Library(shutil.copytree(index.path, tmp_path / "index")), shutil.copytree(album, tmp_path / "p")
    (folder / "rocket 1.jpg").unlink()
    copy.scan(folder, forget=album)
    query = shutil.copy(folder / "rocket 2.jpg", tmp_path)
    shutil.rmtree(folder)
    assert by_name(copy.search(query)[0]).keys() == ROCKET - {"rocket 1"}


def test_words_find_what_they_describe(index):
    assert by_name(index.search(words="a cup of coffee")[0]).keys() == COFFEE
    assert list(by_name(index.search(words="Cat")[0])) == ["chelsea"]
    assert not index.search(words="a snowy mountain")[0].hits
    assert len(index.search(words="a snowy mountain", top=3)[0].hits) == 3


def test_the_command_gives_each_query_its_hits_in_every_format(cli, index, album, tmp_path):
    (tmp_path / "bad.jpg").write_text("no photo")
    (table := tmp_path / "asked.csv").write_text(f"image,box\nbad.jpg,\n{album / 'rocket 2.jpg'},\n")
    done = {each: cli("search", index.path, table, "--format", each) for each in ("jsonl", "csv", "table")}
    assert {each.exit_code for each in done.values()} == {1}
    bad, good = map(json.loads, done["jsonl"].stdout.splitlines())
    assert bad["error"] and good == index.search(album / "rocket 2.jpg")[0].to_dict()
    bad_row, *rows = csv.DictReader(io.StringIO(done["csv"].stdout.lstrip("\ufeff")))
    assert bad_row["error"] and [row["image"] for row in rows] == [hit["image"] for hit in good["hits"]]
    assert "the query's picture" in done["table"].stdout and "a near-copy of the query" in done["table"].stdout


def test_a_notebook_gets_a_table_and_pictures(index, album, tmp_path):
    found = index.search(album / "rocket 2.jpg", b"no photo")
    assert isinstance(found[1], Failure) and found.to_pandas()["error"].notna().tolist() == [False] * 3 + [True]
    assert found._repr_html_().count("<img") == 3 and "<é>" not in found._repr_html_()


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ((), {}, "photos or for --words"),
        ((b"photo",), {"words": "cat"}, "not both"),
        ((), {"words": "cat", "box": (0, 0, 9, 9)}, "words have none"),
        ((), {"words": " "}, "cannot be empty"),
        ((b"photo",), {"top": 0}, "--top"),
        ((b"photo",), {"min_confidence": 2}, "confidence"),
    ],
)
def test_mistakes_are_named(index, sources, options, message):
    with pytest.raises(LookalikeError, match=message):
        index.search(*sources, **options)


def test_a_library_says_what_it_lacks(album, tmp_path):
    with pytest.raises(LibraryError, match="scan"):
        Library(tmp_path / "none").search(album / "coins.jpg")
    Library(tmp_path / "sift").create("sift")
    with pytest.raises(LibraryError, match="no network's features"):
        Library(tmp_path / "sift").discover()
    (empty := Library(tmp_path / "empty")).create()
    assert not empty.search(album / "coins.jpg", top=5)[0].hits and not empty.discover()


def test_the_light_features_search_and_group_but_have_no_words(album, tmp_path):
    light, query = Library(tmp_path / "light"), save(view(sample("rocket"), 7), tmp_path / "query.jpg")
    light.scan(sorted(album.glob("[mr]o*")), album / "coins.jpg", features="rootsift,dinov2")
    assert by_name(light.search(query)[0]).keys() == ROCKET
    assert [{Path(path).stem for path in group.images} for group in light.discover()] == [ROCKET]
    with pytest.raises(LookalikeError, match="words need siglip2"):
        light.search(words="cat")


def test_a_library_whose_embeddings_are_about_other_means_is_refused(index, monkeypatch):
    monkeypatch.setattr(signature, "_ordinary", lambda backbone: np.zeros(backbone.outputs["embedding"], np.float32))
    with pytest.raises(LibraryError, match="another version"):
        index.discover()
