"""The memory of `lookalike serve` over 20,000 requests, with the default features.

One request in 25 has the networks describe a photo, as all of them would take hours on a small machine: mostly
`identify`, with `tag`, `explain`, and lessons that are then undone, so that the gallery keeps its size. The others are
what a page or a client sends in between, and five in nine of those upload a photo too.
"""

import shutil
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks.measure import Row, main
from benchmarks.serving import CLIENTS, served
from benchmarks.tasks import LANDMARKS, learned, photos_to_ask

_DESCRIBING = *["identify"] * 16, "tag", "tag", "explain", "examples"
_OTHERS = "status", "preview", "gallery", "digest", "examples/1/photo", "preview", "../metrics", "digest", "refused"
_PARTS = 5


def run(data: Path, requests: int = 20_000, every: int = 25) -> Iterator[Row]:
    """The server's resident memory, with the files that it maps, in each fifth of 20,000 requests from 16 clients."""
    photos = photos_to_ask(data, LANDMARKS)
    with tempfile.TemporaryDirectory() as folder:
        gallery = shutil.copytree(learned(data, LANDMARKS).path, Path(folder) / "gallery")
        with served(gallery) as (client, server), ThreadPoolExecutor(CLIENTS) as clients:

            def one(number: int) -> tuple[bool, float]:
                return _goes_well(client, photos, number, every), server.memory_info().rss / 1e6

            failures, size = 0, requests // _PARTS
            for start in range(0, requests, size):
                well, memory = zip(*clients.map(one, range(start, start + size)), strict=True)
                failures += well.count(False)
                name = f"serve, requests {start + 1:,} to {start + size:,}: median memory"
                yield Row(name, statistics.median(memory), None, "MB")
    yield Row(f"serve, {requests:,} requests, {requests // every:,} through the networks", failures, None, "failed")


def _goes_well(client: httpx.Client, photos: Sequence[Path], number: int, every: int) -> bool:
    turn, rest = divmod(number, every)
    path = _OTHERS[number % len(_OTHERS)] if rest else _DESCRIBING[turn % len(_DESCRIBING)]
    photo = photos[(number if rest else turn) % len(photos)]
    content = photo.read_bytes()
    if path == "refused":
        return client.post("identify", files={"photo": content[:500]}).status_code == 422
    if rest and path not in ("preview", "digest"):
        return client.get(path).is_success
    fields = {"label": photo.parent.name} if path == "examples" else {}
    reply = client.post(path, data=fields, files={"photo": (photo.name, content)})
    if reply.is_success and path == "examples" and (undo := reply.json()["undo"]):
        reply = client.post(f"undo/{undo}")
    return reply.is_success


if __name__ == "__main__":
    main(run)
