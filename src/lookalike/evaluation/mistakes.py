"""The wrong answers that the method was surest of."""

from collections.abc import Sequence
from dataclasses import dataclass

from lookalike.evaluation.cases import Outcome
from lookalike.methods.answers import Tagging


@dataclass(frozen=True)
class Mistake:
    outcome: Outcome
    badness: float
    wrong: str  # what was said
    right: str  # what should have been


def worst_mistakes(outcomes: Sequence[Outcome], count: int) -> list[Mistake]:
    """Wrong labels by confidence, then needless unknowns; or the photos with most tags wrong or missed."""
    return sorted(filter(None, map(_mistake, outcomes)), key=lambda each: -each.badness)[:count]


def _mistake(outcome: Outcome) -> Mistake | None:
    answer, truth = outcome.answer, outcome.case.truth
    if isinstance(answer, Tagging):
        extra, missed = [tag for tag in answer.tags if tag not in truth], sorted(truth.difference(answer.tags))
        wrong, right = (
            f"{word} {'; '.join(tags)}" if tags else "" for word, tags in (("tagged", extra), ("missed", missed))
        )
        return Mistake(outcome, len(extra) + len(missed), wrong, right) if extra or missed else None
    if answer.label in (truth or {None}):
        return None
    right = f"is {'; '.join(sorted(truth)) or 'none of the labels'}"
    if answer.label is None:
        return Mistake(outcome, -1, "answered unknown", right)
    return Mistake(outcome, answer.confidence, f"answered {answer.label} ({answer.confidence:.2f})", right)
