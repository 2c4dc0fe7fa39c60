import io
import json
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from scenes import save, scene

from lookalike import Gallery
from lookalike.gallery import editor
from lookalike.gallery.store import Change


def labellings(gallery):
    return {(each.digest, each.box): each.labelling for each in gallery.examples().records}


def picture(response):
    assert response.headers["content-type"] == "image/jpeg"
    return Image.open(io.BytesIO(response.content))


@pytest.mark.parametrize("verb", ["identify", "tag"])
@pytest.mark.parametrize("options", [{}, {"method": "feature-vote"}], ids=["auto", "feature-vote"])
def test_answers_are_the_lines_of_the_batch_command(serve, gallery, photo, verb, options):
    lines = io.BytesIO()
    list(gallery.answers(verb, photo, output=lines, format="jsonl", **options))
    assert serve(options=options).upload(verb, photo).json() == {**json.loads(lines.getvalue()), "image": photo.name}


def test_locate_gives_the_python_calls_boxes(client, gallery, shelves):
    (expected,) = gallery.locate(photo := shelves[0] / "a.png")
    assert expected.found and client.upload("locate", photo).json() == {**expected.to_dict(), "image": "a.png"}


@pytest.mark.parametrize("verb", ["identify", "tag", "locate"])
def test_several_photos_in_a_request_get_their_own_answers_in_order(client, photos, verb):
    sent = [(each.name, each.read_bytes()) for each in photos.glob("*/2.jpg")] + [("bad.jpg", b"no photo")]
    together = client.post(f"api/{verb}", files=[("photo", each) for each in sent])
    assert together.json() == [client.upload(verb, data, name).json() for name, data in sent]
    assert client.post("api/explain", files=[("photo", each) for each in sent]).status_code == 422


def test_a_requests_min_confidence_holds_for_it_alone_and_fits_no_new_model(serve, gallery, photo, monkeypatch):
    client = serve(options={"min_confidence": 0.2})
    monkeypatch.setattr("lookalike.api.gallery.fit", None)
    for path in "identify", "explain":
        assert client.upload(path, photo, min_confidence=1).json()["label"] is None
        assert client.upload(f"{path}?min_confidence=1", photo).json()["label"] is None
        assert client.upload(path, photo).json()["label"] == "arch"
    assert len(client.upload("tag", photo, min_confidence=0).json()["tags"]) == 3
    assert client.upload("locate", photo, min_confidence=1).json()["found"] == []
    assert [client.upload("tag", photo, min_confidence=bad).status_code for bad in (2, "nan", "high")] == [422] * 3


def test_metrics_count_requests_and_answers_and_name_nothing_of_the_users(client, photo):
    for data in photo, photo, b"no photo":
        client.upload("identify", data)
    client.get("api/secret-path")
    text = client.get("metrics").text
    found = {(e.name, *e.labels.values()): e.value for f in text_string_to_metric_families(text) for e in f.samples}
    assert [found["lookalike_requests_total", "identify", status] for status in ("200", "422")] == [2, 1]
    assert [found["lookalike_photos_total", outcome, "identify"] for outcome in ("known", "failed")] == [2, 1]
    assert (found["lookalike_request_seconds_count", "identify"], found["lookalike_examples",]) == (3, 6)
    assert "secret" not in text and "arch" not in text


def test_explain_gives_the_python_calls_evidence(client, gallery, photo):
    given = client.upload("explain", photo, label="tower").json()
    assert given == {**gallery.explain(photo, "tower").to_dict(), "image": photo.name}
    assert [each["label"] for each in given["evidence"]] == ["tower"]


def test_the_servers_settings_hold_for_explain_too(serve, photo):
    assert serve(options={"min_confidence": 1}).upload("explain", photo).json()["label"] is None
    refused = serve(options={"method": "knn"}).upload("explain", photo)
    assert refused.status_code == 422 and "only the default method" in refused.json()["error"]


def test_overlapping_requests_get_their_own_answers_while_examples_are_added(client, photos, tmp_path):
    asked = sorted(photos.glob("*/*.jpg")) * 2
    with ThreadPoolExecutor(8) as pool:
        new = [save(scene(seed), tmp_path / f"{seed}.jpg") for seed in (7, 8)]
        added = [pool.submit(client.upload, "examples", each, label=each.stem) for each in new]
        answers = list(pool.map(lambda each: client.upload("identify", each).json()["label"], asked))
    assert answers == [each.parent.name for each in asked]
    assert [each.result().json()["outcome"] for each in added] == ["added", "added"]


