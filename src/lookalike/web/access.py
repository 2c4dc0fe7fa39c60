"""Who may ask what. docs/web.md states these rules for users."""

import ipaddress
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lookalike.errors import LookalikeError
from lookalike.web.replies import refusal

_TOKEN = re.compile(r"[\w.~+/=-]{16,}", re.ASCII)
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?")
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    token: str | None = None
    public: bool = False
    hide_examples: bool = False
    origins: tuple[str, ...] = ()

    @classmethod
    def at(
        cls,
        address: str,
        token: str | None = None,
        public: bool = False,
        hide_examples: bool = False,
        origins: Sequence[str] = (),
    ) -> Access:
        """The rules for a server that listens at `address`. A token is made up if one is needed and none is given."""
        if not public and (hide_examples or origins):
            raise LookalikeError("--hide-examples and --allow-origin go with --public")
        if public and token is not None:
            raise LookalikeError("--public lets anyone in: give either it or a token (--token or LOOKALIKE_TOKEN)")
        if token is not None and not _TOKEN.fullmatch(token):
            raise LookalikeError("a token needs 16 or more letters, digits or signs out of . ~ + / = - _")
        origins = tuple(re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", o.lower().rstrip("/")) for o in origins)
        for origin in origins:
            if not _ORIGIN.fullmatch(origin):
                raise LookalikeError(f"{origin!r} is not an origin, such as https://example.org")
        if not (public or token or is_loopback(address)):
            token = secrets.token_urlsafe(24)
        return cls(token, public, hide_examples, origins)

    def refusal(self, path: str, headers: Headers) -> Response | None:
        # Another site can point a name of its own at this machine, and so become its own origin. It has no token.
        host = _HOST.fullmatch(headers.get("host", ""))
        if not (self.public or self.token or (host and is_loopback(host[1] or host[2]))):
            return refusal(403, "without a token, this server answers only to localhost and 127.0.0.1")
        if not path.startswith(("/api/", "/metrics")):  # the page holds nothing of the gallery, and may be linked to
            return None
        if _is_from_elsewhere(headers) and {"*", headers.get("origin")}.isdisjoint(self.origins):
            return refusal(403, "pages of other web sites may not call this server")
        if self.token and path != "/api/health":
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(given.encode(), self.token.encode()):
                return refusal(401, "send the token as Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        return None


def _is_from_elsewhere(headers: Headers) -> bool:
    """Browsers say so outright to HTTPS and loopback. Elsewhere they name the origin, and other clients do neither."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


@dataclass(frozen=True)
class Guard:
    """Applies `Access` before any of the body is read, and tells browsers to keep the answers to this origin."""

    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                sent = MutableHeaders(scope=message)
                sent.update(_HEADERS)
                sent.setdefault("Cache-Control", "no-store")  # or a forgotten example would live on in the browser
                if "sec-fetch-site" not in headers:  # over plain HTTP, browsers ignore this one and complain of it
                    del sent["Cross-Origin-Opener-Policy"]
            await send(message)

        await (self.access.refusal(scope["path"], headers) or self.app)(scope, receive, guarded)
