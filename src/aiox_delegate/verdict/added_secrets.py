"""Credentials in the lines that a change adds. They are named by kind and place, and never shown."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from functools import cache
from typing import IO

from aiox_delegate.changes.observe import Observation
from aiox_delegate.git import patch
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Delta
from aiox_delegate.store.redactor import (
    _is_telling,
)
from aiox_delegate.text import find_secrets

ADDED = "a secret was added"
_LARGEST_TEXT = 1 << 22
_MOST_NULS = 16  # Real binaries have many, and strings that only look like secrets.
_PRIVATE = "a value from a protected file"


def added_secrets(seen: Observation, patch_file: IO[bytes], private: Sequence[str]) -> dict[str, str]:
    """A message for each path that gains one."""
    checkout, start = seen.checkout, seen.baseline.layers[""].state.head
    telling = [value.encode() for value in private if _is_telling(value)]

    @cache
    def is_published(value: bytes) -> bool:
        """A `.env` file often starts as a copy of a committed example."""
        search = ("grep", "-l", "-F", "-f", "-", start or "", "--")
        return start is not None and bool(checkout.top(*search, stdin=value, ok=(0, 1)))

    def search(deltas: Sequence[Delta], file: IO[bytes]) -> dict[str, str]:
        found: dict[str, str] = {}
        known = cache(lambda: _known_words(checkout, deltas, telling))
        for path, text in _texts(checkout, deltas, file):
            for kind, begin, end in _candidates(text, telling) if path not in found else ():
                is_new = (words := _added_words(text, begin, end)) and not known().issuperset(words)
                if is_new and not (kind == _PRIVATE and is_published(text[begin:end])):
                    found[path] = f"{ADDED} ({kind})"
                    break
        return found

    found = search(checkout.diff(seen.baseline.trees, seen.trees), patch_file)
    for commit in seen.standing_commits():  # A secret that a later commit removed would still be pushed.
        before, after = {"": checkout.top.resolve(f"{commit}^") or checkout.top.empty_tree()}, {"": commit}
        with tempfile.TemporaryFile() as file:
            patch.write(checkout, before, after, file)
            for path, message in search(checkout.diff(before, after), file).items():
                found.setdefault(path, f"{message} in commit {commit[:12]}")
    return found


def _texts(checkout: Checkout, deltas: Sequence[Delta], file: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """The patch's pieces. One NUL makes a file binary to git, so text that it took for binary is read as added."""
    binary = set()
    for path, text in patch.pieces(file, [delta.path for delta in deltas]):
        if patch.BINARY not in text:
            yield path, text
        elif (size := re.search(rb"\nliteral (\d+)", text)) is None or int(size[1]) < _LARGEST_TEXT:
            binary.add(path)
    wanted = [(delta.path, delta.new) for delta in deltas if delta.path in binary]
    for (path, _), content in zip(wanted, checkout.blobs(wanted), strict=True):
        if content and content.count(0) < _MOST_NULS:
            yield path, b"+" + content.replace(b"\n", b"\n+")


def _candidates(text: bytes, private: Sequence[bytes]) -> Iterator[tuple[str, int, int]]:
    yield from ((secret.rule, secret.start, secret.end) for secret in find_secrets.find(text))
    for value in private:
        yield from ((_PRIVATE, *found.span()) for found in re.finditer(re.escape(value), text))


def _words(secret: bytes) -> list[bytes]:
    """What tells one secret from another, however it is wrapped, quoted or indented."""
    return re.findall(rb"\w{4,}", secret.replace(b"\\n", b"\n")) or secret.split()


def _added_words(patch_text: bytes, start: int, end: int) -> list[bytes]:
    """Of the part of a match that lies on added lines."""
    first, *others = patch_text[start:end].split(b"\n")
    sign = bytes([patch_text[patch_text.rfind(b"\n", 0, start) + 1]])
    return [word for line in (sign + first, *others) if line.startswith(b"+") for word in _words(line[1:])]


def _known_words(checkout: Checkout, deltas: Sequence[Delta], private: Sequence[bytes]) -> set[bytes]:
    """A secret that the changed files already held has only moved."""
    olds = filter(None, checkout.blobs((delta.path, delta.old) for delta in deltas))
    return {word for old in olds for _, start, end in _candidates(old, private) for word in _words(old[start:end])}
