"""Keywords in photos and in their XMP sidecars.

A photo's keywords may lie in several stores: the file itself, `photo.jpg.xmp` and `photo.xmp`. Each store holds three
lists that different programs read (`fields`) and, once lookalike has written there, a `record` of what it did. The
record travels with the file, so nothing depends on the gallery or on where the folder is. `claims`, `merging` and
`seeding` decide every change; `xmp`, `metadata`, `sidecars` and `embedded` only load and save.
"""

from lookalike.keywords.choice import KeywordChoice
from lookalike.keywords.claims import owner_of
from lookalike.keywords.embedded import find_exiftool
from lookalike.keywords.reading import keywords_of_photo, read_keywords
from lookalike.keywords.writing import KeywordChange, undo_keywords, write_keywords

__all__ = [
    "KeywordChange",
    "KeywordChoice",
    "find_exiftool",
    "keywords_of_photo",
    "owner_of",
    "read_keywords",
    "undo_keywords",
    "write_keywords",
]
