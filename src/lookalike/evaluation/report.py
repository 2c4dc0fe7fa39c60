"""One HTML page that needs nothing beside it."""

import base64
from collections import Counter
from contextlib import suppress
from pathlib import Path

import jinja2

from lookalike.errors import PhotoError
from lookalike.evaluation import figures, tables
from lookalike.evaluation.cases import Case
from lookalike.evaluation.mistakes import worst_mistakes
from lookalike.evaluation.result import Evaluation
from lookalike.evaluation.sweeps import IdentifySweep
from lookalike.files import replacing
from lookalike.gallery.examples import Examples
from lookalike.photos.reading import encode_jpeg, read_photo

_MISTAKES, _THUMBNAIL = 24, 240
_LARGEST_MATRIX = 100  # labels; past this, the commonest confusions are listed instead


def write_report(evaluation: Evaluation, examples: Examples, path: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lookalike.evaluation", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    scores, sweep = evaluation.scores, evaluation.sweep
    mistakes = worst_mistakes(evaluation.outcomes, _MISTAKES)
    cells = {(each.truth, each.answer): each.photos for each in scores.confusion}
    totals: Counter[str | None] = Counter()
    for each in scores.confusion:
        totals[each.truth] += each.photos
    page = environment.get_template("report.html").render(
        evaluation=evaluation,
        tables=tables,
        axis=[*(each.label for each in scores.labels), None] if len(scores.labels) <= _LARGEST_MATRIX else None,
        cells=cells,
        totals=totals,
        confidence=figures.against_confidence(scores.confidence) if scores.confidence else None,
        charts=[figures.against_k(sweep), figures.against_ratio(sweep)] if isinstance(sweep, IdentifySweep) else [],
        mistakes=[(each, _thumbnail(each.outcome.case, examples)) for each in mistakes],
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _thumbnail(case: Case, examples: Examples) -> bytes | None:
    with suppress(PhotoError):  # it may have been moved since it was asked about
        if photo := case.query(examples).photo:
            return encode_jpeg(read_photo(photo.pixels, _THUMBNAIL).pixels, quality=80)
    return None
