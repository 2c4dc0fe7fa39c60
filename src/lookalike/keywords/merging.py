"""Whose each keyword is, and what a store should hold next. Nothing here touches a file.

digiKam and Immich read only the first list that they find. So a list that we start must repeat the user's keywords
from the other lists, and a store that had none must repeat those from `outside` it, which it would otherwise hide.
"""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from lookalike.keywords.fields import (
    FIELDS,
    HIERARCHY,
    SUBJECT,
    TAGS_LIST,
    WINDOWS,
    Field,
    Lists,
    key,
    keys,
    keywords_in,
    level_keys,
    levels,
)
from lookalike.keywords.record import Record


@dataclass(frozen=True)
class Contents:
    lists: Lists = field(default_factory=lambda: dict.fromkeys(FIELDS, ()))
    record: Record | None = None

    @property
    def claims(self) -> Mapping[str, str]:
        return self.record.claims if self.record else {}


def users_keywords(contents: Contents, outside: Set[str]) -> frozenset[str]:
    """The keywords that a person gave."""
    lists = _own_lists(contents)
    if contents.record is None:
        return keywords_in(lists) or frozenset(outside)
    unlisted = _unlisted(contents)
    own = keywords_in({**lists, HIERARCHY: (*lists[HIERARCHY], *unlisted)})  # so that their levels go with them
    deleted = keys(unlisted)
    return frozenset(k for k in own if key(k) not in deleted) | _seeds(contents.record, outside) - _uncopied(contents)


def declined(contents: Contents) -> frozenset[str]:
    """Keywords that the user has deleted. Each manager deletes from only the lists that it knows."""
    record = contents.record
    if record is None:
        return frozenset()
    present = {one: keys(contents.lists[one]) for one in FIELDS}
    gone = {
        keyword
        for keyword in record.claims
        for one in FIELDS
        if key(one.item(keyword)) not in present[one]
        and (one is not HIERARCHY or "|" in keyword)  # some leave flat keywords out of the hierarchy
    }
    return record.declined | gone


def merge(
    contents: Contents, claims: Mapping[str, str], refused: Set[str], outside: Set[str], needed: bool
) -> Contents:
    """Make our keywords `claims`, but for those that the user has `refused` or has given already.

    With none left, all that we added goes, unless the store is `needed` for its copies.
    """
    theirs = users_keywords(contents, outside)
    record = contents.record or _first_record(contents)
    refused = frozenset(refused) | (record.theirs - theirs)
    barred = keys(refused)
    claims = {k: owner for k, owner in claims.items() if key(k) not in barred and not is_given(k, theirs)}
    if not (claims or needed) and (contents.record is None or not refused):
        return withdraw(contents, outside)

    uncopied = _uncopied(contents)
    copies = theirs - uncopied
    lists = {}
    added = set()
    for one in FIELDS:
        kept = _without_ours(contents, one, sparing=[*claims, *copies])
        wanted = sorted([*claims, *copies] if one.name in record.mirrors else claims)
        present = keys(kept)
        new = {key(item): item for item in map(one.item, wanted) if key(item) not in present}
        lists[one] = (*kept, *new.values())
        added |= {_mark(one, item) for item in kept} & record.added | {_mark(one, item) for item in new}
    lingering = keys(keywords_in(_own_lists(contents)))
    listed = {k for k in theirs if key(TAGS_LIST.item(k)) in keys(lists[TAGS_LIST])}
    listed |= {k for k in _unlisted(contents) if keys([k, SUBJECT.item(k)]) & lingering}
    record = replace(
        record,
        claims=claims,
        written=record.written | set(claims),
        declined=refused,
        theirs=theirs,
        seeds=_seeds(record, outside) - uncopied,
        uncopied=uncopied,
        listed=frozenset(listed),
        added=frozenset(added),
    )
    return Contents(lists | _windows_list(contents, sparing=claims), record)


