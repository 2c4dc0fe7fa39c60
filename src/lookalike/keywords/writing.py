"""Adding, retracting and undoing lookalike's own keywords."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from lookalike.keywords.fields import key, keys, keywords_in, tidy
from lookalike.keywords.merging import Contents, declined, merge, withdraw
from lookalike.keywords.reading import Store, Stores
from lookalike.photos.labels import clean_label

_LOCKS = [threading.Lock() for _ in range(64)]


@dataclass(frozen=True)
class KeywordChange:
    """Sorted. Copies of the user's own keywords are not listed."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


def write_keywords(
    photo: Path,
    keywords: Collection[str],
    *,
    scope: Collection[str],
    owner: str = "",
    embed: bool = False,
    dry_run: bool = False,
) -> KeywordChange:
    """Give the photo `keywords`, in its sidecar or, with `embed`, in the file itself and in any sidecar that it has.

    An earlier keyword of ours that is not among them is retracted if it is in `scope` (the labels of the gallery that
    was asked) or has the same `owner` (that gallery's id, which covers labels since forgotten). Raises `PhotoError`
    about this photo, or `LookalikeError` if ExifTool is needed and missing.
    """
    wanted = dict.fromkeys(sorted(tidy(clean_label(keyword)) for keyword in keywords), owner)
    asked = keys(scope) | keys(wanted)
    with _lock(photo):
        stores = Stores.of(photo)
        mine = [store for store in stores.all if store is not stores.short or not stores.shared]
        refused = frozenset[str]().union(*(declined(store.contents) for store in mine))
        earlier = {keyword: by for store in mine for keyword, by in store.contents.claims.items()}
        others = {k: by for k, by in earlier.items() if key(k) not in asked and not (owner and by == owner)}
        changes = {
            store: merge(store.contents, others | wanted, refused, stores.outside(store))
            for store in _targets(stores, embed)
        }
        return _apply(changes, dry_run)


def undo_keywords(photo: Path, *, dry_run: bool = False) -> KeywordChange:
    """Remove what any gallery added, embedded or not, and a sidecar that we made if it then holds nothing."""
    with _lock(photo):
        stores = Stores.of(photo, even_if_unreadable=photo.is_file())
        return _apply({store: withdraw(store.contents, stores.outside(store)) for store in stores.all}, dry_run)


def _lock(photo: Path) -> threading.Lock:
    return _LOCKS[hash(photo.stem) % len(_LOCKS)]


def _targets(stores: Stores, embed: bool) -> list[Store]:
    targets: list[Store] = []
    if embed and stores.embedded and stores.embedded.can_hold_keywords:
        targets.append(stores.embedded)
    if stores.sidecar.exists or not targets:
        targets.append(stores.sidecar)
    if stores.short.contents.record and not stores.shared and stores.short not in targets:
        targets.append(stores.short)
    return targets


def _apply(planned: Mapping[Store, Contents], dry_run: bool) -> KeywordChange:
    changes = {store: contents for store, contents in planned.items() if contents != store.contents}
    added, removed = set[str](), set[str]()
    for store, contents in changes.items():
        store.check()
        before, after = keys(keywords_in(store.contents.lists)), keys(keywords_in(contents.lists))
        added.update(k for k in contents.claims if key(k) not in keys(store.contents.claims))
        removed.update(k for k in store.contents.claims if k not in contents.claims and key(k) in before - after)
    if not dry_run:
        for store, contents in changes.items():
            store.save(contents)
    return KeywordChange(tuple(sorted(added)), tuple(sorted(removed)))
