"""What several routes take."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

from fastapi import Body, Depends, File, Form, HTTPException, Query, Request, Response, UploadFile

from lookalike.photos.opening import FORMATS
from lookalike.photos.photo import Box, PhotoRef
from lookalike.settings import Settings
from lookalike.web.librarian import Librarian
from lookalike.web.site import Site
from lookalike.web.uploads import PHOTOS, within_pixels

_OPTIONS = {each.name for each in fields(Settings)} - {"min_confidence"}
JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}, "description": "Original-Size has the width and height."}},
}


async def _site(request: Request) -> Site:
    return request.app.state.site


async def _librarian(request: Request) -> Librarian:
    return request.app.state.site.librarian


Here = Annotated[Site, Depends(_site)]
BoxField = Annotated[str, Form(description="Only this region counts: left,top,right,bottom, in upright pixels.")]
_FILES = f"A {FORMATS} file."


async def _refs(site: Site, files: Sequence[UploadFile], box: str) -> list[PhotoRef]:
    """A file's name is only ever a name, so it loses any folders: `forget` would take it for a path."""
    if len(files) > PHOTOS:
        raise HTTPException(413, f"a request may have {PHOTOS} photos")
    refs = []
    for file in files:
        name = re.split(r"[/\\]", file.filename or "")[-1].replace("\0", "")[:255] or "photo"
        refs.append(PhotoRef(await file.read(), name, box=Box.parse(box) if box else None))
        await file.close()
    return await asyncio.to_thread(within_pixels, refs, site.max_pixels)


async def _uploads(
    site: Here,
    photo: Annotated[list[UploadFile], File(description=f"{_FILES} If it is repeated, the reply is a list.")],
    box: BoxField = "",
) -> list[PhotoRef]:
    return await _refs(site, photo, box)


async def _upload(
    site: Here, photo: Annotated[list[UploadFile], File(description=_FILES)], box: BoxField = ""
) -> PhotoRef:
    if len(photo) > 1:
        raise HTTPException(422, "photo: this route takes one photo at a time")
    return (await _refs(site, photo, box))[0]


async def _subjects(
    site: Here,
    photo: Annotated[
        list[UploadFile], File(default_factory=list, description=f"{_FILES} If it is repeated, the reply is a list.")
    ],
    id: Annotated[str, Form(description="One of the library's photos, in place of `photo`.")] = "",
    box: BoxField = "",
) -> list[PhotoRef]:
    """Uploads, or else a photo of the library, or else none."""
    if box and not (photo or id):
        raise HTTPException(422, "box: it is a part of a photo, and none was given")
    if not id:
        return await _refs(site, photo, box)
    if photo or site.librarian is None:
        raise HTTPException(422, "id: it names a photo of the server's library, and does not go with photo")
    contents = await asyncio.to_thread(site.librarian.catalogue.contents)
    return [await asyncio.to_thread(site.librarian.reader.region, contents, id, Box.parse(box) if box else None)]


async def _threshold(
    request: Request,
    min_confidence: Annotated[float | None, Form(ge=0, le=1, description="In place of the server's own.")] = None,
    in_query: Annotated[float | None, Query(ge=0, le=1, alias="min_confidence", include_in_schema=False)] = None,
) -> dict[str, Any]:
    if fixed := _OPTIONS.intersection([*request.query_params, *await request.form()]):
        raise HTTPException(422, f"{min(fixed)}: this option is given to `lookalike serve`, for every request")
    given = in_query if min_confidence is None else min_confidence
    return {} if given is None else {"min_confidence": given}


WithLibrary = Annotated[Librarian, Depends(_librarian)]
Upload = Annotated[PhotoRef, Depends(_upload)]
Uploads = Annotated[list[PhotoRef], Depends(_uploads)]
Subjects = Annotated[list[PhotoRef], Depends(_subjects)]
Threshold = Annotated[dict[str, Any], Depends(_threshold)]
Size = Annotated[int, Query(ge=16, le=2000, description="The longest side, in pixels.")]
Offset = Annotated[int, Query(ge=0, description="How many to skip.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="How many to give.")]
Existing = Annotated[
    list[str], Body(default_factory=list, description="Refuse, with 409, if one of these labels no longer exists.")
]
