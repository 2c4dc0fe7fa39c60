"""The keyword options of `Gallery`'s verbs, declared once for editors, `help` and the check of their names."""

import difflib
import functools
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import BinaryIO, Literal, ParamSpec, TypedDict, TypeVar, get_args

from lookalike.batch.answering import RunOptions
from lookalike.batch.results import Tally
from lookalike.errors import OptionError
from lookalike.settings import Settings

P = ParamSpec("P")
R = TypeVar("R")


class MethodOptions(TypedDict, total=False):
    """The fields of `Settings`, as a caller may give them."""

    method: Literal["auto", "feature-vote", "knn", "nbnn", "icd", "rs-icd"]
    features: str | Sequence[str] | None
    min_confidence: float | None
    exact: bool
    approximate: bool
    dimensions: int | None
    similarity: Literal["nearest", "matches", "ratio", "hough"]
    direction: Literal["query", "example", "or", "and", "mean"]
    k: int
    ratio: float
    squared: bool
    sample: int
    rounds: int
    sharpness: float | None
    seed: int
    centre: bool


class AnswerOptions(MethodOptions, total=False):
    """Those, and the fields of `RunOptions`."""

    box: Sequence[int] | None
    output: str | os.PathLike[str] | BinaryIO | None
    format: Literal["table", "csv", "jsonl"] | None
    overwrite: bool
    cache: str | os.PathLike[str] | None
    write_keywords: bool
    embed: bool
    dry_run: bool
    cluster: str | None
    tally: Tally | None


_DEFAULTS = {each.name: each.default for each in fields(Settings) + fields(RunOptions)}


def spelt_out(verb: Callable[P, R]) -> Callable[P, R]:
    """List each of `**options: Unpack[...]` in the signature, and refuse any other keyword by name."""
    signature = inspect.signature(verb)
    parameters = list(signature.parameters.values())
    if parameters[-1].kind is inspect.Parameter.VAR_KEYWORD:
        (declared,) = get_args(parameters.pop().annotation)
        parameters += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS[name], annotation=kind)
            for name, kind in declared.__annotations__.items()
        ]
    names = [each.name for each in parameters[1:] if each.kind is not inspect.Parameter.VAR_POSITIONAL]

    @functools.wraps(verb)
    def checked(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name in sorted(keywords.keys() - names):
            close = difflib.get_close_matches(name, names, 1)
            advice = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(names)}"
            raise OptionError(f"{verb.__name__} has no option {name!r}: {advice}")
        return verb(*arguments, **keywords)

    checked.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return checked
