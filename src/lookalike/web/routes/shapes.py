"""The JSON that the API gives, other than the answers of `methods.answers`."""

from dataclasses import dataclass
from typing import Literal

from lookalike.gallery.examples import Example
from lookalike.methods.answers import Identification, Tagging


@dataclass(frozen=True)
class Refusal:
    error: str
    image: str | None = None  # where a photo could not be read


@dataclass(frozen=True)
class Health:
    status: Literal["ok"]


@dataclass(frozen=True)
class Label:
    label: str
    examples: int
    covers: list[int]  # the ids of its first few examples


@dataclass(frozen=True)
class Summary:
    id: str
    name: str
    revision: str
    examples: int
    labels: list[Label]
    unlabelled: Label
    offers: list[Literal["evidence", "examples", "changes", "review"]]
    max_upload: int


@dataclass(frozen=True)
class Listed:
    id: int
    name: str
    labels: list[str]
    absent: list[str]
    size: tuple[int, int]
    box: tuple[int, int, int, int]

    @classmethod
    def of(cls, example: Example, named: bool = True) -> "Listed":
        name, absent = example.name if named else "", sorted(example.labelling.absent)
        return cls(example.id, name, example.labels, absent, example.size, (*example.box,))


@dataclass(frozen=True)
class Listing:
    total: int
    examples: list[Listed]


@dataclass(frozen=True)
class Weak:
    example: Listed
    kind: str
    reason: str


@dataclass(frozen=True)
class Taught:
    image: str
    outcome: Literal["added", "relabelled", "unchanged"]
    example: Listed
    featureless: bool
    undo: str | None


@dataclass(frozen=True)
class Changed:
    examples: int
    undo: str | None


@dataclass(frozen=True)
class Source:
    id: int
    name: str
    size: tuple[int, int]
    box: tuple[int, int, int, int]


@dataclass(frozen=True)
class Evidence:
    label: str
    score: float
    example: Source | None
    matches: list[tuple[float, float, float, float]]
    outline: list[tuple[float, float]] | None
    votes: list[tuple[float, float, float, float]]


@dataclass(frozen=True)
class ExplainedIdentification(Identification):
    size: tuple[int, int]
    evidence: list[Evidence]


@dataclass(frozen=True)
class ExplainedTagging(Tagging):
    size: tuple[int, int]
    evidence: list[Evidence]
