"""Arrays that can be worked out again from the examples, kept so that they need not be."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lookalike.arrays import Arrays
from lookalike.files import load_arrays, save_arrays

FOLDER = "derived"


def _always() -> AbstractContextManager[bool]:
    return nullcontext(True)


@dataclass(eq=False)
class Derived:
    """Named sets of arrays, in memory and, where it can be written, in a folder. A damaged file counts as lost."""

    folder: Path | None = None
    # Entered around each writing. It says no once an example has been forgotten, since the arrays may hold some of it.
    may_write: Callable[[], AbstractContextManager[bool]] = _always
    _memory: dict[str, Arrays] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """Another machine gets what is in memory, and not this one's folder."""
        return {**self.__dict__, "folder": None, "may_write": _always}

    def get(self, name: str, key: str, build: Callable[[], Arrays]) -> Arrays:
        """The arrays stored under `name` if they were built for `key`, and otherwise new ones in their place."""
        arrays = self.load(name)
        if arrays is None or str(arrays.get("key")) != key:
            arrays = self.save(name, {**build(), "key": np.array(key)})
        return arrays

    def load(self, name: str) -> Arrays | None:
        if name not in self._memory and (path := self._path(name)) and (stored := load_arrays(path)) is not None:
            self._memory[name] = stored
        return self._memory.get(name)

    def save(self, name: str, arrays: Arrays) -> Arrays:
        self._memory[name] = arrays
        if path := self._path(name):
            with self.may_write() as allowed:
                if allowed:
                    save_arrays(path, arrays)
        return arrays

    def _path(self, name: str) -> Path | None:
        """None where a link could lead out of the gallery."""
        path = self.folder and self.folder / f"{name}.npz"
        return None if not path or path.is_symlink() or path.parent.is_symlink() else path
