"""The web page in Chromium, with 20,000 photos and 1,000 labels, while the server answers photos in the background.

The library is benchmarks/synthetic.py's. Each label has one example: a photo's embeddings from that library, with the
local features and the copy of one of a few real photos. The first run makes both, and they are kept.
"""

import os
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

from benchmarks.measure import Row, main
from benchmarks.serving import served
from benchmarks.synthetic import synthetic
from benchmarks.tasks import described
from lookalike import Gallery, Library
from lookalike.gallery.index import update_indexes
from lookalike.gallery.store import Store
from lookalike.photos.labels import Labelling

PHOTOS, LABELS = 20_000, 1_000
_REAL, _REPEATS = 20, 3
_PICTURES = """[...document.querySelectorAll("main img")].every(
    (each) => each.naturalWidth || each.getBoundingClientRect().top > innerHeight)"""
_FRESH = """document.querySelector("[data-id]") && [...document.querySelectorAll(".stale")].every(
    (each) => each.getBoundingClientRect().top > innerHeight)"""
_SCROLL = """async () => {
    const times = [];
    do {
        scrollBy(0, 30);
        times.push(await new Promise(requestAnimationFrame));
    } while (scrollY + innerHeight < document.documentElement.scrollHeight - 1);
    return times.slice(1).map((time, n) => time - times[n]);
}"""


def run(data: Path) -> Iterator[Row]:
    """How long each view takes to open, how smoothly it scrolls, and how soon a lesson shows."""
    library = synthetic(data, PHOTOS, files=True)
    if not (kept := library.path.with_name("gallery")).exists():
        make_gallery(library, kept)
    (library.path / "groups.npz").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # the lessons change it
        yield from measure(library, Gallery(shutil.copytree(kept, Path(folder) / "gallery")))


def make_gallery(library: Library, folder: Path) -> None:
    shutil.rmtree(unfinished := folder.with_suffix(".part"), ignore_errors=True)
    photos, store = library.photos(), Store(unfinished)
    real = described([(each.path, frozenset()) for each in photos.records(range(_REAL))])
    store.create(real.extractors)
    with store.change() as change:
        for number in range(LABELS):
            one, outputs = real.described(number % _REAL), photos.outputs(len(photos) - 1 - number)
            features = dict(one.features)
            for name, drawn in outputs.items():  # a layout describes the local features, so it stays theirs
                kept = {key: each for key, each in features[name].outputs.items() if key == "layout"}
                features[name] = replace(features[name], outputs=drawn | kept)
            example = replace(one.example, digest=f"{number:032}", labelling=Labelling(frozenset([f"thing {number}"])))
            change.add(replace(one, example=example, features=features))
    update_indexes(store.snapshot())
    unfinished.rename(folder)


def measure(library: Library, gallery: Gallery) -> Iterator[Row]:
    with served(gallery.path, "--library", library.path) as (client, server), sync_playwright() as playwright:
        while client.get("status").json()["library"]["scanning"]:
            time.sleep(0.2)
        browser = playwright.chromium.launch(executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"))
        page = browser.new_page(base_url=str(client.base_url.join("/")), viewport={"width": 1280, "height": 800})
        page.set_default_timeout(200_000)

        def opening(place: str, ready: str) -> float:
            page.goto("about:blank")
            return _seconds(partial(page.goto, f"/#{place}"), partial(_shown, page, ready))

        yield Row("The first visit, to Try, with nothing in the browser's cache", opening("try", ".fan img"), None, "s")
        first = client.get("review", params={"limit": 1}).json()["answers"][0]["id"]  # a real photo, by its name
        yield Row("Discover's first groups, which it works out once", opening("discover", ".group"), None, "s")
        for name, place, ready in [
            ("Discover", "discover", ".group"),
            ("Review", "review", ".card"),
            ("Search", "search", ".notice"),
            ("Search, with the hits of a photo", f"search?id={first}", ".card"),
            ("Try", "try", ".fan img"),
            ("Gallery", "gallery", ".album"),
            ("A label", "gallery?label=thing+7", ".card"),
            ("Export", "export", ".progress .meter"),
        ]:
            seconds = statistics.median(opening(place, ready) for _ in range(_REPEATS))
            yield Row(f"Opening {name}", seconds, None, "s")
            if name in ("Discover", "Review", "Gallery"):
                frames = page.evaluate(_SCROLL)
                yield Row(f"Scrolling {name}: the 95th percentile of frames", np.percentile(frames, 95), None, "ms")

        opening("review", ".card")
        saved, answered = np.median([_lesson(page, f"lesson {number}") for number in range(_REPEATS)], axis=0)
        yield Row("A lesson, until the grid shows it", saved, None, "s")
        yield Row("A lesson, until every card on the screen has its new answer", answered, None, "s")
        yield Row("The server's memory", server.memory_info().rss / 1e6, None, "MB")


def _shown(page: Page, selector: str) -> None:
    """With every picture that is on the screen."""
    page.wait_for_function(f"() => document.querySelector({selector!r}) && {_PICTURES}")


def _lesson(page: Page, label: str) -> tuple[float, float]:
    page.wait_for_function(f"() => {_FRESH}")
    card = page.locator(".card:not([title*=IMG_])").first  # a real photo: the others' files are blank
    id = card.get_attribute("data-id")
    card.get_by_role("checkbox").click()
    page.get_by_role("button", name="Name…").click()
    page.get_by_role("combobox", name="Label").fill(label)
    is_gone = f"""() => document.querySelector("[data-id]") && !document.querySelector("[data-id='{id}']:not(.done)")"""
    saved = _seconds(partial(page.keyboard.press, "Enter"), partial(page.wait_for_function, is_gone))
    return saved, saved + _seconds(partial(page.wait_for_function, f"() => {_FRESH}"))


def _seconds(*steps: Callable[[], object]) -> float:
    started = time.perf_counter()
    for step in steps:
        step()
    return time.perf_counter() - started


if __name__ == "__main__":
    main(run)
