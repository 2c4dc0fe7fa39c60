"""The library's groups, worked out in the background, and again when its photos have changed.

The last ones stand until then. They are kept in the library's folder, so a server that starts again has them at once.
"""

import threading

import numpy as np

from lookalike.errors import LookalikeError
from lookalike.files import load_arrays, save_arrays
from lookalike.settings import release
from lookalike.text import printable
from lookalike.web.catalogue import Catalogue, Contents, Entry

_GROWTH = 2  # during a scan, the groups wait until there are this many times as many photos


class Discovery:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._path = catalogue, catalogue.library.path / "groups.npz"
        self._groups: list[list[str]] = []  # of ids
        self._basis, self._count = "", 0  # what they were worked out from, and how many photos that had
        self._thread: threading.Thread | None = None
        self.progress = 0.0
        self.error: str | None = None
        if kept := load_arrays(self._path):
            self._groups = [each.split() for each in kept["groups"].tobytes().decode().splitlines()]
            self._basis, self._count = str(kept["basis"]), int(kept["count"])

    @property
    def is_working(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def renew(self, contents: Contents) -> bool:
        """Return whether the groups are behind the library. Call it from the event loop."""
        is_behind = self._basis != _basis_of(contents)
        is_due = not self._catalogue.is_scanning or len(contents.entries) > _GROWTH * self._count
        if is_behind and is_due and not self.is_working:
            self._thread = threading.Thread(target=self._work, args=[contents], name="lookalike-groups", daemon=True)
            self._thread.start()
        return is_behind

    def groups(self, contents: Contents) -> list[list[Entry]]:
        """Largest first, each with its most typical photo first."""
        return [[entry for id in group if (entry := contents.entries.get(id))] for group in self._groups]

    def _work(self, contents: Contents) -> None:
        def stepped(steps: int) -> None:
            self.progress = min(self.progress + 1 / steps, 1)

        self.progress, basis, count = 0, _basis_of(contents), len(contents.entries)
        try:
            groups = self._catalogue.library.discover(progress=stepped) if count else ()
            self._groups = [[e.id for path in group.images if (e := contents.by_path.get(path))] for group in groups]
            lines = np.frombuffer("\n".join(map(" ".join, self._groups)).encode(), np.uint8)
            save_arrays(self._path, {"groups": lines, "basis": np.array(basis), "count": np.array(count)})
            self.error = None
        except LookalikeError as error:
            self.error = printable(str(error))
        finally:
            self._basis, self._count = basis, count


def _basis_of(contents: Contents) -> str:
    return ascii((release(), contents.photos.revision, contents.folders))
