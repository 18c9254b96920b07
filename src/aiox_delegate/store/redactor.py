"""Hiding secrets in text that leaves the tool."""

import re
from collections.abc import Iterable, Sequence
from typing import IO

from aiox_delegate.git import patch
from aiox_delegate.text import find_secrets

_SECRET_NAME = r"(?i)secret|token|passw|credential|key\b"
_ASSIGNMENT = r"[\w. ]+=[^=]"


def private_values(contents: Iterable[bytes]) -> tuple[str, ...]:
    """The secrets in protected files, longest first: key material, and what is assigned to secret-sounding names."""
    found: set[str] = set()
    for line in (line.strip() for content in contents for line in content.decode(errors="replace").splitlines()):
        name, _, value = line.partition("=")
        if value.strip("=") and not line.startswith("#"):
            value = value.strip("'\" ")
            if len(value) >= 8 and (re.search(_SECRET_NAME, name) or re.search("://[^:]*:[^@]*@", value[:1000])):
                found |= {line, value}
        elif len(line) >= 40 and " " not in line:
            found.add(line)
    return tuple(sorted(found, key=lambda value: (-len(value), value)))


def unguessable(private: Sequence[str]) -> list[str]:
    """What can be blanked out of code. The word `postgres` cannot, though a `.env` file has it as a password."""
    return [value for value in private if re.match(_ASSIGNMENT, value) or _is_telling(value)]


def _is_telling(value: str) -> bool:
    """Whether nobody would write this value without having read it."""
    is_mixed = len(value) >= 12 and re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return bool(is_mixed) and not re.search(rf"^{_ASSIGNMENT}|@(127\.0\.0\.1|\w+)[:/]", value)


def redact(text: str, private: Sequence[str]) -> str:
    for value in private:
        text = text.replace(value, "[redacted]")
    return find_secrets.redact(text)


def copy_redacted(file: IO[bytes], paths: Sequence[str], private: Sequence[str], into: IO[bytes]) -> None:
    hidden = unguessable(private)
    for _, text in patch.pieces(file, paths):
        into.write(redact(text.decode(errors="surrogateescape"), hidden).encode(errors="surrogateescape"))
