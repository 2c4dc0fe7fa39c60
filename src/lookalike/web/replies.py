"""Refusals and pictures as HTTP responses."""

import json
from collections.abc import Mapping

from starlette.exceptions import HTTPException
from starlette.responses import Response

from lookalike.photos.photo import PhotoLike
from lookalike.photos.reading import encode_jpeg, read_photo


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None, **others: str) -> Response:
    return Response(json.dumps({**others, "error": cause}), status, headers, "application/json")


def overloaded() -> HTTPException:
    return HTTPException(503, "the server is busy: try again in a moment", {"Retry-After": "1"})


def picture(photo: PhotoLike, size: int) -> Response:
    """Upright, reduced and without metadata. A file is never sent as it is."""
    read = read_photo(photo, size)
    return Response(encode_jpeg(read.pixels, 85), 200, {"Original-Size": "{} {}".format(*read.size)}, "image/jpeg")