def test_a_change_from_elsewhere_counts_from_the_next_request(client, gallery, photo):
    before = client.read("gallery")["revision"]
    assert client.upload("identify", photo).json()["label"] == "arch"
    Gallery(gallery.path).rename("arch", "gate")
    assert client.upload("identify", photo).json()["label"] == "gate"
    assert client.read("gallery")["revision"] != before


def test_an_added_example_is_listed_shown_and_counts_at_once(client, tmp_path):
    new = save(scene(9), tmp_path / "new.jpg")
    example = client.upload("examples", new, "../up/new.jpg", label=["mill", "old"], box="20,10,220,210").json()[
        "example"
    ]
    assert (example["name"], example["labels"], example["box"]) == ("new.jpg", ["mill", "old"], [20, 10, 220, 210])
    assert client.read("examples", label="mill") == {"total": 1, "examples": [example]}
    assert picture(client.get(f"api/examples/{example['id']}/photo?size=50")).size == (50, 50)
    assert client.upload("identify", new).json()["candidates"][0]["label"] in ("mill", "old")
    page = client.read("examples", offset=1, limit=2)
    assert (page["total"], [each["id"] for each in page["examples"]]) == (7, [6, 5])


def ids(client, label):
    return [each["id"] for each in client.read("examples", label=label)["examples"]]


CHANGES = {
    "add": lambda client, known, new: client.upload("examples", new, label="arch"),
    "add a label": lambda client, known, new: client.upload("examples", known, label="old"),
    "correct": lambda client, known, new: client.upload("examples", known, label="tower", replace=True),
    "deny": lambda client, known, new: client.upload("examples", known, absent="arch"),
    "none": lambda client, known, new: client.upload("examples", known, none=True),
    "remove": lambda client, known, new: client.delete(f"api/examples/{ids(client, 'arch')[0]}"),
    "remove several": lambda client, known, new: client.post("api/remove", json={"ids": ids(client, "arch")}),
    "move": lambda client, known, new: client.post("api/move", json={"ids": ids(client, "arch"), "label": "tower"}),
    "forget": lambda client, known, new: client.delete("api/labels?label=arch"),
    "rename": lambda client, known, new: client.post("api/rename", json={"old": "arch", "new": "gate"}),
    "merge": lambda client, known, new: client.post("api/rename", json={"old": "arch", "new": "tower"}),
}


def test_every_change_says_what_it_did_and_can_be_undone_and_redone_once(client, gallery, examples, photo):
    before, texts = labellings(gallery), []
    for name, change in CHANGES.items():
        id = change(client, examples / "arch" / "0.jpg", photo).json()["undo"]
        after, offered = labellings(gallery), client.read("status")["undo"]
        assert after != before and offered["id"] == id, name
        for way, expected in ("undo", before), ("redo", after), ("undo", before):
            assert [client.post(f"api/{way}/{id}").status_code for _ in range(2)] == [204, 404], name
            assert labellings(gallery) == expected, name
        assert client.read("status")["redo"] == offered
        texts.append(offered["text"])
    assert texts == [
        "Learned 1 photo as arch",
        "Learned 1 photo as old",
        "Moved 1 photo from arch to tower",
        *["Took arch off 1 photo"] * 2,
        "Removed 1 photo from arch",
        "Removed 2 photos from arch",
        "Moved 2 photos from arch to tower",
        "Forgot arch",
        "Renamed arch to gate",
        "Merged arch into tower",
    ]


def test_a_draft_is_learned_in_one_transaction_or_not_at_all(client, gallery, photos, examples):
    before, (saved, dropped) = labellings(gallery), (client.post("api/drafts").json()["id"] for _ in range(2))
    for draft in saved, dropped:
        for photo in photos.glob("arch/*.jpg"):
            assert client.upload(f"drafts/{draft}", photo, label="arch").json()["had"] == []
    assert client.upload(f"drafts/{saved}", examples / "tower" / "0.jpg", label="arch").json()["had"] == ["tower"]
    assert client.upload(f"drafts/{saved}", b"no photo", label="arch").status_code == 422
    client.delete(f"api/drafts/{dropped}")
    assert client.post(f"api/drafts/{dropped}/save", json={}).status_code == 404 and labellings(gallery) == before
    done = client.post(f"api/drafts/{saved}/save", json={"replace": True}).json()
    assert done["text"] == "Learned 2 photos as arch; moved 1 photo from tower to arch"
    assert [len(gallery.examples().members[label]) for label in ("arch", "tower")] == [5, 1]
    assert client.post(f"api/undo/{done['undo']}").status_code == 204 and labellings(gallery) == before


