import os
import shutil
import threading
from base64 import b64decode

import pytest
from scenes import save, scene, view
from web.pages import PATIENCE

from lookalike import Gallery, Library, LookalikeError, workers
from lookalike.features.networks.siglip2 import Siglip2
from lookalike.features.sift import Sift
from lookalike.methods.auto import matching
from lookalike.web import keeping
from lookalike.web.work import Work


def finished(client, **parameters):
    return client.awaited("review", **parameters)


def ids(found):
    return {each["image"]: each["id"] for each in found["answers"]}


def test_answers_are_the_gallerys_own_least_sure_first(serve, gallery, folder, tmp_path):
    client = serve(review=folder)
    for tag, verb in ("", "identify"), ("tower", "tag"):
        expected = {
            os.path.relpath(each.image, folder): (tag in each.tags, each.scores[tag])
            if tag
            else (each.label is not None, each.confidence)
            for each in gallery.answers(verb, folder)
        }
        answers = finished(client, tag=tag)["answers"]
        assert {each["image"]: (each["chosen"], pytest.approx(each["score"])) for each in answers} == expected
        margins = [abs(each["score"] - 0.5) for each in answers]
        assert margins == sorted(margins)
        assert client.read("review", tag=tag, offset=2, limit=3)["answers"] == answers[2:5]
    assert sorted(ids(client.read("review", answer="arch"))) == ["arch/2.jpg", "arch/3.jpg"]
    assert len(Library(*tmp_path.glob("cache/*/*")).photos()) == 7


def test_settled_photos_and_their_copies_leave_for_good_and_the_others_are_answered_again(serve, gallery, folder):
    shutil.copy(folder / "new.jpg", folder / "twin.jpg")
    save(view(scene(9), 3), folder / "other.jpg")
    client = serve(review=folder)
    known = ids(finished(client))
    verdicts = [{"id": known["new.jpg"], "label": ["mill"]}, {"id": known["tower/2.jpg"], "none": True}]
    undo = client.post("api/review", json=verdicts).json()["undo"]
    assert [each.labels for each in gallery.examples().records[6:]] == [["mill"], []]
    for server in client, serve(review=folder):
        after = finished(server)
        assert after["settled"] == 3 and known.keys() - ids(after).keys() == {"new.jpg", "twin.jpg", "tower/2.jpg"}
        assert [each["label"] for each in after["answers"] if each["image"] == "other.jpg"] == ["mill"]
    client.post(f"api/undo/{undo}")
    assert ids(finished(client)).keys() == known.keys()


def test_progress_goes_by_the_picture_and_not_by_its_path(serve, gallery, folder, tmp_path):
    gallery.learn((folder / "new.jpg").read_bytes(), label="mill")  # taught elsewhere, with no path
    gallery.learn(folder / "arch", label="arch")
    save(scene(8), folder / "arch" / "2.jpg")  # a new photo under a taught one's name
    left = {"arch/2.jpg", "bridge/2.jpg", "bridge/3.jpg", "tower/2.jpg", "tower/3.jpg"}
    first = serve(review=folder)
    assert ids(finished(first)).keys() == left
    first.stop()
    assert ids(finished(serve(review=folder.rename(tmp_path / "renamed")))).keys() == left


def test_an_empty_gallery_lists_every_photo_and_a_library_follows_its_folder(serve, folder, tmp_path):
    Library(tmp_path / "library").scan(folder, features="sift")
    client = serve(Gallery(tmp_path / "empty"), options={"features": "sift"}, library=tmp_path / "library")
    before = finished(client)
    assert [each["label"] for each in before["answers"]] == [""] * 7
    save(scene(8), folder / "new.jpg")
    after = client.awaited("review", lambda found: ids(found).get("new.jpg") not in (None, ids(before)["new.jpg"]))
    assert client.get(f"api/review/{ids(before)['new.jpg']}/photo").status_code == 404
    assert client.get(f"api/review/{ids(after)['new.jpg']}/photo?size=320").headers["original-size"] == "320 240"
    old, new = ids(before)["new.jpg"], ids(after)["new.jpg"]
    ((id, url),) = client.read("review/thumbnails", id=[old, new]).items()
    assert (id, b64decode(url.partition(",")[2])) == (new, client.get(f"api/review/{new}/photo?size=320").content)


def test_a_file_that_was_replaced_is_not_taught_in_the_place_of_the_one_that_was_seen(serve, gallery, folder):
    client = serve(review=folder)
    known = ids(finished(client))
    client.site.librarian.catalogue.close()  # no scan notices what follows
    save(scene(8), folder / "new.jpg")
    (folder / "arch" / "2.jpg").unlink()
    done = client.post("api/review", json=[{"id": id, "label": ["seen"]} for id in known.values()]).json()
    assert (done["examples"], {each["image"] for each in done["failures"]}) == (5, {"arch/2.jpg", "new.jpg"})


