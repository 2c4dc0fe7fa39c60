"""The page stays true, and does a thing once, when people are quick, replies are slow or lost, and others edit too."""

import re
import shutil

import pytest
from playwright.sync_api import expect
from scenes import save, scene, view
from web.pages import (
    LOST,
    Gate,
    answered,
    button,
    card,
    choose,
    drag,
    drop,
    label_field,
    link,
    newest,
    reviewed,
    told,
    type_label,
    undo,
)

from lookalike import Gallery
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import PhotoRef

DOWN = "ERR_CONNECTION", "ERR_EMPTY_RESPONSE", LOST


def count(gallery, label):
    return len(gallery.examples().members.get(label, ()))


@pytest.mark.parametrize("held", ["drafts/\\w+$", "/save$"], ids=["while uploading", "while committing"])
def test_undo_during_a_batch_takes_back_that_batch_and_not_the_one_before(visit, client, gallery, photos, held):
    page = visit(client, "#gallery?label=arch", expected=[LOST])
    choose(page, [*photos.glob("arch/*")], "Add photos")
    told(page, "Learned 2 photos as arch")
    gate = Gate(page, held)
    choose(page, [*photos.glob("tower/*")], "Add photos")
    gate.wait()
    assert not page.locator("#undo").count()
    assert not page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    button(page, "Cancel").click() if "save" in held else page.keyboard.press("Control+z")
    gate.open()
    told(page, "Cancelled. Nothing was changed.")
    expect(page.locator("#news")).to_contain_text("Undo takes back: Learned 2 photos as arch")
    assert sorted(each.name for each in gallery.examples().records[6:]) == ["2.jpg", "3.jpg"]
    assert page.evaluate("dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    undo(page)
    assert count(gallery, "arch") == 2


def test_a_lost_reply_is_asked_for_again_and_changes_nothing_twice(visit, client, gallery, photos):
    page = visit(client, "#gallery?label=arch", expected=[LOST])
    saving, undoing = Gate(page, "/save$", served=True), Gate(page, "/undo/", served=True)
    choose(page, [*photos.glob("arch/*")], "Add photos")
    saving.wait().open(lose=True)
    told(page, "Learned 2 photos as arch")
    page.locator("#undo").click()
    undoing.wait().open(lose=True)
    told(page, "Undone: Learned 2 photos as arch")
    assert count(gallery, "arch") == 2
    button(page, "Redo: Learned 2 photos as arch").click()
    told(page, "Redone")
    assert count(gallery, "arch") == 4


def test_a_server_that_stops_in_a_batch_keeps_none_of_it_and_the_page_goes_on(visit, serve, gallery, photos):
    page = visit(client := serve(), "#gallery?label=arch", expected=[*DOWN, "404"])
    gate = Gate(page, "drafts/\\w+$", served=True)
    choose(page, [*photos.glob("*/*")], "Add photos")
    gate.wait(3)
    client.stop()
    gate.open()
    expect(page.locator("#news")).to_contain_text("The server does not answer")
    assert page.locator("nav path").first.evaluate("path => path.getBBox().width") > 0
    serve(port=client.base_url.port)
    told(page, "The server stopped, so nothing was learned")
    assert count(gallery, "arch") == 2
    button(page, "Try again").click()
    told(page, "Learned 6 photos as arch")


def test_a_change_that_fails_is_reported_though_a_later_one_goes_well(visit, client, gallery, photo):
    page = visit(client, "#gallery?label=arch", expected=["409"])
    gate = Gate(page, "api/remove")
    card(page, "0.jpg").click()
    button(page, "Remove").click()
    choose(page, photo, "Add photos")
    expect(page.locator("#news")).to_contain_text("1 more change waiting")
    Gallery(gallery.path).forget(ids=[1])
    gate.wait().open()
    told(page, "Removing failed: the gallery no longer has example 1")
    expect(page.locator("#news")).to_contain_text("Undo takes back: Learned 1 photo as arch")


def test_one_failed_poll_ends_nothing_and_changes_from_elsewhere_are_shown(visit, client, gallery, photos):
    page = visit(client, "#gallery?label=arch", expected=[LOST])
    button(page, "Forget").click()
    expect(page.locator("dialog")).to_contain_text("taken off 2 examples")
    Gate(page, "api/status").wait().open(lose=True)
    Gallery(gallery.path).learn(photos / "arch", label="arch")
    expect(page.locator("dialog")).to_contain_text("taken off 4 examples")
    expect(page.locator(".card")).to_have_count(4)


def test_lost_answers_and_lost_pictures_are_asked_for_again(visit, serve, folder):
    page = visit(serve(review=folder), "#api", expected=[LOST])
    answers, pictures = Gate(page, "api/review\\?"), Gate(page, "/thumbnails\\?")
    link(page, "Review").click()
    answers.wait().open(lose=True)
    pictures.wait().open(lose=True)
    reviewed(page, 7)
    page.wait_for_function("() => [...document.querySelectorAll('.face img')].every((each) => each.naturalWidth)")


def test_a_page_that_is_behind_neither_forgets_more_than_it_said_nor_brings_a_label_back(visit, serve, gallery, folder):
    page = visit(serve(review=folder), "#review", expected=["409"])
    reviewed(page, 7)
    card(page, "arch/2.jpg").click()
    gate = Gate(page, "api/(status|review\\?)").wait()
    Gallery(gallery.path).rename("arch", "gate")
    with page.expect_response(re.compile("/save$")):
        button(page, "Confirm").click()
    gate.open()
    told(page, "has been renamed or forgotten")
    expect(card(page, "arch/2.jpg: gate")).to_be_visible()
    page.goto("/#gallery?label=tower")
    button(page, "Forget").click()
    gate = Gate(page, "api/status").wait()
    Gallery(gallery.path).learn(scene(7), label="tower")
    with page.expect_response(re.compile("api/labels")):
        button(page.locator("dialog"), "Forget").click()
    gate.open()
    told(page, "now has 3 examples, not 2")
    assert gallery.examples().labels == ("bridge", "gate", "tower")


def test_a_late_reply_never_replaces_a_newer_one(visit, client, photos):
    page = visit(client, expected=[LOST])
    gate = Gate(page, "api/explain")
    choose(page, photos / "arch" / "2.jpg")
    gate.wait().is_open = True
    choose(page, photos / "tower" / "2.jpg", "Another photo")
    answered(page, "tower")
    with page.expect_response(re.compile("api/explain")):
        gate.open()
    button(page, "Yes").click()
    told(page, "Learned 1 photo as tower")


def test_cards_keep_their_places_and_ticks_and_show_a_lesson(visit, serve, gallery, folder):
    save(view(scene(9), 3), folder / "other.jpg")
    page = visit(serve(review=folder), "#review")
    reviewed(page, 8)
    places = page.locator(".card").evaluate_all("cards => cards.map((each) => each.title)")
    gate = Gate(page, "/save$")
    card(page, "new.jpg: Unknown").click()
    button(page, "Name…").click()
    type_label(page, "mill")
    gate.wait()
    card(page, "tower/2.jpg").click()
    gate.open()
    expect(card(page, "other.jpg: mill")).to_be_visible()
    expect(card(page, "new.jpg: Learned as mill")).to_be_disabled()
    expect(card(page, "tower/2.jpg")).to_be_checked()
    assert page.locator(".card").evaluate_all("cards => cards.map((each) => each.title)") == places
    Gallery(gallery.path).forget(label="mill")
    expect(card(page, "new.jpg: Unknown")).to_be_enabled()


def test_marks_in_try_last_only_as_long_as_their_examples(visit, client, gallery, photo):
    gallery.learn(photo, label="arch")
    page = visit(client)
    choose(page, photo)
    expect(page.locator(".done")).to_have_text("Learned as arch")
    button(page, "Tag").click()
    expect(button(page, "It shows arch")).to_have_attribute("aria-pressed", "true")
    Gallery(gallery.path).forget(photo)
    expect(button(page, "It shows arch")).to_have_attribute("aria-pressed", "false")
    button(page, "Identify").click()
    expect(button(page, "Yes")).to_be_visible()


def test_a_double_click_does_one_thing(visit, client, gallery, photos):
    for each in photos.glob("*/2.jpg"):
        client.upload("examples", each, label="arch")
    page = visit(client, "#gallery?label=arch")
    page.get_by_role("checkbox").first.click()
    button(page, "Remove").dblclick()
    told(page, "Removed 1 photo from arch")
    page.locator("#undo").hover()
    for clicks in 1, 2:  # with all the time that the first one needs
        page.mouse.down(click_count=clicks)
        page.mouse.up(click_count=clicks)
        told(page, "Undone: Removed 1 photo")
    assert count(gallery, "arch") == 5


def test_merging_moving_and_taking_labels_off_are_asked_about_first(visit, client, gallery, examples):
    page = visit(client, "#gallery?label=arch")
    misfiled = examples / "tower" / "0.jpg"
    for choice, labels in ("Keep both labels", ["arch", "tower"]), ("Move to arch", ["arch"]):
        choose(page, misfiled, "Add photos")
        expect(page.locator("dialog")).to_contain_text("This photo is an example of tower already")
        button(page, choice).click()
        told(page, re.compile("^(Learned|Took)"))
        expect(page.locator("#undo")).to_be_visible()
        assert gallery.examples().records[4].labels == labels
    button(page, "Rename").click()
    type_label(page, "BRIDGE")
    expect(page.locator("dialog")).to_contain_text("bridge exists already, with 2 examples")
    button(page, "Merge").click()
    told(page, "Merged arch into bridge")
    link(page, "Try").click()
    choose(page, misfiled)
    for choice, text in ("Cancel", "Nothing was changed"), ("Take bridge off", "Took bridge off 1 photo"):
        button(page, "None of these").click()
        button(page.locator("dialog"), choice).click()
        told(page, text)


def test_a_label_is_chosen_whatever_its_case_accents_and_underscores_and_making_one_looks_different(
    visit, client, gallery, photo
):
    for old, new in ("arch", "zoo 10"), ("bridge", "Torre_dos_Clérigos"), ("tower", "Église d’Eu"):
        gallery.rename(old, new)
    gallery.learn(scene(7), label="zoo 9")
    page = visit(client, "#gallery")
    expect(page.locator(".album .name")).to_have_text(["Église d’Eu", "Torre_dos_Clérigos", "zoo 9", "zoo 10"])
    choose(page, photo, "Add photos")
    for typed, complaint in (" ", "Type a name"), ("a;b", "semicolon"):
        type_label(page, typed)
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    marked = page.get_by_role("option", selected=True)
    for typed, line, verb in [
        ("mill", "Create the label “mill”", "Create"),
        ("torre dos clerigos", "Torre_dos_Clérigos", "Choose"),
        ("eglise d'eu", "Église d’Eu", "Choose"),
        ("cler", "Torre_dos_Clérigos", "Choose"),
    ]:
        label_field(page).fill(typed)
        expect(marked.locator(".name")).to_have_text(line)
        expect(button(page, verb)).to_be_visible()
    page.keyboard.press("Enter")
    told(page, "Learned 1 photo as Torre_dos_Clérigos")
    assert newest(gallery).labelling == Labelling(frozenset(["Torre_dos_Clérigos"]))


def test_a_new_label_is_offered_while_its_first_lesson_is_still_being_saved(visit, client, gallery, photos):
    page = visit(client, "#gallery")
    gate = Gate(page, "/save$")
    for name, typed in ("2.jpg", "Clérigos"), ("3.jpg", "cler"):
        choose(page, photos / "tower" / name, "Add photos")
        type_label(page, typed)
    gate.wait().open()
    expect(page.locator(".album", has_text="Clérigos")).to_contain_text("2 examples")
    assert len(gallery.examples().labels) == 4


def test_an_emptied_filter_says_what_is_left_and_an_unknown_tag_is_said_to_be(visit, serve, folder):
    page = visit(serve(review=folder), "#review?answer=tower")
    reviewed(page, 2)
    button(page, "Select all").click()
    button(page, "Confirm").click()
    expect(page.locator(".notice")).to_contain_text("5 other photos can still be reviewed")
    button(page, "Tag").click()
    button(page, "Tag: arch").click()
    type_label(page, "moat")
    expect(page.get_by_role("alert")).to_have_text("There is no label like “moat”.")
    page.go_back()
    expect(page.locator("dialog")).to_have_count(0)
    page.goto("/#review?tag=moat")
    expect(page.locator(".notice")).to_contain_text("There is no label “moat”")


def test_a_file_that_has_moved_is_named_and_the_server_is_not_blamed(visit, client, gallery, photo, tmp_path):
    page = visit(client, "#gallery")
    choose(page, moved := shutil.copy(photo, tmp_path / "moved.jpg"), "Add photos")
    expect(label_field(page)).to_be_visible()
    moved.unlink()
    type_label(page, "arch")
    expect(page.locator("#news")).to_contain_text("moved.jpg: it cannot be read: it is a folder, or was moved")
    link(page, "Try").click()
    choose(page, moved := shutil.copy(photo, tmp_path / "later.jpg"))
    answered(page, "arch")
    moved.unlink()
    button(page, "Yes").click()
    told(page, "Learned 1 photo as arch")


def test_a_second_photo_a_tiny_box_and_a_hopeless_nearest_label(visit, client, photo, tmp_path):
    page = visit(client)
    expect(button(page, "Choose a photo")).to_be_visible()
    drop(page, photo.read_bytes(), save(scene(9) * 0, tmp_path / "black.jpg").read_bytes())
    answered(page, "arch")
    drag(page, (0.5, 0.5), (0.51, 0.6))
    expect(page.get_by_role("alert")).to_contain_text("too small")
    button(page, "Next").click()
    answered(page, "Unknown")
    expect(page.locator(".block").first.get_by_role("button")).to_have_text(["It is…", "None of these"])


def test_back_returns_to_the_place_in_a_long_list(visit, client, gallery):
    pixels = scene(0)
    gallery.learn(PhotoRef(pixels[:24, n : n + 24], str(n), Labelling(frozenset([f"tile {n}"]))) for n in range(70))
    page = visit(client, "#gallery")
    page.get_by_label("Find a label").fill("tile")
    button(page, "Show more of the 70").click()
    (album := page.locator(".album", has_text="tile 66")).click()
    expect(page.locator("h1")).to_have_text("tile 66")
    page.go_back()
    expect(album).to_be_in_viewport()
    expect(page.get_by_label("Find a label")).to_have_value("tile")
