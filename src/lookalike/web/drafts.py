"""Photos that come in many requests, to be learned in one transaction. Until then they are only in memory."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

from starlette.exceptions import HTTPException

from lookalike.gallery import editor
from lookalike.gallery.editor import Prepared
from lookalike.web.replies import overloaded

PATIENCE = 1800.0  # seconds after which a draft that nobody adds to is dropped
IDLE = 30.0  # or sooner, where another needs its room: its page may have been closed
_DRAFTS = 100


@dataclass
class _Draft:
    expiry: asyncio.TimerHandle
    photos: list[Prepared] = field(default_factory=list)


class Drafts:
    """Use it from the event loop."""

    def __init__(self) -> None:
        self._drafts: dict[str, _Draft] = {}

    def open(self) -> str:
        if len(self._drafts) >= _DRAFTS:
            raise overloaded()
        id = secrets.token_hex(8)
        self._drafts[id] = _Draft(self._expiry(id))
        return id

    def photos(self, id: str) -> list[Prepared]:
        if id not in self._drafts:
            raise HTTPException(404, "there is no such draft: it was saved or dropped, or the server has restarted")
        return [*self._drafts[id].photos]

    def add(self, id: str, photos: Sequence[Prepared]) -> None:
        self.photos(id)
        if self._held() + len(photos) > editor.KEPT:
            latest = asyncio.get_running_loop().time() + PATIENCE - IDLE
            for other in [key for key, each in self._drafts.items() if key != id and each.expiry.when() <= latest]:
                self.drop(other)
        if self._held() + len(photos) > editor.KEPT:
            raise HTTPException(409, f"at most {editor.KEPT:,} photos can wait to be saved")
        draft = self._drafts[id]
        draft.expiry.cancel()
        draft.expiry, draft.photos = self._expiry(id), [*draft.photos, *photos]

    def drop(self, id: str) -> None:
        if draft := self._drafts.pop(id, None):
            draft.expiry.cancel()

    def _held(self) -> int:
        return sum(len(each.photos) for each in self._drafts.values())

    def _expiry(self, id: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(PATIENCE, self.drop, id)
