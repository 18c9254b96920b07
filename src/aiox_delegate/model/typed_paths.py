"""Paths as people type and paste them: in typographic quotes, after an `@`, or with invisible characters."""

import re
import unicodedata
from collections.abc import Iterable

_QUOTES = str.maketrans("“”„«»‘’‚", '"""""\'\'\'')
_QUOTED = r"""(["'`])(.+)\1"""
_VARIATION_SELECTORS = "\ufe0e\ufe0f"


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
