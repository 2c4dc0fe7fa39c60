import functools
import http.server
import re
import socket
import threading

import pytest
from click.testing import CliRunner

from lookalike import Gallery
from lookalike.cli import main
from lookalike.web.access import Access

OTHER = "https://other.example"
TOKEN = "0123456789abcdef"


@pytest.fixture
def other_site(tmp_path):
    """An empty page on another port. `asked` lists the paths that it was asked for."""
    (folder := tmp_path / "site").mkdir()
    (folder / "index.html").write_text("<!doctype html><title>other</title>")

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            server.asked.append(self.path)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


_ATTEMPTS = """async ([api, bytes]) => {
    const body = new FormData();
    body.append("photo", new File([Uint8Array.from(bytes)], "a.jpg"));
    body.append("label", "arch");
    const outcome = (promise) => promise.catch(() => "refused");
    await outcome(fetch(api + "examples", { method: "POST", body, mode: "no-cors" }));
    await outcome(fetch(api + "examples/1", { method: "DELETE" }));
    const image = Object.assign(new Image(), { src: api + "examples/1/photo" });
    return Promise.all([
        outcome(fetch(api + "gallery").then(async (r) => (await r.json()).examples)),
        outcome(fetch(api + "identify", { method: "POST", body }).then(async (r) => (await r.json()).label)),
        outcome(image.decode().then(() => "seen")),
    ]);
}"""


def test_another_site_in_the_browser_gets_only_what_it_was_allowed(browser, serve, gallery, photo, other_site):
    before = gallery.examples().revision
    page = browser.new_page()
    page.goto(other_site.url)
    for access, expected in [
        (Access(), ["refused"] * 3),
        (Access(public=True), ["refused"] * 3),
        (Access(public=True, origins=(other_site.url,)), [6, "arch", "refused"]),
    ]:
        api = f"{serve(access=access).base_url}api/"
        assert page.evaluate(_ATTEMPTS, [api, list(photo.read_bytes())]) == expected
    page.close()
    assert gallery.examples().revision == before


def test_requests_that_name_another_origin_or_host_are_refused(client, gallery, photo):
    own, port = str(client.base_url).rstrip("/"), client.base_url.port
    for headers in [
        {"origin": OTHER},
        {"origin": "null"},
        {"origin": f"{own}0"},
        {"sec-fetch-site": "same-site"},
        {"host": f"other.example:{port}", "origin": f"http://other.example:{port}", "sec-fetch-site": "same-origin"},
        {"host": "127.0.0.1.other.example"},
    ]:
        assert client.get("api/gallery", headers=headers).status_code == 403, headers
        assert client.upload("examples", photo, headers=headers, label="arch").status_code == 403, headers
    assert len(gallery.examples()) == 6
    for headers in {"origin": own}, {"host": f"localhost:{port}"}, {"host": f"[::1]:{port}"}:
        assert client.get("api/gallery", headers=headers).status_code == 200, headers
    linked = client.get("", headers={"sec-fetch-site": "cross-site"})
    assert linked.status_code == 200 and "frame-ancestors 'none'" in linked.headers["content-security-policy"]


def test_any_address_but_loopback_gets_a_token_unless_public():
    assert [Access.at(each).token for each in ("127.0.0.1", "::1")] == [None, None]
    tokens = {Access.at(each).token for each in ("0.0.0.0", "::", "192.0.2.1")}
    assert len(tokens) == 3 and all(len(each) >= 32 for each in tokens)
    assert Access.at("0.0.0.0", TOKEN).token == TOKEN
    assert Access.at("0.0.0.0", public=True, origins=["HTTPS://Other.example:443/"]) == Access(
        None, True, False, (OTHER,)
    )


def test_every_route_but_health_needs_the_token(serve, unsorted):
    client = serve(access=Access(TOKEN), **unsorted)
    for path, methods in client.get("openapi.json").json()["paths"].items():
        for method in methods:
            for headers in {}, {"authorization": f"Bearer {TOKEN}x"}, {"authorization": b"Bearer \xe9"}:
                status = client.request(method, path.format(id=1, draft=1), headers=headers).status_code
                assert status == (200 if path == "/api/health" else 401), path
    headers = {"authorization": f"Bearer {TOKEN}", "host": "gallery.example"}
    assert client.get("api/gallery", headers=headers).json()["examples"] == 6


def routes(client):
    paths = client.get("openapi.json").json()["paths"]
    return {(method, path.format(id=1, draft=1)) for path, methods in paths.items() for method in methods}


