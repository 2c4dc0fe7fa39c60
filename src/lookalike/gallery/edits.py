"""The changes that users make: learning, forgetting and renaming, and undoing the first two."""

import copy
import time
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Literal, NamedTuple

from lookalike import workers
from lookalike.errors import LookalikeError, PhotoError
from lookalike.features.extractor import Extractor, Features, working_size
from lookalike.gallery import words
from lookalike.gallery.examples import Described, Example, Examples, place_of, places_of, stored_name
from lookalike.gallery.store import Change, Store
from lookalike.photos.labels import Labelling
from lookalike.photos.photo import Box, PhotoRef
from lookalike.photos.reading import read_photo

_COMMIT_SECONDS, _COMMIT_PHOTOS = 1.0, 200


_Result = tuple[PhotoRef, Described | PhotoError]


@dataclass(frozen=True, eq=False)
class Foreknown(PhotoRef):
    """A whole photo, with some features that the gallery's extractors gave it when its pixels had this digest."""

    digest: str = ""
    features: Mapping[str, Features] = field(default_factory=dict)


@dataclass(frozen=True)
class Describing:
    """The job that turns one labelled photo into an example, or into the reason why it cannot be one."""

    extractors: tuple[Extractor, ...]
    known: Container[tuple[str, Box]] = frozenset()  # examples that need no describing: they come back bare
    bare: bool = False  # all do
    weights: Path | None = None  # the user's folder, for the text model

    def __call__(self, ref: PhotoRef) -> Described | PhotoError:
        if isinstance(ref, words.Words):
            words.reader(self.extractors)
            return Described(Example.of_words(ref), {}, b"").completed(
                () if self.bare else self.extractors, self.weights
            )
        try:
            photo = read_photo(ref.image, working_size(self.extractors), ref.box)
            example = Example.of(ref, photo, self.extractors)
        except PhotoError as error:
            return PhotoError(str(error))  # without its traceback, which holds the pixels
        if self.bare or (example.digest, example.box) in self.known:
            return Described(example, {}, b"")
        known = ref.features if isinstance(ref, Foreknown) and ref.digest == example.digest else {}
        features = {each.name: known.get(each.name) or each.extract(photo.pixels) for each in self.extractors}
        return Described.of(example, photo, features)


@dataclass(frozen=True)
class Lesson:
    """What `learn` did with one photo. Outside a dry run, it is on disk by the time this is handed over."""

    image: str
    outcome: Literal["added", "relabelled", "unchanged", "failed"]
    example: Example | None = None  # as it is now
    before: Labelling | None = None  # of an example that was there already
    featureless: bool = False
    error: str | None = None


