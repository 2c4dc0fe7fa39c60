"""What every method becomes once it is fitted to examples, and the photo that it is asked about."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from lookalike.arrays import Pixels
from lookalike.errors import LookalikeError
from lookalike.features.extractor import Extractor, Features, working_size
from lookalike.gallery.examples import Examples
from lookalike.methods.answers import Candidate, Identification, Tagging
from lookalike.photos.photo import Photo, PhotoRef
from lookalike.photos.reading import read_photo
from lookalike.settings import METHODS, Settings

Verb = Literal["identify", "tag"]
CANDIDATES = 5


@dataclass(frozen=True, eq=False)
class Query:
    """A photo being asked about, whose features are extracted when first wanted and then kept."""

    ref: PhotoRef
    photo: Photo | None  # None where only descriptors were given
    # By extractor name, followed by "@" and the view's name for a turned or enlarged part of the photo.
    known: dict[str, Features] = field(default_factory=dict)

    @classmethod
    def read(cls, ref: PhotoRef, extractors: Sequence[Extractor]) -> "Query":
        """`extractors` are all of the gallery's. Raises `PhotoError`."""
        return cls(ref, read_photo(ref.image, working_size(extractors), ref.box))

    @classmethod
    def of_features(cls, name: str, known: dict[str, Features], photo: Photo | None = None) -> "Query":
        return cls(PhotoRef(b"", name), photo, known)

    @classmethod
    def of_example(cls, examples: Examples, number: int) -> "Query":
        known = {name: examples.features(number, name) for name in examples.kinds}
        return cls.of_features(examples.records[number].name, known, examples.photo(number))

    def features(
        self, extractor: Extractor, view: str = "", render: Callable[[Pixels], Pixels] | None = None
    ) -> Features:
        """The features of the whole photo, or of the named view that `render` makes of it."""
        key = f"{extractor.name}@{view}" if view else extractor.name
        if key not in self.known:
            if self.photo is None:
                raise LookalikeError(f"{self.ref.name} has no pixels to take {extractor.name} features from")
            self.known[key] = extractor.extract(render(self.photo.pixels) if render else self.photo.pixels)
        return self.known[key]


class Model(ABC):
    """Safe to ask from many threads once prepared, and can be pickled to reach another process."""

    extractors: tuple[Extractor, ...]  # the ones it asks a query for

    def __init__(self, examples: Examples, settings: Settings) -> None:
        self.examples, self.settings = examples, settings

    def prepare(self, verb: Verb) -> None:  # noqa: B027
        """Do the fitting that `verb` needs, once, before threads share the model. Calling it again costs nothing."""

    @abstractmethod
    def label_scores(self, query: Query) -> tuple[NDArray[np.float64], float]:
        """For `identify`: a score for each of `examples.labels`, and the confidence in the highest."""

    @abstractmethod
    def identify(self, query: Query) -> Identification: ...

    @abstractmethod
    def tag(self, query: Query) -> Tagging: ...

    @abstractmethod
    def without(self, number: int) -> "Model":
        """The same model with one example left out."""

    def answer(self, verb: Verb, query: Query) -> Identification | Tagging:
        return self.identify(query) if verb == "identify" else self.tag(query)

    def identification(
        self, query: Query, scores: NDArray[np.float64], confidence: float, known: bool
    ) -> Identification:
        order = np.argsort(-scores, kind="stable")[:CANDIDATES]
        candidates = tuple(Candidate(self.examples.labels[i], float(scores[i])) for i in order)
        label = candidates[0].label if known else None
        return Identification(query.ref.name, label, float(confidence), candidates, box=query.ref.box)

    def tagging(self, query: Query, scores: NDArray[np.float64], chosen: NDArray[np.bool_]) -> Tagging:
        labels = self.examples.labels
        tags = tuple(labels[i] for i in np.argsort(-scores, kind="stable") if chosen[i])
        return Tagging(query.ref.name, tags, dict(zip(labels, scores.tolist(), strict=True)), box=query.ref.box)


def check_verb(verb: str) -> None:
    if verb not in get_args(Verb):
        raise LookalikeError(f"the verb must be identify or tag, not {verb!r}")


def fit(examples: Examples, settings: Settings) -> Model:
    if not examples.labels:
        raise LookalikeError("the gallery has no labelled examples yet: `lookalike learn` adds some")
    model: Model = pkgutil.resolve_name(f"lookalike.methods.{METHODS[settings.method].model}")(examples, settings)
    return model
