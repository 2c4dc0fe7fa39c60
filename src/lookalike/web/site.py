"""Everything that one server holds."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lookalike.api import Gallery
from lookalike.errors import LookalikeError
from lookalike.gallery.editor import Edit
from lookalike.settings import Settings
from lookalike.web.access import Access
from lookalike.web.catalogue import Catalogue
from lookalike.web.dismissals import Dismissals
from lookalike.web.drafts import Drafts
from lookalike.web.history import History, Reversal
from lookalike.web.librarian import Librarian, Showing
from lookalike.web.metrics import Metrics
from lookalike.web.reader import Reader
from lookalike.web.wording import described
from lookalike.web.work import Work

if TYPE_CHECKING:
    from lookalike.gallery.info import Info


class Site:
    """`options` are the fields of `Settings`, and hold for every answer."""

    def __init__(
        self,
        gallery: Gallery,
        access: Access,
        options: Mapping[str, Any],
        showing: Showing | None = None,
        max_upload: int = 100 * 10**6,
        max_pixels: int = 210 * 10**6,
    ) -> None:
        self.gallery, self.access, self.options, self.max_upload = gallery, access, options, max_upload
        self.settings, self.max_pixels, self.editor = Settings(**options), max_pixels, gallery.editor()
        self.work, self.history, self.drafts, self.metrics = Work(), History(), Drafts(), Metrics()
        self.librarian: Librarian | None = None
        self._showing = showing
        self._info: tuple[str, Info] | None = None
        self._describing = asyncio.Lock()
        self._dismissals: dict[tuple[str, str], Dismissals] = {}
        self.metrics.gauge("examples", "Examples in the gallery.", lambda: self._count(len))
        self.metrics.gauge("labels", "Labels in the gallery.", lambda: self._count(lambda held: len(held.labels)))
        self.metrics.gauge("jobs", "Requests that are running or waiting for a core.", lambda: self.work.jobs)

    def prepare(self) -> bool:
        """Do now what would slow or fail the first request. Return whether the gallery had to be made."""
        is_new = self.gallery.id is None and not self.access.public
        if is_new:
            self.gallery.create(self.settings.features)
        if self.gallery.examples().labels:
            self.gallery.model("identify", **self.options)
        if self._showing:
            catalogue = Catalogue(self._showing.open(self.gallery.examples().extractors), self._showing.folder)
            self.librarian = Librarian(self.gallery, catalogue, Reader(self.gallery, self.work, self.options))
            self.work.is_pool_taken = self.librarian.is_busy
        return is_new

    def close(self) -> None:
        if self.librarian:
            self.librarian.close()

    def change(self, act: Callable[[], Edit], text: str | None = None) -> tuple[Edit, str | None, str]:
        """Make an edit, as one entry in the history. Return it with the id that undoes it, and what it did."""
        with self.history.lock:
            edit = act()
            text = text if text and edit.steps else described(edit)
            return edit, self.history.add(text, Reversal.of(self.editor, edit)), text

    def dismissed(self, kind: str) -> Dismissals:
        if (key := (self.gallery.id or "", kind)) not in self._dismissals:
            self._dismissals.setdefault(key, Dismissals(*key))
        return self._dismissals[key]

    async def info(self) -> "Info":
        """It compares the examples with each other, so it is worked out once for each state of the gallery."""
        async with self._describing:
            revision = (await asyncio.to_thread(self.gallery.examples)).revision
            if self._info is None or self._info[0] != revision:
                self._info = revision, await self.work.aside(self.gallery.info)
            return self._info[1]

    def _count(self, count: Callable[[Any], int]) -> float:
        try:
            return count(self.gallery.examples())
        except LookalikeError:  # the other metrics matter most at just such a time
            return float("nan")