def withdraw(contents: Contents, outside: Set[str]) -> Contents:
    """Remove all that we added, but for copies of the user's keywords that would then be hidden or lost."""
    if contents.record is None:
        return contents
    record = contents.record
    own = _own_lists(contents)
    theirs = users_keywords(contents, outside)
    as_outside = not keywords_in(own) and theirs == _not_ours(outside, record)
    lists = {}
    for one in FIELDS:
        only_copies = as_outside if record.seeded else one.name in record.mirrors and not own[one]
        lists[one] = _without_ours(contents, one, sparing=() if only_copies else theirs)
    return Contents(lists | _windows_list(contents))


def _first_record(contents: Contents) -> Record:
    seeded = not keywords_in(contents.lists)
    return Record(seeded=seeded, mirrors=frozenset(one.name for one in FIELDS if seeded or not contents.lists[one]))


def _mark(one: Field, item: str) -> str:
    return f"{one.name}:{key(item)}"


def _without_ours(contents: Contents, one: Field, sparing: Iterable[str] = ()) -> tuple[str, ...]:
    added = contents.record.added if contents.record else frozenset()
    spared = keys(map(one.item, sparing))
    return tuple(item for item in contents.lists[one] if _mark(one, item) not in added or key(item) in spared)


def _windows_list(contents: Contents, sparing: Iterable[str] = ()) -> dict[Field, tuple[str, ...]]:
    """Without our keywords, which digiKam repeats there."""
    ours = keys(map(WINDOWS.item, contents.claims)) - keys(map(WINDOWS.item, sparing))
    kept = tuple(item for item in contents.lists.get(WINDOWS, ()) if key(item) not in ours)
    return {WINDOWS: kept} if kept else {}


def _own_lists(contents: Contents) -> Lists:
    lists = {one: _without_ours(contents, one) for one in FIELDS} | _windows_list(contents)
    if record := contents.record:  # darktable and Lightroom add each level of our keywords to the flat list
        echoes = level_keys([*record.claims, *record.seeds]) - keys(record.theirs)
        lists[SUBJECT] = tuple(item for item in lists[SUBJECT] if key(item) not in echoes)
    return lists


def _not_ours(outside: Set[str], record: Record) -> frozenset[str]:
    """A manager may have copied our keywords from the sidecar into the photo."""
    ours = (keys(record.written) | level_keys(record.written)) - keys(record.theirs)
    return frozenset(keyword for keyword in outside if key(keyword) not in ours)


def _seeds(record: Record, outside: Set[str]) -> frozenset[str]:
    """These follow the keywords outside, unless all of those are gone, as when an editor strips a photo's metadata."""
    return (_not_ours(outside, record) or record.seeds) if record.seeded else frozenset()


def _uncopied(contents: Contents) -> frozenset[str]:
    record = contents.record
    if record is None:
        return frozenset()
    lost = record.added - {_mark(one, item) for one in FIELDS for item in contents.lists[one]}
    return record.uncopied | {k for k in record.theirs if any(_mark(one, one.item(k)) in lost for one in FIELDS)}


def _unlisted(contents: Contents) -> frozenset[str]:
    """The user's keywords that were seen in TagsList and have left it: Immich deletes from that list alone.

    One that was never seen there proves nothing, since darktable and Lightroom add keywords without touching it.
    """
    record = contents.record
    if record is None:
        return frozenset()
    seen = record.listed | {k for k in record.theirs if _mark(TAGS_LIST, TAGS_LIST.item(k)) in record.added}
    present = keys(contents.lists[TAGS_LIST])
    return frozenset(k for k in seen if key(TAGS_LIST.item(k)) not in present)


def is_given(keyword: str, theirs: Iterable[str]) -> bool:
    """`Tower` and `Pisa|Tower` are one keyword for this purpose; `London|Tower` is another."""
    ours = levels(key(keyword))
    return any(all(a == b for a, b in zip(ours[::-1], levels(key(other))[::-1], strict=False)) for other in theirs)
