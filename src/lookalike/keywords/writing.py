"""Adding, retracting and undoing lookalike's own keywords."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from lookalike.keywords.claims import restate
from lookalike.keywords.fields import key, keys, keywords_in, tidy
from lookalike.keywords.merging import Contents, merge, withdraw
from lookalike.keywords.reading import Store, Stores
from lookalike.keywords.sidecars import Sidecar
from lookalike.photos.labels import clean_label
from lookalike.photos.opening import RAW, kind_of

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
    question: str = "tag",
    embed: bool = False,
    dry_run: bool = False,
) -> KeywordChange:
    """Give the photo `keywords`, in its sidecar or, with `embed`, in the file itself and in any sidecar that it has.

    An earlier keyword of ours that is not among them is retracted if it answered the same `question` and is in `scope`
    (the labels of the gallery that was asked), or if this `owner` wrote it and no longer has the label. Raises
    `PhotoError` about this photo, or `LookalikeError` if ExifTool is needed and missing.
    """
    wanted = sorted(tidy(clean_label(keyword)) for keyword in keywords)
    with _lock(photo):
        stores = Stores.of(photo)
        earlier = {keyword: held for store in stores.mine for keyword, held in store.contents.claims.items()}
        claims = restate(earlier, wanted, scope, owner, question)
        # Where we made its raw twin's `photo.xmp`, Immich would show that for want of a sidecar of the photo's own.
        needed = stores.long if stores.shared and stores.short.contents.record and stores.short.is_ours else None
        planned = {
            store: merge(store.contents, claims, stores.refused, stores.outside(store), store is needed)
            for store in _targets(stores, embed, needed is not None)
        }
        return _apply(stores, planned, dry_run)


def undo_keywords(photo: Path, *, dry_run: bool = False) -> KeywordChange:
    """Remove what any gallery added, embedded or not, and a sidecar that we made if it then adds nothing."""
    with _lock(photo):
        stores = Stores.of(photo, even_if_unreadable=photo.is_file())
        is_a_raws = not stores.is_raw and any(kind_of(other) == RAW for other in stores.rivals)
        undone = [
            each for each in (stores.mine if is_a_raws else stores.all) if isinstance(each, Sidecar) or each.is_writable
        ]
        return _apply(stores, {store: withdraw(store.contents, stores.outside(store)) for store in undone}, dry_run)


def _lock(photo: Path) -> threading.Lock:
    return _LOCKS[hash(photo.stem) % len(_LOCKS)]


def _targets(stores: Stores, embed: bool, needs_long: bool) -> list[Store]:
    """Lightroom reads only a raw file's `photo.xmp`, and digiKam by default only `photo.cr2.xmp`."""
    targets: list[Store] = []
    if embed and stores.embedded and stores.embedded.can_hold_keywords:
        targets.append(stores.embedded)
    if not stores.shared and (stores.is_raw or stores.short.contents.record or stores.sidecar is stores.short):
        targets.append(stores.short)
    if needs_long or stores.long.exists or not targets or (stores.is_raw and stores.short.is_ours):
        targets.append(stores.long)
    return targets


def _apply(stores: Stores, planned: Mapping[Store, Contents], dry_run: bool) -> KeywordChange:
    planned = {
        store: store.seeded(contents, stores.hidden(store)) if isinstance(store, Sidecar) else contents
        for store, contents in planned.items()
    }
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
