"""The library's answers on their way out: as a table, or into keywords, first as a trial and then for real."""

import secrets
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from starlette.exceptions import HTTPException

from lookalike import workers
from lookalike.batch.formats import Csv
from lookalike.batch.keywording import Keywording, undo_keywords
from lookalike.batch.results import Keyworded, Result, Tally
from lookalike.errors import LookalikeError, PhotoError
from lookalike.keywords import KeywordChange
from lookalike.methods.answers import Failure
from lookalike.photos.photo import PhotoRef
from lookalike.text import printable
from lookalike.web.catalogue import Contents, Entry
from lookalike.web.reader import Question, Reading

Basis = tuple[object, ...]  # what keywords depend on: the gallery's and library's revisions, then the options
Act = Callable[[Entry, bool], Keyworded]  # changes one photo's keywords or, with True, says what it would change


def table(
    contents: Contents, readings: Mapping[str, Reading], question: Question, labels: Sequence[str]
) -> Iterator[bytes]:
    """The lines of `--format csv`."""
    lines = Csv(question, labels, True)
    answers = [replace(readings[each.digest].answer, image=each.path) for each in contents.entries.values()]
    for answer in *answers, *(Failure(path, cause) for path, (_, cause) in contents.failures.items()):
        yield lines.encode(Result(PhotoRef(answer.image, answer.image), answer))


def writing(contents: Contents, readings: Mapping[str, Reading], keywording: Keywording) -> Act:
    def act(entry: Entry, dry_run: bool) -> Keyworded:
        if isinstance(answer := readings[entry.digest].answer, Failure):
            raise PhotoError(answer.error)
        return replace(keywording, dry_run=dry_run)(Result(contents.ref(entry), answer)).keywords or Keyworded("")

    return act


def withdrawing(contents: Contents) -> Act:
    def act(entry: Entry, dry_run: bool) -> Keyworded:
        undo_keywords(contents.ref(entry), dry_run=dry_run, progress=(done := list[Keyworded]()).append)
        return done[0]

    return act


@dataclass(eq=False)
class Pass:
    """One pass over photos' keywords, on a thread of its own. It can be stopped between photos."""

    entries: Sequence[Entry]
    act: Act
    dry_run: bool
    done: int = 0
    tally: Tally = field(default_factory=Tally)
    changes: list[tuple[Entry, KeywordChange]] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)
    error: str | None = None

    def __post_init__(self) -> None:
        self.id, self._stop = secrets.token_hex(8), threading.Event()
        self._thread = threading.Thread(target=self._run, name="lookalike-keywords")
        self._thread.start()

    @property
    def is_running(self) -> bool:
        return self._thread.is_alive()

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        going = (entry for entry in self.entries if not self._stop.is_set())
        try:
            for entry, done in workers.ordered_map(self._one, going):
                self.tally.count_keywords(done)
                if done.change != KeywordChange():
                    self.changes.append((entry, done.change))
                if done.error:
                    self.failures.append((entry.name, printable(done.error)))
                self.done += 1
        except LookalikeError as error:
            self.error = printable(str(error))

    def _one(self, entry: Entry) -> tuple[Entry, Keyworded]:
        try:
            return entry, self.act(entry, self.dry_run)
        except PhotoError as error:
            return entry, Keyworded(entry.name, error=str(error))


class Export:
    """The latest trial, and the latest real pass. Use it from the event loop."""

    def __init__(self) -> None:
        self._trial: tuple[Basis, Pass] | None = None
        self.real: Pass | None = None

    @property
    def is_writing(self) -> bool:
        return bool(self.real and self.real.is_running)

    @property
    def is_working(self) -> bool:
        return self.is_writing or bool(self._trial and self._trial[1].is_running)

    def trial(self, basis: Basis, contents: Contents, act: Act) -> Pass:
        """It starts again whenever the basis changes."""
        if self._trial and self._trial[0] != basis:
            self._trial[1].stop()
            self._trial = None
        self._trial = self._trial or (basis, Pass(contents.listed, act, dry_run=True))
        return self._trial[1]

    def write(self, id: str, revisions: tuple[str, str]) -> None:
        """Do what the trial with this id listed, to those photos alone."""
        basis, trial = self._trial or ((), None)
        if not (trial and trial.id == id and basis[:2] == revisions) or trial.is_running or self.is_writing:
            raise HTTPException(409, "the gallery or the photos have changed since that plan, so nothing was written")
        self._trial, self.real = None, Pass([entry for entry, _ in trial.changes], trial.act, dry_run=False)

    def stop(self) -> None:
        if self._trial:
            self._trial[1].stop()
        if self.real:
            self.real.stop()
        self._trial = None
