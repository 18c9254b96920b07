"""The change as a patch, written and read as a stream."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from aiox_delegate.git.checkout import DIFF_TREE, Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Trees

BINARY = b"\nGIT binary patch\n"
_BLOCK = 1 << 20
_HEADER = b"\ndiff --git "
_LONGEST_ARMOUR = 1 << 15
_PLAIN = (
    "core.attributesFile=/dev/null",
    "core.bigFileThreshold=512m",
    "core.quotePath=false",
    "diff.suppressBlankEmpty=false",
)


def write(checkout: Checkout, old: Trees, new: Trees, into: IO[bytes]) -> dict[str, tuple[int, int] | None]:
    """Gives each path's added and removed lines, in the patch's order; None for a binary file."""
    # With no work tree in sight, no attribute can pass a text file off as binary.
    with tempfile.TemporaryDirectory(prefix="aiox-") as empty:
        for prefix in checkout.changed(old, new):
            git = Git(Path(empty), checkout.gits[prefix].git_dir)
            git.environment["GIT_INDEX_FILE"] = str(git.no_index)
            form = ("--binary", "--submodule=short", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
            git.start(*DIFF_TREE, *form, old[prefix], new[prefix], settings=_PLAIN, into=into)()
    return _count(into, [delta.path for delta in checkout.diff(old, new)])


def _count(patch: IO[bytes], paths: Sequence[str]) -> dict[str, tuple[int, int] | None]:
    """Asking git would make it compute the diff, and hold it in memory, a second time."""
    counts: dict[str, tuple[int, int] | None] = dict.fromkeys(paths, (0, 0))
    in_hunks = False
    for path, piece in pieces(patch, paths):
        text, begin = b"\n" + piece, 0
        if not in_hunks or text.startswith(_HEADER):
            begin = text.find(b"\n@@ ")
            in_hunks = begin >= 0
        if in_hunks and (lines := counts[path]):
            counts[path] = (lines[0] + text.count(b"\n+", begin), lines[1] + text.count(b"\n-", begin))
        elif BINARY in text:
            counts[path] = None
    return counts


def pieces(patch: IO[bytes], paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's part of a patch from `write`, in runs of whole lines of about a megabyte at most."""
    patch.seek(0)
    position, last_header = -1, b""
    while block := _read_block(patch):
        continued, *started = (b"\n" + block[:-1]).split(_HEADER)
        if continued:
            yield paths[position], continued[1:] + b"\n"
        for part in started:
            header = part.partition(b"\n")[0]
            position += header != last_header  # A change of type is a deletion and an addition under one header.
            last_header = header
            yield paths[position], _HEADER[1:] + part + b"\n"


def _read_block(patch: IO[bytes]) -> bytes:
    """It never ends inside a key's armour, since neither half would be recognised."""
    lines = [patch.read(_BLOCK) + patch.readline()]
    if lines[0].rfind(b"-----BEGIN ") > lines[0].rfind(b"-----END "):
        limit = patch.tell() + _LONGEST_ARMOUR
        while patch.tell() < limit and (line := patch.readline()):
            lines.append(line)
            if b"-----END " in line:
                break
    return b"".join(lines)
