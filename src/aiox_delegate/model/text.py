"""Making other people's text safe to show."""

import re
from hashlib import sha256
from pathlib import Path

# Control characters, the separators that `splitlines` honours, and the marks that reverse text.
_UNSAFE = (*range(0x20), *range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {code: repr(chr(code))[1:-1] for code in _UNSAFE if chr(code) not in "\t\n"}
_TERMINAL_CODE = r"\x1b\[[0-9;:?]*+[A-Za-z]"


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
