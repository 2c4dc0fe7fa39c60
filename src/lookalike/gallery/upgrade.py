"""Adding kinds of feature to a gallery, from its stored copies.

A new kind is first pending: its columns fill in order of id, a batch a transaction, while readers pass them over and
writers go on learning and forgetting. The transaction that finds no example left makes it one of the gallery's.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from lookalike import workers
from lookalike.errors import GalleryError
from lookalike.features.extractor import Extractor
from lookalike.gallery.columns import feature_columns
from lookalike.gallery.edits import batches
from lookalike.gallery.examples import Described, Examples
from lookalike.gallery.store import Change, Store

_WAITING = "SELECT id FROM examples WHERE id > (SELECT ifnull(max(example), 0) FROM extents WHERE name = ?) ORDER BY id"


def upgrade(
    store: Store, extractors: Sequence[Extractor], chosen: bool, progress: Callable[[int], None] | None
) -> None:
    with store.change() as change:
        for each in extractors:
            if each.name not in {held.name for held in change.header.extractors} and each not in change.header.pending:
                start_afresh(change, each)
    done = 0
    while True:
        with store.change() as change:
            waiting = _waiting(change, extractors)
            if not any(waiting.values()):
                _finish(change, list(waiting), chosen)
                return
        examples, ids = store.snapshot(), set().union(*waiting.values())
        numbers = [number for number, each in enumerate(examples.records) if each.id in ids]
        total, wanted = done + len(numbers), {each: set(ids) for each, ids in waiting.items()}
        for batch in batches(workers.ordered_map(partial(_describe, examples, wanted), numbers)):
            with store.change() as change:
                _save(change, extractors, dict(batch))
            done += len(batch)
            if progress:
                for _ in batch:
                    progress(total)


def start_afresh(change: Change, extractor: Extractor) -> None:
    """Make a kind pending, with empty columns."""
    others = tuple(each for each in change.header.pending if each.name != extractor.name)
    change.header = replace(change.header, pending=(*others, extractor))
    for column in feature_columns(extractor):
        change.db.execute("DELETE FROM extents WHERE name = ?", (column.name,))
        change.db.execute("UPDATE columns SET rows = 0 WHERE name = ?", (column.name,))


def _waiting(change: Change, extractors: Sequence[Extractor]) -> dict[Extractor, list[int]]:
    """For each kind that another run has not finished meanwhile, the ids of the examples that lack it."""
    if not set(extractors) <= {*change.header.extractors, *change.header.pending}:
        raise GalleryError(f"another run is upgrading {change.folder} with other settings")
    return {
        each: [id for (id,) in change.db.execute(_WAITING, (feature_columns(each)[0].name,))]
        for each in extractors
        if each in change.header.pending
    }


def _describe(
    examples: Examples, wanted: dict[Extractor, set[int]], number: int
) -> tuple[int, Described | GalleryError]:
    record = examples.records[number]
    bare = Described(record, {}, examples.copies[number].tobytes())
    try:
        return record.id, bare.completed([each for each, ids in wanted.items() if record.id in ids])
    except GalleryError as error:  # no harm if it is because the example has just been forgotten
        return record.id, error


def _save(change: Change, extractors: Sequence[Extractor], results: dict[int, Described | GalleryError]) -> None:
    for extractor, ids in _waiting(change, extractors).items():
        described = {}
        for id in ids:
            if isinstance(result := results.get(id), GalleryError):
                raise result
            if result is None or extractor.name not in result.features:
                break
            described[id] = result
        for column in feature_columns(extractor) if described else ():
            change.append(column, described)


def _finish(change: Change, extractors: list[Extractor], chosen: bool) -> None:
    header = change.header
    pending = tuple(each for each in header.pending if each not in extractors)
    change.header = replace(header, extractors=(*header.extractors, *extractors), pending=pending, chosen=chosen)
    if extractors:
        change.revise()
