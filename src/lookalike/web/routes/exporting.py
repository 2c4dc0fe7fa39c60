"""The library's answers as a table, and as keywords in the photos."""

import asyncio
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException, Query, Response

from lookalike.batch.keywording import Keywording
from lookalike.keywords import find_exiftool, owner_of
from lookalike.methods.answers import labels_of
from lookalike.web import export
from lookalike.web.export import Pass
from lookalike.web.reader import Question
from lookalike.web.routes.parameters import Here, WithLibrary
from lookalike.web.routes.reviewing import FAILURES
from lookalike.web.routes.shapes import Unread

router = APIRouter(tags=["Export"])
_LISTED = 100


@dataclass(frozen=True)
class Difference:
    id: str
    image: str
    added: tuple[str, ...]
    removed: tuple[str, ...]


@dataclass(frozen=True)
class Keywords:
    id: str
    running: bool
    done: int
    total: int
    changed: int  # photos
    added: dict[str, int]  # photos, by keyword
    removed: dict[str, int]
    changes: list[Difference]  # the first few
    failed: int
    failures: list[Unread]
    error: str | None

    @classmethod
    def of(cls, run: Pass) -> Keywords:
        is_running, tally = run.is_running, run.tally  # first, so that the counts of a finished one are whole
        return cls(
            id=run.id,
            running=is_running,
            done=run.done,
            total=len(run.entries),
            changed=len(run.changes),
            added=dict(tally.added),
            removed=dict(tally.removed),
            changes=[Difference(e.id, e.name, change.added, change.removed) for e, change in run.changes[:_LISTED]],
            failed=len(run.failures),
            failures=[Unread(*each) for each in run.failures[:FAILURES]],
            error=run.error,
        )


@dataclass(frozen=True)
class Exporting:
    photos: int
    waiting: int
    named: int | None
    plan: Keywords | None
    written: Keywords | None


@router.get("/keywords")
async def plan_keywords(
    site: Here,
    librarian: WithLibrary,
    verb: Annotated[
        Question | Literal["undo"], Query(description="Whose answers, or undo to take off those written earlier.")
    ] = "identify",
    embed: Annotated[bool, Query(description="Into the photo files, by ExifTool, and not into sidecars.")] = False,
) -> Exporting:
    """What writing keywords would change. It changes nothing. Ask again until there is a `plan` that is not `running`.

    `waiting` photos have yet to be answered, and `named` have a label. `written` is the last real run.
    """
    if embed:
        find_exiftool()
    is_scanning, is_writing, reader = librarian.catalogue.is_scanning, librarian.export.is_writing, librarian.reader
    contents, examples, _ = await librarian.state()
    waiting, named, plan = int(is_scanning), None, None
    if verb != "undo":
        waiting = max(waiting, reader.renew(contents, examples, verb, is_awaited=True))
        if reader.error or not examples.labels:
            raise HTTPException(409, reader.error or "the gallery has no labels yet, so there is nothing to write")
    if not (waiting or is_writing):
        act, basis = export.withdrawing(contents), (examples.revision, contents.revision, verb, embed)
        if verb != "undo":
            readings, owner = reader.readings[verb].copy(), owner_of(site.gallery.path, site.gallery.id or "")
            act = export.writing(contents, readings, Keywording(frozenset(examples.labels), owner, verb, embed))
            named = sum(bool(labels_of(readings[each.digest].answer)) for each in contents.entries.values())
        plan = Keywords.of(librarian.export.trial(basis, contents, act))
    written = Keywords.of(librarian.export.real) if librarian.export.real else None
    return Exporting(len(contents.entries), waiting, named, plan, written)


@router.post("/keywords", status_code=204)
async def write_keywords(
    librarian: WithLibrary, plan: Annotated[str, Body(embed=True, description="The id of a finished plan.")]
) -> None:
    """Start to make the changes of a plan. If the gallery or the library has changed since, it is refused with 409."""
    contents, examples, _ = await librarian.state()
    librarian.export.write(plan, (examples.revision, contents.revision))


@router.delete("/keywords", status_code=204)
async def stop_keywords(librarian: WithLibrary) -> None:
    """Stop after the photos that are being written."""
    librarian.export.stop()


_CSV: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {"text/csv": {}}}}}


@router.get("/answers.csv", **_CSV)
async def answers_table(
    librarian: WithLibrary, verb: Annotated[Question, Query(description="Whose answers.")] = "identify"
) -> Response:
    """A row for each photo, as `--format csv` gives. Until all are answered it is refused with 409: ask again."""
    is_scanning, reader = librarian.catalogue.is_scanning, librarian.reader
    contents, examples, _ = await librarian.state()
    waiting = reader.renew(contents, examples, verb, is_awaited=True)
    if waiting or is_scanning or reader.error or not examples.labels:
        raise HTTPException(409, reader.error or "the photos are not all answered yet")
    lines = export.table(contents, reader.readings[verb].copy(), verb, examples.labels)
    return Response(await asyncio.to_thread(b"".join, lines), media_type="text/csv")
