"""Discover, Review, Search and Export, in a browser."""

import csv
import re
import shutil
import threading

from playwright.sync_api import expect
from scenes import save, scene
from web.pages import LOST, PATIENCE, Gate, button, card, choose, drag, drop, link, reviewed, told, type_label, undo

from lookalike import Gallery
from lookalike.features.sift import Sift
from lookalike.gallery.examples import place_of
from lookalike.photos.labels import Labelling
from lookalike.web.access import Access


def taught(gallery, start=6):
    return sorted((each.name, *each.labels) for each in gallery.examples().records[start:])


def test_an_unsorted_folder_gets_to_named_and_keyworded_photos_from_an_empty_gallery(visit, serve, unsorted, tmp_path):
    gallery, folder = Gallery(tmp_path / "new"), unsorted["review"]
    page = visit(serve(gallery, options={"features": "sift"}, **unsorted))
    expect(page.locator(".group .name")).to_have_text(["4 photos", "3 photos"])
    page.locator(".group a").first.click()
    card(page, "bike-3.jpg").click()
    button(page, "Take out").click()
    expect(page.locator("h1")).to_have_text("A group of 3")
    button(page, "Name all…").click()
    type_label(page, "bike")
    told(page, "Learned 3 photos as bike")
    assert taught(gallery, 0) == [(f"bike-{number}.jpg", "bike") for number in range(3)]
    button(page, "Dismiss").click()
    expect(page.get_by_text("No groups are left to name")).to_be_visible()
    undo(page)
    button(page, "Name…").click()
    type_label(page, "arch")
    link(page, "Go to Review").click()
    expect(card(page, "bike-3.jpg: bike")).to_be_visible()
    reviewed(page, 2)

    link(page, "Export").click()
    expect(page.locator("tbody tr")).to_have_text(["arch3", "bike4"])
    assert not [*folder.glob("*.xmp")]
    button(page, "Write keywords to 7 photos").click()
    expect(page.get_by_text("The last run changed the keywords of 7 photos.")).to_be_visible()
    assert ">bike<" in (folder / "bike-3.jpg.xmp").read_text() and not (folder / "stray-0.jpg.xmp").exists()
    with page.expect_download() as download:
        button(page, "Download CSV").click()
    rows = [*csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())]
    assert [each["labels"] for each in rows] == [*["arch"] * 3, *["bike"] * 4, ""]
    button(page, "Take off").click()
    button(page, "Take keywords off 7 photos").click()
    expect(page.get_by_text("nothing would change")).to_be_visible()
    assert not [*folder.glob("*.xmp")]


def test_a_scan_shows_its_progress_and_its_photos_come_in_without_a_reload(visit, serve, folder, tmp_path, monkeypatch):
    may_scan, describe = threading.Event(), Sift.describe
    monkeypatch.setattr(Sift, "describe", lambda *arguments: may_scan.wait(PATIENCE) and describe(*arguments))
    page = visit(serve(Gallery(tmp_path / "new"), options={"features": "sift"}, review=folder))
    expect(page.locator(".progress")).to_have_text("Scanning: 0 of 7 photos")
    may_scan.set()
    expect(page.get_by_role("checkbox", name="Not named")).to_have_count(7)
    save(scene(8), folder / "later.jpg")
    card(page, "later.jpg").click()
    button(page, "Name…").click()
    type_label(page, "moat")
    told(page, "Learned 1 photo as moat")


def test_a_group_that_the_gallery_knows_says_so_and_once_named_stays_away_until_undone(visit, serve, unsorted):
    page = visit(serve(**unsorted), "#discover", viewport={"width": 360, "height": 900})
    expect(known := page.locator(".group", has_text="Looks like arch")).to_be_visible()
    assert len({each.bounding_box()["height"] for each in page.locator(".group").all()}) == 1
    button(known, "Name…").click()
    slow = Gate(page, "api/discover\\?")
    button(page, "Choose").dblclick()
    told(page, "Learned 3 photos as arch")
    slow.wait().page.evaluate("new Promise((resume) => setTimeout(resume, 50))")
    assert page.locator(".group .name").all_inner_texts() == ["4 photos"]  # though the list is still the old one
    slow.open()
    undo(page)
    button(known, "Dismiss").click()
    button(page, "Bring back 3 dismissed photos").click()
    known.get_by_role("link").click()
    card(page, "arch-1.jpg").click()
    button(page, "Name only these…").click()
    type_label(page, "arch")
    expect(page.locator("h1")).to_have_text("A group of 2")


