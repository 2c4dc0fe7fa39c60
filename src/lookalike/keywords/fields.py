"""The three XMP lists that photo managers read, and the keywords that they amount to."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    prefix: str
    name: str
    namespace: str
    container: str
    separator: str | None  # between levels; without one, the list holds only the last level

    def item(self, keyword: str) -> str:
        """How this list spells `Places|Pisa|Tower`."""
        return self.separator.join(levels(keyword)) if self.separator else levels(keyword)[-1]


SUBJECT = Field("dc", "subject", "http://purl.org/dc/elements/1.1/", "Bag", None)
HIERARCHY = Field("lr", "hierarchicalSubject", "http://ns.adobe.com/lightroom/1.0/", "Bag", "|")
TAGS_LIST = Field("digiKam", "TagsList", "http://www.digikam.org/ns/1.0/", "Seq", "/")
FIELDS = (SUBJECT, HIERARCHY, TAGS_LIST)
# Windows and digiKam keep this one too. We never add to it, and `Lists` has it only where it has items.
WINDOWS = Field("microsoft", "LastKeywordXMP", "http://ns.microsoft.com/photo/1.0", "Bag", "/")

Lists = Mapping[Field, Sequence[str]]


def levels(keyword: str) -> list[str]:
    parts = (part.strip() for part in unicodedata.normalize("NFC", keyword).split("|"))
    return [part for part in parts if part] or [keyword.strip()]


def tidy(keyword: str) -> str:
    return "|".join(levels(keyword))


def key(text: str) -> str:
    """What is compared. Managers respell a keyword in the letter case that their catalogue has."""
    return tidy(text).casefold()


def keys(texts: Iterable[str]) -> set[str]:
    return set(map(key, texts))


def level_keys(keywords: Iterable[str]) -> set[str]:
    return keys(level for keyword in keywords for level in levels(keyword))


def keywords_in(lists: Lists) -> frozenset[str]:
    """Each keyword once, with its hierarchy: the flat list repeats the levels of the others."""
    nested = {tidy(item) for item in lists[HIERARCHY]}
    known = keys(map(TAGS_LIST.item, nested))
    slashed = [*lists[TAGS_LIST], *lists.get(WINDOWS, ())]
    nested |= {tidy(item.replace("/", "|")) for item in slashed if key(item) not in known}
    repeated = level_keys(nested) | keys(nested) | keys(slashed)
    flat = {tidy(item) for item in lists[SUBJECT] if key(item) not in repeated}
    return frozenset(keyword for keyword in nested | flat if keyword and not keyword.startswith("darktable|"))
