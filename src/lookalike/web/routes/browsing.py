"""What the gallery holds."""

from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Response

from lookalike.errors import PhotoError
from lookalike.gallery import editor
from lookalike.gallery.examples import Example, Examples
from lookalike.methods.retrieval.signature import backbones
from lookalike.photos.labels import clean_label
from lookalike.text import printable
from lookalike.web.replies import THUMBNAIL, data_url, picture
from lookalike.web.routes.parameters import JPEG, Here, Limit, Offset, Size
from lookalike.web.routes.shapes import Label, Listed, Listing, Reversible, Scanning, Status, Summary

summary = APIRouter(tags=["Look"])
examples = APIRouter(tags=["Look"])
_COVERS = 3


def number_of(held: Examples, id: int) -> int:
    number = bisect_left(held.records, id, key=lambda each: each.id)
    if number == len(held) or held.records[number].id != id:
        raise HTTPException(404, f"the gallery has no example {id}")
    return number


def _under(held: Examples, label: str) -> Sequence[Example]:
    if not label:
        return [each for each in held.records if not each.labelling.present]
    return [held.records[number] for number in held.members.get(label, ())]


@summary.get("/status")
def status(site: Here) -> Status:
    """What a client that follows the server asks again and again. Each revision changes with what it stands for."""
    undo, redo = (Reversible(e.id, e.text) if e else None for e in map(site.history.next, (True, False)))
    library = None
    if site.librarian and (it := site.librarian.catalogue):
        library = Scanning(it.name, it.is_scanning, it.revision(it.library.photos()), it.done, it.total, it.error)
    return Status(site.gallery.examples().revision, site.history.turn, undo, redo, library)


@summary.get("/gallery")
def gallery(site: Here) -> Summary:
    """The labels, and what this server offers. `revision` changes whenever the gallery does."""
    held, access = site.gallery.examples(), site.access

    def counted(label: str) -> Label:
        under = _under(held, label)
        pictured = (each.id for each in under if not (each.is_words or access.hide_examples))
        return Label(label, len(under), [*islice(pictured, _COVERS)])

    offered: dict[Any, bool] = {
        "evidence": site.settings.method == "auto",
        "examples": not access.hide_examples,
        "changes": not access.public,
        "review": site.librarian is not None,
        "search": site.librarian is not None and site.librarian.can_search,
        "search-words": site.librarian is not None and site.librarian.knows_words,
        "learn-words": not access.public and "semantic" in backbones(held.extractors),
    }
    return Summary(
        id=site.gallery.id or "",
        name=printable(site.gallery.path.resolve().name),
        revision=held.revision,
        examples=len(held),
        labels=[counted(label) for label in held.labels],
        unlabelled=counted(""),
        offers=[name for name in offered if offered[name]],
        max_upload=site.max_upload,
        max_batch=editor.KEPT,
    )


@examples.get("/examples")
def list_examples(
    site: Here,
    label: Annotated[str | None, Query(description="Only those of this label or, if it is empty, of none.")] = None,
    digest: Annotated[str, Query(description="Only those of this photo, whole or in a box.")] = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Listing:
    """The examples, newest first."""
    held = site.gallery.examples()
    chosen = (held.records if label is None else _under(held, label and clean_label(label)))[::-1]
    chosen = [each for each in chosen if each.digest == digest] if digest else chosen
    return Listing(len(chosen), [Listed.of(each, not site.access.public) for each in chosen[offset : offset + limit]])


@examples.get("/examples/thumbnails")
def example_thumbnails(
    site: Here,
    id: Annotated[list[int], Query(default_factory=list, max_length=100, description="May be repeated.")],
) -> dict[str, str]:
    """By id, small copies of these examples, as `data:` URLs. One that is gone, or has no copy, is left out."""
    site.work.expect_drawing(len(id))
    held, found = site.gallery.examples(), {}
    for each in id:
        with suppress(HTTPException, PhotoError):
            found[str(each)] = data_url(bytes(picture(_copy_of(held, each), THUMBNAIL).body))
    return found


@examples.get("/examples/{id}/photo", **JPEG)
def example_photo(site: Here, id: int, size: Size = 2000) -> Response:
    """The gallery's reduced copy of an example's box."""
    return picture(_copy_of(site.gallery.examples(), id), size)


def _copy_of(held: Examples, id: int) -> bytes:
    copy = held.copies[number_of(held, id)].tobytes()
    if not copy.startswith(b"\xff\xd8"):
        raise HTTPException(404, f"the gallery has no copy of example {id}")
    return copy
