"""Who stands behind each of our keywords, and so who may retract it. Nothing here touches a photo.

A claim is `owner/question`: a gallery, and what it was asked. A keyword has one for each question that gave it.
"""

import hashlib
import platform
from collections.abc import Collection, Mapping
from pathlib import Path

from lookalike.keywords.fields import key, keys


def owner_of(gallery: Path, identity: str) -> str:
    """A copy of a gallery has its id too, so the folder's inode and its place are added, as digests."""
    marks = gallery.stat().st_ino or gallery.resolve(), (platform.node(), gallery.resolve())
    return ".".join([identity, *(hashlib.sha256(ascii((identity, mark)).encode()).hexdigest()[:8] for mark in marks)])


def restate(
    earlier: Mapping[str, str], answer: Collection[str], scope: Collection[str], owner: str, question: str
) -> dict[str, str]:
    """The claims once `owner`, whose labels are `scope`, has given `answer`."""
    given, known = {key(keyword): keyword for keyword in answer}, keys(scope) | keys(answer)
    claims: dict[str, dict[str, str]] = {keyword: {question: owner} for keyword in given.values()}
    for keyword, held in earlier.items():
        for by, _, asked in (claim.partition("/") for claim in held.split(" ")):
            if key(keyword) not in known:
                stays = not _is_same(by, owner)  # or else the gallery has forgotten the label
            elif not asked:  # format 1 has the id alone: `tag` may have written it, and only `tag` writes several
                is_lone = list(earlier.values()).count(held) == 1
                stays = not (by and (question == "tag" or (is_lone and key(keyword) in given)))
            else:  # an answer that has not changed changes no file
                stays = asked != question or (key(keyword) in given and _is_same(by, owner))
            if stays:
                claims.setdefault(given.get(key(keyword), keyword), {})[asked] = by
    return {k: " ".join(f"{by}/{asked}" for asked, by in sorted(held.items())) for k, held in claims.items()}


def _is_same(by: str, owner: str) -> bool:
    """Renaming a gallery keeps its inode, and a drive that numbers its files anew keeps its place."""
    (identity, *marks), (ours, *our_marks) = by.split("."), owner.split(".")
    return bool(identity) and identity == ours and (not marks or not set(marks).isdisjoint(our_marks))
