"""The routes, the page and the guards, put together."""

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from lookalike.errors import GalleryError, LibraryError, LookalikeError
from lookalike.gallery.editor import ConflictError
from lookalike.settings import release
from lookalike.web.access import Guard
from lookalike.web.metrics import Measured
from lookalike.web.page import add_page
from lookalike.web.replies import refusal
from lookalike.web.retries import Retries
from lookalike.web.routes import browsing, changing, exporting, finding, recognising, reviewing, teaching, watching
from lookalike.web.routes.shapes import Refusal
from lookalike.web.site import Site
from lookalike.web.uploads import FIELDS, PHOTOS, Uploads


def create_app(site: Site) -> ASGIApp:
    """For a site that is prepared. A route that the mode forbids does not exist."""
    api = FastAPI(
        title="lookalike",
        version=release(),
        summary="Name, tag, locate and find things in photos, from a few examples.",
        description=_described(site),
        docs_url=None,  # FastAPI's own pages load scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        responses={
            "4XX": {"model": Refusal, "description": "The request was refused, for the cause given."},
            503: {"description": "The server is busy, or cannot use the gallery."},
        },
    )
    api.state.site = site
    access = site.access
    token = [Depends(HTTPBearer(scheme_name="token", auto_error=False))] * bool(access.token)  # `Guard` checks it
    for router, is_offered in (
        (recognising.router, True),
        (browsing.summary, True),
        (browsing.examples, not access.hide_examples),
        (teaching.router, not access.public),
        (changing.router, not access.public),
        (reviewing.router, site.librarian),
        (finding.router, site.librarian and site.librarian.can_search),
        (exporting.router, site.librarian),
    ):
        if is_offered:
            api.include_router(router, prefix="/api", dependencies=token)
    api.include_router(watching.metrics, dependencies=token)
    api.include_router(watching.health, prefix="/api")
    add_page(api, site.work)
    _add_refusals(api, site)
    app: ASGIApp = Measured(
        Guard(Uploads(api if access.public else Retries(api), site.max_upload), access), site.metrics
    )
    if access.origins:
        app = CORSMiddleware(app, access.origins, ["GET", "POST"], expose_headers=["Retry-After", "Original-Size"])
    return app


def _described(site: Site) -> str:
    """What holds for every route. The page's reference shows it too."""
    return f"""A request may have {site.max_upload / 1e6:g} MB, in up to {PHOTOS} photos. A JPEG or HEIC may have \
{site.max_pixels / 1e6:g} megapixels, and other formats a third as many. A body with no photo may have {FIELDS:,} bytes.

To retry a change safely, send an `Idempotency-Key` header of your own, the same each time.

A refusal is `{{"error": "the cause"}}`, with one of these statuses.

- `400`, `422`: a malformed request, a photo that cannot be read, or a gallery with no labels
- `401`: the token is missing or wrong
- `403`: the request came from another web site or host name, or would change a public gallery
- `404`: there is no such example, photo, draft or change
- `408`: the upload stalled
- `409`: the gallery or library is not as the request says, or not ready, so nothing was changed
- `413`: the request is over a limit
- `503`: the server is busy, if it sends `Retry-After`, or else cannot use the gallery or library"""


def _add_refusals(api: FastAPI, site: Site) -> None:
    @api.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        if site.access.public and error.status_code in (404, 405) and request.method not in ("GET", "HEAD"):
            return refusal(403, "this server is public, so it only answers: its gallery cannot be changed")
        return refusal(error.status_code, error.detail, error.headers)

    @api.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        field = next(part for part in reversed(first["loc"]) if isinstance(part, str))
        return refusal(422, f"{field}: {'send a file, in a multipart form' if field == 'photo' else first['msg']}")

    @api.exception_handler(LookalikeError)
    async def failed(request: Request, error: LookalikeError) -> Response:
        if isinstance(error, GalleryError | LibraryError):
            return refusal(503, "the gallery cannot be read" if site.access.public else str(error))
        status = 409 if isinstance(error, ConflictError) else 422
        return refusal(status, str(error).replace(f"the gallery {site.gallery.path} ", "the gallery "))
