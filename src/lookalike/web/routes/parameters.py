"""What several routes take."""

import re
from typing import Annotated, Any

from fastapi import Depends, File, Form, Query, Request, Response, UploadFile

from lookalike.photos.opening import FORMATS
from lookalike.photos.photo import Box, PhotoRef
from lookalike.web.site import Site

JPEG: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"content": {"image/jpeg": {}}, "description": "Original-Size has the width and height."}},
}


async def _site(request: Request) -> Site:
    return request.app.state.site


async def _upload(
    photo: Annotated[UploadFile, File(description=f"A {FORMATS} file.")],
    box: Annotated[str, Form(description="Only this region counts: left,top,right,bottom, in upright pixels.")] = "",
) -> PhotoRef:
    """The file's name is only ever a name, so it loses any folders: `forget` would take it for a path."""
    name = re.split(r"[/\\]", photo.filename or "")[-1].replace("\0", "")[:255] or "photo"
    data = await photo.read()
    await photo.close()
    return PhotoRef(data, name, box=Box.parse(box) if box else None)


Here = Annotated[Site, Depends(_site)]
Upload = Annotated[PhotoRef, Depends(_upload)]
Size = Annotated[int, Query(ge=16, le=2000, description="The longest side, in pixels.")]
Offset = Annotated[int, Query(ge=0, description="How many to skip.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="How many to give.")]
