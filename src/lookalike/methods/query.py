"""The photo that a method is asked about."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Pixels
from lookalike.errors import LookalikeError
from lookalike.features.extractor import Extractor, Features, Outputs, working_size
from lookalike.gallery.examples import Examples, whole_digest
from lookalike.library.summary import Summary, is_blank, sketch
from lookalike.photos.photo import Box, Photo, PhotoRef
from lookalike.photos.reading import read_photo

Render = Callable[[Pixels], Pixels]
# By the number and checksum of an example's descriptors: the distances and indices of the photo's neighbours in it.
Searched = dict[tuple[int, int], NDArray[np.int32]]


class Query:
    """A photo being asked about. Its pixels are read, and its features extracted, when first wanted, and then kept."""

    def __init__(
        self,
        ref: PhotoRef,
        photo: Photo | Callable[[], Photo | None] | None,
        known: dict[str, Features] | None = None,
        summary: Summary | None = None,
    ) -> None:
        self.ref, self._photo, self._summary, self._digest = ref, photo, summary, ""
        # By extractor name, followed by "@" and the view's name for a turned or enlarged part of the photo.
        self.known = {} if known is None else known

    @classmethod
    def read(cls, ref: PhotoRef, extractors: Sequence[Extractor]) -> Query:
        """`extractors` are all of the gallery's. Raises `PhotoError`."""
        return cls(ref, read_photo(ref.image, working_size(extractors), ref.box))

    @classmethod
    def of_summary(cls, ref: PhotoRef, summary: Summary, extractors: Sequence[Extractor]) -> Query:
        """Answered as by `read`, but the file is opened, and `PhotoError` raised, only if the summary is not enough.

        The summary must be of the file as it is now, at the same working size, and by these very backbones.
        """
        if ref.box is not None:
            return cls.read(ref, extractors)
        return cls(ref, partial(read_photo, ref.image, working_size(extractors)), summary=summary)

    @classmethod
    def of_features(cls, name: str, known: dict[str, Features], photo: Photo | None = None) -> Query:
        return cls(PhotoRef(b"", name), photo, known)

    @classmethod
    def of_example(cls, examples: Examples, number: int) -> Query:
        known = {name: examples.features(number, name) for name in examples.kinds}
        return cls(PhotoRef(b"", examples.records[number].name), partial(examples.photo, number), known)

    @property
    def photo(self) -> Photo | None:
        """None where only descriptors were given. Even testing it for that opens the file."""
        photo = self._photo
        self._photo = photo = photo() if callable(photo) else photo
        return photo

    @property
    def is_open(self) -> bool:
        return isinstance(self._photo, Photo)

    @property
    def size(self) -> tuple[int, int] | None:
        """Of the upright original."""
        source = self._summary or self.photo
        return source.size if source else None

    @property
    def is_blank(self) -> bool:
        return self._summary.is_blank if self._summary else bool(self.photo and is_blank(self.photo))

    def summary(self) -> Summary:
        """Of the whole photo, with every backbone that has described it so far."""
        if not self.is_open and self._summary:
            return self._summary
        assert self.photo
        now = Summary.of(self.photo, {name: each for name, each in self.known.items() if "@" not in name})
        old = self._summary or now
        return replace(now, outputs={**old.outputs, **now.outputs}, sketches={**old.sketches, **now.sketches})

    def identity(self, extractors: Sequence[Extractor]) -> tuple[str, Box]:
        """The whole photo's digest and the region asked about, as an example has them. There must be a `size`."""
        if self._summary:
            return self._summary.digest, Box(0, 0, *self._summary.size)
        assert self.photo
        self._digest = self._digest or whole_digest(self.ref, self.photo, extractors)
        return self._digest, self.photo.box

    def features(self, extractor: Extractor, view: str = "", render: Render | None = None) -> Features:
        """The features of the whole photo, or of the named view that `render` makes of it."""
        key = f"{extractor.name}@{view}" if view else extractor.name
        if key not in self.known:
            if self.photo is None:
                raise LookalikeError(f"{self.ref.name} has no pixels to take {extractor.name} features from")
            self.known[key] = extractor.extract(render(self.photo.pixels) if render else self.photo.pixels)
        return self.known[key]

    def searched(self, extractor: Extractor, view: str) -> Searched | None:
        """Where a query that will be asked again, of a changed gallery, keeps these features' neighbours."""
        return None

    def outputs(self, backbone: Extractor, view: str = "", render: Render | None = None) -> Outputs:
        """Those of `features`, from the summary where it has them."""
        if self._summary and not view and backbone.name in self._summary.outputs:
            return self._summary.outputs[backbone.name]
        return self.features(backbone, view, render).outputs

    def sketch(self, visual: Extractor) -> bytes:
        """Of the whole photo's patches, from the summary where it has it."""
        if self._summary and visual.name in self._summary.sketches:
            return self._summary.sketches[visual.name]
        return sketch(self.features(visual))
