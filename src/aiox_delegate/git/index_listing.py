"""The user's index, as `git ls-files` lists it."""

import os
from collections.abc import Collection, Sequence

from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import Entry
from aiox_delegate.model.spelling import folded

COMMAND = ("ls-files", "-z", "--stage", "-v")
_MOST_SEARCHED = 20  # For more names than this, reading every row is quicker.


def stamp(git: Git) -> str:
    """Changes whenever the index is written."""
    try:
        info = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def paths(listing: bytes) -> set[str]:
    return {line.partition("\t")[2] for line in split(listing)}


def tracked_among(listing: bytes, names: Collection[str]) -> set[str]:
    if len(names) > _MOST_SEARCHED:
        return paths(listing).intersection(names)
    endings = {name: os.fsencode(f"\t{name}\0") for name in names}
    return {name for name, ending in endings.items() if _has_row_ending(listing, ending)}


def _has_row_ending(listing: bytes, ending: bytes) -> bool:
    """A path may itself hold a tab, so only the first tab of a row counts."""
    found = listing.find(ending)
    while found >= 0:
        row_start = listing.rfind(b"\0", 0, found) + 1
        if b"\t" not in listing[row_start:found]:
            return True
        found = listing.find(ending, found + 1)
    return False


def as_git_spells(git: Git, names: Sequence[str]) -> list[str]:
    """On a disk that ignores case, a name that someone typed may lead to a file that git knows by another."""
    if not names:
        return []
    tracked = split(git("ls-files", "-z", "--", *(f":(literal,icase){name}" for name in names)))
    spellings = {folded(path): path for path in tracked if os.path.lexists(git.root / path)}
    found = []
    for name in names:
        in_git = spellings.get(folded(name), name)
        # Where case counts, a spelling that neither of the two has leads nowhere.
        ignores_case = os.path.lexists(git.root / in_git.swapcase())
        found.append(in_git if ignores_case and name not in tracked else name)
    return found


def rows(listing: bytes) -> dict[str, str]:
    """Each path's row, `FLAG MODE ID STAGE`. A path in conflict has one such line for each side."""
    found: dict[str, str] = {}
    for line in split(listing):
        row, _, path = line.partition("\t")
        found[path] = f"{found[path]}\n{row}" if path in found else row
    return found


def entry_of(row: str) -> Entry | None:
    if not row:
        return None
    _, mode, oid, *_ = row.split()
    return Entry(mode, oid)


def is_assumed_unchanged(row: str) -> bool:
    return row[:1].islower()


def is_skipped(row: str) -> bool:
    """The skip-worktree flag, which a sparse checkout also sets on the files that it leaves out."""
    return row.startswith(("S", "s"))
