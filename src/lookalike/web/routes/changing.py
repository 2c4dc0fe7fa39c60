"""Changes to the gallery. Each gives the id that undoes it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, Form, Query, Response

from lookalike.errors import LookalikeError
from lookalike.gallery.edits import Lesson
from lookalike.photos.labels import Labelling, clean_label
from lookalike.web import history
from lookalike.web.replies import refusal
from lookalike.web.routes.browsing import number_of
from lookalike.web.routes.parameters import Here, Upload
from lookalike.web.routes.shapes import Changed, Listed, Taught, Weak
from lookalike.web.site import Site

router = APIRouter(tags=["Change"])


def labelling_of(present: Sequence[str], absent: Sequence[str], none: bool) -> Labelling:
    labelling = Labelling(frozenset(map(clean_label, present)), frozenset(map(clean_label, absent)), complete=none)
    if none == bool(present or absent):
        raise LookalikeError("say what the photo shows: either give label or absent, or set none")
    if both := labelling.present & labelling.absent:
        raise LookalikeError(f"{min(both)!r} cannot be both shown and absent")
    return labelling


def undoable(site: Site, lessons: Sequence[Lesson]) -> str | None:
    changed = [each for each in lessons if each.outcome in ("added", "relabelled")]
    return site.history.add(partial(site.gallery.unlearn, changed)) if changed else None


@router.post("/examples", response_model=Taught)
async def add_example(
    site: Here,
    photo: Upload,
    label: Annotated[list[str], Form(default_factory=list, description="A label that it shows. May be repeated.")],
    absent: Annotated[list[str], Form(default_factory=list, description="One that it does not. May be repeated.")],
    none: Annotated[bool, Form(description="It shows none of the labels.")] = False,
    correct: Annotated[bool, Form(alias="replace", description="Drop the labels that it had as an example.")] = False,
) -> Taught | Response:
    """Make the photo an example, or add to the labels of the example that it already is."""
    entry = replace(photo, labelling=labelling_of(label, absent, none))
    (lesson,) = await site.work_on(photo, lambda: site.gallery.learn(entry, replace=correct or none))
    if lesson.outcome == "failed" or lesson.example is None:
        return refusal(422, lesson.error or "", image=lesson.image)
    return Taught(lesson.image, lesson.outcome, Listed.of(lesson.example), lesson.featureless, undoable(site, [lesson]))


@router.delete("/examples/{id}")
async def remove_example(
    site: Here,
    id: int,
    label: Annotated[str, Query(description="Take only this label off. An example with no other is removed.")] = "",
) -> Changed:
    """Remove an example."""

    def remove() -> Changed:
        number_of(site.gallery.examples(), id)
        return _forget(site, label or None, [id], restorable=True)

    return await site.work(remove)


@router.delete("/labels")
async def remove_label(site: Here, label: Annotated[str, Query(description="The label to forget.")]) -> Changed:
    """Take a label off every example, and remove those that have no other. Past 500 of them, there is no undo."""

    def remove() -> Changed:
        count = len(site.gallery.examples().members.get(clean_label(label), ()))
        return _forget(site, label, None, restorable=count <= history.EXAMPLES)

    return await site.work(remove)


@router.post("/rename")
async def rename(
    site: Here,
    old: Annotated[str, Body(description="The label as it is.")],
    new: Annotated[str, Body(description="Its new name. If that exists, the two are merged.")],
) -> Changed:
    """Rename a label."""

    def renamed() -> Changed:
        name, records = clean_label(old), site.gallery.examples().records
        before = {each.id: each.labelling for each in records if name in each.labelling.present | each.labelling.absent}
        count = site.gallery.rename(old, new)
        after = [each for each in site.gallery.examples().records if each.id in before]
        return Changed(count, undoable(site, [Lesson(e.name, "relabelled", e, before[e.id]) for e in after]))

    return await site.work(renamed)


@router.post("/undo/{id}", status_code=204)
async def undo(site: Here, id: str) -> None:
    """Take back the change that gave this `undo`. Changes to one example are undone last first."""
    await site.work(lambda: site.history.undo(id))


@router.get("/weak")
async def weak_examples(site: Here) -> list[Weak]:
    """The examples that have few features, are duplicates, or seem to have the wrong label."""
    return [Weak(Listed.of(each.example), each.kind, each.reason) for each in (await site.info()).weak]


def _forget(site: Site, label: str | None, ids: list[int] | None, restorable: bool) -> Changed:
    done = site.gallery.forget(label=label, ids=ids, restorable=restorable)
    id = site.history.add(partial(site.gallery.restore, done), len(done.kept)) if restorable else None
    return Changed(len(done.removed + done.unlabelled), id)
