"""`lookalike serve` on loopback: what a request costs, and what many clients get."""

import itertools
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import httpx
import psutil

from benchmarks.measure import Row, main
from benchmarks.tasks import LANDMARKS, learned, photos_to_ask
from lookalike import Gallery
from lookalike.batch.memory import keep_freed_memory

CLIENTS = 16
COMMAND = sys.executable, "-m", "lookalike"


@contextmanager
def served(gallery: Path, *options: str | Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    line = [*COMMAND, "serve", gallery, "--port", "0", *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(found[0] for line in process.stderr if (found := re.search(r"http://127\S+", line)))
            with httpx.Client(base_url=f"{url}api/", timeout=300, trust_env=False) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def request(client: httpx.Client, photo: Path) -> float:
    started = time.perf_counter()
    client.post("identify", files={"photo": (photo.name, photo.read_bytes())}).raise_for_status().json()
    return time.perf_counter() - started


_opened = cache(Gallery)


def call(gallery: Path, photo: Path) -> float:
    started = time.perf_counter()
    _opened(gallery).identify(photo)
    return time.perf_counter() - started


def latencies(client: httpx.Client, gallery: Path, photos: Sequence[Path], repeats: int) -> tuple[float, float]:
    """The mean, over the photos, of the best time of a request and of a call. The caller has the server's allocator."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), keep_freed_memory) as caller:
        turns = [
            [(request(client, photo), caller.submit(call, gallery, photo).result()) for _ in range(repeats)]
            for photo in photos
        ]
    requests, calls = (statistics.mean(min(pair[side] for pair in each) for each in turns) for side in (0, 1))
    return requests, calls


def clients_rate(client: httpx.Client, photos: Sequence[Path]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(lambda photo: request(client, photo), photos))
    return len(photos) / (time.perf_counter() - started)


def batch_rate(gallery: Path, photos: Sequence[Path]) -> float:
    """From the command's first answer to its last, so that its start does not count against it."""
    with subprocess.Popen([*COMMAND, "identify", gallery, *photos, "--format=jsonl"], stdout=subprocess.PIPE) as batch:
        times = [time.perf_counter() for _ in batch.stdout]
    assert batch.returncode == 0
    return (len(times) - 1) / (times[-1] - times[0])


def run(data: Path, photos: int = 96, repeats: int = 2, features: str | None = None) -> Iterator[Row]:
    """One request beside the Python call, and 16 clients beside the batch command."""
    with tempfile.TemporaryDirectory() as name:
        gallery, others = learned(data, LANDMARKS, features, Path(name) / "gallery"), photos_to_ask(data, LANDMARKS)
        chosen = list(itertools.islice(itertools.cycle(others[:: max(1, len(others) // photos)]), photos))
        with served(gallery.path) as (client, _):
            ours, peer = latencies(client, gallery.path, chosen[::8], 2 * repeats)
            yield Row("serve, one request", 1000 * ours, 1000 * peer, "ms", "the Python call")
            rates = [(clients_rate(client, chosen), batch_rate(gallery.path, chosen)) for _ in range(repeats)]
        ours, peer = map(max, zip(*rates, strict=True))
        yield Row(f"serve, {CLIENTS} clients", ours, peer, "photos/s", "the batch command")


if __name__ == "__main__":
    main(run)
