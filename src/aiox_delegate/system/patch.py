"""The change as a patch, written and read as a stream."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from aiox_delegate.model.change import Trees
from aiox_delegate.system.checkout import DIFF_TREE, Checkout
from aiox_delegate.system.git import Git, split

_BLOCK = 1 << 20
_HEADER = b"\ndiff --git "
_PLAIN = ("core.attributesFile=/dev/null", "core.quotePath=false", "diff.suppressBlankEmpty=false")


def write(checkout: Checkout, old: Trees, new: Trees, into: IO[bytes]) -> dict[str, tuple[int, int] | None]:
    """Gives each path's added and removed lines, in the patch's order; None for a binary file."""
    counts: dict[str, tuple[int, int] | None] = {}
    # With no work tree in sight, no attribute can pass a text file off as binary.
    with tempfile.TemporaryDirectory(prefix="aiox-") as empty:
        for prefix in checkout.changed(old, new):
            git = Git(Path(empty), checkout.gits[prefix].git_dir)
            git.environment["GIT_INDEX_FILE"] = str(git.no_index)
            pair, names = (old[prefix], new[prefix]), (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
            written = git.start(*DIFF_TREE, "--binary", "--submodule=short", *names, *pair, settings=_PLAIN, into=into)
            for line in split(git(*DIFF_TREE, "--numstat", "-z", *pair, settings=_PLAIN)):
                added, removed, path = line.split("\t", 2)
                counts[prefix + path] = None if added == "-" else (int(added), int(removed))
            written()
    return counts


def pieces(patch: IO[bytes], paths: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Each file's part of a patch from `write`, in runs of whole lines of about a megabyte at most."""
    patch.seek(0)
    position, last_header = -1, b""
    while block := patch.read(_BLOCK) + patch.readline():
        continued, *started = (b"\n" + block[:-1]).split(_HEADER)
        if continued:
            yield paths[position], continued[1:] + b"\n"
        for part in started:
            header = part.partition(b"\n")[0]
            position += header != last_header  # A change of type is a deletion and an addition under one header.
            last_header = header
            yield paths[position], _HEADER[1:] + part + b"\n"