def test_a_draft_that_was_left_gives_its_room_to_another(client, photo, monkeypatch):
    monkeypatch.setattr("lookalike.gallery.editor.KEPT", 1)
    left, new = (client.post("api/drafts").json()["id"] for _ in range(2))
    for draft, idle, status in (left, 1000, 200), (new, 1000, 409), (new, 0, 200), (new, 0, 409), (left, 0, 404):
        monkeypatch.setattr("lookalike.web.drafts.IDLE", idle)
        assert client.upload(f"drafts/{draft}", photo, label="arch").status_code == status


def test_a_batch_that_fails_part_way_or_whose_undo_is_refused_changes_nothing(client, gallery, photos, monkeypatch):
    files, before = [("photo", each.read_bytes()) for each in photos.glob("*/*.jpg")], labellings(gallery)
    with monkeypatch.context() as patch:
        add, calls = Change.add, iter(range(3, -1, -1))

        def add_until_the_disk_is_full(change, described):
            if not next(calls):
                raise OSError(28, "No space left on device")
            return add(change, described)

        patch.setattr(Change, "add", add_until_the_disk_is_full)
        assert client.post("api/examples", files=files, data={"label": "all"}).status_code == 503
    assert labellings(gallery) == before and client.read("status")["undo"] is None
    (undo,) = {each["undo"] for each in client.post("api/examples", files=files, data={"label": "all"}).json()}
    Gallery(gallery.path).learn(files[-1][1], label="more")
    after = labellings(gallery)
    assert client.post(f"api/undo/{undo}").status_code == 422 and labellings(gallery) == after
    assert client.read("status")["undo"] is None


def test_a_change_that_is_sent_again_with_its_key_is_made_once(client, gallery):
    def twice(path, **body):
        with ThreadPoolExecutor(2) as pool:
            replies = [*pool.map(lambda _: client.post(path, json=body, headers={"idempotency-key": "a"}), range(2))]
        assert replies[0].is_success and len({(each.status_code, each.content) for each in replies}) == 1
        return replies[0]

    twice(f"api/undo/{twice('api/rename', old='arch', new='gate').json()['undo']}")
    assert gallery.examples().labels == ("arch", "bridge", "tower")


def test_a_change_is_refused_where_the_gallery_is_no_longer_as_the_caller_saw_it(client, gallery, photo):
    before, draft = gallery.examples().revision, client.post("api/drafts").json()["id"]
    client.upload(f"drafts/{draft}", photo, label="gate")
    for reply in [
        client.delete("api/labels?label=arch&examples=1"),
        client.post("api/rename", json={"old": "arch", "new": "tower", "merge": False}),
        client.post("api/move", json={"ids": [1], "label": "gate", "existing": ["gate"]}),
        client.post("api/remove", json={"ids": [1, 99]}),
        client.post(f"api/drafts/{draft}/save", json={"existing": ["gate"]}),
    ]:
        assert reply.status_code == 409 and "nothing was" in reply.json()["error"]
    assert gallery.examples().revision == before


def test_undo_never_takes_a_later_change_with_it(client, gallery, photo):
    first, second = (client.upload("examples", photo, label=label).json()["undo"] for label in ("arch", "old"))
    refused = client.post(f"api/undo/{first}")
    assert refused.status_code == 422 and "changed since" in refused.json()["error"]
    assert gallery.examples().records[-1].labels == ["arch", "old"]
    assert [client.post(f"api/undo/{each}").status_code for each in (second, first)] == [204, 204]


def test_teaching_what_is_known_leaves_nothing_to_undo(client, examples):
    given = client.upload("examples", examples / "arch" / "0.jpg", label="arch").json()
    assert (given["outcome"], given["undo"]) == ("unchanged", None)


def test_only_so_many_removed_examples_are_held_for_undo(client, monkeypatch):
    monkeypatch.setattr(editor, "KEPT", 1)
    assert client.delete("api/labels?label=tower").json() == {"examples": 2, "undo": None, "text": "Forgot tower"}
    undos = [client.delete(f"api/examples/{id}").json()["undo"] for id in (1, 2)]
    assert [client.post(f"api/undo/{each}").status_code for each in undos] == [404, 204]


