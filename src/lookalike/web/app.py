"""The routes, the page and the guards, put together."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import FileResponse, RedirectResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from lookalike.errors import GalleryError, LookalikeError
from lookalike.settings import release
from lookalike.web.access import Guard
from lookalike.web.replies import refusal
from lookalike.web.routes import browsing, changing, recognising, reviewing
from lookalike.web.routes.shapes import Refusal
from lookalike.web.site import Site
from lookalike.web.uploads import Uploads

_STATIC = Path(__file__).with_name("static")


def create_app(site: Site) -> ASGIApp:
    """A route that the mode forbids does not exist."""
    api = FastAPI(
        title="lookalike",
        version=release(),
        summary="Name or tag photos from a few examples.",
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
    for router, is_offered in (
        (recognising.router, True),
        (browsing.summary, True),
        (browsing.examples, not access.hide_examples),
        (changing.router, not access.public),
        (reviewing.router, site.review is not None),
    ):
        if is_offered:
            api.include_router(router, prefix="/api")
    if access.token:
        schema = api.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    _add_page(api)
    _add_refusals(api, site)
    app: ASGIApp = Guard(Uploads(api, site.max_upload), access)
    if access.origins:
        app = CORSMiddleware(app, access.origins, ["GET", "POST"], expose_headers=["Retry-After", "Original-Size"])
    return app


def _add_page(api: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows may say text/plain, which browsers will not run
    api.add_route("/", lambda request: FileResponse(_STATIC / "index.html"))
    api.add_route("/docs", lambda request: RedirectResponse("./#api"))
    api.mount("/static", StaticFiles(directory=_STATIC))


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
        if isinstance(error, GalleryError):
            return refusal(503, "the gallery cannot be read" if site.access.public else str(error))
        return refusal(422, str(error).replace(f"the gallery {site.gallery.path} ", "the gallery "))
