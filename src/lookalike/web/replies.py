"""Refusals and pictures as HTTP responses."""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from lookalike.photos.photo import PhotoLike
from lookalike.photos.reading import encode_jpeg, read_photo

THUMBNAIL = 320  # pixels


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None, **others: str) -> Response:
    return Response(json.dumps({**others, "error": cause}), status, headers, "application/json")


def each_of(results: Sequence[Mapping[str, Any]]) -> Response:
    """One photo gets its object, or its refusal. Several get a list, in which a bad one spoils no other."""
    status = 422 if len(results) == 1 and "error" in results[0] else 200
    return Response(
        json.dumps(results[0] if len(results) == 1 else results, separators=(",", ":")),
        status,
        None,
        "application/json",
    )


def overloaded() -> HTTPException:
    return HTTPException(503, "the server is busy: try again in a moment", {"Retry-After": "1"})


def picture(photo: PhotoLike, size: int) -> Response:
    """Upright, reduced and without metadata. A file is never sent as it is."""
    read = read_photo(photo, size)
    return Response(encode_jpeg(read.pixels, 85), 200, {"Original-Size": "{} {}".format(*read.size)}, "image/jpeg")


def data_url(jpeg: bytes) -> str:
    """For small pictures, which a browser takes many times sooner in one reply than in one each."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