def test_each_tag_is_settled_separately_also_for_a_copy_of_an_example(serve, folder, examples):
    shutil.copy(examples / "tower" / "0.jpg", folder / "copy.jpg")
    client = serve(review=folder)
    known = ids(finished(client, tag="arch"))
    client.post("api/review", json=[{"id": known[name], "absent": ["arch"]} for name in ("new.jpg", "copy.jpg")])
    assert known.keys() - ids(finished(client, tag="arch")).keys() == {"new.jpg", "copy.jpg"}
    assert ids(finished(client, tag="bridge")).keys() == known.keys()


def test_after_a_lesson_the_kept_photos_get_the_gallerys_own_answers_with_only_the_new_example_searched(
    serve, gallery, folder, monkeypatch
):
    save(view(scene(9), 3), folder / "other.jpg")
    known = ids(finished(client := serve(review=folder)))
    with monkeypatch.context() as patch:
        searched, nearest = [], matching.nearest
        patch.setattr(Sift, "describe", None)
        patch.setattr(matching, "nearest", lambda *given: searched.append(len(given[0])) or nearest(*given))
        assert client.post("api/review", json=[{"id": known["new.jpg"], "label": ["mill"]}]).json()["examples"] == 1
        answers = finished(client)["answers"]
    assert set(searched) <= {0, 1} and len(answers) == 7
    for each in answers:
        assert each["score"] == gallery.identify(folder / each["image"])[0].confidence


def test_only_so_many_photos_are_kept_and_those_are_the_least_sure(serve, folder, monkeypatch):
    monkeypatch.setattr(keeping, "KEPT", 2)
    client = serve(review=folder)
    client.awaited("keywords")
    kept = {*client.site.librarian.reader.kept.queries}
    margins = {each["id"]: abs(each["score"] - 0.5) for each in client.read("review")["answers"]}
    assert sorted(map(margins.get, kept)) == sorted(margins.values())[:2]


def test_a_lesson_from_the_library_reuses_its_embedding_and_stores_what_one_from_the_file_would(
    serve, unsorted, tmp_path, monkeypatch
):
    (expected := Gallery(tmp_path / "expected")).learn(unsorted["review"] / "bike-0.jpg", label="bike")
    client = serve(gallery := Gallery(tmp_path / "new"), **unsorted)
    monkeypatch.setattr(Siglip2, "describe", None)
    id = ids(finished(client))["bike-0.jpg"]
    client.post("api/examples", data={"id": id, "label": "bike"}).raise_for_status()
    for name, kind in expected.examples().kinds.items():
        own = gallery.examples().kinds[name]
        assert own.packed.tobytes() == kind.packed.tobytes()
        assert own.descriptors.rows.tobytes() == kind.descriptors.rows.tobytes()


def test_photos_in_sight_take_the_cores_from_the_others(serve, folder, monkeypatch):
    client, features = serve(review=folder), keeping.Resumable.features
    client.awaited("status", lambda found: not found["library"]["scanning"])
    is_stuck, may_go_on = threading.Event(), threading.Event()

    def endless(query, *arguments, **options):
        while not (query.ref.name.endswith("tower/3.jpg") or may_go_on.wait(0.01)):
            is_stuck.set()
            features(query, *arguments, **options)
        return features(query, *arguments, **options)

    monkeypatch.setattr(keeping.Resumable, "features", endless)
    monkeypatch.setattr(client.site.work, "room", lambda *arguments: 1)
    try:
        last = ids(client.read("review"))["tower/3.jpg"]
        assert is_stuck.wait(PATIENCE)
        assert client.awaited("review", lambda found: found["answers"][0]["label"], first=last)["waiting"] == 6
    finally:
        may_go_on.set()


@pytest.mark.skipif(workers.threads() < 2, reason="there is only one core")
def test_the_last_photo_in_sight_gets_every_core(serve, folder, monkeypatch):
    client, features, cores = serve(review=folder), keeping.Resumable.features, {}
    client.awaited("status", lambda found: not found["library"]["scanning"])
    id = next(each.id for each in client.site.librarian.catalogue.contents().listed if each.name == "new.jpg")

    def counted(query, *arguments, **options):
        cores[os.path.relpath(query.ref.name, folder)] = workers.threads()
        return features(query, *arguments, **options)

    monkeypatch.setattr(keeping.Resumable, "features", counted)
    finished(client, first=id)
    assert cores.pop("new.jpg") == workers.threads() and set(cores.values()) == {1}


