"""The cores, shared among requests, behind a queue of fixed length. Work in the background gets what they leave."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from lookalike import workers
from lookalike.web.replies import overloaded

_DRAWING, _PICTURES = 1.0, 20  # seconds for which a browser is taken to be busy with the page, or this many pictures


class Work:
    """A job that comes alone spreads over the whole pool, as a Python call would. Jobs that overlap get a thread each.

    The two never mix: a lone job may hold the gallery's lock while it waits for the pool, whose threads must
    therefore not be waiting for that lock.
    """

    def __init__(self) -> None:
        self.capacity = max(32, 4 * workers.threads())
        self.jobs = 0  # running or waiting
        self.is_pool_taken: Callable[[], bool] = lambda: False  # by a long run, such as a scan
        self._drawn = 0.0  # when the browser will have finished
        self._alone = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1, "lookalike-alone")
        self._reader = ThreadPoolExecutor(1, "lookalike-words")
        self._others = workers.new_pool(workers.threads() + 1)

    async def __call__[R](self, job: Callable[[], R]) -> R:
        """For a request, which is refused when the queue is full."""
        if self.jobs >= self.capacity:
            raise overloaded()
        return await self.promptly(job)

    async def promptly[R](self, job: Callable[[], R]) -> R:
        is_alone = not self.jobs
        self.jobs += 1
        try:
            if self.is_pool_taken():
                return await self.aside(job)
            async with self._alone:
                if is_alone:
                    return await asyncio.wrap_future(self._thread.submit(job))
            return await asyncio.wrap_future(workers.submit(job))
        finally:
            self.jobs -= 1

    async def aside[R](self, job: Callable[[], R], spreads: bool = False) -> R:
        """On one thread that is not the pool's, so that neither waits for the other.

        One that `spreads` uses the pool too, and so must not take the gallery's lock.
        """
        return await (asyncio.to_thread(job) if spreads else asyncio.wrap_future(self._others.submit(job)))

    async def with_words[R](self, job: Callable[[], R]) -> R:
        """On a thread of their own, since the first may spend minutes fetching the text model."""
        return await asyncio.wrap_future(self._reader.submit(job))

    def expect_drawing(self, pictures: int = _PICTURES) -> None:
        self._drawn = max(self._drawn, time.monotonic() + _DRAWING * min(pictures / _PICTURES, 1))

    def room(self, spare: int, is_watched: bool) -> int:
        """How many cores work in the background may use now. It leaves `spare` of them, if there are more.

        Requests need two, with their browser, and so does a page that is being drawn, unless it shows this work.
        """
        is_drawing = time.monotonic() < self._drawn
        if self.jobs or (is_drawing and not is_watched):
            return max(workers.threads() - 2, 0)
        return max(workers.threads() - max(spare, is_drawing), 1)