def test_hits_of_words_a_photo_or_a_box_are_taught(visit, serve, gallery, unsorted, words, photo):
    page = visit(serve(**unsorted), "#search", expected=[LOST])
    likely = page.get_by_role("checkbox", name=re.compile(": (Likely|The same picture|A near copy)$"))
    button(page, "Search").click()
    expect(page.get_by_role("alert")).to_have_text("Type some words first.")
    page.get_by_label("Words").fill("bike")
    page.keyboard.press("Enter")
    button(page, "Select likely").click()
    button(page, "Name…").click()
    page.keyboard.press("Enter")
    expect(page.get_by_role("checkbox", name="Learned as bike")).to_have_count(4)
    assert taught(gallery) == [(f"bike-{number}.jpg", "bike") for number in range(4)]
    undo(page)
    expect(likely).to_have_count(4)

    page.locator(".card", has_text="bike-1").hover()
    button(page, "Enlarge bike-1.jpg").click()
    link(page, "More like this").click()
    expect(card(page, "bike-1.jpg: The same picture")).to_be_visible()
    with page.expect_response(re.compile("api/search")):
        drag(page, (0.1, 0.1), (0.7, 0.9))
    expect(page.locator(".card .found").first).to_be_visible()
    card(page, "bike-2.jpg").click()
    button(page, "Name…").click()
    type_label(page, "sail")
    told(page, "Learned 1 box as sail")
    assert taught(gallery) == [("bike-2.jpg", "sail")]

    slow = Gate(page, "api/search")
    drop(page, (unsorted["review"] / "bike-0.jpg").read_bytes())
    slow.wait().is_open = True
    drop(page, photo.read_bytes(), b"another")
    told(page, "A search takes one photo")
    expect(likely).to_have_count(3)
    slow.open()
    button(page, "Select likely").click()
    expect(page.locator(".card:has(:checked)")).to_contain_text(["arch"] * 3)

    page.goto("/#gallery?label=arch")
    card(page, "0.jpg").press("Enter")
    link(page, "More like this").click()
    expect(likely).to_have_count(3)
    link(page, "Try").click()
    choose(page, unsorted["review"] / "stray-0.jpg")
    button(page, "More like this").click()
    expect(card(page, "stray-0.jpg: The same picture")).to_be_visible()


def test_the_words_of_a_search_are_taught_shown_as_words_and_undone(visit, serve, unsorted, words, tmp_path):
    client = serve(gallery := Gallery(tmp_path / "new"), **unsorted)
    page = visit(client, "#search?words=red/black+bike")
    button(page, "Teach the words…").click()
    type_label(page, "bike")
    told(page, "Learned 1 description as bike")
    link(page, "Try").click()
    choose(page, unsorted["review"] / "bike-0.jpg")
    page.locator(".scored").click()
    expect(page.locator(".why")).to_contain_text("by the words “red/black bike” alone")
    hidden = serve(gallery, Access(public=True, hide_examples=True))
    assert "red/black" not in hidden.upload("explain", unsorted["review"] / "bike-0.jpg").raise_for_status().text
    link(page, "Gallery").click()
    page.locator(".album", has_text="Words only").click()
    card(page, "red/black bike").click()
    button(page, "Remove").click()
    told(page, "Removed 1 description from bike")
    undo(page)
    assert [each["words"] for each in client.read("examples")["examples"]] == ["red/black bike"]


def test_review_says_when_its_cards_are_no_longer_in_order_and_sorts_them_only_when_asked(visit, serve, folder):
    page = visit(client := serve(review=folder), "#review")
    reviewed(page, 7)
    expect(page.locator(".progress")).to_contain_text("Answers have changed.")
    button(page, "Sort again").click()
    expect(page.locator(".progress")).to_have_text("The least sure come first.")
    expected = [each["image"] for each in client.read("review")["answers"]]
    assert page.locator(".card").evaluate_all("cards => cards.map((each) => each.title)") == expected