@pytest.mark.parametrize(("cores", "rooms"), [(1, [1, 1, 1, 0, 0]), (2, [2, 1, 1, 0, 0]), (8, [8, 7, 7, 6, 6])])
def test_work_in_the_background_leaves_cores_to_requests_and_to_a_page_that_is_being_drawn(cores, rooms, monkeypatch):
    monkeypatch.setenv("LOOKALIKE_THREADS", str(cores))
    monkeypatch.setattr("lookalike.web.work._DRAWING", 3600)
    work = Work()
    found = [work.room(0, False), work.room(1, False)]
    work.expect_drawing()
    found += [work.room(0, True), work.room(0, False)]
    work.jobs = 1
    assert [*found, work.room(0, True)] == rooms


def test_a_scan_that_has_every_core_holds_up_no_request(serve, photo, tmp_path, monkeypatch):
    for seed in range(workers.threads() + 1):
        save(scene(seed, (96, 72)), tmp_path / "folder" / f"{seed}.jpg")
    may_scan, scanning, describe = threading.Event(), threading.Semaphore(0), Sift.describe

    def slowly(extractor, pixels):
        if pixels.shape[1] == 96:
            scanning.release()
            may_scan.wait()
        return describe(extractor, pixels)

    monkeypatch.setattr(Sift, "describe", slowly)
    try:
        client = serve(review=tmp_path / "folder")
        assert all(scanning.acquire(timeout=PATIENCE) for _ in range(workers.threads()))
        replies = client.post("api/identify", files=[("photo", photo.read_bytes())] * 2).json()
        assert [each["label"] for each in replies] == ["arch"] * 2
    finally:
        may_scan.set()


def test_photos_on_a_drive_that_was_away_are_answered_when_it_is_back(serve, folder, tmp_path):
    Library(tmp_path / "library").scan(folder, features="sift")
    away = folder.rename(tmp_path / "away")
    client = serve(library=tmp_path / "library")
    assert finished(client)["failed"] >= 7
    before = client.read("status")["library"]
    away.rename(folder)
    client.awaited("status", lambda found: found["library"]["revision"] != before["revision"])
    back = finished(client)
    assert back["total"] == 7 and "new.jpg" in ids(back)


def test_odd_and_unreadable_files_do_not_stop_the_review(serve, folder):
    (folder / "empty.jpg").touch()
    (folder / "new.jpg").rename(folder / os.fsdecode(b"caf\xe9.jpg"))
    client = serve(review=folder)
    found = finished(client)
    assert found["failures"] == [{"image": "empty.jpg", "error": "the file is empty"}]
    done = client.post("api/review", json=[{"id": id, "label": ["seen"]} for id in ids(found).values()]).json()
    assert (done["examples"], done["failures"]) == (7, [])


@pytest.mark.parametrize("as_library", [False, True])
def test_nothing_outside_the_folder_is_served_or_learned(serve, gallery, folder, tmp_path, as_library):
    private = save(scene(8), tmp_path / "private" / "a.jpg")
    (folder / "link.jpg").symlink_to(private)
    (folder / "linked").symlink_to(private.parent)
    (library := Library(tmp_path / "library")).scan(folder, *[private.parent] * (not as_library), features="sift")
    client = serve(review=None if as_library else folder, library=library.path)
    known = ids(finished(client))
    assert len(known) == 7 and client.get(f"api/review/{known['new.jpg']}/photo").status_code == 200
    client.site.librarian.catalogue.close()
    (folder / "new.jpg").unlink()
    (folder / "new.jpg").symlink_to(private)
    for id, status in (known["new.jpg"], 422), ("link.jpg", 404), ("..%2fprivate%2fa.jpg", 404), (str(private), 404):
        assert client.get(f"api/review/{id}/photo").status_code == status
        client.post("api/review", json=[{"id": id, "label": ["arch"]}])
        assert client.post("api/examples", data={"id": id, "label": "arch"}).status_code == status
    assert len(gallery.examples()) == 6


def test_a_gallery_that_reads_photos_larger_gets_a_library_to_match(serve, tmp_path):
    large = save(scene(1, (1400, 300)), tmp_path / "folder" / "large.jpg")
    (gallery := Gallery(tmp_path / "large")).learn(large, label="wall", features="sift", max_size=1200)
    assert finished(serve(gallery, review=large.parent))["settled"] == 1
    Library(tmp_path / "usual").scan(large.parent, features="sift")
    with pytest.raises(LookalikeError, match="reads photos at 1200 px"):
        serve(gallery, library=tmp_path / "usual")


def test_a_folder_with_no_photos_is_refused_at_the_start(serve, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(LookalikeError, match="no photos to use"):
        serve(review=tmp_path / "empty")
