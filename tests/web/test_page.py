"""Try, Gallery and the API's reference, in a browser."""

import io
import re
import shutil

import pillow_heif
import pytest
from PIL import Image
from playwright.sync_api import expect
from scenes import save, scene, view
from web.pages import answered, button, card, choose, drag, drop, link, newest, told, type_label, undo

from lookalike import Gallery
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef
from lookalike.web.access import Access

TOKEN = "0123456789abcdef"


def is_painted(page):
    return page.locator(".stage canvas").evaluate(
        "canvas => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"
    )


def test_a_chosen_photo_gets_an_answer_runners_up_and_evidence_that_can_be_switched_off(visit, client, photo):
    page = visit(client)
    choose(page, photo)
    answered(page, "arch")
    expect(page.locator(".sureness")).to_have_text(re.compile(r"\d+% confident"))
    expect(page.locator(".scores .name")).to_have_count(3)
    expect(page.locator(".why")).to_contain_text("points line up")
    expect(page.get_by_alt_text("An example of arch")).to_have_js_property("naturalWidth", 320)
    assert is_painted(page)
    page.get_by_role("switch", name="Evidence").uncheck()
    expect(page.locator("canvas")).to_have_count(0)
    last = page.locator(".scored").last
    last.click()
    expect(page.get_by_alt_text(f"An example of {last.locator('.name').inner_text()}")).to_be_visible()


def test_a_photo_can_be_dropped_or_pasted_in_formats_that_browsers_cannot_show(visit, client, photos):
    page = visit(client)
    expect(button(page, "Choose a photo")).to_be_visible()
    heic, tiff = io.BytesIO(), io.BytesIO()
    pillow_heif.from_pillow(Image.open(photos / "tower" / "2.jpg")).save(heic, enc_params={"preset": "ultrafast"})
    Image.open(photos / "bridge" / "2.jpg").save(tiff, "TIFF")
    for how, file, label in ("drop", heic, "tower"), ("paste", tiff, "bridge"):
        drop(page, file.getvalue(), how=how)
        answered(page, label)
        expect(page.get_by_alt_text("Your photo")).to_have_js_property("naturalWidth", 320)


def test_yes_no_and_none_teach_at_once_and_can_be_undone(visit, client, gallery, photo):
    page = visit(client, expected=["404"])  # an example may be undone before its picture has come
    choose(page, photo)
    for press, typed, labelling in [
        ("Yes", None, Labelling(frozenset(["arch"]))),
        ("No, it is…", "gate", Labelling(frozenset(["gate"]), frozenset(["arch"]))),
        ("None of these", None, Labelling(complete=True)),
    ]:
        answered(page, "arch")
        button(page, press).click()
        if typed:
            type_label(page, typed)
        told(page, re.compile("^Learned 1 photo"))
        assert (newest(gallery).name, newest(gallery).labelling) == (photo.name, labelling)
        expect(page.locator(".answer[aria-busy=false] .done")).to_be_visible()
        undo(page)
        assert len(gallery.examples()) == 6


def test_each_tag_is_confirmed_or_denied_on_its_own(visit, client, gallery, photo):
    page = visit(client)
    choose(page, photo)
    button(page, "Tag").click()
    button(page, "It shows arch").click()
    told(page, "as arch")
    button(page, "It does not show tower").click()
    told(page, "as not tower")
    assert newest(gallery).labelling == Labelling(frozenset(["arch"]), frozenset(["tower"]))


def test_locate_counts_its_boxes_and_each_is_confirmed_corrected_or_denied(
    visit, client, gallery, shelves, monkeypatch
):
    folder, instances = shelves
    page = visit(client)
    choose(page, folder / "a.png")
    button(page, "Locate").click()
    answered(page, "3 things")
    expect(page.locator(".counts li")).to_have_text(["2 × arch", "1 × tower"])
    expect(page.locator(".scores .name")).to_have_text(["1. arch", "2. tower", "3. arch"])
    with monkeypatch.context() as patch:
        patch.setattr("lookalike.methods.locate.pipeline.Locator.instances", None)  # evidence looks for no boxes again
        button(page, "Box 2: tower").click()
        expect(page.get_by_alt_text("An example of tower")).to_be_visible()
    arch, tower = frozenset(["arch"]), frozenset(["tower"])
    for (_, box), (press, typed, news, said) in zip(
        instances,
        [
            ("Box 1 is arch", None, "as arch", Labelling(arch)),
            ("Box 2 is something else", "spire", "as spire", Labelling(frozenset(["spire"]), tower)),
            ("Box 3 is not arch", None, "as not arch", Labelling(absent=arch)),
        ],
        strict=True,
    ):
        button(page, press).click()
        if typed:
            type_label(page, typed)
        told(page, f"Learned 1 box {news}")
        assert (newest(gallery).labelling, newest(gallery).box) == (said, pytest.approx(box, abs=40))
    expect(page.locator(".scores .name")).to_have_text(["1. arch", "2. spire", "3. Not arch"])
    expect(page.locator(".counts li")).to_have_text(["1 × arch", "1 × spire"])
    expect(button(page, "Box 1 is arch")).to_have_attribute("aria-pressed", "true")
    page.locator(".scored").last.click()
    expect(page.locator(".scores li").last.locator(".why")).to_contain_text("points line up")


