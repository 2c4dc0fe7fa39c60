"""The keywords that a person gave a photo, wherever they are kept."""

from dataclasses import dataclass
from pathlib import Path

from lookalike.errors import PhotoError
from lookalike.keywords.embedded import Embedded
from lookalike.keywords.fields import key, keys, tidy
from lookalike.keywords.merging import users_keywords
from lookalike.keywords.sidecars import Sidecar, has_twin, long_sidecar, short_sidecar

Store = Embedded | Sidecar


@dataclass(frozen=True)
class Stores:
    embedded: Embedded | None
    short: Sidecar
    long: Sidecar
    shared: bool  # `short` may be another file's

    @classmethod
    def of(cls, photo: Path, *, even_if_unreadable: bool = False) -> "Stores":
        try:
            embedded = Embedded(photo)
        except PhotoError:
            if not even_if_unreadable:
                raise
            embedded = None
        short = short_sidecar(photo)
        return cls(embedded, short, long_sidecar(photo), shared=short.exists and has_twin(photo))

    @property
    def all(self) -> list[Store]:
        return [store for store in (self.embedded, self.short, self.long) if store]

    @property
    def sidecar(self) -> Sidecar:
        """The one that managers read for this photo, or would."""
        return self.short if self.short.exists and not self.shared and not self.long.exists else self.long

    def outside(self, store: Store) -> frozenset[str]:
        """The user's keywords that a manager shows when `store` has none."""
        if self.embedded is None:
            inside = frozenset[str]()
        elif store is self.embedded:
            return frozenset(map(tidy, self.embedded.iptc))
        else:
            inside = self._users(self.embedded)
        if store is self.short:
            return inside
        return self._users(self.short) | inside if self.shared else self._users(self.short)

    def _users(self, store: Store) -> frozenset[str]:
        return users_keywords(store.contents, self.outside(store))


def read_keywords(photo: Path) -> frozenset[str]:
    """Levels are joined by `|`. Keywords that lookalike wrote are left out. Raises `PhotoError`."""
    stores = Stores.of(photo)
    sidecar = stores.sidecar
    records = [store.contents.record for store in stores.all if store.contents.record]
    ours = keys(keyword for record in records for keyword in record.claims)  # a manager may have copied them across
    ours -= keys(keyword for record in records for keyword in record.theirs)
    return frozenset(k for k in users_keywords(sidecar.contents, stores.outside(sidecar)) if key(k) not in ours)