class Learning:
    """Described photos into a gallery, a few at a time, with an account of each."""

    def __init__(
        self, store: Store, extractors: tuple[Extractor, ...], replace: bool, dry_run: bool, chosen: bool
    ) -> None:
        self.store, self.extractors, self.replace, self.dry_run = store, extractors, replace, dry_run
        self.chosen = chosen  # the user named the kinds of feature
        self.stored = {(each.digest, each.box): each for each in store.snapshot().records} if store.header() else {}
        self.seen: dict[tuple[str, Box], Example] = {}
        self.job = Describing(extractors, frozenset(self.stored), bare=dry_run)
        self.labels: dict[str, float] = {}  # the id of each one's first example; infinite while it is yet to come
        for each in reversed(self.stored.values()):
            self.labels |= dict.fromkeys(each.labelling.present, each.id)

    def expect(self, refs: Iterable[PhotoRef]) -> None:
        """Say what is coming, so that "none of these" speaks of the labels that come with it."""
        self.labels = {label: inf for ref in refs if ref.labelling for label in ref.labelling.present} | self.labels

    def lessons(self, refs: Sequence[PhotoRef], results: Iterable[Described | PhotoError]) -> Iterator[Lesson]:
        """`results` are those of `job` for these photos."""
        self.expect(refs)
        for batch in batches(zip(refs, results, strict=True)):
            if self.dry_run or all(isinstance(result, PhotoError) for _, result in batch):
                yield from (self.learn(None, *pair, self.replace) for pair in batch)
                continue
            # The gallery is not made before now, so that a run that learns nothing leaves nothing.
            header = self.store.header() or self.store.create(self.extractors, self.chosen)
            if set(header.extractors) > set(self.extractors):  # upgraded meanwhile; here the work holds no lock
                batch = workers.fan_out(partial(_completed, header.extractors), batch)
            with self.store.change() as change:
                change.header.require(self.extractors)  # another process may have made the gallery, or made it anew
                lessons = [self.learn(change, *pair, self.replace) for pair in batch]
            yield from lessons

    def learn(self, change: Change | None, ref: PhotoRef, result: Described | PhotoError, corrects: bool) -> Lesson:
        if isinstance(result, PhotoError):
            return Lesson(ref.name, "failed", error=str(result))
        new = replace(result.example, name=stored_name(ref))  # a cluster's worker may have seen no path
        key = new.digest, new.box
        old = change.find(*key) if change else self.seen.get(key) or self.stored.get(key)
        if new.labelling.shows_nothing:  # it speaks of the labels that are older than the example, and of these
            newer = frozenset(label for label, first in self.labels.items() if first == inf or (old and first > old.id))
            new = replace(new, labelling=replace(new.labelling, absent=new.labelling.absent | newer))
        if old is None:
            if change and not result.features:  # another process forgot it while this one ran
                return self.learn(change, ref, Describing(self.extractors)(ref), corrects)
            if change:
                new = change.add(replace(result, example=replace(new, places=places_of(change.header.id, ref.path))))
            self.seen[key] = new
            self.labels |= {label: min(new.id, self.labels[label]) for label in new.labelling.present}
            featureless = not new.is_words and any(
                each.descriptors.shape[0] == 0 < each.descriptors.shape[1] for each in result.features.values()
            )
            return Lesson(ref.name, "added", self.seen[key], featureless=featureless)
        labelling = new.labelling if corrects and key not in self.seen else old.labelling.merged(new.labelling)
        self.seen[key] = replace(old, labelling=labelling)
        if labelling == old.labelling:
            return Lesson(ref.name, "unchanged", old, old.labelling)
        if change:
            change.relabel(old, labelling)
        return Lesson(ref.name, "relabelled", self.seen[key], old.labelling)


def _completed(extractors: Sequence[Extractor], pair: _Result) -> _Result:
    ref, result = pair
    return (ref, result.completed(extractors)) if isinstance(result, Described) and result.features else pair


def batches[T](results: Iterable[T]) -> Iterator[list[T]]:
    """As many at a time as are saved together."""
    batch, started = [], time.monotonic()
    for result in results:
        batch.append(result)
        if len(batch) >= _COMMIT_PHOTOS or time.monotonic() - started > _COMMIT_SECONDS:
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch


class Step(NamedTuple):
    """One example as a change found it and as it left it. None is for one that was not there."""

    before: Example | None
    after: Example | None


def take_back(change: Change, steps: Sequence[Step], kept: Mapping[int, Described]) -> None:
    """`kept` has the examples that the steps removed, by id. One that someone else has removed since stays so."""
    for before, after in steps:
        if (was := after or before) is None:
            continue
        now = change.find(was.digest, was.box)
        if now and now.labelling != was.labelling:
            raise LookalikeError(f"the labels of {was.name} have changed since, so nothing was changed")
        if now and after:
            change.relabel(now, before.labelling) if before else change.remove(now)
            change.erase()
        elif not (now or after):
            change.add(kept[was.id])


def unlearn(store: Store, lessons: Sequence[Lesson]) -> None:
    steps = [
        Step(replace(each.example, labelling=each.before) if each.before else None, each.example)
        for each in reversed(lessons)
        if each.example and each.outcome in ("added", "relabelled")
    ]
    with store.change() as change:
        take_back(change, steps, {})


@dataclass(frozen=True, eq=False)
class Forgetting:
    """What `forget` takes out."""

    removed: tuple[Example, ...]
    unlabelled: tuple[Example, ...]  # as they were; these stay, under their other labels
    label: str | None
    kept: tuple[Described, ...] = ()  # the removed examples in full, where `restore` is to be possible
    cleared: tuple[Example, ...] = ()  # as they were; these stay, no longer said to lack the labels that are gone


