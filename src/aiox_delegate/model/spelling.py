"""Names that differ only in case or in how their accents are encoded. Some disks take those for one name."""

import unicodedata
from collections.abc import Mapping


def composed(name: str) -> str:
    """With each accented letter as one character, which is how git spells names on macOS."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """The same text for all spellings of a name."""
    return composed(name).lower()


def renamed_by_case(entries: Mapping[str, object | None]) -> set[str]:
    """Both names of each file that is removed under one spelling and added under another."""
    removed = {folded(path): path for path, entry in entries.items() if entry is None}
    names = set()
    for path, entry in entries.items():
        if entry is not None and folded(path) in removed:
            names |= {path, removed[folded(path)]}
    return names
