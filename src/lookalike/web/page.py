"""The page's own files. Their addresses hold a hash of them all, so a browser keeps them until one changes."""

import hashlib
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from starlette.responses import HTMLResponse, RedirectResponse

from lookalike.web.work import Work

_STATIC = Path(__file__).with_name("static")
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def add_page(api: FastAPI, work: Work) -> None:
    paths = sorted(each for each in _STATIC.rglob("*") if each.suffix in _TYPES)
    files = {each.relative_to(_STATIC).as_posix(): each.read_bytes() for each in paths}
    folder = f"static/{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}/"
    # Named here, the modules come all at once, and not each after the one that imports it.
    modules = "".join(f'<link rel="modulepreload" href="static/{name}">\n' for name in files if name.endswith(".js"))
    html = (_STATIC / "index.html").read_text("utf-8").replace("</head>", f"{modules}</head>")

    async def page(request: Request) -> Response:
        work.expect_drawing()
        return HTMLResponse(html.replace('"static/', f'"{folder}'))

    async def static(request: Request) -> Response:
        if (name := request.path_params["name"]) not in files:
            raise HTTPException(404, "the page has no such file")
        return Response(files[name], 200, {"Cache-Control": "max-age=31536000, immutable"}, _TYPES[Path(name).suffix])

    api.add_route("/", page)
    api.add_route(f"/{folder}{{name:path}}", static)
    api.add_route("/docs", lambda request: RedirectResponse("./#api"))
