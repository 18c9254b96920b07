"""The change as a patch, written and read as a stream."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO

from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system.git.checkout import DIFF_TREE, Checkout
from aiox_delegate.system.git.runner import Git

Counts = dict[str, tuple[int, int] | None]  # Each path's added and removed lines, or None if it is binary.

BINARY = b"\nGIT binary patch\n"
FILE_START = b"diff --git "
_BLOCK = 1 << 20
_LONGEST_ARMOUR = 1 << 15
_PLAIN = (
    "core.attributesFile=/dev/null",
    "core.bigFileThreshold=512m",
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
)


def write(checkout: Checkout, old: Trees, new: Trees, into: IO[bytes]) -> Counts:
    """Writes a patch that `git apply` takes. It is not redacted, so it must not leave as it is."""
    for prefix in checkout.changed(old, new):
        git = _without_attributes(checkout, prefix)
        git.start(*_arguments(prefix, "--binary"), old[prefix], new[prefix], settings=_PLAIN, into=into)()
    return count(pieces(into, [delta.path for delta in checkout.diff(old, new)]))


def stream(checkout: Checkout, old: Trees, new: Trees) -> Iterator[tuple[str, bytes]]:
    """The pieces of a patch without binary content, while git still works on the rest. They are not redacted."""
    for prefix in checkout.changed(old, new):
        paths = [delta.path for delta in checkout.diff_one(prefix, old[prefix], new[prefix])]
        arguments = (*_arguments(prefix, "--patch"), old[prefix], new[prefix])
        git = _without_attributes(checkout, prefix)
        with git.spawn(arguments, subprocess.DEVNULL, subprocess.PIPE, settings=_PLAIN) as process:
            assert process.stdout and process.stderr
            yield from _split(process.stdout, paths)
            errors = process.stderr.read().decode(errors="replace").strip()
        if process.returncode:
            raise RepositoryError(f"git diff-tree failed: {errors}", "run `git fsck`")


def pieces(patch: IO[bytes], paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's part of a patch from `write`, in runs of whole lines of about a megabyte at most."""
    patch.seek(0)
    return _split(patch, paths)


def _arguments(prefix: str, form: str) -> tuple[str, ...]:
    return (*DIFF_TREE, form, "--submodule=short", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")


def _without_attributes(checkout: Checkout, prefix: str) -> Git:
    """With the work tree out of sight, no attribute can pass a text file off as binary.

    This module's folder stands in for it, since a caller's sandbox may allow no temporary one.
    """
    git = Git(Path(__file__).parent, checkout.gits[prefix].git_dir)
    git.environment["GIT_INDEX_FILE"] = str(git.no_index)
    return git


def count(patch: Iterable[tuple[str, bytes]]) -> Counts:
    """Asking git would make it compute the diff, and hold it in memory, a second time."""
    counts: Counts = {}
    in_hunks = False
    for path, piece in patch:
        text, begin = b"\n" + piece, 0
        if not in_hunks or piece.startswith(FILE_START):
            begin = text.find(b"\n@@ ")
            in_hunks = begin >= 0
        so_far = counts.setdefault(path, (0, 0))
        if in_hunks and so_far:
            added, removed = so_far
            counts[path] = (added + text.count(b"\n+", begin), removed + text.count(b"\n-", begin))
        elif BINARY in text or b"\nBinary files " in text:
            counts[path] = None
    return counts


def _split(patch: IO[bytes], paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    position, last_header = -1, b""
    while block := _read_block(patch):
        continued, *started = (b"\n" + block[:-1]).split(b"\n" + FILE_START)
        if continued:
            yield paths[position], continued[1:] + b"\n"
        for part in started:
            header = part.partition(b"\n")[0]
            if header != last_header:  # A change of type is a deletion and an addition under one header.
                position += 1
            last_header = header
            yield paths[position], FILE_START + part + b"\n"


def _read_block(patch: IO[bytes]) -> bytes:
    """A block never ends inside a key's armour or a file's header, since neither half would be recognised."""
    block = patch.read(_BLOCK) + patch.readline()
    limit = len(block) + _LONGEST_ARMOUR
    while len(block) < limit and _ends_midway(block[-_LONGEST_ARMOUR:]) and (line := patch.readline()):
        block += line
    return block


def _ends_midway(tail: bytes) -> bool:
    in_armour = tail.rfind(b"-----BEGIN ") > tail.rfind(b"-----END ")
    last_line = tail[:-1].rpartition(b"\n")[2]
    return in_armour or last_line.startswith((FILE_START, b"index ", b"old ", b"new ", b"deleted "))