def test_a_thing_that_locate_missed_is_boxed_named_and_then_counted(visit, client, shelves):
    page = visit(client)
    choose(page, shelves[0] / "b.png")
    button(page, "Locate").click()
    answered(page, "Nothing that was taught")
    drag(page, (0.1, 0.125), (0.9, 0.875))
    button(page, "It is…").click()
    type_label(page, "mill")
    expect(page.locator(".counts li")).to_have_text(["1 × mill"])


def test_a_box_on_a_turned_photo_teaches_only_that_part(visit, client, gallery, tmp_path):
    both, exif = Image.new("RGB", (640, 240)), Image.Exif()
    for seed, left in (9, 0), (2, 320):
        both.paste(Image.fromarray(view(scene(seed), 5)), (left, 0))
    exif[0x0112] = 6
    both.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "both.jpg", exif=exif, quality=92)
    page = visit(client)
    choose(page, tmp_path / "both.jpg")
    answered(page, "tower")
    drag(page, (0.45, 0.9), (-0.01, 0.1))
    answered(page, "Unknown")
    button(page, "It is…").click()
    type_label(page, "mill")
    answered(page, "mill")
    assert newest(gallery).box == pytest.approx((0, 24, 288, 216), abs=2)


def test_the_keyboard_alone_can_ask_box_teach_and_undo(visit, client, gallery, photo):
    page = visit(client)

    def tab_to(name):
        expect(button(page, name)).to_be_visible()
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText") == name:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    with page.expect_file_chooser() as chooser:
        tab_to("Choose a photo")
    chooser.value.set_files(photo)
    answered(page, "arch")
    tab_to("Draw a box")
    for key in [*["ArrowLeft"] * 5, *["Shift+ArrowDown"] * 5, "Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".answer[aria-busy=false]")).to_contain_text("The box shows")
    tab_to("No, it is…")
    page.keyboard.type("TOW")
    for key in "ArrowDown", "ArrowUp", "Enter":
        page.keyboard.press(key)
    told(page, "Learned 1 box as tower")
    assert newest(gallery).box == pytest.approx((48, 60, 208, 204), abs=1)
    expect(page.locator(".answer[aria-busy=false] .copy img")).to_have_attribute("src", re.compile("^blob:"))
    page.keyboard.press("Control+z")
    told(page, "Undone")
    assert len(gallery.examples()) == 6
    page.keyboard.press("Control+Shift+z")
    told(page, "Redone: Learned 1 box as tower")
    assert len(gallery.examples()) == 7


def test_an_empty_gallery_is_started_from_the_page(visit, serve, tmp_path, examples, photo):
    page = visit(serve(Gallery(tmp_path / "new"), options={"features": "sift"}), "#gallery")
    expect(page.get_by_text("The gallery is empty")).to_be_visible()
    page.get_by_role("link", name="Try").click()
    choose(page, examples / "arch" / "0.jpg")
    button(page, "It is…").click()
    type_label(page, "arch")
    answered(page, "arch")
    choose(page, photo, "Another photo")
    expect(button(page, "Yes")).to_be_visible()
    answered(page, "arch")


def test_the_gallery_adds_marks_removes_moves_renames_and_forgets(visit, client, gallery, tmp_path):
    (tmp_path / "notes.jpg").write_text("no photo")
    files = [save(scene(9), tmp_path / "mill.jpg"), save(scene(9) * 0, tmp_path / "black.jpg"), tmp_path / "notes.jpg"]
    page = visit(client, "#gallery", expected=["422"])
    expect(page.locator(".album .name")).to_have_text(["arch", "bridge", "tower"])
    choose(page, [*files, save(scene(8), tmp_path / "stray.jpg")], "Add photos")
    type_label(page, "mill")
    expect(page.locator("#news")).to_have_text(re.compile(r"Learned 3 photos as mill\s*notes.jpg: it is not a JPEG"))
    page.locator(".album", has_text="to check").filter(has_text="mill").click()
    expect(page.locator(".card", has_text="black.jpg")).to_contain_text("Little detail")
    expect(page.locator(".card", has_text="mill.jpg").locator("img")).to_have_js_property("naturalWidth", 320)
    card(page, "black.jpg").click()
    button(page, "Remove").click()
    expect(page.locator(".card")).to_have_count(2)
    card(page, "stray.jpg").click()
    button(page, "Move to…").click()
    type_label(page, "tow")
    told(page, "Moved 1 photo from mill to tower")
    button(page, "Rename").click()
    type_label(page, "windmill")
    told(page, "Renamed mill to windmill")
    expect(page.locator("h1")).to_have_text("windmill")
    button(page, "Forget").click()
    button(page.locator("dialog"), "Forget").click()
    told(page, "Forgot windmill")
    assert len(gallery.examples()) == 7
    page.reload()
    undo(page)
    expect(page.locator(".album .name")).to_have_text(["arch", "bridge", "tower", "windmill"])


def test_a_contradiction_shows_both_examples_and_is_settled_either_way(visit, client, gallery, photo):
    gallery.learn(photo, label="arch", box=(20, 20, 300, 220))
    gallery.learn(photo, label=[])
    page = visit(client, "#gallery")
    page.get_by_role("link", name=re.compile(r"^\d to check$")).click()
    pair = page.locator(".pair", has_text="Contradiction")
    expect(pair.locator(".name")).to_have_text(["none of the labels", "arch"])
    for choice, labels in ("The first shows arch", ["arch"]), ("Both are right", []), ("Remove the second", []):
        button(pair, choice).click()
        expect(pair).to_have_count(0)
        assert newest(gallery).labels == labels
        undo(page)


def test_many_labels_and_examples_come_a_page_at_a_time(visit, client, gallery):
    pixels = scene(0)
    gallery.learn(
        PhotoRef(pixels[:24, n : n + 24], str(n), Labelling(frozenset([f"tile {n}", "tiles"]))) for n in range(70)
    )
    page = visit(client, "#gallery")
    expect(page.locator(".album")).to_have_count(60)
    page.get_by_label("Find a label").press_sequentially("TILES")
    expect(page.locator(".album")).to_have_count(1)
    page.locator(".album").click()
    expect(page.locator(".card .face")).to_have_count(60)
    button(page, "Show more of the 70").click()
    expect(page.locator(".card .face")).to_have_count(70)


def test_labels_and_file_names_stay_text(visit, serve, gallery, photo, tmp_path):
    markup = "<img src=x onerror=alert(1)> & #?a=%2F \"'"
    gallery.rename("arch", markup)
    gallery.rename("tower", "__proto__")
    (folder := tmp_path / "folder").mkdir()
    named = shutil.copy(photo, folder / f"{markup}.jpg")
    page = visit(serve(review=folder), "#review")
    expect(page.locator(".card :is(.name, .file)")).to_have_text([markup, f"{markup}.jpg"])
    link(page, "Export").click()
    expect(page.locator("tbody th")).to_have_text(markup)
    link(page, "Try").click()
    choose(page, named)
    answered(page, markup)
    button(page, "Yes").click()
    told(page, markup)
    page.get_by_role("link", name="Gallery").click()
    page.locator(".album", has_text="onerror").click()
    expect(page.locator("h1")).to_have_text(markup)
    expect(page.locator(".card .file")).to_have_count(3)
    assert not page.locator("img[src=x]").count()


def test_a_bad_or_oversized_photo_gets_its_cause(visit, serve, photo):
    page = visit(serve(max_upload=10**6), expected=["422"])
    for data, cause in (b"no photo", "a.jpg: it is not a JPEG"), (bytes(2 * 10**6), "limit of 1 MB"):
        choose(page, {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": data})
        expect(page.get_by_role("alert")).to_contain_text(cause)


def test_the_token_comes_from_the_link_or_is_asked_for(visit, serve, photo):
    client = serve(access=Access(TOKEN))
    page = visit(client, f"#token={TOKEN}", remote=True)
    expect(page.locator(".fan img").first).to_have_js_property("naturalWidth", 320)
    assert TOKEN not in page.url and not page.evaluate("isSecureContext")
    choose(page, photo)
    button(page, "Yes").click()
    told(page, "Learned 1 photo")
    (tab := page.context.new_page()).goto("/#api")
    expect(tab.locator("pre").first).to_contain_text("Authorization: Bearer")
    page = visit(client, expected=["401"])
    for typed, outcome in ("wrong", "That is not it."), (TOKEN, "What is in your photo?"):
        page.get_by_label("Token").fill(typed)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()


def test_a_name_that_points_at_loopback_gets_nothing_without_a_token(visit, client):
    expect(visit(client, remote=True, expected=["403"]).get_by_text("answers only to localhost")).to_be_visible()


def test_a_public_page_only_answers_and_documents_only_that(visit, serve, photo):
    page = visit(serve(access=Access(public=True, hide_examples=True)))
    choose(page, photo)
    answered(page, "arch")
    assert is_painted(page)
    expect(button(page, "Yes").or_(page.locator(".copy"))).to_have_count(0)
    expect(page.locator("nav").get_by_role("link")).to_have_text(["Try"])
    page.goto("/docs")
    paths = "identify", "tag", "locate", "explain", "preview", "status", "gallery"
    expected = [*(f"/api/{path}" for path in paths), "/metrics", "/api/health"]
    expect(page.locator("summary > code")).to_have_text(expected)
    for fact in "may have 100 MB", "413: the request is over a limit", "default 1600, at least 16, at most 2000":
        expect(page.locator("main")).to_contain_text(fact)
