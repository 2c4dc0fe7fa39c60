"""Finding photos in the library: by search, and as groups that nobody asked for."""

import asyncio
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Form, HTTPException, Query, Response

from lookalike.web.catalogue import Contents, Entry
from lookalike.web.replies import each_of
from lookalike.web.review import Guess
from lookalike.web.routes.changing import dismiss
from lookalike.web.routes.parameters import Here, Limit, Offset, Subjects, Threshold, WithLibrary
from lookalike.web.routes.shapes import Changed, Refusal, Shown
from lookalike.web.wording import counted

router = APIRouter(tags=["Library"])
_COVERS = 5  # of a group, which also say whether it is known
_ENOUGH = 200  # of a group's photos, which once taught speak for the rest


@dataclass(frozen=True)
class Hit:
    id: str
    image: str
    confidence: float
    box: tuple[int, int, int, int] | None
    copy: Literal["exact", "near"] | None
    copy_of: str | None


@dataclass(frozen=True)
class Hits:
    image: str | None
    hits: list[Hit]
    box: tuple[int, int, int, int] | None = None
    words: str | None = None


@dataclass(frozen=True)
class Group:
    id: str  # of its first photo; that of any other finds it too
    size: int  # without the photos that are taught or taken out
    label: str | None
    photos: list[Shown]


@dataclass(frozen=True)
class Groups:
    waiting: bool
    progress: float | None  # of the grouping, from 0 to 1, while that goes on
    total: int
    groups: list[Group]
    dismissed: int  # photos
    error: str | None


@router.post("/search", response_model=Hits | list[Hits | Refusal])
async def search(
    site: Here,
    librarian: WithLibrary,
    photos: Subjects,
    threshold: Threshold,
    words: Annotated[str, Form(max_length=1000, description="What to look for, in place of a photo.")] = "",
    top: Annotated[int | None, Form(ge=1, le=5000, description="Give this many hits, however unsure.")] = None,
) -> Response:
    """The library's photos that show the same thing as a photo or a box in it, or that fit some words, best first."""
    if bool(photos) == bool(words.strip()):
        raise HTTPException(422, "say what to search for: either photo, id or words")

    def searched() -> list[dict[str, Any]]:
        contents, catalogue = librarian.catalogue.contents(), librarian.catalogue
        found = catalogue.library.search(*photos, words=words.strip() or None, top=top, **threshold)
        return [_within(contents, each.to_dict()) for each in found]

    return each_of(await (site.work if photos else site.work.with_words)(searched))


def _within(contents: Contents, found: dict[str, Any]) -> dict[str, Any]:
    """A library may hold more than this server shows."""
    if "hits" not in found:
        return found
    shown = contents.by_path
    hits = [{"id": shown[hit["image"]].id, **hit} for hit in found["hits"] if hit["image"] in shown]
    return found | {"hits": [hit if hit["copy_of"] in shown else hit | {"copy_of": None} for hit in hits]}


@router.get("/discover")
async def discover(
    site: Here,
    librarian: WithLibrary,
    group: Annotated[str, Query(description="Only the group of the photo with this id, with all of its photos.")] = "",
    offset: Offset = 0,
    limit: Limit = 24,
) -> Groups:
    """Groups of photos that show the same thing and are not yet taught, largest first. Ask again while `waiting`.

    `label` is the gallery's answer for most of a group's first few photos, if it has one.
    """
    is_scanning, discovery, reader = librarian.catalogue.is_scanning, librarian.discovery, librarian.reader
    contents, examples, said = await librarian.state()
    dismissed, is_behind = await asyncio.to_thread(site.dismissed, "groups"), discovery.renew(contents)

    def remaining() -> tuple[list[list[Entry]], int]:
        groups, hidden = [], 0
        for whole in discovery.groups(contents):
            untaught = [each for each in whole if not said.settles(each.digest)]
            rest = [each for each in untaught if each.digest not in dismissed]
            hidden += len(untaught) - len(rest)
            is_open = len(rest) > 1 and len(whole) - len(untaught) < _ENOUGH
            if rest and any(each.id == group for each in whole) if group else is_open:
                groups.append(rest)
        return groups, hidden

    groups, hidden = await asyncio.to_thread(remaining)
    page, shown, is_stale = groups[offset : offset + limit], [], False
    for entries in page:
        guesses = [Guess.of(reader.readings["identify"].get(each.digest), examples) for each in entries[:_COVERS]]
        votes = Counter(each.label for each in guesses if each.chosen)
        label = next((label for label, count in votes.items() if 2 * count > len(guesses)), None)
        photos = [Shown.of(each, said) for each in (entries if group else entries[:_COVERS])]
        shown.append(Group(entries[0].id, len(entries), label, photos))
        is_stale |= any(each.stale for each in guesses)
    covers = [each for entries in page for each in entries[:_COVERS]]
    reader.renew(contents, examples, "identify", soon=covers)
    is_grouping = is_scanning or is_behind
    is_waiting = is_grouping or (is_stale and not reader.error)
    return Groups(is_waiting, discovery.progress if is_grouping else None, len(groups), shown, hidden, discovery.error)


@router.post("/discover/dismiss")
async def dismiss_photos(
    site: Here,
    librarian: WithLibrary,
    ids: Annotated[list[str], Body(min_length=1, description="Of photos.")],
    whole: Annotated[bool, Body(description="Dismiss the whole of their groups.")] = False,
) -> Changed:
    """Take photos out of their groups. The gallery learns nothing from it."""
    contents, _, said = await librarian.state()
    entries = {*map(contents.entry, ids)}
    text = f"Took {counted(len(entries), 'photo')} out of a group"
    if whole:
        entries |= {e for group in librarian.discovery.groups(contents) if not entries.isdisjoint(group) for e in group}
        dismissed = await asyncio.to_thread(site.dismissed, "groups")
        text = f"Dismissed a group of {sum(not (said.settles(e.digest) or e.digest in dismissed) for e in entries):,}"
    return await asyncio.to_thread(dismiss, site, "groups", [each.digest for each in entries], text)


@router.delete("/discover/dismiss")
def restore_groups(site: Here, librarian: WithLibrary) -> Changed:
    """Put back all that was taken out of groups."""
    return dismiss(site, "groups", None, "Brought back the dismissed photos")