def test_the_guards_on_origin_host_and_public_mode_cover_every_route(serve, unsorted):
    own, public = serve(**unsorted), serve(access=Access(public=True))
    for method, path in routes(own):
        for headers in {"origin": OTHER}, {"sec-fetch-site": "cross-site"}, {"host": "other.example"}:
            assert own.request(method, path, headers=headers).status_code == 403, path
    asking = {("post", f"/api/{each}") for each in ("identify", "tag", "locate", "explain", "preview")}
    pictures = "examples/1/photo", "examples/thumbnails"
    looking = {("get", f"/api/{each}") for each in ("health", "status", "gallery", "examples", *pictures)}
    assert ("post", "/api/search") in routes(own)
    assert routes(public) == {*asking, *looking, ("get", "/metrics")}
    for method, path in routes(own) - routes(public):
        assert public.request(method, path).status_code == (404 if method == "get" else 403), path


def test_the_description_says_which_routes_need_the_token(serve, unsorted):
    api = serve(access=Access(TOKEN), **unsorted).get("openapi.json").json()
    assert api["components"]["securitySchemes"] == {"token": {"type": "http", "scheme": "bearer"}}
    free = [path for path, methods in api["paths"].items() for each in methods.values() if not each.get("security")]
    assert free == ["/api/health"]


def test_a_public_server_changes_nothing_and_reveals_no_path(serve, gallery, photo, examples):
    client, before = serve(access=Access(public=True)), gallery.examples().revision
    changes = [
        client.upload("examples", photo, label="arch"),
        client.delete("api/examples/1"),
        client.delete("api/labels?label=arch"),
        client.post("api/rename", json={"old": "arch", "new": "gate"}),
    ]
    assert [each.status_code for each in changes] == [403] * 4 and gallery.examples().revision == before
    assert client.get("api/examples/1/photo").status_code == 200
    replies = [client.get(f"api/{path}") for path in ("gallery", "examples", "weak")]
    replies += [client.upload("explain", photo), client.upload("explain", photo, label="moat")]
    (gallery.path / "gallery.sqlite").write_text("damaged")
    replies += [client.get("api/gallery"), client.upload("identify", photo)]
    assert [each.status_code for each in replies] == [200, 200, 404, 200, 422, 503, 503]
    assert not any(str(examples.parent) in each.text or "0.jpg" in each.text for each in replies)


def test_hidden_examples_cannot_be_listed_or_seen(serve, photo):
    client = serve(access=Access(public=True, hide_examples=True))
    for path in "examples", "examples/1/photo", "examples/thumbnails?id=1":
        assert client.get(f"api/{path}").status_code == 404
    assert not any(each["covers"] for each in client.read("gallery")["labels"])
    explained = client.upload("explain", photo).json()
    assert explained["label"] == "arch" and {each["example"] for each in explained["evidence"]} == {None}


def test_a_photo_is_never_a_path_or_a_url(client, photo, other_site):
    for text in str(photo), f"{other_site.url}/a.jpg":
        assert client.post("api/identify", data={"photo": text}).status_code == 422
        assert "not a JPEG" in client.upload("identify", text.encode(), text).json()["error"]
    assert not other_site.asked


def test_only_the_pages_own_files_are_served_and_only_they_may_be_kept(client):
    folder = re.search(r'"(static/\w+)/app.js"', client.get("").text)[1]
    script = client.get(f"{folder}/app.js").headers
    assert script["content-type"].startswith("text/javascript") and "immutable" in script["cache-control"]
    for path in f"{folder}/%2e%2e/app.py", f"{folder}/..%2f..%2fapp.py", "static/0/app.js":
        assert client.get(path).status_code == 404
    for path in "", "api/examples/thumbnails?id=1", "api/examples/1/photo":
        assert client.get(path).headers["cache-control"] == "no-store"


def test_a_token_of_ones_own_stays_out_of_logs_and_the_command_says_that_the_page_will_ask(gallery, monkeypatch):
    monkeypatch.setattr("lookalike.web.listening.run", lambda *arguments: None)
    said = CliRunner().invoke(main, ["serve", str(gallery.path), "--port", "0"], env={"LOOKALIKE_TOKEN": TOKEN}).stderr
    assert "the page will ask for the token" in said and TOKEN not in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--hide-examples"], "go with --public"),
        (["--allow-origin", OTHER], "go with --public"),
        (["--public", "--allow-origin", "other.example"], "is not an origin"),
        (["--public", "--token", TOKEN], "either it or a token"),
        (["--public", "--review", "."], "--public does not allow"),
        (["--public", "--library", "."], "--public does not allow"),
        (["--library", "nowhere"], "there is no library"),
        (["--cache", "cache"], "goes with --review"),
        (["--public"], "there is no gallery"),
        (["--token", "short"], "16 or more"),
        (["--token", ""], "16 or more"),
        (["--port", "taken"], "already in use"),
    ],
)
def test_a_mistaken_command_says_why_and_makes_no_gallery(tmp_path, options, cause):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = [str(taken.getsockname()[1]) if each == "taken" else each for each in options]
        done = CliRunner().invoke(main, ["serve", str(tmp_path / "new"), "--port", "0", *options])
    assert done.exit_code == 2 and cause in done.stderr
    assert Gallery(tmp_path / "new").id is None
