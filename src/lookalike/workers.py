"""The one thread pool. Work that is already on it runs inline, so nested parallel steps never oversubscribe."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, _GeneratorContextManager, contextmanager
from functools import cache
from itertools import chain, islice
from typing import Any

from lookalike.errors import LookalikeError

_thread = threading.local()


def threads() -> int:
    """How many threads the caller may keep busy: `LOOKALIKE_THREADS` or every core, but 1 inside a worker."""
    if getattr(_thread, "is_worker", False):
        return 1
    if wanted := os.environ.get("LOOKALIKE_THREADS"):
        if not wanted.isdecimal() or int(wanted) < 1:
            raise LookalikeError(f"LOOKALIKE_THREADS is {wanted!r}, and must be a whole number from 1")
        return int(wanted)
    return os.process_cpu_count() or 1


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, because a forked child inherits the pool but none of its threads."""
    return new_pool(size)


def new_pool(size: int) -> ThreadPoolExecutor:
    """For jobs that must not queue behind the one pool's. Each stays on its own thread."""
    return ThreadPoolExecutor(size, "lookalike", lambda: setattr(_thread, "is_worker", True))


def submit[R](function: Callable[..., R], *arguments: object) -> Future[R]:
    """Start one job on the pool. It must not be called from a worker."""
    return _pool(threads(), os.getpid()).submit(function, *arguments)


def meanwhile[R](job: Callable[[], R]) -> Callable[[], R]:
    """Start it beside the caller, if there is a thread to spare. Calling what is returned, once, gives its result."""
    return job if threads() == 1 else submit(job).result


def ordered_map[T, R](function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on every core, reading only a little way ahead. A lone item is left free to use the cores itself."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if len(first) < 2 or (size := threads()) == 1:
        yield from map(function, chain(first, rest))
        return
    running: deque[Future[R]] = deque()
    try:
        for item in chain(first, rest):
            running.append(submit(function, item))
            if len(running) >= 4 * size:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def fan_out[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    return list(ordered_map(function, items))


def shared(setting: Callable[[], AbstractContextManager[Any]]) -> Callable[[], _GeneratorContextManager[None]]:
    """For a process-wide setting: the first thread in makes it, and the last one out puts it back as it was found."""
    lock, made, inside = threading.Lock(), ExitStack(), 0

    @contextmanager
    def block() -> Iterator[None]:
        nonlocal inside
        with lock:
            if not inside:
                made.enter_context(setting())
            inside += 1
        try:
            yield
        finally:
            with lock:
                if not (inside := inside - 1):
                    made.close()

    return block


@shared
def serial_algebra() -> Any:
    """Hold NumPy's BLAS to one thread meanwhile: its own would fight the pool's, and change the last bits of sums."""
    return _blas().limit(limits=1)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