def examples_of_photos(examples: Examples, salt: str, refs: Sequence[PhotoRef], folders: Iterable[Path]) -> set[int]:
    """The ids of the examples that have these photos' pixels or, as the files may be gone, came from these paths."""
    results = zip(refs, workers.ordered_map(Describing(examples.extractors, bare=True), refs), strict=True)
    shown = {
        (found.example.digest, ref.box and found.example.box) for ref, found in results if isinstance(found, Described)
    }
    places = {place_of(salt, path) for path in (*folders, *(ref.path for ref in refs if ref.box is None)) if path}
    return {
        each.id
        for each in examples.records
        if {(each.digest, None), (each.digest, each.box)} & shown or not places.isdisjoint(each.places)
    }


def _after_forgetting(
    records: Sequence[Example], ids: Container[int] | None, label: str | None
) -> dict[int, Labelling | None]:
    """By id, what each example that changes would say, or None where it would go.

    A label that no example is left to show is gone, so no example is said to lack it any more.
    """
    after: dict[int, Labelling | None] = {}
    gone = {label} if label is not None and ids is None else set()
    for each in records:
        if (ids is None or each.id in ids) and (label is None or label in each.labelling.present):
            others = frozenset() if label is None else each.labelling.present - {label}
            after[each.id] = replace(each.labelling, present=others) if others else None
            gone |= each.labelling.present
    staying = {each.id: said for each in records if (said := after.get(each.id, each.labelling))}
    gone -= {name for said in staying.values() for name in said.present}
    for id, said in staying.items():
        if not gone.isdisjoint(said.absent):
            said = replace(said, absent=said.absent - gone)
            after[id] = None if ids is None and said == Labelling() else said
    return after


def plan_forgetting(examples: Examples, ids: Collection[int] | None, label: str | None, restorable: bool) -> Forgetting:
    """Forget these examples; or this label of these examples; or, with no ids, this label of all."""
    after = _after_forgetting(examples.records, ids and set(ids), label)
    going = [number for number, each in enumerate(examples.records) if after.get(each.id, each) is None]
    changed = [(each, said) for each in examples.records if (said := after.get(each.id))]
    return Forgetting(
        tuple(examples.records[number] for number in going),
        tuple(each for each, said in changed if said.present != each.labelling.present),
        label,
        tuple(copy.deepcopy(examples.described(number)) for number in going if restorable),  # the rows will be erased
        tuple(each for each, said in changed if said.present == each.labelling.present),
    )


def forget(store: Store, ids: Collection[int] | None, plan: Forgetting) -> None:
    """Apply a plan to the gallery as it is now, so that an example or a label added since is not lost with it."""
    with store.change() as change:
        planned = {each.id for each in plan.removed + plan.unlabelled + plan.cleared}
        take_out(change, ids and set(ids), plan.label, planned)


def take_out(
    change: Change, ids: Container[int] | None, label: str | None, only: Container[int] | None = None
) -> list[Example]:
    """Forget as `plan_forgetting` would, touching `only` these ids. Return the examples that changed."""
    records = change.examples()
    after = _after_forgetting(records, ids, label)
    touched = [each for each in records if each.id in after and (only is None or each.id in only)]
    for each in touched:
        change.relabel(each, said) if (said := after[each.id]) else change.remove(each)
    change.erase()
    return touched


def restore(store: Store, forgetting: Forgetting) -> None:
    with store.change() as change:
        gone = [each for each in forgetting.kept if not change.find(each.example.digest, each.example.box)]
        for described in gone:
            change.add(described)
        for before in forgetting.removed + forgetting.unlabelled:  # one that was learned again meanwhile keeps both
            if example := change.find(before.digest, before.box):
                change.relabel(example, example.labelling.merged(before.labelling))
        for before in forgetting.cleared:
            if example := change.find(before.digest, before.box):
                change.relabel(example, Labelling(absent=before.labelling.absent).merged(example.labelling))


def rename(store: Store, old: str, new: str) -> int:
    """Return how many examples had the label. Renaming to a label that exists merges the two."""
    with store.change() as change:
        return rename_in(change, old, new)


def rename_in(change: Change, old: str, new: str) -> int:
    def renamed(labels: Iterable[str]) -> frozenset[str]:
        return frozenset(new if label == old else label for label in labels)

    touched = [each for each in change.examples() if old in each.labelling.present | each.labelling.absent]
    for each in touched:
        present = renamed(each.labelling.present)
        change.relabel(each, Labelling(present, renamed(each.labelling.absent) - present, each.labelling.complete))
    return sum(old in each.labelling.present for each in touched)
