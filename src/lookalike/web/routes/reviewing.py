"""The folder under review. Its photos are known by ids, so no request ever holds a path."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Response
from pydantic import BaseModel

from lookalike.photos.labels import clean_label
from lookalike.text import printable
from lookalike.web.replies import picture
from lookalike.web.review import Review
from lookalike.web.routes.changing import labelling_of, undoable
from lookalike.web.routes.parameters import JPEG, Here, Limit, Offset, Size

router = APIRouter(tags=["Review"])
_FAILURES = 100


@dataclass(frozen=True)
class Guessed:
    id: str
    image: str
    label: str
    chosen: bool
    score: float
    stale: bool


@dataclass(frozen=True)
class Unread:
    image: str
    error: str


@dataclass(frozen=True)
class Answers:
    folder: str
    photos: int
    settled: int
    waiting: int
    total: int
    answers: list[Guessed]
    counts: dict[str, int]
    failed: int
    failures: list[Unread]
    error: str | None


class Verdict(BaseModel, extra="forbid"):
    id: str
    label: list[str] = []
    absent: list[str] = []
    none: bool = False


@dataclass(frozen=True)
class Settled:
    examples: int
    failures: list[Unread]
    undo: str | None


async def _review(site: Here) -> Review:
    assert site.review is not None
    return site.review


Folder = Annotated[Review, Depends(_review)]


@router.get("/review")
async def review_answers(
    site: Here,
    review: Folder,
    tag: Annotated[str, Query(description="Ask whether each photo shows this label, not what it is.")] = "",
    answer: Annotated[str | None, Query(description="Only photos given this label or, if it is empty, none.")] = None,
    offset: Offset = 0,
    limit: Limit = 48,
) -> Answers:
    """The answers not yet confirmed or corrected, least sure first. Ask again until `waiting` is 0.

    `label` is the best candidate, or the tag, and `chosen` says whether the photo was given it.
    """
    wanted = clean_label(tag) if tag else None
    examples = await asyncio.to_thread(site.gallery.examples)
    if wanted is not None and wanted not in examples.members:
        raise HTTPException(404, f"the gallery has no label {wanted!r}")
    settled = await asyncio.to_thread(review.settled, examples, wanted)
    guesses = await asyncio.to_thread(review.guesses, examples, wanted, settled)
    given = [each.label if each.chosen else "" for each in guesses]
    chosen = [each for each, label in zip(guesses, given, strict=True) if answer in (None, label)]
    review.renew(examples, wanted, guesses, settled)
    return Answers(
        folder=printable(review.folder.name),
        photos=len(review),
        settled=len(settled),
        waiting=review.waiting,
        total=len(chosen),
        answers=[
            Guessed(g.id, printable(review.name(g.id)), g.label, g.chosen, g.score, g.revision != examples.revision)
            for g in chosen[offset : offset + limit]
        ],
        counts=Counter(given),
        failed=len(review.failures),
        failures=[Unread(printable(review.name(id)), cause) for id, cause in [*review.failures.items()][:_FAILURES]],
        error=review.error and printable(review.error),
    )


@router.post("/review")
async def settle(site: Here, review: Folder, verdicts: Annotated[list[Verdict], Body(max_length=500)]) -> Settled:
    """Make photos of the folder examples. Each verdict has a photo's `id`, and `label`, `absent` or `none`."""

    def learn() -> Settled:
        entries = {
            v.id: replace(review.ref(_known(review, v.id)), labelling=labelling_of(v.label, v.absent, v.none))
            for v in verdicts
        }
        lessons = []
        for none in False, True:  # "none" takes a photo's labels off, where the others add to them
            if ids := [id for id, ref in entries.items() if ref.labelling and ref.labelling.complete is none]:
                learned = site.gallery.learn([entries[id] for id in ids], replace=none)
                review.note(ids, learned)
                lessons += learned
        failures = [Unread(printable(each.image), each.error) for each in lessons if each.error]
        return Settled(len(lessons) - len(failures), failures, undoable(site, lessons))

    return await site.work(learn)


@router.get("/review/{id}/photo", **JPEG)
async def review_photo(site: Here, review: Folder, id: str, size: Size = 1600) -> Response:
    """A reduced copy of one of the folder's photos."""
    return await site.work(lambda: picture(review.ref(_known(review, id)).image, size))


def _known(review: Review, id: str) -> str:
    if id not in review:
        raise HTTPException(404, f"the folder has no photo with the id {id!r}")
    return id
