"""The library that a server shows: where it is kept, and the work that goes on in the background for it."""

import asyncio
import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lookalike.api import Gallery, Library
from lookalike.errors import LookalikeError
from lookalike.features.extractor import Extractor, working_size
from lookalike.files import cache_folder
from lookalike.gallery.examples import Examples
from lookalike.library.photos import is_library
from lookalike.methods.retrieval.signature import backbones
from lookalike.photos.sources import some_photos
from lookalike.web.catalogue import Catalogue, Contents
from lookalike.web.discovery import Discovery
from lookalike.web.export import Export
from lookalike.web.reader import Reader
from lookalike.web.review import Said, Worklist


@dataclass(frozen=True)
class Showing:
    """A `library`, or a `folder` of photos, whose library is kept in `cache` unless it is given a place."""

    folder: Path | None = None
    library: Path | None = None
    cache: Path | None = None
    weights: Path | None = None

    def __post_init__(self) -> None:
        if self.folder and is_library(self.folder):
            raise LookalikeError(f"{self.folder} is a library: give it as --library")
        if self.folder:
            next(some_photos([self.folder], Counter(), None))  # refuses a folder that has none
        elif self.library and not is_library(self.library):
            raise LookalikeError(f"there is no library at {self.library}: --review FOLDER makes one of its photos")

    def open(self, extractors: Sequence[Extractor]) -> Library:
        """A new library has these, the gallery's. A photo is known as an example by its pixels at the working size."""
        names, size = [each.name for each in extractors], working_size(extractors)
        library = Library(self.library or self._in_cache(ascii((sorted(names), size))), self.weights)
        library.create(names, size if size != working_size(()) else None)
        if (own := working_size(library.extractors())) != size:
            raise LookalikeError(
                f"the gallery reads photos at {size} px and the library {library.path} at {own}, so the photos that "
                "are examples could not be told: give --review FOLDER alone, which makes a library to match"
            )
        return library

    def _in_cache(self, recipe: str) -> Path:
        assert self.folder
        shelf = self.cache / ".lookalike-features" if self.cache else cache_folder() / "libraries"
        try:
            shelf.mkdir(0o700, parents=True, exist_ok=True)  # it holds thumbnails
        except OSError as error:
            raise LookalikeError(f"cannot keep a library in {shelf}: {error.strerror}") from error
        key = hashlib.sha256(os.fsencode(self.folder.resolve()) + recipe.encode())
        return shelf / f"review-{key.hexdigest()[:16]}"


class Librarian:
    def __init__(self, gallery: Gallery, catalogue: Catalogue, reader: Reader) -> None:
        self._gallery, self.catalogue, self.reader = gallery, catalogue, reader
        self.discovery, self.export = Discovery(catalogue), Export()
        roles = backbones(catalogue.library.extractors())
        self.can_search, self.knows_words = bool(roles), "semantic" in roles
        self._said: Said | None = None
        self._worklist: Worklist | None = None
        catalogue.start()

    def is_busy(self) -> bool:
        """With a long run on every core."""
        return self.catalogue.is_scanning or self.discovery.is_working or self.export.is_working

    async def state(self) -> tuple[Contents, Examples, Said]:
        def read() -> tuple[Contents, Examples, Said]:
            contents, examples, said = self.catalogue.contents(), self._gallery.examples(), self._said
            said = self._said = said if said and said.revision == examples.revision else Said.of(examples)
            return contents, examples, said

        return await asyncio.to_thread(read)

    def worklist(self, contents: Contents, examples: Examples, said: Said, tag: str | None) -> Worklist:
        last = self._worklist
        if not (last and last.contents is contents and (last.examples.revision, last.tag) == (examples.revision, tag)):
            last = self._worklist = Worklist(contents, examples, said, tag, self.reader.line)
        return last

    def close(self) -> None:
        self.reader.close()
        self.export.stop()
        self.catalogue.close()
