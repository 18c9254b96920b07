"""Small rules for text: making it safe to show, comparing names as disks do, and reading paths as people type them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from hashlib import sha256
from pathlib import Path

# Control characters, the separators that `splitlines` honours, and the marks that reverse text.
_UNSAFE = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: repr(chr(code))[1:-1] for code in _UNSAFE if chr(code) not in "\t\n"}
_TERMINAL_CODE = r"\x1b\[[0-9;:?]*+[A-Za-z]"

_QUOTES = str.maketrans("“”„«»‘’‚", '"""""\'\'\'')
_QUOTED = r"""(["'`])(.+)\1"""
_VARIATION_SELECTORS = "\ufe0e\ufe0f"


def uncoloured(text: str) -> str:
    """Removes the colour and cursor codes from text that was written for a terminal."""
    return re.sub(_TERMINAL_CODE, "", text) if "\x1b" in text else text


def printable(text: str) -> str:
    """Terminal escapes and undecodable bytes become visible characters."""
    return text.encode(errors="backslashreplace").decode().translate(_ESCAPES)


def one_line(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def slug_of(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-")[:80]


def key(path: Path) -> str:
    """A short file name that stands for a path."""
    return sha256(bytes(path)).hexdigest()[:16]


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


def visible(text: str) -> str:
    """Without zero-width characters, soft hyphens and direction marks."""
    if text.isascii():
        return text
    return "".join(char for char in text if unicodedata.category(char) != "Cf" and char not in _VARIATION_SELECTORS)


def plainly_typed(text: str) -> str:
    """The text with straight quotes, and nothing invisible."""
    return visible(text).translate(_QUOTES)


def unquoted(path: str) -> str:
    path = visible(path).strip()
    return path[1:-1].strip() if re.fullmatch(_QUOTED, path.translate(_QUOTES)) else path


def without_mention(path: str) -> str:
    """`@src/a.ts` is how an agent's prompt refers to `src/a.ts`."""
    return path.removeprefix("@").removeprefix("/") if path.startswith("@") and path.strip("@/") else path


def every_reading(forbidden: Iterable[str]) -> tuple[str, ...]:
    """`@types/` may be a mention or a folder's real name. Forbidding both is the safe reading."""
    readings: dict[str, None] = {}
    for entry in forbidden:
        path = unquoted(entry)
        readings[without_mention(path)] = None
        if path.startswith("@/"):  # Bundlers give the source folder this alias.
            readings[f"src/{path[2:]}"] = None
        else:
            readings[path] = None
    return tuple(readings)
