"""The library's photos and their answers. Photos are known by ids, so no request ever holds a path."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Body, HTTPException, Query, Response
from pydantic import BaseModel

from lookalike.photos.labels import clean_label
from lookalike.text import printable
from lookalike.web.catalogue import Entry
from lookalike.web.keeping import KEPT
from lookalike.web.reader import Question
from lookalike.web.replies import THUMBNAIL, data_url, picture
from lookalike.web.review import Guess
from lookalike.web.routes.parameters import JPEG, Here, Limit, Offset, Size, WithLibrary
from lookalike.web.routes.shapes import Settled, Shown, Unread
from lookalike.web.routes.teaching import labelling_of, teach

router = APIRouter(tags=["Library"])
Ids = Annotated[list[str], Query(default_factory=list, max_length=1000, description="A photo's id. May be repeated.")]
FAILURES = 100  # that are listed
_AHEAD = 48  # photos past those asked for, which are answered next


@dataclass(frozen=True)
class Guessed(Shown):
    label: str
    chosen: bool
    score: float
    stale: bool
    settled: bool


@dataclass(frozen=True)
class Answers:
    folder: str
    photos: int
    settled: int
    waiting: int
    total: int
    answers: list[Guessed]
    watched: list[Guessed]
    counts: dict[str, int]
    failed: int
    failures: list[Unread]
    left_out: int
    error: str | None


class Verdict(BaseModel, extra="forbid"):
    id: str
    label: list[str] = []
    absent: list[str] = []
    none: bool = False


@router.get("/review")
async def review_answers(
    site: Here,
    librarian: WithLibrary,
    id: Ids,
    first: Ids,
    tag: Annotated[str, Query(description="Ask whether each photo shows this label, not what it is.")] = "",
    answer: Annotated[str | None, Query(description="Only photos given this label or, if it is empty, none.")] = None,
    offset: Offset = 0,
    limit: Limit = 48,
) -> Answers:
    """The answers not yet confirmed or corrected, least sure first. Ask again until `waiting` is 0.

    `label` is the best candidate, or the tag, and `chosen` says whether the photo was given it. It is empty for a photo
    with no answer yet. Photos named by `id` are given as `watched`, whatever has become of them. They are answered
    before the others, and those named by `first` before them.
    """
    reader, wanted = librarian.reader, clean_label(tag) if tag else None
    question: Question = "identify" if wanted is None else "tag"
    is_scanning = librarian.catalogue.is_scanning  # before the photos are listed, so that none is missed
    contents, examples, said = await librarian.state()
    if wanted is not None and wanted not in examples.members:
        raise HTTPException(404, f"the gallery has no label {wanted!r}")
    readings, worklist = reader.readings[question].copy(), librarian.worklist(contents, examples, said, wanted)
    found = await asyncio.to_thread(worklist.listing, readings, answer, slice(offset, offset + limit + _AHEAD))
    watched, in_sight = ([contents.entries[e] for e in ids if e in contents.entries] for ids in (id, first))
    due = reader.renew(contents, examples, question, in_sight, [*dict.fromkeys([*watched, *found.entries])][:KEPT])
    retried = min(due, len(found.failures))  # their files may be back

    def shown(entry: Entry) -> Guessed:
        guess = Guess.of(readings.get(entry.digest), examples, wanted)
        return Guessed(**vars(Shown.of(entry, said)), **guess._asdict(), settled=said.settles(entry.digest, wanted))

    failures = [*contents.failures.values(), *((contents.distinct[d].name, e) for d, e in found.failures.items())]
    return Answers(
        folder=librarian.catalogue.name,
        photos=len(contents.entries),
        settled=worklist.settled,
        waiting=max(0 if reader.error else found.stale, retried, int(is_scanning)),
        total=found.total,
        answers=[*map(shown, found.entries[:limit])],
        watched=[*map(shown, watched)],
        counts=found.counts,
        failed=len(failures),
        failures=[Unread(name, printable(why)) for name, why in failures[:FAILURES]],
        left_out=contents.left_out,
        error=reader.error,
    )


@router.post("/review")
async def settle(
    site: Here, librarian: WithLibrary, verdicts: Annotated[list[Verdict], Body(max_length=500)]
) -> Settled:
    """Make photos of the library examples. Each verdict has a photo's `id`, and `label`, `absent` or `none`."""

    def learn() -> Settled:
        said = {each.id: labelling_of(each.label, each.absent, each.none) for each in verdicts}
        region = partial(librarian.reader.region, librarian.catalogue.contents())
        return teach(site, site.editor.prepare([replace(region(id), labelling=said[id]) for id in said]))[1]

    return await site.work(learn)


@router.get("/photos")
async def library_photos(librarian: WithLibrary, id: Ids) -> list[Shown]:
    """These photos, as far as they are still in the library, with the labels that each has been taught as."""
    contents, _, said = await librarian.state()
    return [Shown.of(contents.entries[each], said) for each in id if each in contents.entries]


@router.get("/review/thumbnails")
def library_thumbnails(site: Here, librarian: WithLibrary, id: Ids) -> dict[str, str]:
    """By id, these photos' thumbnails, as `data:` URLs. One that is no longer in the library is left out."""
    site.work.expect_drawing(len(id))
    contents = librarian.catalogue.contents()
    found = {each: contents.photos.thumbnail(contents.entries[each].number) for each in id if each in contents.entries}
    return {each: data_url(jpeg) for each, jpeg in found.items() if jpeg}


@router.get("/review/{id}/photo", **JPEG)
async def review_photo(site: Here, librarian: WithLibrary, id: str, size: Size = 1600) -> Response:
    """A reduced copy of one of the library's photos. Up to 320 pixels, it comes from the library's thumbnail."""
    contents = await asyncio.to_thread(librarian.catalogue.contents)
    entry = contents.entry(id)
    if size > THUMBNAIL or not (small := await asyncio.to_thread(contents.photos.thumbnail, entry.number)):
        return await site.work(lambda: picture(contents.ref(entry).image, size))
    reply = (
        Response(small, media_type="image/jpeg") if size == THUMBNAIL else await site.work(lambda: picture(small, size))
    )
    reply.headers["Original-Size"] = "{} {}".format(*entry.size)
    return reply