def test_review_confirms_and_corrects_many_at_a_time(visit, serve, gallery, photos):
    page = visit(serve(review=photos), "#review")
    reviewed(page, 6)
    page.get_by_label("Show").select_option(label="tower (2)")
    reviewed(page, 2)
    button(page, "Select all").click()
    button(page, "Name…").click()
    type_label(page, "spire")
    told(page, "Learned 2 photos as spire")
    said = Labelling(frozenset(["spire"]), frozenset(["tower"]))
    assert [each.labelling for each in gallery.examples().records[6:]] == [said] * 2
    button(page, "Show all answers").click()
    button(page, "Sort again").click()
    reviewed(page, 4)
    checks = page.get_by_role("checkbox")
    checks.nth(0).click()
    checks.nth(2).click(modifiers=["Shift"])
    button(page, "Confirm").click()
    expect(checks).to_have_count(1)
    for each in gallery.examples().records[8:]:
        assert place_of(gallery.id, photos / each.labels[0] / each.name) in each.places
    undo(page)
    expect(checks).to_have_count(4)


def test_review_takes_one_tag_at_a_time_by_keyboard(visit, serve, gallery, photos):
    page = visit(serve(review=photos), "#review")
    button(page, "Tag").click()
    button(page, "Tag: arch").click()
    type_label(page, "brid")
    expect(page.get_by_role("checkbox", name=re.compile(r": (Not )?bridge$"))).to_have_count(6)
    page.get_by_role("checkbox").first.focus()
    for key in ["Space", "ArrowRight"] * 6:
        page.keyboard.press(key)
    button(page, "Confirm").press("Enter")
    expect(page.get_by_text("All done")).to_be_visible()
    for each in gallery.examples().records[6:]:
        said, shown = frozenset(["bridge"]), place_of(gallery.id, photos / "bridge") in each.places
        assert each.labelling == (Labelling(said) if shown else Labelling(absent=said))
    button(page, "Tag: bridge").click()
    type_label(page, "arch")
    expect(page.get_by_role("checkbox")).to_have_count(6)


def test_tab_reaches_the_next_sheet_and_a_batch_returns_to_the_top(visit, serve, gallery, photo, tmp_path):
    save(scene(9, (96, 72)), (folder := tmp_path / "many") / "other.jpg")
    for number in range(50):
        shutil.copy(photo, folder / f"{number:02}.jpg")
    page = visit(serve(review=folder), "#review")
    reviewed(page, 48)
    page.get_by_role("checkbox").first.focus()
    page.keyboard.press("Tab")
    expect(button(page, "Next")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("49 to 51 of 51")).to_be_visible()
    button(page, "Previous").click()
    reviewed(page, 48)
    card(page, "other.jpg").click()
    page.get_by_role("checkbox").last.scroll_into_view_if_needed()
    button(page, "None of these").click()
    expect(page.get_by_text("1 to 48 of 50")).to_be_visible()
    expect(page.get_by_role("checkbox").first).to_be_in_viewport()


def test_a_plan_for_keywords_follows_the_gallery(visit, serve, gallery, folder):
    page = visit(serve(review=folder), "#export", expected=["409"])
    expect(page.locator("tbody th")).to_have_text(["arch", "bridge", "tower"])
    behind = Gate(page, "api/status").wait()
    gallery.rename("arch", "gate")
    with page.expect_response(re.compile("api/keywords$")):
        button(page, "Write keywords to 6 photos").click()
    behind.open()
    told(page, "so nothing was written")
    expect(page.locator("tbody th")).to_have_text(["bridge", "gate", "tower"])
    assert not [*folder.rglob("*.xmp")]


def test_a_folder_that_has_gone_is_said_to_be_out_of_reach_and_not_up_to_date(visit, serve, folder, tmp_path):
    page = visit(serve(review=folder), "#review", expected=["422"])
    reviewed(page, 7)
    folder.rename(tmp_path / "away")
    card(page, "new.jpg").press("Enter")
    expect(page.get_by_alt_text("It is out of reach")).to_be_visible()
    page.goto("/#export")
    expect(page.get_by_text("Not every photo could be checked")).to_be_visible()
