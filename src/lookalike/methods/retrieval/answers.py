"""Hits and groups. `to_dict` gives the object that the command and the server print."""

import base64
import html
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lookalike.methods.answers import Failure, data_frame
from lookalike.photos.photo import Box
from lookalike.photos.reading import encode_jpeg, read_photo
from lookalike.text import printable

if TYPE_CHECKING:
    import pandas as pd

Thumbnails = Callable[[str], bytes | None]  # by a library photo's path
_IN_NOTEBOOK, _IN_ROW = 12, 12  # queries or groups, and pictures of each
_SIDE = 180  # of a picture, in pixels
_ROW, _PICTURE = "display:flex;flex-wrap:wrap;gap:6px", "height:120px;max-width:240px;object-fit:cover"


@dataclass(frozen=True)
class Hit:
    image: str  # an absolute path
    confidence: float  # that it shows the same thing
    box: Box | None = None  # where, if the query could be laid over it
    copy: str | None = None  # "exact" or "near", if it is the query's own picture
    copy_of: str | None = None  # an earlier hit that is the same picture

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"box": self.box and list(self.box)}

    def remark(self) -> str:
        if self.copy:
            return "the query's picture" if self.copy == "exact" else "a near-copy of the query"
        return f"the same picture as {self.copy_of}" if self.copy_of else ""


@dataclass(frozen=True)
class Hits:
    """Those of one query, which is a photo, a box in one, or words."""

    image: str | None
    hits: tuple[Hit, ...]  # best first
    box: Box | None = None
    words: str | None = None
    thumbnails: Thumbnails | None = field(default=None, repr=False, compare=False)

    @property
    def query(self) -> str:
        return f'"{self.words}"' if self.image is None else f"{self.image} {list(self.box or ()) or ''}".rstrip()

    def to_dict(self) -> dict[str, Any]:
        asked = {"box": self.box and list(self.box), "words": self.words}
        hits = [each.to_dict() for each in self.hits]
        return {"image": self.image, **{name: each for name, each in asked.items() if each}, "hits": hits}

    def _repr_html_(self) -> str:
        pictures = [(each.image, f"{each.confidence:.2f}{' copy' * bool(each.remark())}") for each in self.hits]
        return _row(f"{self.query}: {len(self.hits):,} found", pictures, _IN_ROW, self.thumbnails)


class Searches(list[Hits | Failure]):
    """One answer for each query, in the order given. A notebook shows the first as pictures."""

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each hit, with its `query`. A query with no hit has a row with no `image`, and any `error`."""
        rows: list[dict[str, Any]] = []
        for each in self:
            if isinstance(each, Failure):
                rows.append({"query": each.image, "error": each.error})
            else:
                rows += [{"query": each.query, **cells} for cells in [*map(asdict, each.hits)] or [{}]]
        return data_frame(rows).reindex(columns=["query", *Hit.__dataclass_fields__, "error"])

    def _repr_html_(self) -> str:
        shown = [
            _row(f"{each.image}: {each.error}", [], 0, None) if isinstance(each, Failure) else each._repr_html_()
            for each in self[:_IN_NOTEBOOK]
        ]
        return "".join(shown) + _more(len(self) - len(shown), "queries")


@dataclass(frozen=True)
class Group:
    group: int  # from 1
    images: tuple[str, ...]  # absolute paths, the most typical first
    label: str | None = None  # under which a gallery knows it
    thumbnails: Thumbnails | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        return {"group": self.group, "images": list(self.images), "label": self.label}

    def spread(self, count: int) -> list[str]:
        """At most so many of its photos, evenly from the most typical to the least."""
        last, steps = len(self.images) - 1, max(count - 1, 1)
        return [self.images[place] for place in sorted({round(n * last / steps) for n in range(count)})]

    def _repr_html_(self, count: int = _IN_ROW) -> str:
        title = f"Group {self.group}: {len(self.images):,} photos" + (f", taught as {self.label}" * bool(self.label))
        return _row(title, [(path, Path(path).name) for path in self.spread(count)], count, self.thumbnails)


class Groups(list[Group]):
    """Largest first. A notebook shows the first as pictures."""

    def to_pandas(self) -> "pd.DataFrame":
        """A row for each photo: `group`, `image`, and the label under which it is `taught`."""
        rows = [{"group": each.group, "image": path, "taught": each.label} for each in self for path in each.images]
        return data_frame(rows).reindex(columns=["group", "image", "taught"])

    def _repr_html_(self, groups: int = _IN_NOTEBOOK, each: int = _IN_ROW) -> str:
        rows = "".join(group._repr_html_(each) for group in self[:groups])
        return rows + _more(len(self) - groups, "groups") or "<p>No two photos show the same thing.</p>"


def _row(title: str, pictures: Sequence[tuple[str, str]], count: int, thumbnails: Thumbnails | None) -> str:
    figures = "".join(_figures(pictures[:count], thumbnails))
    return f'<h2 style="font-size:1em">{_text(title)}</h2><div style="{_ROW}">{figures}</div>'


def _figures(pictures: Sequence[tuple[str, str]], thumbnails: Thumbnails | None) -> Iterable[str]:
    for path, caption in pictures:
        if jpeg := thumbnails and thumbnails(path):
            data = base64.b64encode(encode_jpeg(read_photo(jpeg, _SIDE).pixels, quality=75)).decode()
            yield (
                f'<figure style="margin:0;width:min-content"><img alt="{_text(Path(path).name)}"'
                f' style="{_PICTURE}" src="data:image/jpeg;base64,{data}">'
                f'<figcaption style="font-size:.75em;overflow-wrap:anywhere">{_text(caption)}</figcaption></figure>'
            )


def _more(count: int, nouns: str) -> str:
    return f"<p>More {nouns}, not shown: {count:,}</p>" if count > 0 else ""


def _text(text: str) -> str:
    return html.escape(printable(text))