def test_weak_examples_follow_the_gallery(client, tmp_path):
    assert "few-features" not in [each["kind"] for each in client.read("weak")]
    added = client.upload("examples", save(scene(1) * 0, tmp_path / "black.jpg"), label="night").json()
    assert added["featureless"]
    assert (added["example"], "few-features") in [(each["example"], each["kind"]) for each in client.read("weak")]


def test_a_preview_is_upright_and_has_no_metadata(client):
    file, exif = io.BytesIO(), Image.Exif()
    exif.update({0x0112: 6, 0x013B: "a name"})
    Image.fromarray(scene(1)).save(file, "TIFF", exif=exif)
    response = client.upload("preview?size=160", file.getvalue())
    assert (response.headers["original-size"], picture(response).size) == ("240 320", (120, 160))
    assert not picture(response).getexif()


def test_bad_requests_get_their_cause_and_change_nothing(client, gallery, photo):
    before, cut = gallery.examples().revision, photo.read_bytes()[:3000]
    for path in "identify", "tag", "examples", "preview":
        response = client.upload(path, cut, label="arch")
        assert (response.status_code, response.json()) == (422, {"image": "a.jpg", "error": "the file ends early"})
    for response, status, cause in [
        (client.upload("explain", cut), 422, "a.jpg: the file ends early"),
        (client.upload("identify", b""), 422, "the file is empty"),
        (client.upload("identify", b"image,labels\n", "list.csv"), 422, "not a JPEG"),
        (client.post("api/identify", content=photo.read_bytes()), 422, "photo: send a file"),
        (client.post("api/identify", content=b"x", headers={"content-type": "multipart/form-data"}), 400, "boundary"),
        (client.upload("identify", photo, method="knn"), 422, "method: this option is given to `lookalike serve`"),
        (client.upload("identify", photo, box="1,2,3"), 422, "not four numbers"),
        (client.upload("identify", photo, box="900,900,999,999"), 422, "no part of the photo"),
        (client.upload("explain", photo, label="moat"), 422, "the gallery has no label 'moat'"),
        (client.upload("examples", photo), 422, "say what the photo shows"),
        (client.upload("examples", photo, label="arch", none=True), 422, "say what the photo shows"),
        (client.upload("examples", photo, label="arch", absent="arch"), 422, "both shown and absent"),
        (client.upload("examples", photo, label="a;b"), 422, "separates labels"),
        (client.post("api/rename", json={"old": "arch", "new": " "}), 422, "cannot be empty"),
        (client.delete("api/labels"), 422, "label: Field required"),
        (client.delete("api/examples/99"), 404, "no example 99"),
        (client.get("api/examples/0/photo"), 404, "no example 0"),
    ]:
        assert (response.status_code, cause in response.json()["error"]) == (status, True), response.text
    assert gallery.examples().revision == before


def test_health_fails_when_the_gallery_is_gone(client, gallery):
    assert client.read("health") == {"status": "ok"}
    shutil.rmtree(gallery.path)
    assert client.get("api/health").status_code == 503


def test_the_command_makes_a_gallery_serves_it_and_stops_quietly(tmp_path, photo):
    line = [sys.executable, "-m", "lookalike", "serve", tmp_path / "new", "--port", "0", "--features", "sift"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            assert "made an empty gallery" in process.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+/$", process.stderr.readline())[0]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                files = {"photo": ("a.jpg", photo.read_bytes())}
                assert "no labelled examples" in client.post("api/identify", files=files).json()["error"]
                client.post("api/examples", files=files, data={"label": "arch"})
                assert client.post("api/identify", files=files).json()["label"] == "arch"
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == ("", 0)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_docs_curl_commands_run(client, photo, tmp_path):
    shutil.copy(photo, tmp_path / "a.jpg")
    page = (Path(__file__).parents[2] / "docs/web.md").read_text(encoding="utf-8")
    lines = re.findall(r"^\$ (curl .*)", page.replace("http://127.0.0.1:8000/", str(client.base_url)), re.MULTILINE)
    named, taught = (
        json.loads(subprocess.check_output([*line.split(), "--noproxy", "*"], cwd=tmp_path)) for line in lines
    )
    assert (named["label"], taught["example"]["labels"]) == ("arch", ["duomo"])
