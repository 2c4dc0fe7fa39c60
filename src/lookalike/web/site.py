"""Everything that one server holds."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lookalike.api import Gallery
from lookalike.photos.photo import PhotoRef
from lookalike.settings import Settings
from lookalike.web.access import Access
from lookalike.web.history import History
from lookalike.web.review import Review
from lookalike.web.uploads import check_pixels
from lookalike.web.work import R, Work

if TYPE_CHECKING:
    from lookalike.gallery.info import Info


class Site:
    """`options` are the fields of `Settings`, and hold for every answer."""

    def __init__(
        self,
        gallery: Gallery,
        access: Access,
        options: Mapping[str, Any],
        review: Path | None = None,
        cache: str | None = None,
        max_upload: int = 100 * 10**6,
        max_pixels: int = 210 * 10**6,
    ) -> None:
        self.gallery, self.access, self.options, self.max_upload = gallery, access, options, max_upload
        self.settings, self.max_pixels = Settings(**options), max_pixels
        self.work, self.history = Work(), History()
        self.review = Review(review, gallery, self.work, {**options, "cache": cache}) if review else None
        self._info: tuple[str, Info] | None = None
        self._describing = asyncio.Lock()

    def prepare(self) -> bool:
        """Do now what would slow or fail the first request. Return whether the gallery had to be made."""
        is_new = self.gallery.id is None and not self.access.public
        if is_new:
            self.gallery.create(self.settings.features)
        if self.gallery.examples().labels:
            self.gallery.model("identify", **self.options)
        return is_new

    async def work_on(self, upload: PhotoRef, job: Callable[[], R]) -> R:
        """As `work`, for a job that decodes `upload`. One with too many pixels is refused first."""

        def checked() -> R:
            check_pixels(cast(bytes, upload.image), self.max_pixels)
            return job()

        return await self.work(checked)

    async def info(self) -> "Info":
        """It compares the examples with each other, so it is worked out once for each state of the gallery."""
        async with self._describing:
            revision = (await asyncio.to_thread(self.gallery.examples)).revision
            if self._info is None or self._info[0] != revision:
                self._info = revision, await self.work.aside(self.gallery.info)
            return self._info[1]
